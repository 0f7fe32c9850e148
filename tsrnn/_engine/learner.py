"""Hands work to the kernel: a `Learner` takes training steps, `predict` runs finished networks."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tsrnn._engine.architecture import Architecture
from tsrnn._engine.batches import (
    BYTES_AT_ONCE,
    MOST_BYTES,
    NO_ROWS,
    PRODUCTS_PER_CALL,
    Batches,
    width_for,
    window_bytes,
)
from tsrnn._engine.kernels.optimizers import Optimizer
from tsrnn._engine.kernels.passes import COUNTERS, Job, work
from tsrnn._engine.kernels.plan import Plan, Tape, tape_offsets
from tsrnn._engine.kernels.pointers import aligned
from tsrnn._engine.kernels.tiles import WIDEST_TILE
from tsrnn._engine.kernels.vectors import LANES
from tsrnn._engine.threads import run_together
from tsrnn._limits import MAX_WORKSPACE_BYTES

MOST_SHARDS = 8  # of a batch; each keeps a whole gradient, and more threads than this gain little
NO_STATE = np.zeros((0, 0, 0), np.float32)
_NO_OPTIMIZER = Optimizer(False, 0.0, 0.0, 0.0, 0.0, NO_ROWS)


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
    outputs: np.ndarray  # windows, origins, K, Q: the networks' mean
    exports: np.ndarray  # windows, n: what the source left at the start of its scratch space
    loss: float


class Workspace:
    """A tape for each thread that works on batches of one size."""

    def __init__(self, architecture: Architecture, batch_size: int) -> None:
        self.plan: Plan = architecture.plan(width_for(batch_size))
        self.offsets = tape_offsets(self.plan)
        self.lanes = self.plan.width * LANES
        self.tiles = -(-batch_size // self.lanes)
        self.tapes: list[np.ndarray] = []
        if (int(self.offsets[-1]) // self.plan.width + self.plan.scratch) * 64 > MAX_WORKSPACE_BYTES:
            raise ValueError(
                f"A pass over {architecture.steps:,} recurrent steps and {architecture.horizon:,} forecasts is past "
                f"the limit of {MAX_WORKSPACE_BYTES >> 20:,} MiB. Lower lookback, hidden_size or horizon."
            )

    def run(self, job: Job, optimizer: Optimizer, threads: int) -> None:
        threads = min(threads, len(job.gradients))
        self.tapes += [aligned(self.offsets[-1] * LANES) for _ in range(threads - len(self.tapes))]
        run_together([partial(work, self.plan, job, optimizer, tape, self.offsets) for tape in self.tapes[:threads]])


class Learner:
    """One network in training: its weights, its optimiser's moments and the states that it carries."""

    def __init__(
        self, architecture: Architecture, weights: np.ndarray, settings: OptimizerSettings, seed: int = 0
    ) -> None:
        self.architecture = architecture
        self.settings = settings
        self.seed = seed
        self.steps = 0
        self.batches: Batches | None = None  # that `learn` gathers into
        self.workspace = space = Workspace(architecture, settings.batch_size)
        self.weights = aligned(architecture.size)
        self.weights[:] = weights
        self.gradients = aligned(min(space.tiles, MOST_SHARDS), architecture.size)  # the first ends as their sum
        state_rows = architecture.layers * 2 * architecture.hidden
        self.carried = aligned(space.tiles, state_rows, space.lanes) if settings.stateful else NO_STATE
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
        self.batches = self.batches or Batches(self.architecture, self.settings.batch_size, len(windows), MOST_BYTES)
        batches = self.batches
        measured = np.zeros((2, len(windows)))
        for first in range(0, len(windows), batches.capacity):
            part = slice(first, first + batches.capacity)
            batches.gather(source, windows[part], threads, self.steps)
            measured[:, part] = self.learn_from(batches, np.arange(len(rates[part])), rates[part], threads)
        return measured[0], measured[1]

    def learn_from(
        self, batches: Batches, order: np.ndarray, rates: np.ndarray, threads: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `learn`, for the gathered batches at the places in `order`."""
        losses, norms = np.zeros((len(order), len(self.gradients))), np.zeros(len(order))
        job = Job(
            batches.tiles, batches.offsets, batches.batch_size, order, rates, self.weights[None],
            self.architecture.layout, self.gradients, self.carried, losses, norms, NO_ROWS,
            np.zeros(COUNTERS, np.int64), self.steps, float(self.settings.dropout), self.seed,
        )  # fmt: skip
        self.workspace.run(job, self.optimizer, threads)
        self.steps += len(order)
        return losses.sum(1), norms


class Predictor:
    """Runs finished networks on some windows, a part at a time. If they make one part, they are gathered only once."""

    def __init__(
        self, architecture: Architecture, source: Any, windows: np.ndarray, at_once: int, threads: int
    ) -> None:
        self.architecture = architecture
        self.source = source
        self.windows = windows
        self.threads = threads
        self.at_once = max(min(len(windows), at_once), 1)
        self.workspace = Workspace(architecture, self.at_once)
        self.batches = Batches(architecture, self.at_once)
        self.is_gathered = False

    def predict(self, networks: np.ndarray, exports: int = 0) -> Prediction:
        """Run each row of `networks` on every window."""
        net, windows, loss = self.architecture, self.windows, 0.0
        shape = net.origins, net.sampled or net.horizon, net.outputs
        outputs = np.zeros((len(windows), math.prod(shape)), np.float32)
        exported = np.zeros((len(windows), exports), np.float32)
        networks = np.require(networks, requirements=["C", "W"])  # a read-only array would compile the kernel again
        for first in range(0, len(windows), self.at_once):
            part = slice(first, first + self.at_once)
            if exports or not self.is_gathered:
                self.batches.gather(self.source, windows[None, part], self.threads, exports=exported[part])
            loss += self.run(networks, outputs[part]) * len(windows[part]) / len(windows)
        self.is_gathered = len(windows) <= self.at_once
        return Prediction(outputs.reshape(-1, *shape), exported, loss)

    def run(self, networks: np.ndarray, outputs: np.ndarray) -> float:
        """Add the mean outputs for the windows last gathered to `outputs`, and return their loss."""
        shards = min(-(-len(outputs) // self.workspace.lanes), 4 * MOST_SHARDS)
        losses = np.zeros((1, shards))
        job = Job(
            self.batches.tiles, self.batches.offsets, len(outputs), np.zeros(1, np.int64), np.zeros(0), networks,
            self.architecture.layout, np.zeros((shards, 0), np.float32), NO_STATE, losses, np.zeros(0), outputs,
            np.zeros(COUNTERS, np.int64), 0, 0.0, 0,
        )  # fmt: skip
        self.workspace.run(job, _NO_OPTIMIZER, self.threads)
        return float(losses.sum())


def predict(
    architecture: Architecture,
    networks: np.ndarray,
    source: Any,
    windows: np.ndarray,
    exports: int = 0,
    threads: int = 1,
) -> Prediction:
    at_once = threads * windows_at_once(architecture, len(networks), BYTES_AT_ONCE)
    at_once = min(at_once, max(MAX_WORKSPACE_BYTES // window_bytes(architecture), 1))
    return Predictor(architecture, source, windows, at_once, threads).predict(networks, exports)


def windows_at_once(architecture: Architecture, members: int, most_bytes: int) -> int:
    """For one call of the kernels, in whole tiles."""
    cost = members * architecture.products + architecture.gathering_products
    most = min(PRODUCTS_PER_CALL / cost, most_bytes / window_bytes(architecture))
    return max(int(most / WIDEST_TILE), 1) * WIDEST_TILE


def compile_network() -> None:
    net = Architecture("lstm", inputs=1, hidden=1, steps=1)
    Predictor(net, None, np.zeros(1), 1, 1).run(aligned(1, net.size), np.zeros((1, 1), np.float32))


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
