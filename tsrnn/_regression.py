"""Penalised least squares in NumPy for the imputer, and the limit on threads that all regressions keep to."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import RLock
from typing import NamedTuple

import numpy as np
from threadpoolctl import ThreadpoolController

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
