"""Covariates whose effect is known, in the shapes that shops have."""

import numpy as np
import pandas as pd
import pytest

from tsrnn import RNNForecaster

DAYS = pd.date_range("2021-01-01", periods=400)


def worst_error(pairs):
    """The largest relative error over the last 14 days, among series given as (covariate, target)."""
    frame = pd.concat(pd.DataFrame({"unique_id": i, "ds": DAYS, "x": x, "y": y}) for i, (x, y) in enumerate(pairs))
    past, coming = frame[frame["ds"] < DAYS[-14]], frame[frame["ds"] >= DAYS[-14]]
    found = RNNForecaster(horizon=14, future_covariates=["x"]).fit(past).forecast(future=coming.drop(columns="y"))
    actual = coming["y"].to_numpy().reshape(-1, 14)
    return (abs(found["forecast"].to_numpy().reshape(-1, 14) - actual).mean(1) / abs(actual).mean(1)).max()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_discount_counts_alike_for_cheap_and_dear_products(rng):
    discounts = np.where(rng.random((7, 400)) < 0.2, 0.8, 1)
    prices = [2, 3, 5, 8, 10, 15, 60]
    assert (
        worst_error([(p * d, 100 / d**2 * rng.lognormal(0, 0.03, 400)) for p, d in zip(prices, discounts, strict=True)])
        < 0.06
    )


def test_small_and_large_shops_both_follow_their_visits(rng):
    visits = [size * rng.lognormal(0, 0.3, 400) for size in (10, 100, 1_000, 10_000)]
    assert worst_error([(x, 3 * x * rng.lognormal(0, 0.03, 400)) for x in visits]) < 0.05


def test_series_may_respond_in_opposite_ways(rng):
    heat = rng.normal(0, 5, 400)
    assert worst_error([(heat, 200 + slope * heat + rng.normal(0, 3, 400)) for slope in (8, 8, -8, 0)]) < 0.07


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_a_flag_for_open_days_is_followed(rng, share):
    is_open = (rng.random(400) < share) | (np.arange(400) == 395)
    assert worst_error([(is_open * 1.0, is_open * rng.normal(100, 3, 400))]) < 0.12


def test_one_negative_series_does_not_hide_the_promotion_from_the_rest(rng):
    promoted = 1.0 * ((rng.random(400) < 0.1) | (np.arange(400) > 392))
    assert worst_error([(promoted, size * rng.normal(1 + 0.5 * promoted, 0.02)) for size in (-100, 1, 30, 1e4)]) < 0.05


def test_each_target_has_its_own_effects(rng):
    heat = rng.normal(0, 5, 400)
    frame = pd.DataFrame(
        {"ds": DAYS, "heat": heat, "ice": rng.normal(200 + 8 * heat, 3), "soup": rng.normal(200 - 8 * heat, 3)}
    )
    model = RNNForecaster(horizon=7, target_col=["ice", "soup"], future_covariates=["heat"]).fit(frame)
    mild, hot = (model.forecast(future=model.future_frame().assign(heat=degrees))["forecast"] for degrees in (0.0, 5.0))
    np.testing.assert_allclose(hot - mild, np.repeat([40, -40], 7), rtol=0.15)


def test_a_constant_series_with_holidays_stays_constant():
    y = pd.Series(7.0, pd.date_range("2010", periods=40, freq="QS"))
    assert (RNNForecaster(country="US").fit(y).forecast()["forecast"] == 7).all()
