"""Hands work to the kernel: a `Learner` takes training steps, `predict` runs finished networks."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.kernels.optimizers import Optimizer
from tsrnn._engine.kernels.passes import COUNTERS, Job, work
from tsrnn._engine.kernels.plan import Plan, Tape, tape_offsets
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._engine.kernels.vectors import LANES
from tsrnn._limits import MAX_WORKSPACE_BYTES

MOST_SHARDS = 8  # of a batch; each keeps a whole gradient, and more threads than this gain little
PRODUCTS_PER_CALL = 4e9  # about a tenth of a second: Python hears Ctrl-C between calls
_NO_ROWS, _NO_STATE = np.zeros((0, 0), np.float32), np.zeros((0, 0, 0), np.float32)
_NO_OPTIMIZER = Optimizer(False, 0.0, 0.0, 0.0, 0.0, _NO_ROWS)


@dataclass(frozen=True)
class OptimizerSettings:
    """How weights are updated."""

    batch_size: int
    optimizer: str = "adam"
    momentum: float = 0.0
    weight_decay: float = 0.0
    clip_norm: float | None = 1.0
    dropout: float = 0.0
    stateful: bool = False
    averaging: float = 1.0  # the newest weights' share in their running average
    rate_multipliers: np.ndarray | float = 1.0  # of the learning rate, for each weight


class Prediction(NamedTuple):
    outputs: np.ndarray  # windows, reads, K, Q: the networks' mean
    exports: np.ndarray  # windows, n: what the source left at the start of its scratch space
    loss: float


class Workspace:
    """A tape for each thread that works on batches of one size."""

    def __init__(self, architecture: Architecture, batch_size: int) -> None:
        self.plan: Plan = architecture.plan(width=2 if batch_size >= 4 * LANES else 1)
        self.offsets = tape_offsets(self.plan)
        self.lanes = self.plan.width * LANES
        self.tiles = -(-batch_size // self.lanes)
        self.tapes: list[np.ndarray] = []
        if int(self.offsets[-1]) // self.plan.width * 64 > MAX_WORKSPACE_BYTES:
            raise ValueError(
                f"A pass over {architecture.steps:,} recurrent steps and {architecture.horizon:,} forecasts is past "
                f"the limit of {MAX_WORKSPACE_BYTES >> 20:,} MiB. Lower lookback, hidden_size or horizon."
            )

    def run(self, source: Any, job: Job, optimizer: Optimizer, threads: int) -> None:
        threads = min(threads, len(job.gradients))
        self.tapes += [aligned(self.offsets[-1] * LANES) for _ in range(threads - len(self.tapes))]
        run_together(
            [partial(work, source, self.plan, job, optimizer, tape, self.offsets) for tape in self.tapes[:threads]]
        )


class Learner:
    """One network in training: its weights, its optimiser's moments and the states that it carries."""

    def __init__(
        self, architecture: Architecture, weights: np.ndarray, settings: OptimizerSettings, seed: int = 0
    ) -> None:
        self.architecture = architecture
        self.settings = settings
        self.seed = seed
        self.steps = 0
        self.workspace = space = Workspace(architecture, settings.batch_size)
        self.weights = aligned(architecture.size)
        self.weights[:] = weights
        self.gradients = aligned(min(space.tiles, MOST_SHARDS), architecture.size)  # the first ends as their sum
        state_rows = architecture.layers * 2 * architecture.hidden
        self.carried = aligned(space.tiles, state_rows, space.lanes) if settings.stateful else _NO_STATE
        self.optimizer = Optimizer(
            settings.optimizer == "adam", float(settings.momentum), float(settings.weight_decay),
            float(settings.clip_norm or np.inf), float(settings.averaging), aligned(4, architecture.size),
        )  # fmt: skip
        self.average = self.optimizer.moments[2]
        self.average[:], self.optimizer.moments[3] = weights, settings.rate_multipliers

    def learn(
        self, source: Any, windows: np.ndarray, rates: np.ndarray, threads: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take a step for each row of `windows`. Return each step's loss and gradient norm."""
        losses, norms = np.zeros((len(windows), len(self.gradients))), np.zeros(len(windows))
        job = Job(
            windows, rates, self.weights[None], self.architecture.layout, self.gradients, self.carried, losses, norms,
            _NO_ROWS, _NO_ROWS, np.zeros(COUNTERS, np.int64), self.steps, float(self.settings.dropout), self.seed,
        )  # fmt: skip
        self.workspace.run(source, job, self.optimizer, threads)
        self.steps += len(windows)
        return losses.sum(1), norms


def predict(
    architecture: Architecture,
    networks: np.ndarray,
    source: Any,
    windows: np.ndarray,
    exports: int = 0,
    threads: int = 1,
) -> Prediction:
    """Run each row of `networks` on every window."""
    shape = architecture.origins, architecture.horizon, architecture.outputs
    outputs, exported = (
        np.zeros((len(windows), np.prod(shape)), np.float32),
        np.zeros((len(windows), exports), np.float32),
    )
    networks = np.require(networks, requirements=["C", "W"])  # a read-only array would compile the kernel again
    space, loss = Workspace(architecture, len(windows)), 0.0
    cost = len(networks) * architecture.products
    at_once = max(1, int(PRODUCTS_PER_CALL / cost / space.lanes)) * space.lanes * threads
    for first in range(0, len(windows), at_once):
        part = slice(first, first + at_once)
        shards = min(-(-len(windows[part]) // space.lanes), 4 * MOST_SHARDS)
        losses = np.zeros((1, shards))
        job = Job(
            windows[None, part], np.zeros(0), networks, architecture.layout, np.zeros((shards, 0), np.float32),
            _NO_STATE, losses, np.zeros(0), outputs[part], exported[part], np.zeros(COUNTERS, np.int64), 0, 0.0, 0,
        )  # fmt: skip
        space.run(source, job, _NO_OPTIMIZER, threads)
        loss += losses.sum() * len(windows[part]) / len(windows)
    return Prediction(outputs.reshape(-1, *shape), exported, loss)


def state_gradient_norms(
    architecture: Architecture, weights: np.ndarray, source: Any, windows: np.ndarray
) -> np.ndarray:
    """For each step, the windows' mean norm of the loss gradient at the top layer's forward state."""
    learner, norms = Learner(architecture, weights, OptimizerSettings(LANES)), []
    at, shape = Tape._fields.index("d_states"), (architecture.layers, architecture.steps + 2, architecture.directions)
    for first in range(0, len(windows), LANES):
        some = windows[None, first : first + LANES]
        learner.learn(source, some, np.zeros(1))
        begin, end = learner.workspace.offsets[at : at + 2] * LANES
        d_states = learner.workspace.tapes[0][begin:end].reshape(*shape, -1, LANES)[-1, 1:-1, 0, :, : some.size]
        norms.append(some.size * np.linalg.norm(d_states.astype(float), axis=1))
    return np.hstack(norms).mean(axis=1)


@cache
def _cores() -> int:
    return int(cpu_count())


def thread_count(n_jobs: int | None) -> int:
    """Follow scikit-learn for negative numbers. None means every core, or this worker's share of them."""
    if n_jobs is None:
        share = os.environ.get("NUMBA_NUM_THREADS") or os.environ.get("OMP_NUM_THREADS", "")
        return max(1, min(int(share), _cores())) if share.isdecimal() else _cores()
    return max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else n_jobs


def run_together(tasks: Sequence[Callable[[], object]]) -> None:
    """Run each task on a thread of its own. No thread outlives the call, so forking stays safe."""
    if len(tasks) == 1:
        tasks[0]()
        return
    with ThreadPoolExecutor(len(tasks) - 1) as pool:
        others = [pool.submit(task) for task in tasks[1:]]
        tasks[0]()
        for other in others:
            other.result()
