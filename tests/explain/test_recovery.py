import numpy as np
import pandas as pd
import pytest
import sources
from numpy.testing import assert_allclose

from tsrnn import RNNForecaster

COVARIATES = ["price", "promotion", "noise"]


@pytest.fixture(scope="module", params=[0, 1, 2])
def shop(request):
    past, future = sources.priced_shop(seed=request.param)
    return RNNForecaster(28, target_col="sales", future_covariates=COVARIATES).fit(past), past, future


def test_price_and_promotion_are_recovered_within_fifteen_percent(shop):
    model, past, future = shop
    shares = sources.recovered(model.explain(future), past, future)
    assert_allclose([shares["price"], shares["promotion"]], 1, atol=0.15)


def test_a_noise_covariate_gets_almost_nothing(shop):
    model, _, future = shop
    parts = model.explain(future)
    assert parts.noise.abs().mean() < 0.05 * parts.price.abs().mean()


def test_the_parts_add_up_to_the_forecast(shop):
    model, _, future = shop
    parts = model.explain(future).set_index("date")
    assert parts.columns.tolist() == ["forecast", "baseline", "history", "calendar", *COVARIATES]
    assert_allclose(parts.drop(columns="forecast").sum(axis=1), parts.forecast, rtol=1e-13)
    assert_allclose(parts.forecast, model.forecast(future=future).forecast, rtol=1e-6)


@pytest.mark.parametrize(("name", "low", "high", "effect"), [("price", 4.5, 5.5, -40), ("promotion", 0, 1, 30)])
def test_a_what_if_moves_the_forecast_by_the_true_effect(shop, name, low, high, effect):
    model, _, future = shop
    before, after = (model.forecast(future=future.assign(**{name: value})).forecast for value in (low, high))
    assert (after - before).mean() == pytest.approx(effect, rel=0.15)


def test_a_covariate_at_its_usual_value_explains_nothing(shop):
    model, past, future = shop
    parts = model.explain(future.assign(price=past.price.mean(), promotion=0))
    assert_allclose(parts[["price", "promotion"]], 0, atol=1e-3)


def test_a_promotion_in_proportion_to_sales_is_recovered_in_stores_of_every_size():
    rng, sizes = np.random.default_rng(0), {"kiosk": 20, "shop": 300, "market": 9_000}
    frame = pd.merge(
        pd.Series(list(sizes), name="store"), pd.Series(pd.date_range("2023-01-02", periods=428), name="date"), "cross"
    )
    frame["promotion"] = (rng.random(len(frame)) < 0.2).astype(int)
    frame["sales"] = frame.store.map(sizes) * (1 + 0.4 * frame.promotion) * rng.lognormal(0, 0.05, len(frame))
    later = frame.date >= frame.date.unique()[-28]
    model = RNNForecaster(28, id_col="store", target_col="sales", future_covariates="promotion").fit(frame[~later])
    found = model.explain(frame[later].drop(columns="sales")).groupby("store").promotion.sum()
    assert_allclose(found / frame[later].groupby("store").promotion.sum() / found.index.map(sizes), 0.4, rtol=0.15)
