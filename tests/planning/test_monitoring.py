"""`monitor` and `anomalies`, on generated sales with planted faults."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from shops import shops, split

import tsrnn
from tsrnn import RNNForecaster
from tsrnn._planning import alerts

PAST, LATER = split(shops(210, "abc"), 7)


def default(**parameters):
    return RNNForecaster(**{"horizon": 7, "id_col": "store", "target_col": "sales", "max_steps": 30} | parameters)


@pytest.fixture(scope="module")
def model():
    return default(future_covariates="price").fit(PAST)


def test_new_rows_are_held_against_the_forecast_and_nothing_changes(model):
    later, before = LATER.reset_index(drop=True), model.forecast(future=LATER)
    later.loc[[2, 12], "sales"] += [40, -40]
    found = model.monitor(later.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(found[before.columns], before)
    assert list(found)[-3:] == ["actual", "error", "alert"] and found.alert.dtype == bool
    assert_allclose(found.error, later.sales - before.forecast)
    assert np.flatnonzero(found.alert).tolist() == [2, 12]
    pd.testing.assert_frame_equal(model.forecast(future=LATER), before)


def test_a_corrected_row_is_held_against_its_fitted_value_and_moves_no_forecast(model):
    corrected = PAST.query("store == 'a'").tail(2).assign(sales=500.0)
    rows = pd.concat([corrected, LATER.query("store == 'a'")])
    found = model.monitor(rows)
    assert_allclose(found.forecast, model.predict(rows))
    assert found.alert.tolist() == [True] * 2 + [False] * 7


def test_blank_rows_are_left_out_and_an_unknown_series_has_no_forecast(model):
    rows = pd.concat([LATER.head(3).assign(sales=[np.nan, 80, 80]), LATER.head(2).assign(store="0")])
    found = model.monitor(rows)
    assert found.store.tolist() == ["0", "0", "a", "a"]
    assert found.forecast.isna().tolist() == [True, True, False, False] and not found.alert[:2].any()
    assert model.monitor(LATER.head(0)).empty


def test_a_day_without_orders_is_a_zero_that_raises_an_alert(tmp_path):
    default(aggregate="sum", freq="D").fit(pl.from_pandas(PAST)).save(tmp_path / "model.tsrnn")
    log = pd.concat([LATER.assign(sales=LATER.sales / 2).iloc[1:]] * 2)
    found = tsrnn.load(tmp_path / "model.tsrnn").monitor(pl.from_pandas(log))
    assert len(found) == 21 and found.filter("alert")["actual"].to_list() == [0]


def test_the_usual_orders_of_slow_movers_raise_no_alert_but_a_huge_one_does():
    sales, rng = shops(300, [*map(str, range(40))]), np.random.default_rng(0)
    past, later = split(sales.assign(sales=rng.poisson(5, len(sales)) * (rng.random(len(sales)) < 0.06)), 28)
    model = default(horizon=28).fit(past)
    assert model.monitor(later).alert.mean() < 0.01
    assert model.monitor(later.assign(sales=60)).alert.mean() > 0.95


@pytest.mark.parametrize("screened", [0, 10**6])
def test_anomalies_are_the_planted_values_and_not_promotions_or_echoes(screened, monkeypatch):
    monkeypatch.setattr(alerts, "SCREENED_ROWS", screened)
    sales = shops(300).assign(promotion=lambda f: 1 * (f.index % 23 == 5))
    sales["sales"] *= 1 + sales.promotion
    planted = [100, 101, 250, 480]
    sales.loc[planted, "sales"] *= [3, 3, 0, 2]
    found = default(future_covariates=["price", "promotion"]).fit(sales).anomalies()
    rows = sales.reset_index().merge(found[found.date > "2024-02-01"])
    assert rows["index"].tolist() == planted
    assert_allclose(rows.actual, rows.sales)
    assert_allclose(rows.forecast, rows.sales / [3, 3, 1, 2] + [0, 0, 80, 0], atol=20)


@pytest.mark.parametrize("days", [3, 60])
def test_a_history_without_anomalies_gives_an_empty_frame(days):
    found = default().fit(shops(days).assign(sales=5.0)).anomalies()
    assert found.empty and list(found)[-2:] == ["actual", "error"]


def test_a_late_order_is_judged_with_its_days_total_as_the_error_advises():
    model = default(aggregate="sum", freq="D").fit(PAST)
    late = PAST.iloc[[150]].assign(sales=500.0)
    with pytest.raises(tsrnn.DataError, match="overlap='add'"):
        model.monitor(late)
    (found,) = model.monitor(late, overlap="add").itertuples()
    assert found.alert and found.actual == pytest.approx(PAST["sales"].iloc[150] + 500)
