"""Penalised least squares in NumPy: the forecaster's regression of effects, and the imputer's regressions."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

HUBER_ROUNDS = 6  # of reweighting the rows
HUBER_THRESHOLD = 2.0  # standard deviations, beyond which a row's influence stops growing
VARIANCE_ROUNDS = 3  # updates of the prior variances in each round
FEWEST_DEGREES = 0.05  # of freedom; a group that the data determine less than this is dropped
MOST_AUTOCORRELATION = 0.9  # short of differencing, which would cancel every slow effect
DEVIATIONS_PER_MAE = 1.25  # of normal noise
SMALLEST_ERROR = 0.2  # of the mean, in reweighting: a row that is fitted exactly would get an infinite weight

_BLAS_LOCK = RLock()
_thread_pools = cache(ThreadpoolController)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads gain nothing at these sizes, stall on a busy machine, and change the rounding."""
    with _BLAS_LOCK, _thread_pools().limit(limits=1, user_api="blas"):
        yield


def normal_equations(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """X'WX and X'Wy, for x (..., rows, F) and for y and weights (..., rows)."""
    weighted = (x * weights[..., None]).swapaxes(-1, -2)
    return weighted @ x, (weighted @ y[..., None])[..., 0]


def solve_ridge(gram: np.ndarray, moments: np.ndarray, penalty: np.ndarray, prior: np.ndarray | float) -> np.ndarray:
    """The coefficients (..., F) that minimise the squared error plus `penalty * (coefficients - prior) ** 2`."""
    penalised = gram + penalty[..., None] * np.eye(gram.shape[-1])
    return np.linalg.solve(penalised, (moments + penalty * prior)[..., None])[..., 0]


def prewhiten(table: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The seen rows of table (S, T, F), less the first-order autoregression of its first column (Cochrane-Orcutt)."""
    response = table[:, :, 0]
    bounded = np.tanh(response / (3 * np.abs(response[seen]).mean() + 1e-300))  # so that no outlier decides
    autocorrelation = (bounded[:, 1:] * bounded[:, :-1]).sum() / ((bounded * bounded).sum() + 1e-300)
    table[:, 1:] -= np.clip(autocorrelation, 0, MOST_AUTOCORRELATION) * table[:, :-1]
    return table[seen]


@one_blas_thread()
def sparse_bayesian_fit(
    x: np.ndarray, y: np.ndarray, groups: np.ndarray, priors: np.ndarray, variance_inflation: float
) -> np.ndarray:
    """Huber regression under a normal prior for each group of columns, whose variance the data choose (MacKay, 1992).

    `priors` are the variances to start from. The noise counts as `variance_inflation` times larger, since rows of
    business data are never quite independent. A group that explains no more than chance is set to zero.
    """
    weights = np.ones(len(y))
    variances = priors
    beta = np.zeros(x.shape[1])
    floor = 1e-3 * np.sqrt(np.mean(y * y)) + 1e-12  # keeps a perfect fit finite
    for _ in range(HUBER_ROUNDS):
        errors = np.abs(y - x @ beta)
        if beta.any():
            deviation = max(DEVIATIONS_PER_MAE * errors.mean(), floor)
            weights = np.minimum(HUBER_THRESHOLD * deviation / (errors + 1e-300), 1)
        noise = variance_inflation * max(np.mean(weights * errors**2), floor**2)
        gram, moments = (each / noise for each in normal_equations(x, y, weights))
        for _ in range(VARIANCE_ROUNDS):
            root = np.sqrt(variances[groups])
            inverse = np.linalg.inv(root[:, None] * gram * root + np.eye(len(root)))
            beta = root * (inverse @ (root * moments))
            degrees = np.bincount(groups, 1 - inverse.diagonal(), len(priors))
            variances = np.bincount(groups, beta**2, len(priors)) / (degrees + 1e-9) + 1e-14 * priors
    return np.where(degrees[groups] > FEWEST_DEGREES, beta, 0.0)


class MedianRegressions(NamedTuple):
    """B regressions by least absolute error, padded to one number of rows."""

    x: np.ndarray  # (B, rows, F)
    y: np.ndarray  # (B, rows)
    counted: np.ndarray  # (B, rows) bool

    def errors(self, slopes: np.ndarray) -> np.ndarray:
        return np.abs(self.y - (self.x @ slopes[..., None])[..., 0]) * self.counted

    def mean_errors(self, slopes: np.ndarray) -> np.ndarray:
        """(B,), and never quite zero."""
        return self.errors(slopes).sum(axis=1) / np.maximum(self.counted.sum(axis=1), 1) + 1e-4

    @one_blas_thread()
    def fit(self, prior: np.ndarray, penalty: float, rounds: int) -> np.ndarray:
        """Slopes (B, F), shrunk towards `prior`, by iteratively reweighted least squares."""
        slopes = prior
        for _ in range(rounds):
            errors = np.maximum(self.errors(slopes), SMALLEST_ERROR * self.mean_errors(slopes)[:, None])
            gram, moments = normal_equations(self.x, self.y, self.counted / errors)
            jitter = 1e-9 * np.trace(gram, axis1=1, axis2=2)[:, None]
            slopes = solve_ridge(gram, moments, penalty + jitter, prior)
        return slopes
