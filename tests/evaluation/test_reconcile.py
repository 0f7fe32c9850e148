import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

from tsrnn import DataError, RNNForecaster, backtest, reconcile

DAYS = pd.date_range("2024-01-01", periods=126)
END = DAYS[-8]


def model(**parameters):
    return RNNForecaster(**{"horizon": 7, "target_col": "sales", "max_steps": 10, "n_models": 1} | parameters)


def make_sales(days=DAYS[:-7]):
    frame = pd.MultiIndex.from_product([range(1, 5), ["tea", "jam"], days], names=["store", "product", "day"])
    frame = frame.to_frame(index=False).assign(region=lambda f: np.where(f["store"] <= 2, "north", "south"))
    noise = np.random.default_rng(0).normal(size=len(frame))
    return frame.assign(sales=10.0 * frame["store"] + 3 * (frame["day"].dt.day_of_week >= 5) + noise)


def assert_adds_up(result, bottom="store/product", by=("day",)):
    series = result[result["level"] == bottom]
    for level, rows in result.groupby("level", observed=True):
        keys = [*([] if level == "total" else level.split("/")), *by]
        assert_allclose(rows.groupby(keys)["forecast"].sum(), series.groupby(keys)["forecast"].sum(), atol=1e-9, rtol=0)


def total(result):
    return result.loc[result["level"] == "total", "forecast"].to_numpy()


def true_total(stores):
    return sum(2 * (10 * store + 3 * (DAYS[-7:].day_of_week >= 5)) for store in stores)


@pytest.mark.parametrize("method", ["mint", "bottom_up"])
def test_every_level_adds_up_and_is_near_the_truth(method):
    sales, estimator = make_sales(), model(id_col=["store", "product"])
    result = reconcile(estimator, sales, levels=["region", "store", ["region", "product"]], method=method)
    counts = {"total": 1, "region": 2, "store": 4, "region/product": 4, "store/product": 8}
    assert (result["level"].value_counts() // 7).to_dict() == counts
    assert list(result.columns[:7]) == ["level", "region", "store", "product", "day", "forecast", "unreconciled"]
    assert result["store"].dtype == "Int64"
    assert result.loc[result["level"] == "region", ["store", "product"]].isna().all(axis=None)
    assert_adds_up(result)
    assert_allclose(total(result), true_total(range(1, 5)), rtol=0.03)
    assert (np.diff(result[["lower_95", "lower_80", "forecast", "upper_80", "upper_95"]], axis=1) >= 0).all()
    series = result[result["level"] == "store/product"]
    assert series["forecast"].equals(series["unreconciled"]) == (method == "bottom_up")
    assert not hasattr(estimator, "model_")
    pd.testing.assert_frame_equal(sales, make_sales())


def test_levels_are_the_id_when_there_is_none_and_row_order_plays_no_part():
    result = reconcile(model(), make_sales(), levels=["store", "product"])
    assert_adds_up(result)
    shuffled = make_sales().sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(reconcile(model(), shuffled, levels=["store", "product"]), result)


def test_a_level_that_tells_all_series_apart_is_not_listed_twice():
    sales = make_sales().assign(unique_id=lambda f: f["product"] + f["store"].astype(str))
    result = reconcile(model(), sales, levels=[[], "store", ["store"], ["store", "product"]])
    assert (result["level"].value_counts() // 7).to_dict() == {"total": 1, "store": 4, "store/product": 8}


def test_sparse_counts_stay_non_negative_but_a_loss_may_not():
    sales = make_sales()
    sales["sales"] = np.random.default_rng(0).poisson(np.where(sales["store"] == 1, 0.03, 0.5)).astype(float)
    result = reconcile(model(), sales, levels=["store", "product"])
    assert result[["forecast", "lower_95"]].min(axis=None) >= 0
    assert_adds_up(result)
    assert total(reconcile(model(), sales.assign(sales=-1 - sales["sales"]), levels=["store", "product"])).max() < -5


@pytest.mark.parametrize("absent", ["rows", "values"])
def test_a_late_series_is_forecast_and_an_ended_one_is_left_out(absent):
    sales = make_sales()
    late, ended = (sales["store"] == 3) & (sales["day"] > DAYS[-11]), (sales["store"] == 4) & (sales["day"] > DAYS[40])
    opened = (sales["store"] == 1) & (sales["day"] < DAYS[20])
    sales["sales"] = sales["sales"].mask(late | ended | opened)
    result = reconcile(model(), sales.dropna() if absent == "rows" else sales, levels=["store", "product"])
    assert set(result["store"].dropna()) == {1, 2, 3}
    assert set(result["day"]) == set(DAYS[-7:])
    assert_adds_up(result)
    assert_allclose(total(result), true_total([1, 2, 3]), rtol=0.05)


def test_holes_are_not_taken_for_dips_in_the_sums():
    sales = make_sales()
    sales.loc[(sales["store"] == 4) & (sales["day"] > DAYS[-15]) & (sales["day"] < END), "sales"] = np.nan
    result = reconcile(model(), sales, levels=["store", "product"])
    assert_allclose(result.loc[result["level"] == "total", "unreconciled"], true_total(range(1, 5)), rtol=0.03)


def test_each_target_adds_up_by_itself():
    sales = make_sales().assign(orders=lambda f: f["sales"] / 10)
    result = reconcile(model(target_col=["sales", "orders"]), sales, levels=["store", "product"])
    assert_adds_up(result, by=("day", "target"))
    assert_allclose(total(result).reshape(2, 7), true_total(range(1, 5)) * [[1], [0.1]], rtol=0.03)


def test_covariates_and_events_reach_the_sums():
    sales = make_sales(DAYS)
    promoted = DAYS[np.r_[np.random.default_rng(1).choice(119, 30, replace=False), 121]]
    sales["promo"] = np.where(sales["day"].isin(promoted), "on", "off")
    sales["sales"] *= np.where(sales["promo"] == "on", 1.5, 1)
    events = pd.DataFrame({"event": "fair", "date": DAYS[[30, 60, 123]], "store": [1, 1, 1]})
    estimator = model(future_covariates="promo", static_covariates="region", events=events, max_steps=300)
    past, future = sales[sales["day"] <= END], sales[sales["day"] > END].drop(columns="sales")
    result = reconcile(estimator, past, levels=["store", "product"], future=future)
    unreconciled = result.loc[result["level"] == "total", "unreconciled"].to_numpy()
    assert unreconciled[2] > 1.25 * unreconciled[1]
    with pytest.raises(DataError, match="future values of 'promo'"):
        reconcile(estimator, past, levels=["store", "product"])


def test_polars_comes_back_as_polars():
    result = reconcile(model(), pl.from_pandas(make_sales()), levels=["store", "product"], intervals=None)
    assert result.columns == ["level", "store", "product", "day", "forecast", "unreconciled"]
    assert result.filter(level="total")["store"].null_count() == 7
    assert_adds_up(result.to_pandas())


@pytest.mark.parametrize(
    ("estimator", "call", "error", "message"),
    [
        (model(), {"levels": ["Store"]}, DataError, "Did you mean 'store'"),
        (model(), {"levels": ["store", "product"], "method": "top"}, ValueError, "'mint' or 'bottom_up'"),
        (model(), {"levels": None}, ValueError, "levels must list"),
        (model(), {"levels": ["region"]}, DataError, "more than once"),
        (model(id_col=["store", "product"]), {"levels": ["sales"]}, DataError, "several values for store=1"),
        (make_pipeline(model()), {"levels": ["store"]}, TypeError, "takes an RNNForecaster"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(estimator, call, error, message):
    with pytest.raises(error, match=message):
        reconcile(estimator, make_sales(), **call)


@pytest.mark.parametrize("shared", [0.0, 1.0])
def test_a_sum_s_interval_is_as_wide_as_its_series_errors_make_it(shared):
    sales = make_sales(pd.date_range(end=END, periods=500))
    common = np.tile(np.random.default_rng(1).normal(size=sales["day"].nunique()), 8)
    sales["sales"] += 2 * shared * common
    result = reconcile(model(), sales, levels=["store", "product"])
    widths = (result["upper_80"] - result["lower_80"]).groupby(result["level"], observed=True).mean()
    expected = np.sqrt((8 + (8 * 2 * shared) ** 2) / (1 + (2 * shared) ** 2))
    assert widths["total"] / widths["store/product"] == pytest.approx(expected, rel=0.2)


def test_counts_have_whole_bounds_and_stay_under_the_cap():
    sales = make_sales().assign(sales=lambda f: f["sales"].round().clip(upper=40))
    result = reconcile(model(cap=40), sales, levels=["store", "product"])
    assert (result.loc[:, "lower_80":] % 1 == 0).all(axis=None)
    assert result.query("level == 'store/product'")[["forecast", "upper_95"]].max(axis=None) == 40
    assert_adds_up(result)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_backtest_repeats_what_reconcile_gave_at_the_cutoff(library):
    sales, levels = make_sales().assign(plan=25.0), ["store", "product"]
    result = backtest(model(), library(sales), reconcile=levels, n_folds=2, compare="plan")
    cutoff = END - pd.Timedelta(days=7)
    expected = reconcile(model(), sales[sales["day"] <= cutoff].drop(columns="plan"), levels=levels)
    forecasts = result.forecasts if library is pd.DataFrame else result.forecasts.to_pandas()
    last = forecasts[forecasts["cutoff"] == cutoff]
    columns = ["forecast", "unreconciled", "lower_80", "upper_95"]
    assert_allclose(last[columns], expected[columns])
    assert_allclose(last.query("level == 'total'")["actual"], sales.groupby("day")["sales"].sum().iloc[-7:])
    scores = result.scores(by="level")["mae"].unstack()
    assert set(scores) == {"RNNForecaster", "seasonal_naive", "unreconciled", "plan"}
    assert scores["plan"].dropna().index.tolist() == ["store/product"]
    assert "Against unreconciled" in result.summary()
    result.plot()
