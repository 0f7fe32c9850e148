"""Taking effects out of values and putting them back, and what a model with effects promises."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patterns import delayed, long_frame, ordinary, rota, scaled_days, timeline

import tsrnn
from tsrnn import RNNForecaster
from tsrnn._forecast.effects.fitted import Effects, RowEffects
from tsrnn._forecast.effects.regressors import Influences

NOTHING = Influences(None, None, (), ())
HORIZON, TIMES = 10, timeline(410, end="2025-06-12")


def one_row(size, discrete, unit=1.0, cushion=0.0):
    return RowEffects(*np.array([[size], [discrete], [0], [unit], [cushion]], float))


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    st.booleans(),
    st.floats(-1.5, 5),
    st.floats(-1, 1),
    st.floats(1e-3, 1e6),
    st.sampled_from([0, 0.2, 0.45, 1.5, 8]),
    st.floats(0, 10),
)
def test_removing_and_restoring_effects_are_inverses(relative, discrete, gradual, unit, cushion, share):
    effects, row = Effects(NOTHING, relative), one_row(discrete + gradual, discrete, unit, cushion)
    adjusted = np.array([unit * (share - 0.9 * cushion * (cushion > 1))])
    value = effects.restored(adjusted[:, None], row)[:, 0]
    np.testing.assert_allclose(effects.removed(value, row), adjusted, atol=1e-9 * unit)
    np.testing.assert_allclose(effects.restored(effects.removed(value, row)[:, None], row)[0], value, atol=1e-9 * unit)


@pytest.mark.parametrize(
    ("relative", "row", "before", "after"),
    [
        (True, one_row(np.log(3), np.log(3), 50), 10, 30),
        (False, one_row(0.4, 0.4, 50), 10, 30),
        (True, one_row(np.log(2), np.log(2), 10, 3), -20, -10),  # twice as far above -30
        (True, one_row(np.log(1.5), np.log(1.5), 10, 0.4), 0, 0),  # a small effect leaves a slow mover's zero alone
        (True, one_row(np.log(6), np.log(6), 10, 0.4), 0, 20),  # and a large one lifts it
        (True, one_row(-6, -18), 10, 0),
    ],
)
def test_an_effect_is_a_factor_or_an_amount(relative, row, before, after):
    assert Effects(NOTHING, relative).restored(np.array([[before]]), row).item() == pytest.approx(after)


def test_a_closed_day_says_nothing_about_the_level():
    assert np.isnan(Effects(NOTHING, True).removed(np.zeros(1), one_row(-6, -18))).all()


@cache
def shops():
    """Spend acts after two days and visits after three. The 6th is busy, and much more so in two shops of eight."""
    rng = np.random.default_rng(0)
    spend, visits = rng.uniform(0, 1, (2, 8, len(TIMES)))
    logs = 0.6 * np.roll(spend, 2, 1) + 0.6 * np.roll(visits, 3, 1) + rng.normal(0, 0.03, spend.shape)
    logs += (TIMES.day == 6) * np.array([1, 1, 0.3, 0.3, 0.3, 0.3, 0.3, 0.3])[:, None]
    frame = long_frame(TIMES, ordinary(TIMES) * np.exp(logs), spend=spend, visits=visits)
    past, coming = frame[frame["ds"] < TIMES[-HORIZON]], frame[frame["ds"] >= TIMES[-HORIZON]]
    model = RNNForecaster(horizon=HORIZON, future_covariates=["spend"], past_covariates=["visits"], n_jobs=1).fit(past)
    terms = model.model_.preprocessor.effects.terms
    assert {"lags", "past lags"} <= {term.regressor.kind for term in terms}
    assert any(term.own.any() for term in terms)
    return model, past, coming[["unique_id", "ds", "spend"]], frame


def test_a_model_with_own_coefficients_and_lags_forecasts_the_same_once_saved(tmp_path):
    model, past, future, _ = shops()
    model.save(tmp_path / "shops.tsrnn")
    loaded = tsrnn.load(tmp_path / "shops.tsrnn")
    pd.testing.assert_frame_equal(loaded.forecast(future=future), model.forecast(future=future), check_exact=True)
    pd.testing.assert_frame_equal(loaded.explain(future), model.explain(future), check_exact=True)
    pd.testing.assert_frame_equal(loaded.forecast(future=future, history=past), model.forecast(future=future))


def test_a_series_keeps_its_own_coefficients_when_it_is_asked_about_alone():
    model, past, future, _ = shops()
    alone = model.forecast(future=future.query("unique_id == 1"), history=past.query("unique_id == 1"))
    np.testing.assert_allclose(alone["forecast"], model.forecast(future=future).query("unique_id == 1")["forecast"])


@pytest.mark.parametrize("horizon", [HORIZON, 3 * HORIZON])
@pytest.mark.parametrize("junk", [np.nan, 0.0, -1e6])
def test_nothing_from_the_cutoff_on_changes_a_forecast_though_a_lag_is_shorter_than_the_horizon(horizon, junk):
    model, panel = shops()[0].model_, shops()[0].panel_
    series, origins = np.array([0, 0, 5]), np.array([200, 330, 200])
    together = model.forecast(panel, series, origins, horizon, [0.1, 0.9])
    for window, origin in enumerate(origins):
        is_later = np.tile(np.arange(panel.lengths[0]) >= origin, 8)
        values, past = np.where(is_later, junk, panel.values), np.where(is_later[:, None], junk, panel.past)
        found = model.forecast(replace(panel, values=values, past=past), series, origins, horizon, [0.1, 0.9])
        np.testing.assert_equal([each[window] for each in found], [each[window] for each in together])


def test_the_interval_widens_where_a_past_covariate_has_yet_to_be_seen():
    model, _, future, frame = shops()
    found = model.forecast(future=future).merge(frame[["unique_id", "ds", "y"]])
    widths = ((found["upper_80"] - found["lower_80"]) / found["forecast"]).to_numpy().reshape(8, HORIZON)
    assert widths[:, :3].max() < 0.2 < 0.3 < widths[:, 3:].min()
    assert 0.65 < found["y"].between(found["lower_80"], found["upper_80"]).mean() < 0.95


def assert_adds_up(model, future):
    parts = model.explain(future).set_index(["unique_id", "ds"])
    np.testing.assert_allclose(parts["forecast"], model.forecast(future=future)["forecast"], rtol=1e-6)
    np.testing.assert_allclose(parts.drop(columns="forecast").sum(axis=1), parts["forecast"], rtol=1e-9)
    return parts


def test_an_explanation_with_own_coefficients_and_lags_adds_up():
    model, _, future, _ = shops()
    assert {"spend, 2 steps before", "visits, 3 steps before"} <= set(assert_adds_up(model, future))


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("day 12 of the month", lambda rng: scaled_days(rng, timeline(700), lambda t: t.day == 12, 2)),
        ("cycle of 9 steps", lambda rng: rota(rng, 3, 9, 400)),
        ("x, 16 steps before", lambda rng: delayed(rng, {16: 2}, role="past")),
    ],
)
def test_an_explanation_names_what_was_found_and_credits_it_with_the_pattern(name, make):
    pattern = make(np.random.default_rng(0))
    parts = assert_adds_up(*pattern.fitted())
    added = (pattern.expected - ordinary(pattern.times)).ravel()[-pattern.horizon :]
    assert (parts[name] - added).std() < 0.25 * added.std()


def test_each_of_several_targets_has_its_own_days_and_lags(tmp_path):
    rng = np.random.default_rng(0)
    spend = rng.uniform(0, 1, len(TIMES))
    factors = {"wages": 1 + 2 * (TIMES.day == 6), "orders": np.exp(np.roll(spend, 5)), "calls": 1}
    expected = pd.DataFrame({name: ordinary(TIMES) * factor for name, factor in factors.items()}, TIMES.rename("ds"))
    frame = (expected * rng.lognormal(0, 0.03, expected.shape)).assign(spend=spend).reset_index()
    model = RNNForecaster(horizon=HORIZON, target_col=list(factors), future_covariates=["spend"], n_jobs=1)
    model.fit(frame[:-HORIZON]).save(tmp_path / "targets.tsrnn")
    for each in model, tsrnn.load(tmp_path / "targets.tsrnn"):
        found = each.forecast(future=frame[-HORIZON:][["ds", "spend"]]).pivot(columns="target", index="ds")["forecast"]
        np.testing.assert_allclose(found[list(factors)], expected[-HORIZON:], rtol=0.08)


@pytest.mark.parametrize("first_rows", [45, 300])
def test_a_warm_start_learns_the_effects_of_the_longer_history(first_rows):
    """In the shorter start, neither the day nor the spend has had an effect yet."""
    rng = np.random.default_rng(0)
    spend = rng.uniform(0, 1, len(TIMES))
    expected = ordinary(TIMES) * np.exp((np.arange(len(TIMES)) >= 45) * ((TIMES.day == 6) + np.roll(spend, 2) - 0.5))
    frame = long_frame(TIMES, expected * rng.lognormal(0, 0.03, len(TIMES)), spend=spend)
    model = RNNForecaster(horizon=HORIZON, future_covariates=["spend"], warm_start=True, n_jobs=1)
    found = model.fit(frame[:first_rows]).fit(frame[:-HORIZON]).forecast(future=frame[-HORIZON:].drop(columns="y"))
    np.testing.assert_allclose(found["forecast"], expected[-HORIZON:], rtol=0.15)
