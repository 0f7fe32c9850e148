"""The filter that turns a series into one-step errors, and the normal equations made with it."""

import numpy as np
import pytest
from cases import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from tsrnn._features.filtering import subtract_smoothed
from tsrnn._forecast.effects.noise import Noise

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)
seeds, lengths, seasons = st.integers(0, 10**6), st.integers(1, 45), st.sampled_from([1, 2, 7, 12])


def smoothing_errors(gains, phases, damping):
    """The matrix (T, T) from values to errors: each earlier value of the phase weighs what later ones left of it."""
    matrix = np.eye(len(gains))
    for t in range(len(gains)):
        for earlier in range(t % phases, t, phases):
            matrix[t, earlier] = (
                -damping * gains[earlier] * np.prod(damping * (1 - gains[earlier + phases : t : phases]))
            )
    return matrix


def random_weights(rng, length, series=3):
    return np.where(rng.random((length, series)) < 0.2, 0, rng.uniform(0.1, 1, (length, series)))


@quick
@given(seeds, lengths, seasons, st.sampled_from([1.0, 0.6]), st.booleans())
def test_the_kernel_applies_the_matrix_of_smoothing_errors_or_its_transpose(seed, length, phases, damping, adjoint):
    rng, n = np.random.default_rng(seed), (1, 5, 37)[seed % 3]
    x, gains = rng.standard_normal((length, 3, n), np.float32), random_weights(rng, length).astype(np.float32)
    matrices = np.array([smoothing_errors(column.astype(float), phases, damping) for column in gains.T])
    expected = np.einsum("sut,usn->tsn" if adjoint else "stu,usn->tsn", matrices, x)
    states = np.zeros((1, phases, 3, n), np.float32)
    subtract_smoothed(x, gains[None], np.array([phases]), np.array([damping], np.float32), states, adjoint)
    assert_close(x, expected)


@quick
@given(seeds, lengths, seasons, st.sampled_from([0.0, 0.5]))
def test_the_adjoint_of_the_whole_filter_keeps_inner_products(seed, length, season, persistence):
    rng = np.random.default_rng(seed)
    whiten = Noise(season, persistence=persistence).filter(random_weights(rng, length))
    x, y = rng.standard_normal((2, length, 3))
    assert_close((x * whiten(y, adjoint=True)).sum(0), (whiten(x) * y).sum(0), 1e-4)


@quick
@given(seeds, seasons)
def test_a_level_and_a_season_leave_no_error_whatever_the_holes_hold(seed, season):
    rng = np.random.default_rng(seed)
    seen = 1.0 * (rng.random((60, 2)) > 0.2)
    whiten = Noise(season, persistence=0.3).filter(seen)
    errors = whiten(np.where(seen, np.resize(rng.normal(5, 1, (season, 2)), seen.shape), 99))
    assert (whiten.weights > 0).sum() > 40
    assert abs(errors * whiten.weights).max() < 1e-4


def test_after_its_start_the_filter_is_that_of_the_airline_model_with_one_autoregressive_term():
    x = np.random.default_rng(0).standard_normal(600)
    seasonal = lfilter([1, 0, 0, 0, -1], [1, 0, 0, 0, -0.6], x)
    expected = lfilter([1, -0.5], [1], lfilter([1, -1], [1, -0.7], seasonal))
    assert_close(Noise(4, 0.4, 0.3, 0.5).filter(np.ones((600, 1)))(x[:, None])[300:, 0], expected[300:])


@pytest.mark.parametrize(("gain", "persistence"), [(0.005, 0.0), (0.3, 0.0), (0.005, 0.6)])
def test_the_fitted_filter_recovers_the_shocks(gain, persistence):
    shocks = np.random.default_rng(0).standard_normal((1500, 2))
    x = lfilter([1, gain - 1], np.convolve([1, -1], [1, -persistence]), shocks, axis=0)
    errors = Noise(1).fitted(x, np.ones_like(x)).filter(np.ones_like(x))(x)
    assert (errors - shocks)[100:].std() < 0.2
