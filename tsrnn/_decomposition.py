"""Seasonal decomposition in NumPy, by moving averages: of the level along time, then of each phase across cycles.

`GappySeries` holds ragged series for the imputer, which may not read a row's own cycle, nor at times any later row.
The networks' baseline has a compiled decomposition in `_features`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

CYCLE_DECAY = 0.85  # the weight of each further cycle, as seasonal patterns drift
SHORT_CYCLES, LONG_CYCLES = 8, 5  # either side; long cycles are fewer, and the further ones stale
FILLED_WEIGHT = 0.5  # of a hole that the first pass has filled, against a seen row


@dataclass(frozen=True, eq=False)
class GappySeries:
    """The seen rows of series that are stored end to end. Nothing reads across the end of a series."""

    seen: np.ndarray
    offsets: np.ndarray
    looks_ahead: bool  # whether a row's result may depend on later rows

    @cached_property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.seen))

    @cached_property
    def begin(self) -> np.ndarray:
        """The first row that each row may read."""
        return np.repeat(self.offsets[:-1], np.diff(self.offsets))

    @cached_property
    def stop(self) -> np.ndarray:
        """The first later row that each row may not read."""
        return np.repeat(self.offsets[1:], np.diff(self.offsets)) if self.looks_ahead else self.rows + 1

    @cached_property
    def anchors(self) -> tuple[np.ndarray, np.ndarray]:
        """The nearest seen rows before and after. One stands in for the other, and the row itself for both."""
        before = np.maximum.accumulate(np.where(self.seen, self.rows, -1))
        after = np.minimum.accumulate(np.where(self.seen, self.rows, len(self.rows))[::-1])[::-1]
        has_before, has_after = before >= self.begin, after < self.stop
        before = np.where(has_before, before, np.where(has_after, after, self.rows))
        return before, np.where(has_after, after, before)

    @cached_property
    def anchored(self) -> np.ndarray:
        """Whether each row has a seen value to start from."""
        return np.asarray(self.seen[self.anchors[0]])

    @cached_property
    def fraction(self) -> np.ndarray:
        """How far each row lies from the one anchor to the other, from 0 to 1."""
        before, after = self.anchors
        return np.where(after > before, (self.rows - before) / np.maximum(after - before, 1), 0)

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """The seen values, joined by straight lines."""
        before, after = (values[anchor] for anchor in self.anchors)
        return before + self.fraction * (after - before)

    def interpolation_error(self, values: np.ndarray) -> np.ndarray:
        return values - self.interpolate(values)

    def sums(self, values: np.ndarray, reach: int) -> np.ndarray:
        """Of the rows within `reach` that each row may read."""
        totals = np.zeros(len(values) + 1)
        np.cumsum(values, out=totals[1:])
        return totals[np.minimum(self.rows + reach + 1, self.stop)] - totals[np.maximum(self.rows - reach, self.begin)]

    def means(self, values: np.ndarray, reach: int, seen: np.ndarray | None = None) -> np.ndarray:
        """The mean of the seen values within `reach` rows. Where there are none, that of the anchors."""
        seen = self.seen if seen is None else seen
        counts = self.sums(seen, reach)
        means = self.sums(np.where(seen, values, 0), reach) / np.maximum(counts, 1)
        return means if counts.all() else np.where(counts > 0, means, self.interpolate(means))

    def phase_means(self, values: np.ndarray, weights: np.ndarray, season: int, cycles: int) -> np.ndarray:
        """A weighted mean of the same phase in other `cycles` either side. 0 where there are none, or no season."""
        sums, total = np.zeros(len(values), np.float32), np.full(len(values), 1e-3, np.float32)
        values, weights = values.astype(np.float32), weights.astype(np.float32)
        behind, ahead = self._room
        for k in range(1, min(cycles, (len(values) - 1) // season) + 1) if season > 1 else ():
            early, late = slice(-k * season), slice(k * season, None)
            for here, there, room in ((late, early, behind), (early, late, ahead))[: 1 + self.looks_ahead]:
                weight = weights[there] * (room[here] >= k * season)
                weight *= CYCLE_DECAY**k
                total[here] += weight
                sums[here] += weight * values[there]
        return sums / total

    def decompose(self, values: np.ndarray, seasons: tuple[int, int], reach: int) -> tuple[np.ndarray, ...]:
        """The level, and the parts of a short and a long season. A second pass has the holes filled by the first."""
        filled = line = self.interpolate(values)
        weights = self.seen.astype(np.float32)
        level = self.means(values, reach)
        short = long = np.zeros(len(values))
        for _ in range(2 if seasons[0] > 1 else 0):
            short = self.phase_means(filled - level, weights, seasons[0], SHORT_CYCLES)
            if seasons[1] > 1:
                long = self.phase_means(filled - level - short, weights, seasons[1], LONG_CYCLES)
            filled = line + self.interpolation_error(short + long)
            weights = np.maximum(weights, FILLED_WEIGHT)
            level = self.means(values - short - long, reach)
        return level, short, long

    @cached_property
    def _room(self) -> tuple[np.ndarray, np.ndarray]:
        """How many rows each may read before and after itself."""
        return (self.rows - self.begin).astype(np.int32), (self.stop - 1 - self.rows).astype(np.int32)
