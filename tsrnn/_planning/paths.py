"""Sample paths, whole or summed in batches. Axes: W windows, K steps, P paths, G groups, N periods."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, starmap
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from tsrnn._data.panel import ranges
from tsrnn._engine.threads import run_together, thread_count
from tsrnn._planning.dependence import Dependence
from tsrnn._planning.forecaster import Forecaster, Windows
from tsrnn._planning.marginals import Marginals
from tsrnn._planning.sampling import POOL, ScoreSampler
from tsrnn._regression import one_blas_thread

PATHS = (200, 2_000)  # behind a total: the fewest, for the largest panels, and the most
DRAWS = 100_000_000  # over all rows, within those numbers of paths
BATCH_DRAWS = 16_000_000  # of the rows that are forecast at once, which bounds the memory
REUSE_FROM = 50  # times the size of the pool of noise: the paths of all series, from which totals draw on it
CACHED_DRAWS = 600_000  # that are made at once, so that they stay in the processor's cache


class Sums(NamedTuple):
    """The totals of some consecutive groups."""

    groups: np.ndarray  # (G,)
    paths: np.ndarray  # (G, N, P)
    mean: np.ndarray  # (G, N)


@dataclass(frozen=True, eq=False)
class Simulation:
    """Paths of `steps` steps from some windows."""

    forecaster: Forecaster
    dependence: Dependence
    windows: Windows
    steps: int
    random_state: Any

    def paths(self, n_paths: int, wanted: np.ndarray) -> np.ndarray:
        """(P, rows) for the rows of a mask (W, K)."""
        result, filled = np.empty((n_paths, np.count_nonzero(wanted))), 0
        sampler, batches = self._batches(n_paths)
        for batch, rng in batches:
            for part, _, values in self._draws(self.forecaster, sampler, batch, rng):
                rows = values[wanted[part]]
                result[:, filled : filled + len(rows)] = rows.T
                filled += len(rows)
        return result

    def sums(self, groups: np.ndarray, begin: np.ndarray, end: np.ndarray) -> Iterator[Sums]:
        """Add the steps `begin:end` (W, N) of each window to its group's total. `groups` (W,) must not fall."""
        n_paths = int(np.clip(min(DRAWS // len(groups), BATCH_DRAWS // 4) // self.steps, *PATHS))
        sampler, batches = self._batches(n_paths, reuse=len(groups) * n_paths > REUSE_FROM * POOL)
        threads = min(thread_count(self.forecaster.n_jobs), len(batches))
        forecaster = replace(self.forecaster, n_jobs=1) if threads > 1 else self.forecaster

        def add_up(batch: slice, rng: np.random.Generator) -> Sums:
            distinct = np.unique(groups[batch])
            shape = (len(distinct), begin.shape[1])
            total = Sums(distinct, np.zeros((*shape, n_paths)), np.zeros(shape))
            for part, marginals, values in self._draws(forecaster, sampler, batch, rng):
                places = np.searchsorted(distinct, groups[part])
                adder = self._adder(part, places - places[0], begin[part], end[part])
                rows = slice(places[0], places[-1] + 1)
                total.paths[rows] += (adder @ values.reshape(-1, n_paths)).reshape(-1, begin.shape[1], n_paths)
                total.mean[rows] += (adder @ marginals.limited_mean().ravel()).reshape(-1, begin.shape[1])
            return total

        def in_waves() -> Iterator[Sums]:
            for wave in batched(batches, threads, strict=False):
                with one_blas_thread():
                    sums = run_together([partial(add_up, *batch) for batch in wave])
                yield from sums

        return _completed(in_waves() if threads > 1 else starmap(add_up, batches))

    def _batches(
        self, n_paths: int, reuse: bool = False
    ) -> tuple[ScoreSampler, list[tuple[slice, np.random.Generator]]]:
        """Each batch has its own generator, so that threads never change a result."""
        seed = self.random_state
        rng = np.random.default_rng(seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed)
        sampler = ScoreSampler(self.dependence, self.windows.panel, self.steps, n_paths, rng)
        if reuse:
            sampler.reuse_noise(rng)
        slices = _slices(slice(0, len(self.windows.series)), BATCH_DRAWS // (self.steps * max(n_paths, PATHS[0])))
        return sampler, list(zip(slices, rng.spawn(len(slices)), strict=True))

    def _draws(
        self, forecaster: Forecaster, sampler: ScoreSampler, batch: slice, rng: np.random.Generator
    ) -> Iterator[tuple[slice, Marginals, np.ndarray]]:
        """Some windows at a time, with their distributions and their values (W, K, P)."""
        marginals = forecaster.marginals(self.windows.take(batch), self.steps).matched()
        for part in _slices(batch, CACHED_DRAWS // (self.steps * sampler.n_paths)):
            some = marginals[part.start - batch.start : part.stop - batch.start]
            yield part, some, some.at(sampler.draw(self.windows.series[part], rng))

    def _adder(self, part: slice, groups: np.ndarray, begin: np.ndarray, end: np.ndarray) -> sparse.csr_array:
        """(G * N, W * K) ones, but for the holidays of a custom calendar."""
        n_periods, lengths = begin.shape[1], (end - begin).ravel()
        rows = np.repeat((groups[:, None] * n_periods + np.arange(n_periods)).ravel(), lengths)
        cells = ranges((np.arange(len(groups))[:, None] * self.steps + begin).ravel(), lengths)
        positions = self.windows.take(part).firsts[cells // self.steps] + cells % self.steps
        ones = 1.0 - self.windows.panel.calendar.is_holiday(positions)
        return sparse.coo_array((ones, (rows, cells)), ((groups[-1] + 1) * n_periods, len(groups) * self.steps)).tocsr()


def quantiles_of(paths: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(..., levels) from (..., P). Each is one of the paths' values, so that those of counts are whole."""
    ranks = np.ceil(levels * paths.shape[-1] - 1e-9).astype(np.intp) - 1
    return np.sort(paths, axis=-1)[..., ranks.clip(0)]


def _slices(whole: slice, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(first, min(first + size, whole.stop)) for first in range(whole.start, whole.stop, size)]


def _completed(batches: Iterator[Sums]) -> Iterator[Sums]:
    """Hold each batch back until the next shows whether its last group goes on."""
    held = next(batches)
    for batch in batches:
        if batch.groups[0] == held.groups[-1]:
            batch.paths[0] += held.paths[-1]
            batch.mean[0] += held.mean[-1]
            held = Sums(*(array[:-1] for array in held))
        if len(held.groups):
            yield held
        held = batch
    yield held
