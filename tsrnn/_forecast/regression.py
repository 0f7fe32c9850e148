"""A robust Bayesian regression of series on columns, blind to each series' own level, trend and season."""

from functools import cache
from threading import Lock

import numpy as np
from threadpoolctl import ThreadpoolController

ROUNDS = 6
HUBER = 2.0
_BLAS, _blas = Lock(), cache(ThreadpoolController)


def _local_mean(x: np.ndarray, seen: np.ndarray, half: int) -> np.ndarray:
    """Along axis 1, of the seen entries within `half` steps."""
    length = x.shape[1]
    upper, lower = np.minimum(np.arange(length) + half + 1, length), np.maximum(np.arange(length) - half, 0)

    def windowed(a: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(a), length + 1, *a.shape[2:]))
        np.cumsum(a, axis=1, out=sums[:, 1:])
        return sums[:, upper] - sums[:, lower]

    return windowed(x) / np.maximum(windowed(seen), 1)


def surprises(x: np.ndarray, seen: np.ndarray, season: int) -> np.ndarray:
    """x (S, T, n) less its moving average, then less the same phase of nearby cycles. T is a multiple of `season`."""
    seen = seen[:, :, None]
    x = x * seen
    x = (x - _local_mean(x, seen, max(season, 14) if season < 12 else season // 2)) * seen
    if season > 1:
        cycles = x.reshape(len(x), -1, season, x.shape[2])
        cycles -= _local_mean(cycles, seen.reshape(len(x), -1, season, 1), 8 if season <= 7 else 4)
    return x * seen


def whiten(x: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Take from each row what the row before predicts, going by the first column, and keep the seen rows."""
    y = np.tanh(x[:, :, 0] / (3 * np.abs(x[:, :, 0][seen]).mean() + 1e-300))
    carry = np.clip((y[:, 1:] * y[:, :-1]).sum() / ((y * y).sum() + 1e-300), 0, 0.9)
    x[:, 1:] -= carry * x[:, :-1]
    return x[seen]


def shrunk_fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray, priors: np.ndarray, doubt: float) -> np.ndarray:
    """Coefficients under a normal prior for each group of columns, whose variance the data choose (MacKay, 1992).

    `priors` are the variances to start from. `doubt` counts the noise as that many times larger, since rows of
    business data are never quite independent. A group that explains no more than chance is set to zero.
    """
    # On one thread: more gain nothing at this size, stall on a busy machine, and change the rounding.
    with _BLAS, _blas().limit(limits=1, user_api="blas"):
        return _reweighted_fit(x, y, groups, priors, doubt)


def _reweighted_fit(x: np.ndarray, y: np.ndarray, groups: np.ndarray, priors: np.ndarray, doubt: float) -> np.ndarray:
    weights, variances, beta = np.ones(len(y)), priors.copy(), np.zeros(x.shape[1])
    floor = 1e-3 * np.sqrt(np.mean(y * y)) + 1e-12
    for _ in range(ROUNDS):
        residuals = np.abs(y - x @ beta)
        typical = max(1.25 * residuals.mean(), floor)
        weights = np.minimum(HUBER * typical / (residuals + 1e-300), 1) if beta.any() else weights
        noise = doubt * max(np.mean(weights * residuals**2), floor**2)
        weighted = x * weights[:, None]
        gram, moment = weighted.T @ x / noise, weighted.T @ y / noise
        for _ in range(3):
            root = np.sqrt(variances[groups])
            inverse = np.linalg.inv(root[:, None] * gram * root + np.eye(len(root)))
            beta = root * (inverse @ (root * moment))
            determined = np.bincount(groups, 1 - inverse.diagonal(), len(priors))
            variances = np.bincount(groups, beta**2, len(priors)) / (determined + 1e-9) + 1e-14 * priors
    return np.where(determined[groups] > 0.05, beta, 0.0)
