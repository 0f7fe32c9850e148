"""Gathers batches of windows from a source, once, for any number of passes by any number of networks."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.first_run import compiling_in_parallel
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._engine.kernels.sources import gather_tiles
from tsrnn._engine.kernels.tiles import WIDEST_TILE, tile_offsets
from tsrnn._engine.kernels.vectors import LANES
from tsrnn._engine.sampling import Sampler
from tsrnn._engine.threads import run_together
from tsrnn._limits import MAX_BATCH_BYTES

PRODUCTS_PER_CALL = 4e9  # about a tenth of a second: Python hears Ctrl-C between calls
BYTES_AT_ONCE = 2 << 20  # of windows for each thread in prediction: they are still in the processor's cache by then
MOST_BYTES = 48 << 20  # of those in training and in validation, which may be used several times
NO_ROWS = np.zeros((0, 0), np.float32)


def width_for(batch_size: int) -> int:
    """The vectors side by side in a tile."""
    return 2 if batch_size >= 4 * LANES else 1


def window_bytes(architecture: Architecture) -> int:
    return 4 * int(tile_offsets(architecture.plan(1))[-1])


class Batches:
    """Room for so many gathered batches: as many as `most_bytes` allow, and at least one."""

    def __init__(self, architecture: Architecture, batch_size: int, count: int = 1, most_bytes: int = 0) -> None:
        self.plan = plan = architecture.plan(width_for(batch_size))
        self.offsets = tile_offsets(plan)
        size = -(-batch_size // WIDEST_TILE) * WIDEST_TILE * window_bytes(architecture)  # alike on every processor
        if size > MAX_BATCH_BYTES:
            raise ValueError(
                f"A batch of {batch_size:,} windows of {plan.steps:,} recurrent steps is past the limit of "
                f"{MAX_BATCH_BYTES >> 30} GiB. Lower batch_size, lookback or horizon."
            )
        self.capacity = max(min(count, most_bytes // size), 1)
        self.tiles = aligned(self.capacity, -(-batch_size // (plan.width * LANES)), self.offsets[-1] * LANES)
        self.batch_size = batch_size  # of those last gathered
        self.cost = architecture.gathering_products
        self.scratch: list[np.ndarray] = []

    def gather(
        self, source: Any, windows: np.ndarray, threads: int, before: int = 0, exports: np.ndarray = NO_ROWS
    ) -> None:
        """A batch for each row of `windows`. Their sample of horizon steps follows from the batches `before` them.

        `exports` (windows, n) gets the first n rows of the source's scratch space.
        """
        assert len(windows) <= self.capacity and windows.shape[1] <= self.tiles.shape[1] * self.plan.width * LANES
        self.batch_size = windows.shape[1]
        busy = min(threads, len(windows) * self.tiles.shape[1])
        size = (self.plan.scratch + LANES) * self.plan.width * LANES
        self.scratch += [aligned(size) for _ in range(busy - len(self.scratch))]
        at_once = max(1, int(busy * PRODUCTS_PER_CALL / self.cost / self.batch_size))
        for first in range(0, len(windows), at_once):
            some, tiles, claimed = windows[first : first + at_once], self.tiles[first:], np.zeros(1, np.int64)
            job = source, self.plan, some, before + first, tiles, self.offsets, exports, claimed
            with compiling_in_parallel(threads):
                run_together([partial(gather_tiles, *job, scratch) for scratch in self.scratch[:busy]])


class Feed:
    """The batches of so many `steps` of training. Each serves every member `reuse` times, in an order of its own.

    A member whose generator is None takes them as they were sampled.
    """

    def __init__(
        self, batches: Batches, source: Any, sampler: Sampler, steps: int, reuse: float, rngs: Sequence[Any]
    ) -> None:
        self.batches = batches
        self.source = source
        self.sampler = sampler
        self.left = steps
        self.reuse = reuse
        self.rngs = rngs
        self.gathered = 0
        self.orders = np.zeros((len(rngs), 0), np.int64)

    def take(self, most: int, threads: int) -> np.ndarray:
        """(members, steps): the places in `batches` of the next steps, up to `most` of them."""
        if not self.orders.size:
            count = min(self.batches.capacity, math.ceil(self.left / self.reuse))
            steps = min(self.left, round(count * self.reuse))
            self.batches.gather(self.source, self.sampler(count), threads, self.gathered)
            self.gathered, self.left = self.gathered + count, self.left - steps
            passes = np.tile(np.arange(count), (-(-steps // count), 1))
            self.orders = np.array(
                [(rng.permuted(passes, axis=1) if rng else passes).ravel()[:steps] for rng in self.rngs]
            )
        taken, self.orders = self.orders[:, :most], self.orders[:, most:]
        return taken
