"""Sample paths, against the forecast's own columns and against generated errors whose dependence is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from shops import by_store, shops, split

import tsrnn
from tsrnn import RNNForecaster
from tsrnn._planning import paths as paths_module
from tsrnn._planning.marginals import LEVELS, Marginals

NORMAL = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000).astype(np.float32)[None, None]


def panel(values, freq="D"):
    times = pd.date_range("2020-01-01", periods=values.shape[1], freq=freq)
    index = pd.MultiIndex.from_product([range(len(values)), times], names=["unique_id", "ds"])
    return index.to_frame(index=False).assign(y=values.ravel())


def fitted(frame, **parameters):
    return RNNForecaster(**{"horizon": 8, "max_steps": 20} | parameters).fit(frame)


def marginals(knots, mean, whole):
    return Marginals(knots[None, None], np.full((1, 1), mean), np.full((1, 1), -np.inf), np.r_[np.inf], np.r_[whole])


def test_each_column_has_its_row_s_quantiles_and_mean():
    past, future = split(shops(140), 7)
    model = RNNForecaster(7, id_col="store", target_col="sales", future_covariates="price", max_steps=20).fit(past)
    paths, forecast = model.sample_paths(8001, future=future), model.forecast(future=future)
    assert paths.shape == (8001, 14)
    width = (forecast.upper_80 - forecast.lower_80).mean()
    for name, level in {"lower_95": 0.025, "lower_80": 0.1, "forecast": 0.5, "upper_80": 0.9}.items():
        assert_allclose(np.quantile(paths, level, axis=0), forecast[name], atol=0.1 * width)
    assert_allclose(paths.mean(axis=0), forecast["mean"], atol=0.02 * width)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(rate=st.floats(0.01, 30), excess=st.floats(0.7, 3), whole=st.booleans())
def test_draws_average_to_the_mean_whatever_the_quantiles_imply(rate, excess, whole):
    knots = stats.gamma.ppf(LEVELS, rate)
    values = marginals(knots, rate * excess, whole).matched().at(NORMAL)
    assert values.mean() == pytest.approx(rate * excess, rel=0.04, abs=0.004)
    assert values.min() >= 0 and (np.diff(values) >= -1e-6).all()
    assert not whole or (values % 1 == 0).all()


def test_orders_too_rare_for_any_quantile_are_drawn_beyond_them():
    values = marginals(np.zeros(len(LEVELS)), 0.5, True).matched().at(NORMAL)
    assert np.quantile(values, 0.97) == 0 and values.mean() == pytest.approx(0.5, rel=0.03)


@pytest.mark.parametrize("kind, low, high", [("noise", -0.1, 0.2), ("walk", 0.7, 1.0)])
def test_steps_move_together_as_their_errors_did(kind, low, high):
    noise = np.random.default_rng(0).normal(size=(6, 400))
    paths = fitted(panel(100 + (noise.cumsum(axis=1) if kind == "walk" else noise))).sample_paths(2000)
    assert low < np.corrcoef(paths.T)[5::8, 7::8].diagonal().mean() < high  # a walk's is the root of 6 / 8


def test_series_move_with_and_against_each_other():
    rng = np.random.default_rng(0)
    shared = np.array([[1], [1], [-1], [0]]) * 2 * rng.normal(size=400)
    paths = fitted(panel(100 + shared + rng.normal(size=(4, 400)))).sample_paths(4000)
    assert_allclose(np.corrcoef(paths[:, ::8].T)[0], [1, 0.8, -0.8, 0], atol=0.2)


def test_series_of_one_region_share_its_errors():
    rng, regions = np.random.default_rng(0), np.arange(90) % 30
    frame = panel(100 + rng.normal(size=(30, 120))[regions] + rng.normal(size=(90, 120)))
    frame["region"] = frame.unique_id.map(lambda number: f"r{number % 30}")
    found = np.corrcoef(fitted(frame, static_covariates="region").sample_paths(2000)[:, ::8].T)
    same = regions[:, None] == regions
    assert found[same & ~np.eye(90, dtype=bool)].mean() == pytest.approx(0.5, abs=0.1)
    assert found[~same].mean() == pytest.approx(0, abs=0.05)


def test_paths_are_seeded_and_survive_saving_pickling_and_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(paths_module, "BATCH_DRAWS", 20_000)
    model = by_store().fit(shops(stores="abcdefghijklmnopqrstuvwxyz"))
    pickled = pickle.loads(pickle.dumps(model))
    model.save(tmp_path / "model.tsrnn")
    for other in pickled, tsrnn.load(tmp_path / "model.tsrnn").set_params(n_jobs=2):
        assert_array_equal(other.sample_paths(50), model.sample_paths(50))
        pd.testing.assert_frame_equal(other.forecast_totals(by=None), model.forecast_totals(by=None))
    assert (model.sample_paths(50) != pickled.set_params(random_state=1).sample_paths(50)).all()


def test_the_dependence_is_the_fit_s_whenever_it_is_first_used():
    past, later = split(shops(), 10)
    later = pd.concat([later, shops(stores="0").tail(30)])
    early, late = by_store().fit(past), by_store().fit(past)
    early.sample_paths(1)
    assert_array_equal(early.update(later).sample_paths(9), late.update(later).sample_paths(9))


@pytest.mark.parametrize("values", [[3.0, 4.0], [5.0] * 40, [0.0] * 40, [1.5, np.nan, 2.0, 1.0, np.nan, 3.0]])
def test_short_and_constant_series_have_paths(values):
    model = fitted(panel(np.array([values, values])), freq="D")
    assert np.isfinite(model.sample_paths(5)).all()
    assert_allclose(model.forecast_totals(by=None)["mean"], model.forecast()["mean"].sum())


@pytest.mark.parametrize("n_paths, message", [(0, "at least 1"), (2.5, "whole number"), (10**8, "forecast_totals")])
def test_a_bad_number_of_paths_is_refused(n_paths, message):
    with pytest.raises(ValueError, match=message):
        by_store().fit(shops()).sample_paths(n_paths)
