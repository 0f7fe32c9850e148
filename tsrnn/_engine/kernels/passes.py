"""The one entry into the network: tiles forward, and for training backward and through the optimiser."""

from typing import Any, NamedTuple

import numpy as np

from tsrnn._engine.kernels.activations import Dropout
from tsrnn._engine.kernels.compiling import entry, inline
from tsrnn._engine.kernels.dense import Weights
from tsrnn._engine.kernels.heads import head_backward, head_forward
from tsrnn._engine.kernels.losses import finish_outputs, take_loss
from tsrnn._engine.kernels.optimizers import Optimizer, update
from tsrnn._engine.kernels.plan import Plan, Tape, open_tape
from tsrnn._engine.kernels.pointers import as_floats, as_vectors, fill
from tsrnn._engine.kernels.recurrence import exchange_state, recur_backward, recur_forward
from tsrnn._engine.kernels.sources import Leads, gather
from tsrnn._engine.kernels.threads import NO_DENORMALS, claim, increment, read_counter, swap_float_mode, yield_processor
from tsrnn._engine.kernels.vectors import LANES

CLAIMED, FINISHED, UPDATED, COUNTERS = 0, 16, 32, 48  # each on a cache line of its own
SPINS = 2_000
WIDEST_TILE = 32
GOLDEN = 0.6180339887  # its multiples spread evenly over the unit interval


class Job(NamedTuple):
    """Some steps of work, shared by every thread that helps.

    A step's batch is cut into shards, whose number and order of summing do not depend on the threads.
    """

    windows: np.ndarray  # steps, batch
    rates: np.ndarray  # steps; empty to predict and not train
    values: np.ndarray  # networks, weights: training takes one network, predicting averages them
    layout: np.ndarray
    gradients: np.ndarray  # shards, weights
    carried: np.ndarray  # tiles, layers * 2 * H, lanes; empty unless states carry over
    losses: np.ndarray  # steps, shards
    norms: np.ndarray  # steps
    outputs: np.ndarray  # batch, origins * K * Q: predictions are added here, unless it is empty
    exports: np.ndarray  # batch, n: the first n rows of the source's scratch space
    counters: np.ndarray
    steps_before: int
    dropout: float
    seed: int


@inline
def _resume(plan: Plan, tape: Tape, job: Job, windows: np.ndarray, tile: int) -> None:
    for lane in range(len(windows)):
        if not windows[lane].resumes:
            for row in range(job.carried.shape[1]):
                job.carried[tile, row, lane] = 0
    exchange_state(plan, tape, as_vectors(job.carried[tile]), False)


@inline
def _add_lanes(source: Any, lanes: int, target: np.ndarray, first: int, share: float) -> None:
    for lane in range(min(lanes, len(target) - first)):
        for row in range(target.shape[1]):
            target[first + lane, row] += share * as_floats(source)[row * lanes + lane]


@inline
def _run_tile(source: Any, plan: Plan, tape: Tape, job: Job, step: int, shard: int, tile: int) -> None:
    lanes, batch, networks = plan.width * LANES, job.windows.shape[1], len(job.values)
    windows = job.windows[step][tile * lanes : (tile + 1) * lanes]
    dropout = Dropout(job.dropout, job.seed + (job.steps_before + step) * 7_368_787, tile * lanes, plan.width)
    key = job.steps_before + step + 5 * (tile * lanes // WIDEST_TILE)  # the same on every processor
    offset = key * GOLDEN % 1 if plan.sampled < plan.horizon else 0.0
    gather(source, windows, plan, tape, Leads(plan.sampled, plan.horizon, plan.horizon / plan.sampled, offset))
    _add_lanes(tape.scratch, lanes, job.exports, tile * lanes, 1.0)
    if len(job.carried):
        _resume(plan, tape, job, windows, tile)
    for network in range(networks):
        weights = Weights(as_floats(job.values[network]), as_floats(job.gradients[shard]), job.layout)
        recur_forward(plan, weights, tape, dropout)
        if len(job.carried):
            exchange_state(plan, tape, as_vectors(job.carried[tile]), True)
        head_forward(plan, weights, tape, dropout)
        finish_outputs(plan, tape)
        _add_lanes(tape.outputs, lanes, job.outputs, tile * lanes, 1 / networks)
        job.losses[step, shard] += take_loss(plan, tape, 1 / (batch * plan.origins * plan.sampled * networks))
        if len(job.rates):
            head_backward(plan, weights, tape, dropout)
            recur_backward(plan, weights, tape, dropout)


@entry
def work(source: Any, plan: Plan, job: Job, optimizer: Optimizer, memory: np.ndarray, offsets: np.ndarray) -> None:
    """Take shards until the job is done. The thread that finishes a step's last shard updates the weights."""
    tape, shards, idle = open_tape(memory, offsets), len(job.gradients), 0
    tiles = -(-job.windows.shape[1] // (plan.width * LANES))
    mode = swap_float_mode(NO_DENORMALS)
    while True:
        ticket = read_counter(job.counters, CLAIMED)
        step, shard = ticket // shards, ticket % shards
        if step >= len(job.windows):
            break
        # A waiting thread holds no ticket, so one that the system puts to sleep delays nobody.
        if read_counter(job.counters, UPDATED) < step or not claim(job.counters, CLAIMED, ticket):
            idle += 1
            if idle > SPINS:
                yield_processor()
            continue
        idle = 0
        fill(as_vectors(job.gradients[shard]), job.gradients.shape[1] // LANES, 0.0)
        for tile in range(shard, tiles, shards):
            _run_tile(source, plan, tape, job, step, shard, tile)
        if increment(job.counters, FINISHED) == (step + 1) * shards:
            if len(job.rates):
                job.norms[step] = update(
                    optimizer, job.values[0], job.gradients, job.rates[step], job.steps_before + step + 1
                )
            increment(job.counters, UPDATED)
    swap_float_mode(mode)
