"""Series with holes, stored end to end: what lies around each row, and how runs are hidden for training."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsrnn._data.panel import ranges

HIDDEN_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Holes:
    """No method reads across the end of a series, nor any later row unless it may look `ahead`."""

    seen: np.ndarray
    offsets: np.ndarray
    ahead: bool

    @cached_property
    def rows(self) -> np.ndarray:
        return np.arange(len(self.seen))

    @cached_property
    def begin(self) -> np.ndarray:
        return np.repeat(self.offsets[:-1], np.diff(self.offsets))

    @cached_property
    def stop(self) -> np.ndarray:
        """The first row that each row may not read."""
        return np.repeat(self.offsets[1:], np.diff(self.offsets)) if self.ahead else self.rows + 1

    @cached_property
    def anchors(self) -> tuple[np.ndarray, np.ndarray]:
        """The nearest seen rows before and after. One stands in for the other, and the row itself for both."""
        before = np.maximum.accumulate(np.where(self.seen, self.rows, -1))
        after = np.minimum.accumulate(np.where(self.seen, self.rows, len(self.rows))[::-1])[::-1]
        has_before, has_after = before >= self.begin, after < self.stop
        before = np.where(has_before, before, np.where(has_after, after, self.rows))
        return before, np.where(has_after, after, before)

    @cached_property
    def way(self) -> np.ndarray:
        """How far each row lies from the one anchor to the other, from 0 to 1."""
        before, after = self.anchors
        return np.where(after > before, (self.rows - before) / np.maximum(after - before, 1), 0)

    def between(self, values: np.ndarray) -> np.ndarray:
        """The seen values, joined by straight lines."""
        before, after = (values[anchor] for anchor in self.anchors)
        return before + self.way * (after - before)

    def departure(self, values: np.ndarray) -> np.ndarray:
        return values - self.between(values)

    def sums(self, values: np.ndarray, reach: int) -> np.ndarray:
        totals = np.cumsum(np.append(0, values))
        return totals[np.minimum(self.rows + reach + 1, self.stop)] - totals[np.maximum(self.rows - reach, self.begin)]

    def around(self, values: np.ndarray, reach: int, seen: np.ndarray | None = None) -> np.ndarray:
        """The mean of the seen values within `reach` rows. Where there are none, that of the anchors."""
        seen = self.seen if seen is None else seen
        count = self.sums(seen, reach)
        means = self.sums(np.where(seen, values, 0), reach) / np.maximum(count, 1)
        return means if count.all() else np.where(count > 0, means, self.between(means))

    def at_lags(self, values: np.ndarray, weights: np.ndarray, season: int, count: int) -> np.ndarray:
        """A weighted mean over the `count` seasons either side, nearer ones counting more. 0 where there are none."""
        sums, total = np.zeros(len(values), np.float32), np.full(len(values), 1e-3, np.float32)
        values, weights = values.astype(np.float32), weights.astype(np.float32)
        behind, further = self._room
        for k in range(1, min(count, (len(values) - 1) // season) + 1):
            early, late = slice(-k * season), slice(k * season, None)
            for here, there, room in ((late, early, behind), (early, late, further))[: 1 + self.ahead]:
                weight = weights[there] * (room[here] >= k * season)
                weight *= 0.85**k
                total[here] += weight
                sums[here] += weight * values[there]
        return sums / total

    @cached_property
    def _room(self) -> tuple[np.ndarray, np.ndarray]:
        return (self.rows - self.begin).astype(np.int32), (self.stop - 1 - self.rows).astype(np.int32)


def repeated(offsets: np.ndarray, times: int) -> np.ndarray:
    return np.append(offsets[:-1] + offsets[-1] * np.arange(times)[:, None], times * offsets[-1])


def hidden_runs(seen: np.ndarray, copies: int, longest: int, rng: np.random.Generator) -> np.ndarray:
    """A mask over `copies` of the rows. Runs have up to `longest` rows, and a third are as long as the real holes."""
    edges = np.flatnonzero(np.diff(~seen, prepend=False, append=False))
    real, size = np.minimum(edges[1::2] - edges[::2], 4 * longest), copies * len(seen)
    lengths = np.ceil(longest * (1 - rng.random(size // 4 + 1)) ** 1.5).astype(np.int64)
    if len(real):
        lengths[::3] = rng.choice(real, len(lengths[::3]))
    lengths = lengths[: np.searchsorted(np.cumsum(lengths), HIDDEN_SHARE * size) + 1]
    hidden = np.zeros(size, bool)
    hidden[ranges(rng.integers(size, size=len(lengths)), lengths) % size] = True
    return hidden
