import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import nnls

from tsrnn._evaluation.mint import mint, shrunk_covariance

RECORD = json.loads(Path(__file__).with_name("hierarchicalforecast.json").read_text())
SUMS, ERRORS, BASE = (np.array(RECORD[name]) for name in ("sums", "errors", "base"))


def reconciled(base, sums, errors, non_negative=False):
    sums = sparse.csr_array(sums)
    bottom = mint(base, sums, shrunk_covariance(errors), np.full(sums.shape[1], non_negative))
    return np.vstack([sums @ bottom, bottom])


@pytest.mark.parametrize("scale", [1, 1e-9, 1e12])
@pytest.mark.parametrize(("name", "non_negative"), [("mint", False), ("mint_non_negative", True)])
def test_results_match_hierarchicalforecast_in_any_unit(name, non_negative, scale):
    assert np.min(RECORD["mint"]) < 0
    assert_allclose(reconciled(BASE * scale, SUMS, ERRORS * scale, non_negative) / scale, RECORD[name], atol=1e-5)


@pytest.mark.parametrize("seed", range(10))
def test_non_negative_results_are_the_exact_constrained_optimum(seed):
    rng = np.random.default_rng(seed)
    sums = np.vstack([np.ones(30), np.kron(np.eye(5), np.ones(6)), np.kron(np.ones(5), np.eye(6))])
    S = np.vstack([sums, np.eye(30)])
    errors = S @ (rng.normal(size=(30, 20)) + rng.normal(size=20)) + rng.normal(size=(42, 20))
    base = rng.exponential(size=(42, 2)) ** 2
    diagonal, factors = shrunk_covariance(errors)
    whiten = np.linalg.inv(np.linalg.cholesky(np.diag(diagonal) + factors @ factors.T))
    expected = np.column_stack([S @ nnls(whiten @ S, whiten @ column)[0] for column in base.T])
    assert (expected == 0).any()
    assert_allclose(reconciled(base, sums, errors, True), expected, atol=1e-8)


def test_forecasts_that_already_add_up_are_left_alone():
    coherent = np.array(RECORD["bottom_up"])
    assert_allclose(reconciled(coherent, SUMS, ERRORS), coherent, atol=1e-10)


def test_a_series_without_errors_keeps_its_forecast_and_one_without_history_does_not():
    errors = ERRORS.copy()
    errors[6], errors[8], errors[10, :9] = 0, np.nan, np.nan
    result = reconciled(BASE, SUMS, errors)
    assert_allclose(result[6], BASE[6], atol=1e-9)
    assert np.abs(result[8] - BASE[8]).max() > 0.1


@pytest.mark.parametrize("errors", [np.zeros((12, 5)), np.full((12, 1), np.nan), np.empty((12, 0))])
def test_without_any_errors_to_go_by_the_result_is_least_squares(errors):
    S = np.vstack([SUMS, np.eye(6)])
    assert_allclose(reconciled(BASE, SUMS, errors), S @ np.linalg.lstsq(S, BASE)[0], atol=1e-10)


def test_memory_stays_far_below_a_dense_covariance():
    rng = np.random.default_rng(0)
    sums = sparse.vstack([np.ones((1, 20_000)), sparse.kron(sparse.eye(2000), np.ones((1, 10)))])
    base, errors = rng.uniform(size=(22_001, 2)), rng.normal(size=(22_001, 24))
    tracemalloc.start()
    result = reconciled(base, sums, errors, True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.min() == 0
    assert peak < 22_001**2 * 8 / 50
