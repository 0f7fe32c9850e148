"""Minimum-trace reconciliation (Wickramasuriya, Athanasopoulos and Hyndman, 2019) with a shrunk covariance.

Nodes are the A sums followed by the B bottom series, N in all; T is time and K the horizon. The covariance is kept
as a diagonal plus T factors and the constraints are sparse, so no N x N matrix is ever formed.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

_LEAST_SHRINKAGE = 1e-4  # keeps the covariance invertible when there are fewer errors than nodes
_RELEASING_ROUNDS = 20  # after these, series are only ever added to those held at zero, so the search ends


class Covariance(NamedTuple):
    """diag(diagonal) + factors @ factors.T"""

    diagonal: np.ndarray  # (N,)
    factors: np.ndarray  # (N, T)


def shrunk_covariance(errors: np.ndarray) -> Covariance:
    """The covariance of errors (N, T), with correlations shrunk towards zero as Schäfer and Strimmer (2005) do.

    NaN marks a missing error. A node with fewer than two gets the median variance.
    """
    present = ~np.isnan(errors)
    count = present.sum(axis=1, keepdims=True)
    centred = np.where(present, errors - np.nansum(errors, axis=1, keepdims=True) / np.maximum(count, 1), 0)
    factors = centred / np.sqrt(np.maximum(count - 1, 1))
    variance = np.square(factors).sum(axis=1)
    varies = variance > 0
    if not varies.any():
        return Covariance(np.ones(len(errors)), factors)
    shrinkage = _shrinkage(factors[varies] / np.sqrt(variance[varies, None]))
    diagonal = np.maximum(shrinkage * variance, 1e-16 * variance.max())
    diagonal[count[:, 0] < 2] = np.median(variance[varies])
    return Covariance(diagonal, np.sqrt(1 - shrinkage) * factors)


def _shrinkage(unit: np.ndarray) -> float:
    """The summed variance of the correlations over their summed square, for centred rows (N, T) of length one."""
    N, T = unit.shape
    squares = np.square(unit)
    correlations = np.square(unit.T @ unit).sum() - N
    products = np.square(squares.sum(axis=0)).sum() - np.square(squares).sum()
    if T < 3 or correlations <= 0:
        return 1.0
    return float(np.clip((T * products - correlations) / (T - 1) / correlations, _LEAST_SHRINKAGE, 1))


def mint(base: np.ndarray, sums: sparse.csr_array, covariance: Covariance, non_negative: np.ndarray) -> np.ndarray:
    """The bottom forecasts (B, K) that bring all nodes nearest to `base` (N, K), as the covariance measures distance.

    `sums` (A, B) says which series each sum holds, and `non_negative` (B,) which may not go below zero.
    """
    bottom, _ = _project(base, sums, covariance, np.zeros(len(non_negative), bool))
    for k in np.flatnonzero((bottom[non_negative] < 0).any(axis=0)):
        held, rounds = non_negative & (bottom[:, k] < 0), 0
        while True:  # block principal pivoting
            bottom[:, [k]], slope = _project(base[:, [k]], sums, covariance, held)
            change = non_negative & (bottom[:, k] < 0)
            if (rounds := rounds + 1) <= _RELEASING_ROUNDS:
                change |= held & (slope[:, 0] < 0)
            if not change.any():
                break
            held ^= change
    return bottom


def _project(
    base: np.ndarray, sums: sparse.csr_array, covariance: Covariance, held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The nearest bottom forecasts with the `held` series at zero, and the slope of the distance along each series."""
    A, B = sums.shape
    diagonal, factors = covariance
    constraints = sparse.vstack(  # each row times coherent forecasts is zero
        [
            sparse.hstack([sparse.eye_array(A), -sums @ sparse.diags_array(1.0 - held)]),
            sparse.eye_array(B, A + B, k=A, format="csr")[np.flatnonzero(held)],
        ],
        format="csr",
    )
    system = (constraints @ sparse.diags_array(diagonal) @ constraints.T).tocsc()
    solve = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    # The factors enter by the Woodbury identity.
    loadings = constraints @ factors
    solved, multipliers = solve(loadings), solve(constraints @ base)
    shared = np.linalg.solve(np.eye(factors.shape[1]) + loadings.T @ solved, loadings.T @ multipliers)
    pull = constraints.T @ (multipliers - solved @ shared)  # (N, K)
    bottom = base[A:] - diagonal[A:, None] * pull[A:] - factors[A:] @ shared
    bottom[held] = 0
    return bottom, -(sums.T @ pull[:A] + pull[A:])
