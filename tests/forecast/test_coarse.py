"""The blend with the network's forecasts of blocks and of phases."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tsrnn import RNNForecaster


def seasonal(freq, season, rows=400):
    rng = np.random.default_rng(0)
    y = 50 + 10 * np.sin(2 * np.pi * np.arange(rows) / season) + rng.standard_normal(rows)
    return pd.Series(y, pd.date_range("2022", periods=rows, freq=freq))


@pytest.mark.parametrize(("freq", "season"), [("D", 12), ("h", 5), ("15min", 12), ("min", 7), ("B", 5), ("W", 7)])
def test_a_season_that_has_blocks_is_forecast_at_any_frequency(freq, season):
    y = seasonal(freq, season)
    forecast = RNNForecaster(horizon=14, season_length=season, max_steps=5).fit(y[:-14]).forecast()
    assert abs(forecast["forecast"].to_numpy() - y[-14:].to_numpy()).mean() < 1.5


def test_neighbouring_origins_are_forecast_as_each_would_be_alone():
    y = seasonal("D", 7, 1_700)
    y.iloc[[1_500, 1_640]] = 400, -3  # windows then differ in what they leave out, and in their floor
    fitted = RNNForecaster(horizon=14, max_steps=5).fit(y)
    origins = np.arange(1_630, 1_680)
    together = fitted.model_.forecast(fitted.panel_, 0 * origins, origins, 14, []).point
    alone = np.vstack([fitted.model_.forecast(fitted.panel_, [0], [origin], 14, []).point for origin in origins])
    unblended = replace(fitted.model_, blends=False).forecast(fitted.panel_, 0 * origins, origins, 14, []).point
    np.testing.assert_allclose(together, alone, rtol=1e-5)
    assert abs(together - unblended).max() > 0.1


def test_a_rough_model_gives_the_first_steps_of_the_unblended_forecast():
    fitted = RNNForecaster(horizon=28, max_steps=5).fit(seasonal("D", 7, 900))
    rough, whole = (
        model.forecast(fitted.panel_, [0, 0], [700, 900], 7, [0.1, 0.9]).quantiles
        for model in (fitted.model_.rough(7), replace(fitted.model_, blends=False))
    )
    np.testing.assert_allclose(rough, whole, rtol=1e-5)
