"""Totals, against sums of the history, of the forecast's means and of sample paths."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from shops import by_store, one_shop, quick, shops, split

import tsrnn
from tsrnn import DataError, RNNForecaster
from tsrnn._planning import paths as paths_module

SALES = shops(84, "abc").assign(region=lambda f: np.where(f.store == "a", "north", "south"))  # up to 24 March
RELEASED = Path(__file__).parents[1] / "model_file" / "format_1"


@pytest.fixture(scope="module")
def model():
    return by_store(horizon=10, static_covariates="region").fit(SALES)


def days(column):
    return column.dt.strftime("%m-%d").tolist()


def assert_sums(totals, model, history, by=()):
    """`actual` and `mean` are those of the rows from `start` to `end`."""
    forecast = model.forecast(400, level=None)
    if "region" in by:
        forecast = forecast.merge(history[["store", "region"]].drop_duplicates())
    for _, row in totals.iterrows():
        past, ahead = (
            frame[frame.date.between(row.start, row.end) & (frame[list(by)] == row[list(by)]).all(axis=1)]
            for frame in (history, forecast)
        )
        assert row.actual == pytest.approx(past.sales.sum())
        assert row["mean"] == pytest.approx(past.sales.sum() + ahead["mean"].sum())


@pytest.mark.parametrize(
    "period, starts, ends",
    [
        (None, ["03-25"], ["04-03"]),
        (4, ["03-25", "03-29", "04-02"], ["03-28", "04-01", "04-05"]),
        (30, ["03-25"], ["04-23"]),
        ("MS", ["03-01", "04-01"], ["03-31", "04-30"]),
        ("ME", ["03-01", "04-01"], ["03-31", "04-30"]),
        ("W-FRI", ["03-23", "03-30"], ["03-29", "04-05"]),
        ("QS", ["01-01", "04-01"], ["03-31", "06-30"]),
        ("YS", ["01-01"], ["12-31"]),
    ],
)
@pytest.mark.parametrize("by, columns", [("series", ["store"]), (None, []), ("region", ["region"])])
def test_a_period_holds_what_is_booked_and_is_forecast_to_its_end(model, period, starts, ends, by, columns):
    totals = model.forecast_totals(period, by=by)
    assert list(totals)[: len(columns) + 5] == [*columns, "start", "end", "actual", "forecast", "mean"]
    groups = {"series": 3, None: 1, "region": 2}[by]
    assert (days(totals.start), days(totals.end)) == (starts * groups, ends * groups)
    assert_sums(totals, model, SALES, columns)
    assert (np.diff(totals[["actual", "lower_95", "lower_80", "forecast", "upper_80", "upper_95"]]) > 0).all()


def test_fiscal_periods_keep_their_labels(model):
    labels = np.repeat([f"P{number}" for number in range(1, 7)], [28, 28, 35] * 2)
    periods = pd.Series(labels, pd.date_range("2023-12-31", periods=182))
    totals = model.forecast_totals(periods, by=None, exceed=pd.Series({"P3": 0.0, "P4": 1e9}))
    assert totals.period.tolist() == ["P3", "P4"] and totals.p_exceed.tolist() == [1, 0]
    assert (days(totals.start), days(totals.end)) == (["02-25", "03-31"], ["03-30", "04-27"])
    assert_sums(totals, model, SALES)
    with pytest.raises(DataError, match="a label for every date"):
        model.forecast_totals(periods.drop_duplicates())
    with pytest.raises(DataError, match="no label for the times to be forecast"):
        model.forecast_totals(periods[:30])


def test_a_date_labels_all_hours_of_its_day():
    model = quick(horizon=30, target_col="sales").fit(one_shop(200, freq="h"))
    totals = model.forecast_totals(pd.Series(["x"] * 9 + ["y"] * 3, pd.date_range("2024-01-01", periods=12)))
    assert totals.end.astype(str).tolist() == ["2024-01-09 23:00:00", "2024-01-12 23:00:00"]


@pytest.mark.parametrize("batch, reuse_from", [(10**7, 50), (4_000, 50), (4_000, 0)])
def test_quantiles_and_chances_are_those_of_summed_paths(model, batch, reuse_from, monkeypatch):
    monkeypatch.setattr(paths_module, "REUSE_FROM", reuse_from)
    sums = model.sample_paths(20_000).sum(axis=1)
    monkeypatch.setattr(paths_module, "PATHS", (4_000, 4_000))
    monkeypatch.setattr(paths_module, "BATCH_DRAWS", batch)
    totals = model.forecast_totals(by=None, quantiles=[0.95], exceed=np.quantile(sums, 0.7)).iloc[0]
    expected = np.quantile(sums, [0.1, 0.5, 0.95])
    assert_allclose(totals[["lower_80", "forecast", "q_95"]].astype(float), expected, atol=0.15 * sums.std())
    assert totals.p_exceed == pytest.approx(0.3, abs=0.03)


def test_lead_time_demand_of_slow_movers_is_whole_and_gives_its_service_level():
    rng = np.random.default_rng(0)
    demand = rng.poisson(rng.lognormal(-0.5, 0.7, (500, 1)), (500, 114))
    index = pd.MultiIndex.from_product([range(500), pd.date_range("2024", periods=100)], names=["unique_id", "ds"])
    model = RNNForecaster(14, max_steps=100).fit(index.to_frame(index=False).assign(y=demand[:, :100].ravel()))
    level = model.forecast_totals(14, quantiles=[0.95])["q_95"]
    assert model.point_ == "mean" and (level % 1 == 0).all()
    assert 0.93 < (demand[:, 100:].sum(axis=1) <= level).mean() < 0.985
    assert level.sum() < 0.6 * model.forecast(quantiles=[0.95])["q_95"].sum()


def test_budgets_are_matched_by_id_and_date_and_added_up(model):
    totals = model.forecast_totals("MS", by="region")
    budget = pd.DataFrame({"region": ["south", "north"], "month": ["2024-04-01", "2024-03-15"], "amount": [0.0, 1e9]})
    assert_allclose(model.forecast_totals("MS", by="region", exceed=budget).p_exceed, [0, np.nan, np.nan, 1])
    halves = pd.concat([totals[["region", "start"]].assign(budget=totals.forecast / 2)] * 2)
    assert_allclose(model.forecast_totals("MS", by="region", exceed=halves).p_exceed, 0.5, atol=0.01)
    assert_allclose(model.forecast_totals(exceed={"a": 0, "c": 1e9}).p_exceed, [1, np.nan, 0])


def test_an_ended_series_adds_only_its_past_and_a_late_one_is_forecast_further():
    sales = SALES[(SALES.store == "a") | (SALES.date <= SALES.store.map({"b": "2024-03-22", "c": "2024-03-05"}))]
    model = by_store().fit(sales)
    total = model.forecast_totals("MS", by=None).iloc[0]
    forecast = model.forecast(9).query("store != 'c' and date <= '2024-03-31'")
    assert total.actual == pytest.approx(sales.query("date >= '2024-03-01'").sales.sum())
    assert total["mean"] == pytest.approx(total.actual + forecast["mean"].sum())
    assert model.forecast_totals("MS", by="store")["mean"].sum() == pytest.approx(total["mean"])
    assert model.forecast_totals(by="store").store.tolist() == ["a", "b"]
    assert days(model.forecast_totals().start) == ["03-25", "03-23", "03-06"]


def test_targets_are_never_added_to_each_other():
    model = by_store(target_col=["sales", "price"]).fit(SALES)
    totals = model.forecast_totals(by=None).set_index("target")["mean"]
    assert_allclose(totals, model.forecast().groupby("target")["mean"].sum()[totals.index])
    budgets = pd.DataFrame({"price": [1e9], "sales": [0]})
    assert model.forecast_totals(by=None, exceed=budgets).p_exceed.tolist() == [0, 1]


@pytest.mark.parametrize("freq, period", [("W-MON", "MS"), ("QS", "QS")])
def test_a_budget_by_month_finds_its_period_in_weeks_and_quarters(freq, period):
    model = quick(target_col="sales", horizon=4).fit(one_shop(40, freq=freq))
    total = model.forecast_totals(period).iloc[-1]
    months = pd.date_range(total.start.replace(day=1), periods=1 if period == "MS" else 3, freq="MS")
    found = model.forecast_totals(period, exceed=pd.Series(total.forecast / len(months), months))
    assert found.p_exceed.count() == 1 and found.p_exceed.iloc[-1] == pytest.approx(0.5, abs=0.01)


def test_holidays_of_a_custom_calendar_are_not_counted():
    workdays = pd.offsets.CustomBusinessDay(holidays=["2024-03-29", "2024-04-01"])
    sales = one_shop(60, freq=workdays)
    model = quick(target_col="sales", freq=workdays).fit(sales)
    assert model.sample_paths(2).shape == (2, 7)
    assert model.forecast_totals()["mean"].item() == pytest.approx(model.forecast()["mean"].sum())
    assert_sums(model.forecast_totals("MS"), model, sales)


def test_a_plan_need_only_cover_the_horizon_but_is_used_beyond_it():
    past, future = split(shops(200), 20)
    model = by_store(future_covariates="price", max_steps=0).fit(past)
    means = model.forecast(20, future=future).groupby("store")["mean"].sum()
    assert_allclose(model.forecast_totals(20, future=future)["mean"], means)
    assert_allclose(model.forecast_totals(20, future=split(future, 13)[0])["mean"], means, rtol=0.05)


def test_polars_dates_stay_dates_and_undated_steps_are_counted():
    totals = by_store().fit(pl.from_pandas(SALES).with_columns(pl.col("date").dt.date())).forecast_totals("MS")
    assert totals.schema["start"] == totals.schema["end"] == pl.Date
    undated = quick().fit(SALES.sales.to_numpy()[:80])
    assert undated.forecast_totals(5)[["start", "end"]].to_numpy().tolist() == [[80, 84], [85, 89]]
    with pytest.raises(DataError, match="needs dates"):
        undated.forecast_totals("MS")


def test_a_released_file_estimates_its_dependence_from_the_stored_history():
    model = tsrnn.load(RELEASED / "monthly_panel.tsrnn")
    forecast, total = model.forecast(), model.forecast_totals(by=None).iloc[0]
    widths = forecast.upper_80 - forecast.lower_80
    assert model.point_ == model.point == "median"
    assert 1.5 * np.sqrt((widths**2).sum()) < total.upper_80 - total.lower_80 < 0.8 * widths.sum()


def test_a_loaded_model_refuses_a_period_whose_start_it_has_forgotten(tmp_path):
    quick(target_col="sales").fit(one_shop(3000, freq="h")).save(tmp_path / "model.tsrnn")
    with pytest.raises(DataError, match="keeps only recent history"):
        tsrnn.load(tmp_path / "model.tsrnn").forecast_totals("YS")


@pytest.mark.parametrize(
    "call, message",
    [
        ({"period": 0}, "at least 1"),
        ({"period": True}, "whole number"),
        ({"period": "fortnight"}, "a frequency such as"),
        ({"period": [1, 2]}, "a frequency such as"),
        ({"period": "h"}, "shorter than a step"),
        ({"by": "price"}, "Choose from 'series', None, 'store', 'region'"),
        ({"quantiles": [95]}, "between 0 and 1"),
        ({"exceed": "much"}, "a number, or a frame"),
        ({"exceed": pd.DataFrame({"store": ["a"], "x": [1], "z": [2]})}, "one numeric column"),
        ({"exceed": pd.DataFrame({"store": ["q"], "x": [1]})}, "No row of exceed"),
        ({"exceed": pd.DataFrame({"shop": ["a", "b"], "x": [1, 2]})}, "which total each row is for"),
    ],
)
def test_a_bad_call_is_refused_with_its_cause(model, call, message):
    with pytest.raises(ValueError, match=message):
        model.forecast_totals(**call)


def test_a_budget_by_month_serves_only_totals_of_its_whole_months(model):
    budget = pd.Series([0.0, 0.0, 0.0, 1e9], pd.date_range("2024-01-31", periods=4, freq="ME"))
    assert_allclose(model.forecast_totals("MS", by=None, exceed=budget).p_exceed, [1, 0])
    assert_allclose(model.forecast_totals("QS", by=None, exceed=budget).p_exceed, [1, np.nan])
    for period in (None, 30, "W", "YS"):
        with pytest.raises(DataError, match="whole months"):
            model.forecast_totals(period, by=None, exceed=budget)


@pytest.mark.parametrize(
    "by, column, labels", [("series", "region", ["north", "south"]), ("region", "store", ["a", "b"])]
)
def test_a_budget_for_other_groups_is_not_added_up_for_each_total(model, by, column, labels):
    budget = pd.DataFrame({column: labels, "month": "2024-03-01", "budget": [1.0, 2.0]})
    with pytest.raises(DataError, match=f"exceed is by '{column}'"):
        model.forecast_totals("MS", by=by, exceed=budget)
    assert_allclose(model.forecast_totals("MS", by=None, exceed=budget).p_exceed, [1, np.nan])
