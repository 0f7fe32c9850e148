"""The order in which windows are trained on. A window's index is its series' row of a table, plus an origin."""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd

import numpy as np

IN_PHASE = 0.5  # of a batch; see `by_recency`
EVEN_STRIDES = np.array([2**0.5 - 1, (5**0.5 - 1) / 2])  # their multiples fill the unit square evenly
Sampler = Callable[[int], np.ndarray]  # the next so many batches: (steps, batch) windows


@dataclass(frozen=True)
class Pool:
    """The windows of series s have the origins first[s], ..., first[s] + counts[s] - 1."""

    table: np.ndarray
    first: np.ndarray
    counts: np.ndarray

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    def windows(self, series: np.ndarray, index: np.ndarray) -> np.ndarray:
        windows = self.table.take(series)
        windows["origin"] = self.first[series] + index
        return windows

    def numbered(self, numbers: np.ndarray) -> np.ndarray:
        stops = np.cumsum(self.counts)
        series = np.searchsorted(stops, numbers, side="right")
        return self.windows(series, numbers - (stops - self.counts)[series])

    def evenly(self, most: int) -> np.ndarray:
        count = min(most, self.size)
        return self.numbered(((np.arange(count) + 0.5) * (self.size / max(count, 1))).astype(np.int64))


def in_passes(pool: Pool, batch: int, rng: np.random.Generator) -> Sampler:
    """Every window once in each pass, shuffled by a stride that shares no factor with their number."""
    size, taken = pool.size, 0
    stride = int(size * rng.uniform(0.55, 0.7)) + 1
    while gcd(stride, size) > 1:
        stride += 1

    def sample(steps: int) -> np.ndarray:
        nonlocal taken
        passes, places = np.divmod(taken + np.arange(steps * batch), size)
        taken += steps * batch
        return pool.numbered((places + 7 * passes) % size * stride % size).reshape(steps, batch)

    return sample


def by_recency(pool: Pool, batch: int, rng: np.random.Generator, recency: float = 1.5, cycle: int = 1) -> Sampler:
    """Series about equally often, and their later windows more often as `recency` rises above 1.

    The draws are quasi-random, so that even a few cover all series and all times.
    Many windows begin at the phase of the `cycle` at which their series ends, since that is where forecasts will.
    """
    usable, start, taken = np.flatnonzero(pool.counts), rng.random((2, 1, 1)), 0

    def sample(steps: int) -> np.ndarray:
        nonlocal taken
        numbers, taken = taken + np.arange(steps * batch).reshape(steps, batch), taken + steps * batch
        across, back = (start + numbers * EVEN_STRIDES[:, None, None]) % 1
        series = usable[(across * len(usable)).astype(np.int64)]
        counts = pool.counts[series]
        index = counts - 1 - (back**recency * counts).astype(np.int64)
        if cycle > 1:
            in_phase = index - (pool.first[series] + index - pool.table["stop"][series]) % cycle
            index = np.where((np.arange(batch) < IN_PHASE * batch) & (in_phase >= 0), in_phase, index)
        return pool.windows(series, index)

    return sample


def in_order(pool: Pool, batch: int, rng: np.random.Generator, chunk: int, phases: int = 1) -> Sampler:
    """Each place in the batch walks through one series after another, `chunk` rows a step, and keeps its state.

    The places start evenly spread over all chunks. Each walk is shifted back by one of `phases` rows, so that
    patches begin on every day of the week.
    """
    chunks = Pool(pool.table, np.zeros_like(pool.first), -(-pool.counts // chunk))
    starts, taken = (np.arange(batch) * chunks.size // batch + rng.integers(chunks.size)), 0

    def sample(steps: int) -> np.ndarray:
        nonlocal taken
        clock = taken + np.arange(steps)[:, None]
        windows, taken = chunks.numbered((starts + clock) % chunks.size), taken + steps
        series, index = windows["series"], windows["origin"].copy()
        # Chunks are counted back from the series' last window, so the first may begin in padding.
        windows["origin"] = (pool.first + pool.counts - 1)[series] - (chunks.counts[series] - 1 - index) * chunk
        windows["origin"] -= (np.arange(batch) + (starts + clock) // chunks.size) % phases
        windows["resumes"] = (index > 0) & (clock > 0)
        return windows

    return sample
