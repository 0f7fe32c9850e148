"""The distribution of each forecast row, as straight lines between its quantiles on the normal scale.

Axes: W windows, K steps, P paths.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, ndtri

from tsrnn._features.interpolating import interpolate_rows

SPACING = float(ndtri(0.9)) / 2  # of the knots; it puts one on each bound of the 80% interval, and nearly on the 95%
SIDE = 6  # knots either side of the median. The outermost is passed once in 16,000 draws.
SCORES = SPACING * np.arange(-SIDE, SIDE + 1)
LEVELS = ndtr(SCORES)
LOWER_80, UPPER_80, LOWER_95, UPPER_95 = SIDE - 2, SIDE + 2, SIDE - 3, SIDE + 3
BODY_MOVE = 0.1  # standard deviations by which a whole distribution may move up to meet its mean
STEP_SIZES = (1.0, 0.7, 0.5)  # of the corrections for rounding small counts; whole ones would overshoot
SMALL_COUNT = 12  # the width of a 95% interval above which rounding leaves the mean as it is


def _quadrature(per_segment: int) -> tuple[np.ndarray, np.ndarray]:
    """What takes knots to evenly spaced nodes, and the probability between each two of those."""
    nodes = np.linspace(SCORES[0], SCORES[-1], 2 * SIDE * per_segment + 1)
    masses = np.diff(ndtr(np.r_[-np.inf, nodes[1:-1], np.inf]))
    return np.array([np.interp(nodes, SCORES, corner) for corner in np.eye(len(SCORES))]), masses


_AT_NODES, _MASSES = _quadrature(2)
_AT_FINE_NODES, _FINE_MASSES = _quadrature(50)
_WEIGHTS = (_AT_FINE_NODES[:, 1:] + _AT_FINE_NODES[:, :-1]) / 2 @ _FINE_MASSES  # the mean is knots @ _WEIGHTS
_RAMP = np.maximum(np.arange(len(SCORES)) - UPPER_95, 0.0)
_TAIL = _RAMP / (_RAMP @ _WEIGHTS)  # adds one to the mean, all of it beyond the 95% interval


@dataclass(frozen=True, eq=False)
class Marginals:
    """A value is its knots' line at a standard normal score, kept within the limits and, for counts, rounded."""

    knots: np.ndarray  # (W, K, knots) at SCORES
    mean: np.ndarray  # (W, K)
    floor: np.ndarray  # (W, K)
    cap: np.ndarray  # (W,)
    whole: np.ndarray  # (W,) bool

    def __getitem__(self, windows: slice | np.ndarray) -> Marginals:
        return Marginals(*(array[windows] for array in vars(self).values()))

    @property
    def deviation(self) -> np.ndarray:
        """(W, K): the standard deviation of a normal distribution with the same 95% interval."""
        return (self.knots[..., UPPER_95] - self.knots[..., LOWER_95]) / (2 * SCORES[UPPER_95])

    def limited_mean(self) -> np.ndarray:
        """(W, K): the mean once values beyond the limits are moved to them."""
        mean, cap = self.mean.copy(), np.broadcast_to(self.cap[:, None], self.mean.shape)
        cut = (self.knots[..., -1] > cap) | (self.knots[..., 0] < self.floor)
        values = self.knots[cut] @ (_AT_NODES[:, 1:] + _AT_NODES[:, :-1]) / 2
        mean[cut] += (np.minimum(np.maximum(values, self.floor[cut, None]), cap[cut, None]) - values) @ _MASSES
        return np.minimum(np.maximum(mean, self.floor), cap)

    def matched(self) -> Marginals:
        """With knots whose draws average to the mean, which knows of rare large values that no quantile shows."""
        knots = _with_mean(self.knots, self.mean)
        small = self.whole[:, None] & (self.knots[..., UPPER_95] - self.knots[..., LOWER_95] < SMALL_COUNT)
        if small.any():
            given, mean = self.knots[small], self.mean[small]
            found, aim = knots[small], mean
            for step_size in STEP_SIZES:  # aim off by what rounding takes or adds
                aim = aim + step_size * (mean - aim - _rounding_bias(found))
                found = _with_mean(given, aim)
            knots[small] = found
        return replace(self, knots=knots)

    def at(self, scores: np.ndarray) -> np.ndarray:
        """The values (W, K, P) at standard normal scores of that shape."""
        rows, values = self.mean.size, np.empty(scores.shape)
        knots = np.require(self.knots.reshape(rows, -1), float, ["C", "W"])
        interpolate_rows(knots, SPACING, np.ascontiguousarray(scores).reshape(rows, -1), values.reshape(rows, -1))
        return self.limited(values)

    def limited(self, values: np.ndarray) -> np.ndarray:
        """`values` (W, K, any), changed in place to lie within the limits and, for counts, to be whole."""
        if np.isfinite(self.floor).any():
            np.maximum(values, self.floor[..., None], out=values)
        round_counts(values, self.whole)
        if np.isfinite(self.cap).any():
            np.minimum(values, np.where(self.whole, np.floor(self.cap), self.cap)[:, None, None], out=values)
        return values

    def scores(self, actual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The expected normal score of each value (W, K), and the share of the score's variance that values reveal.

        A zero of intermittent demand says only that the score lay below some point, so it reveals less.
        """
        margin = np.where(self.whole, 0.5, 0)[:, None]
        low, high = self._score_of(actual - margin, np.less), self._score_of(actual + margin, np.less_equal)
        lowest = self.knots[..., 0]
        atom = self._score_of(np.where(self.whole[:, None], np.rint(lowest), lowest) + margin, np.less_equal)
        low = np.where((high <= atom) & (atom > SCORES[1]), SCORES[0], low)
        mass = ndtr(high) - ndtr(low)
        between = (_density(low) - _density(high)) / np.maximum(mass, 1e-9)
        revealed = 1 - ndtr(atom) + atom * _density(atom) + _density(atom) ** 2 / ndtr(atom)
        return np.where(mass > 1e-4, between, (low + high) / 2), np.clip(revealed, 0, 1)

    def _score_of(self, values: np.ndarray, is_below: np.ufunc) -> np.ndarray:
        passed = is_below(self.knots, values[..., None]).sum(axis=-1, keepdims=True)
        left = np.clip(passed - 1, 0, len(SCORES) - 2)
        lower, upper = (np.take_along_axis(self.knots, at, axis=-1)[..., 0] for at in (left, left + 1))
        share = np.divide(values - lower, upper - lower, out=(passed[..., 0] > 0) * 1.0, where=upper > lower)
        return SCORES[left[..., 0]] + SPACING * np.clip(share, 0, 1)


def round_counts(values: np.ndarray, whole: np.ndarray) -> None:
    """Round the windows (W, K, any) that are `whole`, in place."""
    if whole.all():
        np.rint(values, out=values)
    elif whole.any():
        values[whole] = np.rint(values[whole])


def _with_mean(knots: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Move the upper tail, which is only extrapolated, and as little of the rest as will do."""
    middle = knots[..., SIDE, None]
    implied = middle[..., 0] + (knots - middle) @ _WEIGHTS
    gap = mean - implied
    tail = np.maximum(knots - knots[..., UPPER_95, None], 0)
    spare = tail @ _WEIGHTS
    room = BODY_MOVE * (knots[..., UPPER_80] - knots[..., LOWER_80]) / (2 * SCORES[UPPER_80])
    rise = np.maximum(gap - room, 0)
    fall = np.clip(-gap - room, 0, spare)
    knots = knots + rise[..., None] * _TAIL - tail * (fall / np.where(spare > 0, spare, 1))[..., None]
    implied += rise - fall
    # What is never negative is scaled, so that its zeros stay.
    is_scaled = (knots[..., 0] >= 0) & (implied > 0)
    scale = np.where(is_scaled, np.maximum(mean, 0) / np.where(is_scaled, implied, 1), 1)
    return knots * scale[..., None] + np.where(is_scaled, 0, mean - implied)[..., None]


def _rounding_bias(knots: np.ndarray) -> np.ndarray:
    """What rounding adds to the mean, from its exact average over the line between each two nodes."""
    values = knots @ _AT_NODES
    added = np.rint(values) - values
    widths = np.diff(values)
    return np.divide(np.diff(np.square(added)) / -2, widths, out=added[:, 1:], where=widths > 1e-6) @ _MASSES


def _density(scores: np.ndarray) -> np.ndarray:
    return np.exp(-np.square(scores) / 2) / np.sqrt(2 * np.pi)
