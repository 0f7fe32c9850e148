"""What the other columns, and the same column of the other series, say of a value at the same time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tsrnn._data.panel import Panel, ranges
from tsrnn._sequence.imputer.clues import Seasons, inverse, split
from tsrnn._sequence.imputer.holes import Holes, repeated

MOST_PARTNERS = 24
FARTHEST = 10.0  # units
_AT_ONCE = 500  # columns


@dataclass(frozen=True, eq=False)
class Partners:
    """For each column, a ridge regression of its surprises on those of the signals most like them."""

    chosen: np.ndarray  # (columns, partners) rows of the signals
    slopes: np.ndarray

    @classmethod
    def fit(cls, signals: np.ndarray, seen: np.ndarray) -> Self:
        """The first signals are the columns' own, and the last are their peers'."""
        count, width = len(seen), partner_count(len(signals))
        norms, chosen, slopes = np.maximum(np.linalg.norm(signals, axis=1), 1e-6), [], []
        for own in np.array_split(np.arange(count), -(-count // max(min(_AT_ONCE, 200_000 // seen.shape[1]), 1))):
            likeness = np.abs((signals[own] * seen[own]) @ signals.T) / norms
            likeness[:, -count:] = -1  # the peers of another column would do no harm, but add little
            likeness[np.arange(len(own)), own - count] = np.inf
            likeness[np.arange(len(own)), own] = -2
            chosen.append(np.argsort(-likeness, axis=1, kind="stable")[:, :width])
            x = (signals[chosen[-1]] * seen[own, None]).astype(float)
            gram = x @ x.swapaxes(1, 2)
            doubt = 4 * width / np.maximum(seen[own].sum(axis=1), 1)[:, None, None] + 1e-3
            gram += np.eye(width) * (doubt * gram + 1e-6)
            slopes.append(np.linalg.solve(gram, x @ signals[own, :, None])[..., 0])
        return cls(np.vstack(chosen), np.vstack(slopes))

    def say(self, signals: np.ndarray) -> np.ndarray:
        result = np.zeros((len(self.chosen), signals.shape[1]), np.float32)
        for chosen, slopes in zip(self.chosen.T, self.slopes.T.astype(np.float32), strict=True):
            result += slopes[:, None] * signals[chosen]
        return result


def unflattered(signals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """What partners say of rows that they were not chosen on. Among many columns, some always agree by chance."""
    is_odd = np.arange(seen.shape[1]) * 10 // seen.shape[1] % 2 > 0
    result = np.zeros(seen.shape, np.float32)
    for half in (is_odd, ~is_odd) if is_odd.any() else ():
        result[:, half] = Partners.fit(signals[:, ~half], seen[:, ~half]).say(signals[:, half])
    return result


def partner_count(signals: int) -> int:
    return min(signals - 1, MOST_PARTNERS)


def signals_of(values: np.ndarray, informants: np.ndarray, panel: Panel, seasons: Seasons, ahead: bool) -> np.ndarray:
    """The surprises of each column of `values`, then of `informants`, then each column's mean over the other series."""
    if len(values) + len(informants) == 1 and len(panel.starts) == 1:
        return np.zeros((2, values.shape[1]), np.float32)
    both = np.vstack([values, informants]).ravel()
    holes = Holes(~np.isnan(both), repeated(panel.offsets, len(values) + len(informants)), ahead)
    parts = split(np.nan_to_num(both), holes, seasons)
    scales = inverse(parts.unit)
    scales[values.size :] = 1
    own = (parts.rest * scales).clip(-FARTHEST, FARTHEST).astype(np.float32).reshape(-1, values.shape[1])
    return np.vstack([own, _of_peers(own[: len(values)], ~np.isnan(values), panel)])


def _of_peers(own: np.ndarray, seen: np.ndarray, panel: Panel) -> np.ndarray:
    if len(panel.starts) == 1 or not panel.calendar.dated:
        return np.zeros_like(own)
    times = np.unique(ranges(panel.starts, panel.lengths), return_inverse=True)[1]
    cells = times + (times.max() + 1) * np.arange(len(own))[:, None]
    sums, counts = (np.bincount(cells.ravel(), each.ravel())[cells] - each for each in (own * seen, seen))
    return (sums / (counts + 1)).astype(np.float32)
