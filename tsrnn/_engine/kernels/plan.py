"""What a kernel is told about a network, and where it keeps one tile's activations."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import inline
from tsrnn._engine.kernels.pointers import as_vectors
from tsrnn._engine.kernels.vectors import Vectors

LSTM, GRU, TANH, SIGMOID, RELU = range(5)  # cells; the last three are Elman's
QUANTILE, SQUARED, ABSOLUTE, SOFTMAX = range(4)  # losses
PANEL_TERMS = 256  # (step, lane) pairs that one weight-gradient product sums: their panel fits the first cache


class Plan(NamedTuple):
    cell: int
    inputs: int  # F
    hidden: int  # H
    layers: int
    directions: int  # D
    steps: int  # T
    truncation: int  # the gradient goes back this many steps
    origins: int  # the head forecasts from each of the last so many steps
    horizon: int  # K, forecasts from each origin
    gathered: int  # of those, the number that a tile holds
    sampled: int  # and of those, the number that the head runs on: in training, a sample may do
    outputs: int  # Q, numbers per forecast
    point: int  # the output that is the point forecast
    context_features: int  # inputs that join the state at each origin
    step_features: int  # inputs of each horizon step
    mixer: int  # hidden units of the per-step head; 0 for the linear head
    loss: int
    width: int  # W
    scratch: int  # rows that the source of batches needs


class Tape(NamedTuple):
    """A tile's workspace. Each shape ends in W. T + 2 leaves room for the initial state of either direction."""

    inputs: Vectors  # T, F
    present: Vectors  # T: 0 where a sequence is padded
    step_features: Vectors  # origins, K, step features
    targets: Vectors  # origins, K
    weights: Vectors  # origins, K
    floors: Vectors  # origins, K: the lowest value that a target can take
    scatters: Vectors  # origins, K: the unit of the output for the mean
    summary: Vectors  # origins, D * H + context features
    d_summary: Vectors
    states: Vectors  # layers, T + 2, D, H
    d_states: Vectors
    dropped: Vectors  # layers - 1, T, D, H
    gates: Vectors  # layers, D, T + 2, gate_rows
    d_cell: Vectors  # 2, H: the LSTM's cell gradient, then a sink for gradients that truncation cuts
    context: Vectors  # origins, 2, 2 * mixer: the context, then what it adds to each horizon step's mixer
    softened: Vectors  # origins, K, step features
    mixed: Vectors  # origins, K, mixer
    raw: Vectors  # origins, K, Q + step features
    d_head: Vectors  # 3 * mixer
    outputs: Vectors  # origins, K, Q
    panel: Vectors  # transposed gradients


@inline
def gate_rows(plan: Plan) -> int:
    return plan.hidden * (6 if plan.cell <= GRU else 1)


@lru_cache
def tape_offsets(plan: Plan) -> np.ndarray:
    """Where each field of the tape starts, in vectors, and last its length."""
    steps, horizon, state = plan.steps, plan.origins * plan.sampled, plan.directions * plan.hidden
    states, summary = plan.layers * (steps + 2) * state, plan.origins * (state + plan.context_features)
    rows = Tape(
        inputs=steps * plan.inputs,
        present=steps,
        step_features=horizon * plan.step_features,
        targets=horizon,
        weights=horizon,
        floors=horizon,
        scatters=horizon,
        summary=summary,
        d_summary=summary,
        states=states,
        d_states=states,
        dropped=(plan.layers - 1) * steps * state,
        gates=plan.layers * plan.directions * (steps + 2) * gate_rows(plan),
        d_cell=2 * plan.hidden,
        context=plan.origins * 4 * plan.mixer,
        softened=horizon * plan.step_features,
        mixed=horizon * plan.mixer,
        raw=horizon * (plan.outputs + plan.step_features),
        d_head=3 * plan.mixer,
        outputs=horizon * plan.outputs,
        panel=2 * PANEL_TERMS,  # also absorbs the transposition's reads past the last row of a field
    )
    return np.cumsum([0, *rows]) * plan.width


@inline
def open_tape(memory: np.ndarray, at: Any) -> Tape:
    p = as_vectors(memory)
    return Tape(
        p + at[0], p + at[1], p + at[2], p + at[3], p + at[4], p + at[5], p + at[6], p + at[7], p + at[8], p + at[9],
        p + at[10], p + at[11], p + at[12], p + at[13], p + at[14], p + at[15], p + at[16], p + at[17], p + at[18],
        p + at[19], p + at[20],
    )  # fmt: skip
