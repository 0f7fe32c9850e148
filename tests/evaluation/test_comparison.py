"""A backtest beside the user's own columns, by static covariate, and judged by the column that it delivers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from shops import by_store, quick, shops
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tsrnn import DataError, RNNForecaster, backtest

SALES = shops(stores="abc").assign(plan=lambda f: f.sales + 2, region=lambda f: np.where(f.store == "a", "n", "s"))


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_column_is_scored_under_its_name_and_never_read_by_the_model(library):
    X, model = SALES[["store", "date", "plan"]], quick(id_col="store")
    result = backtest(model, library(X), SALES.sales, compare="plan")
    scores = result.scores()
    assert scores.index.tolist() == ["RNNForecaster", "seasonal_naive", "plan"]
    assert_allclose(scores.loc["plan", ["mae", "rmse"]], 2)
    assert_allclose(result.forecasts["plan"], result.forecasts["actual"] + 2)
    pd.testing.assert_frame_equal(scores[:2], backtest(model, X.drop(columns="plan"), SALES.sales).scores())
    assert "Against plan: Worse." in result.summary()


def test_blanks_are_left_out_and_a_column_may_be_called_forecast():
    sales = SALES.assign(forecast=(1.5 * SALES.sales).where(SALES.store == "a"))
    result = backtest(by_store(), sales, compare=["forecast", "plan"], n_folds=1)
    assert_allclose(result.scores().loc["forecast", ["wape", "bias"]], 0.5)
    assert result.scores("store")["mae"].unstack()["forecast"].notna().tolist() == [True, False, False]
    assert result.forecasts["forecast (compared)"].count() == 7


def test_a_plan_is_aggregated_as_the_target_is():
    result = backtest(by_store(aggregate="sum", freq="W", horizon=2), SALES, compare="plan", n_folds=1)
    assert result.scores().loc["plan", "mae"] == pytest.approx(14)


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(FunctionTransformer(), model)])
def test_scores_split_by_a_static_covariate(wrap):
    result = backtest(wrap(by_store(static_covariates="region")), SALES, compare="plan", n_folds=1)
    errors = (result.forecasts.forecast - result.forecasts.actual).abs()
    expected = errors.groupby(np.where(result.forecasts.store == "a", "n", "s")).mean()
    assert_allclose(result.scores("region")["mae"].unstack()["RNNForecaster"], expected)


@pytest.mark.parametrize(
    "model, sales, message",
    [
        (by_store(), SALES.rename(columns={"plan": "Plan"}), "Did you mean 'Plan'"),
        (by_store(future_covariates="plan"), SALES, "both compare and future_covariates"),
        (by_store(target_col=["sales", "price"]), SALES, "a single target"),
        (by_store(), SALES.assign(plan=np.nan), "blank in all the times tested"),
    ],
)
def test_a_bad_comparison_is_refused(model, sales, message):
    with pytest.raises(DataError, match=message):
        backtest(model, sales, compare="plan", n_folds=1)


def test_the_verdict_on_slow_movers_judges_the_column_that_is_delivered():
    sales = shops(140, [*map(str, range(40))]).assign(sales=np.random.default_rng(0).poisson(0.3, 5600))
    model = RNNForecaster(14, id_col="store", target_col="sales", max_steps=50)
    means, medians = (backtest(model.set_params(point=point), sales, n_folds=1) for point in ("auto", "median"))
    gain = 1 - means.scores()["rmse"].iloc[0] / means.scores()["rmse"].iloc[1]
    assert f"{gain:.0%} less error (RMSE)" in means.summary()
    assert "Runs low. Forecasts came 100% below" in medians.summary() and "use the means" in medians.summary()
