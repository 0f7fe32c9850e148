"""Gathered windows: what a network reads of them, and is scored on."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.plan import Plan, Tape
from tsrnn._engine.kernels.pointers import as_vectors, copy
from tsrnn._engine.kernels.vectors import LANES, Vectors

WIDEST_TILE = 32
GOLDEN = 0.6180339887  # its multiples spread evenly over the unit interval


class Tile(NamedTuple):
    """A lane for each window. Each shape ends in W, and G is `Plan.gathered`. See `Tape` for the meanings."""

    inputs: Vectors  # T, F
    present: Vectors  # T
    resumes: Vectors  # 1 where a window starts from the state that its place in the batch ended with
    context: Vectors  # origins, context features
    step_features: Vectors  # origins, G, step features
    targets: Vectors  # origins, G
    weights: Vectors
    floors: Vectors
    scatters: Vectors


class Leads(NamedTuple):
    """An evenly spaced sample of the horizon steps, or all of them."""

    size: int
    horizon: int
    spacing: float
    offset: float  # from 0 to 1


@inline
def sample_leads(plan: Plan, size: int, among: int, batch: int, tile: int) -> Leads:
    key = batch + 5 * (tile * plan.width * LANES // WIDEST_TILE)  # the same on every processor
    return Leads(size, among, among / size, key * GOLDEN % 1)


@inline
def lead_at(leads: Leads, j: int) -> int:
    return int((j + leads.offset) * leads.spacing)


@lru_cache
def tile_offsets(plan: Plan) -> np.ndarray:
    """Where each field of a tile starts, in vectors, and last its length."""
    leads = plan.origins * plan.gathered
    rows = Tile(
        inputs=plan.steps * plan.inputs,
        present=plan.steps,
        resumes=1,
        context=plan.origins * plan.context_features,
        step_features=leads * plan.step_features,
        targets=leads,
        weights=leads,
        floors=leads,
        scatters=leads,
    )
    return np.cumsum([0, *rows]) * plan.width


@inline
def open_tile(memory: np.ndarray, at: Any) -> Tile:
    p = as_vectors(memory)
    return Tile(p + at[0], p + at[1], p + at[2], p + at[3], p + at[4], p + at[5], p + at[6], p + at[7], p + at[8])


@inner
def load_tile(plan: Plan, tile: Tile, leads: Leads, tape: Tape) -> None:
    """Put a tile on the tape, with those of its horizon steps that `leads` samples."""
    width, state = plan.width, plan.directions * plan.hidden * plan.width
    n_context, n_step = plan.context_features * width, plan.step_features * width
    copy(tile.inputs, tape.inputs, plan.steps * plan.inputs * width)
    copy(tile.present, tape.present, plan.steps * width)
    for origin in range(plan.origins):
        copy(tile.context + origin * n_context, tape.summary + (origin * (state + n_context) + state), n_context)
        for j in range(leads.size):
            there, here = origin * plan.gathered + lead_at(leads, j), origin * leads.size + j
            copy(tile.step_features + there * n_step, tape.step_features + here * n_step, n_step)
            for w in range(width):
                source, target = there * width + w, here * width + w
                tape.targets[target], tape.weights[target] = tile.targets[source], tile.weights[source]
                tape.floors[target], tape.scatters[target] = tile.floors[source], tile.scatters[source]
