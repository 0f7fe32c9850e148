"""The one entry into the network: tiles forward, and for training backward and through the optimiser."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.activations import Dropout
from tsrnn._engine.kernels.compiling import entry, inline
from tsrnn._engine.kernels.dense import Weights
from tsrnn._engine.kernels.heads import head_backward, head_forward
from tsrnn._engine.kernels.losses import finish_outputs, take_loss
from tsrnn._engine.kernels.optimizers import Optimizer, update
from tsrnn._engine.kernels.plan import Plan, Tape, open_tape
from tsrnn._engine.kernels.pointers import add_lanes, as_floats, as_vectors, fill
from tsrnn._engine.kernels.recurrence import exchange_state, recur_backward, recur_forward
from tsrnn._engine.kernels.threads import NO_DENORMALS, claim, increment, read_counter, swap_float_mode, yield_processor
from tsrnn._engine.kernels.tiles import load_tile, open_tile, sample_leads
from tsrnn._engine.kernels.vectors import LANES, Vectors, where

CLAIMED, FINISHED, UPDATED, COUNTERS = 0, 16, 32, 48  # each on a cache line of its own
SPINS = 2_000


class Job(NamedTuple):
    """Some steps of work, shared by every thread that helps.

    A step's batch is cut into shards, whose number and order of summing do not depend on the threads.
    """

    tiles: np.ndarray  # batches, tiles, floats
    tile_offsets: np.ndarray
    batch: int  # windows in each
    order: np.ndarray  # steps: the batch of each
    rates: np.ndarray  # steps; empty to predict and not train
    values: np.ndarray  # networks, weights: training takes one network, predicting averages them
    layout: np.ndarray
    gradients: np.ndarray  # shards, weights
    carried: np.ndarray  # tiles, layers * 2 * H, lanes; empty unless states carry over
    losses: np.ndarray  # steps, shards
    norms: np.ndarray  # steps
    outputs: np.ndarray  # batch, origins * K * Q: predictions are added here, unless it is empty
    counters: np.ndarray
    steps_before: int
    dropout: float
    seed: int


@inline
def _resume(plan: Plan, tape: Tape, carried: Vectors, resumes: Vectors) -> None:
    for j in range(plan.layers * 2 * plan.hidden * plan.width):
        carried[j] = where(resumes[j & (plan.width - 1)] > 0, carried[j], 0)
    exchange_state(plan, tape, carried, False)


@inline
def _run_tile(plan: Plan, tape: Tape, job: Job, step: int, shard: int, tile: int) -> None:
    lanes, networks = plan.width * LANES, len(job.values)
    dropout = Dropout(job.dropout, job.seed + (job.steps_before + step) * 7_368_787, tile * lanes, plan.width)
    gathered = open_tile(job.tiles[job.order[step], tile], job.tile_offsets)
    load_tile(plan, gathered, sample_leads(plan, plan.sampled, plan.gathered, job.steps_before + step, tile), tape)
    if len(job.carried):
        _resume(plan, tape, as_vectors(job.carried[tile]), gathered.resumes)
    for network in range(networks):
        weights = Weights(as_floats(job.values[network]), as_floats(job.gradients[shard]), job.layout)
        recur_forward(plan, weights, tape, dropout)
        if len(job.carried):
            exchange_state(plan, tape, as_vectors(job.carried[tile]), True)
        head_forward(plan, weights, tape, dropout)
        finish_outputs(plan, tape)
        add_lanes(tape.outputs, lanes, job.outputs, tile * lanes, 1 / networks)
        job.losses[step, shard] += take_loss(plan, tape, 1 / (job.batch * plan.origins * plan.sampled * networks))
        if len(job.rates):
            head_backward(plan, weights, tape, dropout)
            recur_backward(plan, weights, tape, dropout)


@entry
def work(plan: Plan, job: Job, optimizer: Optimizer, memory: np.ndarray, offsets: np.ndarray) -> None:
    """Take shards until the job is done. The thread that finishes a step's last shard updates the weights."""
    tape, shards, idle = open_tape(memory, offsets), len(job.gradients), 0
    tiles = -(-job.batch // (plan.width * LANES))
    mode = swap_float_mode(NO_DENORMALS)
    while True:
        ticket = read_counter(job.counters, CLAIMED)
        step, shard = ticket // shards, ticket % shards
        if step >= len(job.order):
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
            _run_tile(plan, tape, job, step, shard, tile)
        if increment(job.counters, FINISHED) == (step + 1) * shards:
            if len(job.rates):
                job.norms[step] = update(
                    optimizer, job.values[0], job.gradients, job.rates[step], job.steps_before + step + 1
                )
            increment(job.counters, UPDATED)
    swap_float_mode(mode)
