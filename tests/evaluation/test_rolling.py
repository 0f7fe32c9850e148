import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal
from simple_models import QUICK, WeekdayMean, one_shop, shops
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import tsrnn
from tsrnn import DataError, backtest

VALUES = ["forecast", "mean", "lower_80", "upper_80", "lower_95", "upper_95"]


def network(**settings):
    return tsrnn.RNNForecaster(**{"horizon": 7, **QUICK, **settings})


def with_inputs(sales):
    rng = np.random.default_rng(1)
    return sales.assign(price=rng.uniform(1, 2, len(sales)), visits=rng.normal(size=len(sales)))


def test_folds_do_not_overlap_and_the_last_ends_with_the_data():
    rows = backtest(WeekdayMean(), one_shop()).forecasts
    assert rows["date"].tolist() == pd.date_range("2024-06-10", "2024-06-30").tolist()
    assert rows["cutoff"].dt.strftime("%d").tolist() == ["09"] * 7 + ["16"] * 7 + ["23"] * 7


def test_each_fold_is_a_fit_on_the_data_up_to_its_cutoff():
    sales, model = shops(days=120), network(id_col="shop")
    result = backtest(model, sales.sample(frac=1, random_state=0), n_folds=2, step=3).forecasts
    assert result["cutoff"].nunique() == 2
    for cutoff, rows in result.groupby("cutoff"):
        expected = clone(model).fit(sales[sales["date"] <= cutoff]).forecast()
        assert_frame_equal(rows[expected.columns].reset_index(drop=True), expected, rtol=1e-5)
    assert not hasattr(model, "model_")


def test_without_refit_the_first_model_reads_newer_history():
    sales = one_shop(120)
    result = backtest(network(), sales, n_folds=4, step=2, refit=False).forecasts
    model = network().fit(sales[sales["date"] <= result["cutoff"].min()])
    for cutoff, rows in result.groupby("cutoff"):
        expected = model.forecast(history=sales[sales["date"] <= cutoff])
        np.testing.assert_allclose(rows[VALUES], expected[VALUES], rtol=1e-5)


@pytest.mark.parametrize("dated", [True, False])
def test_a_sliding_window_trains_on_only_that_much(dated):
    sales = one_shop(120) if dated else one_shop(120)[["sales"]]
    rows = backtest(network(), sales, n_folds=1, window=40).forecasts
    np.testing.assert_allclose(rows[VALUES], network().fit(sales[73:113]).forecast()[VALUES], rtol=1e-5)
    assert rows["actual"].tolist() == sales["sales"][113:].tolist()


def looks_ahead(frame):
    return frame.assign(sales=frame["sales"].bfill(), price=frame["price"] + frame["visits"] + frame["sales"].isna())


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("piped", [False, True])
def test_changing_values_after_a_cutoff_leaves_that_fold_unchanged(refit, piped):
    sales, cutoff = with_inputs(shops(days=120)), pd.Timestamp("2024-06-16")
    sales.loc[sales["date"].between(cutoff - pd.Timedelta(days=1), cutoff), "sales"] = np.nan
    model = network(id_col="shop", target_col="sales", future_covariates="price", past_covariates="visits")
    model = make_pipeline(FunctionTransformer(looks_ahead), model) if piped else model
    changed = sales.copy()
    changed.loc[changed["date"] > cutoff, ["sales", "visits"]] *= -50
    before, after = (backtest(model, data, refit=refit).forecasts for data in (sales, changed))
    kept, columns = before["cutoff"] <= cutoff, ["shop", "date", *VALUES, "seasonal_naive"]
    assert_frame_equal(before.loc[kept, columns], after.loc[kept, columns])
    assert not np.allclose(before.loc[~kept, "forecast"], after.loc[~kept, "forecast"])


@pytest.mark.parametrize("model", [WeekdayMean(id_col="shop"), None])
def test_ragged_series_are_cut_at_one_time_and_scored_where_they_have_values(model):
    sales = shops(["ended", "full", "gone", "new"], days=100)
    first, last = {"new": "2024-06-14"}, {"ended": "2024-06-19", "gone": "2024-05-01"}
    begins, ends = (pd.to_datetime(sales["shop"].map(dates)) for dates in (first, last))
    sales = sales[~((sales["date"] < begins) | (sales["date"] > ends))]
    rows = backtest(model or network(id_col="shop"), sales).forecasts
    assert rows.groupby("shop").size().to_dict() == {"ended": 10, "full": 21, "new": 14}
    assert rows["cutoff"].nunique() == 3
    assert rows["actual"].tolist() == rows.merge(sales, on=["shop", "date"])["sales"].tolist()


def test_a_cutoff_that_no_series_spans_is_refused():
    sales = shops(["closed", "new"], days=60).drop(range(30, 117))
    with pytest.raises(DataError, match="No series has values both before a cutoff and after it"):
        backtest(network(id_col="shop"), sales, n_folds=1)


def test_a_shop_that_later_opens_at_weekends_is_tested_on_every_day():
    sales = one_shop(60)
    sales = sales[(sales["date"].dt.day_of_week < 5) | (sales["date"] > "2024-06-03")]
    rows = backtest(network(), sales, n_folds=4).forecasts
    assert rows["date"].tolist() == pd.date_range("2024-06-03", "2024-06-30").tolist()


def test_seasonal_naive_repeats_the_last_known_week():
    sales = one_shop(60)
    sales.loc[45, "sales"] = np.nan
    rows = backtest(WeekdayMean(), sales, horizon=10, n_folds=1).forecasts
    assert rows["seasonal_naive"].tolist() == sales["sales"][[43, 44, 38, 46, 47, 48, 49, 43, 44, 38]].tolist()


@pytest.mark.parametrize("refit", [True, False])
def test_a_pipeline_that_renames_columns_gives_its_own_predictions(refit):
    sales = with_inputs(shops(days=100))
    X, y = sales[["shop", "date", "price"]], sales["sales"]
    scale = ColumnTransformer([("scale", StandardScaler(), ["price"])], remainder="passthrough")
    pipe = make_pipeline(scale.set_output(transform="pandas"), network(id_col="remainder__shop"))
    rows = backtest(pipe, X, y, n_folds=2, refit=refit).forecasts
    past, test = X["date"] <= "2024-06-16", X["date"].between("2024-06-17", "2024-06-23")
    np.testing.assert_allclose(rows["forecast"][:21], pipe.fit(X[past], y[past]).predict(X[test]), rtol=1e-5)
    assert rows.columns[:2].tolist() == ["shop", "date"]


def test_a_pipeline_that_rescales_the_target_is_refused():
    pipe = make_pipeline(StandardScaler().set_output(transform="pandas"), network())
    with pytest.raises(DataError, match="changes the column 'sales'"):
        backtest(pipe, one_shop(60).set_index("date"))


def test_a_plain_regressor_is_scored_without_intervals():
    sales = with_inputs(one_shop(60)).set_index("date")
    result = backtest(LinearRegression(), sales[["price"]], 3 * sales["price"], horizon=5, refit=False)
    assert result.scores().loc["LinearRegression", "mae"] == pytest.approx(0, abs=1e-9)
    assert "coverage_80" not in result.scores()


def test_a_transformed_target_is_scored_in_the_users_units():
    sales = one_shop(100).set_index("date")
    model = TransformedTargetRegressor(network(), func=np.log, inverse_func=np.exp)
    X = sales.index.to_frame(index=False)
    result = backtest(model, X, sales["sales"], n_folds=1)
    logs = network().fit(X[:93], np.log(sales["sales"][:93].to_numpy())).predict(X[93:])
    np.testing.assert_allclose(result.forecasts["forecast"], np.exp(logs), rtol=1e-5)
    assert (result.forecasts["lower_80"] < result.forecasts["upper_80"]).all()
    with pytest.raises(ValueError, match="refit=True"):
        backtest(model, X, sales["sales"], refit=False)


def test_a_search_runs_inside_each_fold():
    search = GridSearchCV(network(), {"cell": ["gru"]}, cv=TimeSeriesSplit(2, test_size=7))
    found, direct = (backtest(m, one_shop(80), n_folds=2, refit=False) for m in (search, network(cell="gru")))
    assert_frame_equal(found.forecasts, direct.forecasts)


def test_a_subclass_that_changes_the_forecast_is_scored_on_it():
    class Capped(tsrnn.RNNForecaster):
        def forecast(self, horizon=None, **options):
            return super().forecast(horizon, **options).assign(forecast=1.0)

    assert (backtest(Capped(horizon=7, **QUICK), one_shop(60), n_folds=1).forecasts["forecast"] == 1).all()


def test_an_order_log_is_cut_between_its_periods():
    orders = pd.DataFrame({"time": pd.date_range("2024-01-01 01:00", periods=240, freq="6h"), "amount": range(240)})
    rows = backtest(network(aggregate="sum", freq="D"), orders, n_folds=1).forecasts
    assert rows["actual"].tolist() == orders.resample("D", on="time")["amount"].sum()[-7:].tolist()


@pytest.mark.parametrize("name", ["mean", "actual"])
def test_an_id_named_like_a_column_of_the_result_is_refused(name):
    with pytest.raises(DataError, match=f"column '{name}' of its own"):
        backtest(network(id_col=name), shops(days=60).rename(columns={"shop": name}))


def test_polars_comes_back_as_polars():
    sales = pl.from_pandas(one_shop(60)).with_columns(pl.col("date").cast(pl.Date))
    rows = backtest(network(), sales, n_folds=1).forecasts
    assert rows.schema["date"] == rows.schema["cutoff"] == pl.Date


def test_folds_in_parallel_give_the_same_rows():
    from joblib import parallel_config

    with parallel_config("threading"):
        together = backtest(network(), one_shop(80), n_jobs=2)
    assert_frame_equal(together.forecasts, backtest(network(), one_shop(80)).forecasts)


@pytest.mark.parametrize(
    "options, message",
    [
        ({"n_folds": 9}, "Use n_folds=4 or fewer"),
        ({"n_folds": 10**9}, "Use n_folds=4 or fewer"),
        ({"horizon": 40}, "Use a shorter horizon"),
        ({"n_folds": 0}, "n_folds must be"),
        ({"step": 1.5}, "step must be"),
        ({"level": 0.8}, "percent"),
        ({"level": [80, 100]}, "percent"),
        ({"refit": "no"}, "True or False"),
    ],
)
def test_impossible_requests_say_what_to_change(options, message):
    with pytest.raises(ValueError, match=message):
        backtest(WeekdayMean(), one_shop(30), **options)
