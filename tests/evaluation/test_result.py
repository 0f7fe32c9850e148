import pickle

import numpy as np
import pandas as pd
import pytest
from simple_models import QUICK, WeekdayMean, one_shop, shops

import tsrnn
from tsrnn import backtest, metrics


@pytest.fixture(scope="module")
def result():
    return backtest(WeekdayMean(id_col="shop"), shops(days=100))


@pytest.mark.parametrize("model, column", [("WeekdayMean", "forecast"), ("seasonal_naive", "seasonal_naive")])
@pytest.mark.parametrize("name", ["mae", "rmse", "smape", "wape", "bias"])
def test_scores_equal_the_measures_of_the_rows(result, model, column, name):
    rows = result.forecasts
    assert result.scores().loc[model, name] == pytest.approx(getattr(metrics, name)(rows["actual"], rows[column]))


def test_intervals_are_scored_for_the_model_alone(result):
    rows, scores = result.forecasts, result.scores()
    bounds = rows[["lower_80", "upper_80"]]
    assert scores["coverage_80"].iloc[0] == metrics.coverage(rows["actual"], *bounds.T.to_numpy())
    assert scores["pinball"].iloc[0] == pytest.approx(metrics.pinball_loss(rows["actual"], bounds, [0.1, 0.9]))
    assert scores.loc["seasonal_naive", ["pinball", "coverage_80"]].isna().all()


def test_mase_scales_each_series_by_its_history_before_the_cutoff(result):
    sales, each = shops(days=100), []
    for (shop, cutoff), rows in result.forecasts.groupby(["shop", "cutoff"]):
        history = sales[(sales["shop"] == shop) & (sales["date"] <= cutoff)]["sales"]
        each.append((rows["forecast"] - rows["actual"]).abs().mean() / history.diff(7).abs().mean())
    assert result.scores().loc["WeekdayMean", "mase"] == pytest.approx(np.mean(each))


@pytest.mark.parametrize("by", ["series", "shop", "fold", "lead", "cutoff", "date", ["shop", "lead"]])
def test_scores_split_as_a_groupby_does(result, by):
    rows = result.forecasts
    rows = rows.assign(series=rows["shop"], fold=rows["cutoff"].rank(method="dense"), miss=rows.forecast - rows.actual)
    expected = (
        rows.assign(lead=(rows["date"] - rows["cutoff"]).dt.days).groupby(by)["miss"].agg(lambda m: m.abs().mean())
    )
    assert result.scores(by)["mae"].xs("WeekdayMean", level="model").to_dict() == pytest.approx(expected.to_dict())


def test_an_unknown_split_lists_the_choices(result):
    with pytest.raises(ValueError, match=r"'shop'.*'lead'"):
        result.scores("store")


def test_a_verdict_on_a_few_values_says_so():
    summary = backtest(WeekdayMean(horizon=1), one_shop()).summary()
    assert "rests on only 3 values" in summary and "Too few values to tell" in summary


def test_a_result_survives_pickling(result):
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).scores(), result.scores())


def test_each_target_gets_a_verdict_of_its_own():
    sales = one_shop(80).assign(orders=lambda frame: frame["sales"] // 10)
    result = backtest(tsrnn.RNNForecaster(horizon=7, target_col=["sales", "orders"], **QUICK), sales, n_folds=1)
    assert result.forecasts["actual"].tolist() == [*sales["sales"][-7:], *sales["orders"][-7:]]
    assert "sales: Against a naive guess" in result.summary()
    assert "orders: Against a naive guess" in result.summary()


@pytest.mark.parametrize(
    "settings, words",
    [
        ({}, ["Better", "less error than repeating last week", "Held"]),
        ({"factor": 1.5}, ["Worse", "more error", "Did not hold", "Runs high"]),
        ({"factor": 0.9, "width": 0.9}, ["Runs low", "wider than it needs"]),
    ],
)
def test_the_summary_gives_the_verdict_that_the_model_deserves(settings, words):
    summary = backtest(WeekdayMean(horizon=28, **settings), one_shop()).summary()
    assert [word for word in words if word not in summary] == []
