"""From the network's few quantiles to any quantile and the mean, and their calibration on held-out errors."""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist
from typing import Self

import numpy as np

from tsrnn._data.panel import range_sums
from tsrnn._engine.kernels.losses import LEVELS, MIDDLE, NORMAL_QUANTILES
from tsrnn._features.smoothers import DEVIATION

_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(15)
MEAN_LEVELS, MEAN_WEIGHTS = tuple(NormalDist().cdf(z) for z in _NODES[2:-2]), _MASSES[2:-2] / _MASSES[2:-2].sum()
NEARLY_ZERO = 0.015  # of the highest quantile; see `interpolated`
RARE = 0.12  # of the rows: sales this rare lie beyond nearly all of the seven quantiles
PRIOR_ERRORS = 40  # independent held-out errors that a pretrained network's own widths are worth
# How far each interval follows lopsided errors, from the outermost in. Near the median they are mostly a passing bias.
SKEW_SHARES = np.array([1.0, 0.5, 0.0])
LEAST_STRETCH, MOST_STRETCH = 0.25, 8.0  # beyond these, the held-out errors are more likely odd than the network wrong
ABOVE_FLOOR = 0.05  # units; a forecast nearer to its floor says nothing about widths


def point_of(outputs: np.ndarray) -> np.ndarray:
    """The median among a network's outputs, or its only one."""
    return outputs[..., MIDDLE if outputs.shape[-1] > 1 else 0]


def floors_of(windows: np.ndarray) -> np.ndarray:
    """(W, 1): the lowest value that each window's series can take."""
    return np.where(windows["non_negative"], 0, -np.inf)[:, None]


@lru_cache(maxsize=64)
def interpolation(levels: tuple[float, ...]) -> np.ndarray:
    """(knots, levels): straight lines on the normal scale between the knots, and exponential tails beyond."""
    wanted, corners = np.array(levels, float), np.eye(len(LEVELS))
    scores = np.array([NormalDist().inv_cdf(level) for level in levels])
    matrix = np.array([np.interp(scores, NORMAL_QUANTILES, corner) for corner in corners])
    for outer, inner, tail in (0, 1, wanted), (-1, -2, 1 - wanted):
        beyond = np.maximum(np.log(LEVELS[0] / tail), 0) / np.log(LEVELS[1] / LEVELS[0])
        matrix += np.outer(corners[outer] - corners[inner], beyond)
    return matrix


def interpolated(knots: np.ndarray, levels: tuple[float, ...], is_floored: np.ndarray) -> np.ndarray:
    """(W, K, levels) from (W, K, knots). Windows that are floored get nothing below zero."""
    middle = knots[..., MIDDLE, None]
    values = middle + np.einsum("wkq,ql->wkl", knots - middle, interpolation(levels))
    # A network never lands exactly on zero, yet a bound of 0.001 would leave out every day without a sale.
    values[is_floored[:, None, None] & (values < NEARLY_ZERO * np.maximum(knots[..., -1:], 0))] = 0
    return values


def mean_of(knots: np.ndarray, is_floored: np.ndarray) -> np.ndarray:
    """By Gauss-Hermite quadrature, around the median so that a constant stays exact."""
    values = interpolated(knots, (0.5, *MEAN_LEVELS), is_floored)
    return values[..., 0] + ((values[..., 1:] - values[..., :1]) * MEAN_WEIGHTS).sum(-1)


def is_sparse(median: np.ndarray, mean: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Whether most of what is expected lies above a median that is on or near a floor of zero."""
    return (floor == 0) & (median <= 0.25 * np.maximum(mean, 0))


def rate_of_rare(values: np.ndarray, first: np.ndarray, stop: np.ndarray) -> np.ndarray:
    """The mean of each range of rows in which sales are too rare for the quantiles to see, but go on; else 0."""
    sold, seen = values > 0, np.maximum(range_sums(~np.isnan(values), first, stop), 1)
    is_rare = (range_sums(sold, first, stop) < RARE * seen) & (range_sums(sold, (2 * first + stop) // 3, stop) > 0)
    return is_rare * range_sums(np.where(sold, values, 0), first, stop) / seen


@dataclass(frozen=True)
class Calibration:
    """What held-out errors say about the width of the prediction intervals."""

    stretch: np.ndarray  # (knots,) of each quantile's distance from the median
    spreads: np.ndarray  # (K,) the standard error at each lead, for a network that gives no quantiles
    sparse_factor: float = 1.0  # of the mean where the median is zero, so that the means of slow movers add up

    def knots(self, outputs: np.ndarray) -> np.ndarray:
        """(W, K, knots) ordered quantiles from the network's (W, K, Q) outputs."""
        middle = point_of(outputs)[..., None]
        distances = outputs - middle if outputs.shape[-1] > 1 else self.spreads[:, None] * NORMAL_QUANTILES
        return middle + np.sort(distances * self.stretch, axis=-1)

    @classmethod
    def fit(
        cls, outputs: np.ndarray, targets: np.ndarray, floors: np.ndarray, independent: float, pretrained: bool
    ) -> Self:
        """Stretch each side of each interval until it covers its share of `targets`, as far as the evidence goes."""
        errors, leads = targets - point_of(outputs), np.arange(1, outputs.shape[1] + 1)
        seen = ~np.isnan(errors)
        sizes = DEVIATION * np.nansum(np.abs(errors), axis=0) / np.maximum(seen.sum(0), 1)
        plain = cls(np.ones(len(LEVELS)), _smooth_spreads(leads, sizes))
        usable = seen & (targets - errors > floors + ABOVE_FLOOR)
        if usable.sum() < 4:
            return plain
        knots, errors = plain.knots(outputs)[usable], errors[usable][:, None]
        distances = np.abs(knots - knots[:, MIDDLE, None]) + 1e-9
        below, above = -errors / distances[:, :MIDDLE], errors / distances[:, :MIDDLE:-1]
        independent *= usable.sum() / seen.sum()
        evidence = independent / (independent + (PRIOR_ERRORS if pretrained else 1))
        stretch = _stretches(np.maximum(below, above), 2 * LEVELS) ** evidence
        skew = (_stretches(below, LEVELS) / _stretches(above, LEVELS)) ** (SKEW_SHARES * evidence / 2)
        return cls(np.concatenate([stretch * skew, [1], (stretch / skew)[::-1]]), plain.spreads)


def _stretches(ratios: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """For each column of errors over distances, the factor that leaves its share of them outside."""
    found = [np.quantile(column, 1 - tail) for column, tail in zip(ratios.T, tails, strict=False)]
    return np.clip(found, LEAST_STRETCH, MOST_STRETCH)


def _smooth_spreads(leads: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """A power law through the errors' sizes, that does not fall with the lead."""
    known = sizes > 0
    if not known.any():
        return np.ones(len(leads))
    x, y = np.log(leads[known]), np.log(sizes[known])
    slope = np.clip((x - x.mean()) @ y / (((x - x.mean()) ** 2).sum() + 0.1), 0, 1)
    return np.exp(y.mean() + slope * (np.log(leads) - x.mean()))
