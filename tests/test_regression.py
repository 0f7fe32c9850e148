import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import QuantileRegressor, Ridge
from threadpoolctl import threadpool_info, threadpool_limits

from tsrnn import _regression as regression

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 4))
NOISE = RNG.normal(size=400)
OUTLIERS = 40.0 * (np.arange(400) % 25 == 0)


def test_a_weighted_ridge_matches_scikit_learns():
    y, weights, prior = X @ [1, -2, 0, 3] + NOISE, np.linspace(0, 2, 400), np.array([1.0, 1, 1, 1])
    found = regression.solve_ridge(*regression.normal_equations(X, y, weights), np.array([90.0]), prior)
    assert_allclose(found, prior + Ridge(90, fit_intercept=False).fit(X, y - X @ prior, weights).coef_)


def test_median_regressions_reach_the_least_error_that_linear_programming_finds():
    y = X @ [1, -2, 0, 3] + NOISE + OUTLIERS
    counted = np.array([np.arange(400) < 300, np.arange(400) >= 100])
    rows = regression.MedianRegressions(np.array([X, X]), np.array([y, -y]), counted)
    exact = QuantileRegressor(alpha=0, fit_intercept=False)
    best = np.array([exact.fit(X[:300], y[:300]).coef_, exact.fit(X[100:], -y[100:]).coef_])
    assert_allclose(rows.mean_errors(rows.fit(np.zeros(4), 0, 30)), rows.mean_errors(best), rtol=1e-3)


def test_the_limit_on_blas_threads_is_lifted_afterwards():
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with threadpool_limits(2, "blas"):
        before = threads()
        with regression.one_blas_thread():
            assert min(threads()) == 1
        assert threads() == before
