from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import tsrnn
from tsrnn._data.reading import read_history
from tsrnn._data.roles import Roles
from tsrnn._data.wall_clock import follows_wall_clock, windows_on_wall_clock


def times(end, zone="Europe/London", freq="h", days=42):
    return pd.date_range(pd.Timestamp(end) - pd.Timedelta(days=days), end, freq=freq, tz=zone, inclusive="left")


def is_open(index):
    return (index.hour >= 9) & (index.hour < 17)


def shop(index, clock=None):
    noise = np.random.default_rng(0).normal(size=len(index))
    return pd.Series(20 + 100 * is_open(index if clock is None else index.tz_convert(clock)) + noise, index, name="y")


def solar(index):
    utc, rng = index.tz_convert("UTC"), np.random.default_rng(0)
    height = np.cos(2 * np.pi * (utc.hour - 12) / 24) - 0.5 * np.cos(2 * np.pi * (utc.day_of_year + 10) / 365)
    clouds = rng.uniform(0.3, 1, 367)[utc.day_of_year] * rng.uniform(0.85, 1.15, len(index))
    return pd.Series(np.maximum(height.to_numpy(), 0) * clouds, index)


def model(horizon, **options):
    return tsrnn.RNNForecaster(horizon, max_steps=5, n_models=1, **options)


def panel_of(series):
    return read_history(series, None, Roles()).panel


@pytest.mark.parametrize(
    "end, zone, freq, horizon",
    [
        ("2023-03-29", "Europe/London", "h", 24),  # just after the change
        ("2023-03-28", "Europe/London", "h", 72),  # inside the horizon
        ("2023-11-01", "Europe/London", "h", 24),
        ("2023-11-07", "America/New_York", "h", 72),
        ("2023-04-04", "Australia/Adelaide", "30min", 144),
        ("2023-09-05", "America/Santiago", "30min", 48),  # at midnight
    ],
)
def test_opening_hours_stay_on_the_local_clock(end, zone, freq, horizon, tmp_path):
    sales = shop(times(end, zone, freq))
    fitted, actual = model(horizon).fit(sales[:-horizon]), sales[-horizon:]
    forecast = fitted.forecast()
    assert_array_equal(forecast.iloc[:, 0], actual.index)
    assert_allclose(forecast["forecast"], actual, atol=15)
    assert_allclose(fitted.predict(actual.index), forecast["forecast"], rtol=1e-5)
    assert_allclose(fitted.predict(sales.index[-horizon - 48 : -horizon]), sales[-horizon - 48 : -horizon], atol=15)
    parts = fitted.explain()
    assert_allclose(parts.loc[:, "baseline":].sum(axis=1), forecast["forecast"], rtol=1e-5)
    assert_allclose(parts["baseline"], actual, atol=15)
    fitted.save(tmp_path / "model.tsrnn")
    assert_frame_equal(tsrnn.load(tmp_path / "model.tsrnn").forecast(), forecast)


@pytest.mark.parametrize("end", ["2023-03-29", "2023-11-01"])
def test_a_backtest_across_a_change_is_right_at_every_hour(end):
    rows = tsrnn.backtest(model(24), shop(times(end)), n_folds=12, step=7, refit=False).forecasts
    assert_allclose(rows["forecast"], rows["actual"], atol=15)


def test_a_covariate_acts_at_its_own_hour_after_a_change():
    frame = shop(times("2023-03-28")).to_frame()
    frame["offer"] = 1.0 * (np.random.default_rng(1).random(len(frame)) < 0.2)
    frame["y"] *= 1 + frame["offer"]
    fitted = model(72, future_covariates="offer").fit(frame[:-72])
    assert_allclose(fitted.forecast(future=frame[-72:][["offer"]])["forecast"], frame["y"][-72:], rtol=0.25)


def test_a_schedule_in_utc_stays_in_elapsed_time(tmp_path):
    load = shop(times("2023-03-31"), "UTC")
    model(24).fit(load[:-24]).save(tmp_path / "model.tsrnn")
    assert_allclose(tsrnn.load(tmp_path / "model.tsrnn").forecast()["forecast"], load[-24:], atol=15)


@pytest.mark.parametrize("end", ["2023-04-05", "2023-11-08"])
def test_the_days_after_a_change_tell_the_sun_from_people(end):
    assert not follows_wall_clock(panel_of(solar(times(end))), 168)
    assert follows_wall_clock(panel_of(shop(times(end))), 168)


def test_a_late_sunday_is_no_evidence_of_elapsed_time():
    index = times("2023-03-28")
    late = is_open(index - pd.Timedelta(hours=1))
    assert follows_wall_clock(panel_of(shop(index).mask(index.day_of_week == 6, 20 + 100 * late)), 168)


def test_without_evidence_the_clock_is_followed_wherever_it_changes():
    assert follows_wall_clock(panel_of(solar(times("2023-03-01"))), 168)
    assert not follows_wall_clock(panel_of(shop(times("2023-03-01", "Asia/Tokyo"))), 168)


def test_a_model_of_format_1_keeps_elapsed_time():
    assert not tsrnn.load(Path(__file__).parents[1] / "model_file/format_1/hourly_zone.tsrnn").model_.wall_clock


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.sampled_from([("2023-03-26", "Europe/Dublin"), ("2023-10-29", "Europe/Dublin"), ("2023-11-05", "US/Pacific")]),
    st.sampled_from(["h", "15min"]),
    st.integers(0, 14),
    st.integers(1, 10),
)
def test_a_window_is_answered_at_its_local_times_and_sees_nothing_from_its_origin_on(change, freq, origin, horizon):
    index = pd.date_range(change[0], periods=30, freq=freq, tz=change[1])
    panel = panel_of(pd.Series(np.arange(30.0), index))
    local, _, origins, steps = windows_on_wall_clock(panel, np.array([0]), np.array([origin]), horizon, 100)
    assert not (local.values[: origins[0]] >= origin).any()
    assert steps.min() >= 0
    answered = local.calendar.times(local.starts[0] + origins[0] + steps[0])
    assert_array_equal(answered, index[origin : origin + horizon].tz_localize(None))
