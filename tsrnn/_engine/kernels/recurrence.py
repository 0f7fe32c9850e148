"""The time loop, for every cell, depth and direction: forward, and backpropagation through time."""

from typing import NamedTuple

from tsrnn._engine.kernels.activations import Dropout, drop
from tsrnn._engine.kernels.cells import (
    CELL_BLOCK,
    elman_backward,
    elman_forward,
    gru_backward,
    gru_forward,
    lstm_backward,
    lstm_forward,
    lstm_hold,
)
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.dense import (
    Dense,
    Use,
    Weights,
    dense_at,
    dense_backward,
    dense_forward,
    sum_forward,
    sum_learn,
)
from tsrnn._engine.kernels.plan import GRU, LSTM, PANEL_TERMS, Plan, Tape, gate_rows
from tsrnn._engine.kernels.pointers import fill
from tsrnn._engine.kernels.vectors import LANES, Vectors, total, where


class Sweep(NamedTuple):
    """One direction of one layer. Pointers are at the first step that it takes; strides are negative going back."""

    from_input: Dense
    from_state: Dense
    x: Vectors
    d_x: Vectors
    h: Vectors
    d_h: Vectors
    z: Vectors
    present: Vectors
    x_step: int
    h_step: int
    z_step: int
    present_step: int
    n: int  # vectors in a state
    apart: int  # from the input's product to the state's: only the GRU keeps them apart


@inner
def _sweep(plan: Plan, weights: Weights, tape: Tape, layer: int, direction: int, dropping: bool) -> Sweep:
    steps, width, index = plan.steps, plan.width, layer * plan.directions + direction
    n = plan.hidden * width
    first, sign = (steps - 1, -1) if direction else (0, 1)
    state, gates = plan.directions * n, gate_rows(plan) * width
    below = ((layer - 1) * (steps + 2) + 1 + first) * state
    x, x_step = tape.states + below, state
    if layer == 0:
        x, x_step = tape.inputs + first * plan.inputs * width, plan.inputs * width
    elif dropping:
        x = tape.dropped + ((layer - 1) * steps + first) * state
    here = below + (steps + 2) * state + direction * n
    return Sweep(
        dense_at(weights, 2 * index, width), dense_at(weights, 2 * index + 1, width),
        x, tape.d_states + below, tape.states + here, tape.d_states + here,
        tape.gates + (index * (steps + 2) + 1 + first) * gates, tape.present + first * width,
        sign * x_step, sign * state, sign * gates, sign * width, n, 3 * n if plan.cell == GRU else 0,
    )  # fmt: skip


@inline
def _is_padded(present: Vectors, width: int) -> bool:
    return total(present[0] * present[width - 1]) < LANES


@inline
def _uses(s: Sweep, t: int) -> tuple[Use, Use]:
    return Use(s.from_input, s.x + t * s.x_step, s.x_step), Use(s.from_state, s.h + (t - 1) * s.h_step, s.h_step)


@inline
def _learn(s: Sweep, t: int, count: int, panel: Vectors) -> None:
    uses, d_z = _uses(s, t), s.z + t * s.z_step
    if s.apart:
        sum_learn((uses[0],), d_z, s.z_step, count, panel)
        sum_learn((uses[1],), d_z + s.apart, s.z_step, count, panel)
    else:
        sum_learn(uses, d_z, s.z_step, count, panel)


@inline
def _step_forward(cell: int, width: int, s: Sweep, t: int) -> None:
    z, h, present = s.z + t * s.z_step, s.h + t * s.h_step, s.present + t * s.present_step
    z_before, h_before = z + -s.z_step, h + -s.h_step
    if cell == GRU:
        dense_forward(s.from_input, s.x + t * s.x_step, z)
        dense_forward(s.from_state, h_before, z + s.apart)
    else:
        sum_forward(_uses(s, t), z)
    if cell == LSTM:
        lstm_forward(s.n, z, z_before, h)
    elif cell == GRU:
        gru_forward(s.n, z, z + s.apart, h_before, h)
    else:
        elman_forward(cell, s.n, z, h)
    if _is_padded(present, width):
        for j in range(s.n):
            h[j] = where(present[j & (width - 1)] > 0, h[j], h_before[j])
        if cell == LSTM:
            lstm_hold(s.n, z, z_before, present, width)


@inline
def _step_backward(cell: int, width: int, s: Sweep, t: int, d_cell: Vectors, cut: bool) -> None:
    z, h, d_h, present = s.z + t * s.z_step, s.h + t * s.h_step, s.d_h + t * s.h_step, s.present + t * s.present_step
    d_h_before = d_cell + s.n if cut else d_h + -s.h_step
    if _is_padded(present, width):
        for j in range(s.n):
            live = present[j & (width - 1)] > 0
            d_h_before[j] += where(live, 0, d_h[j])
            d_h[j] = where(live, d_h[j], 0)
    if cell == LSTM:
        lstm_backward(s.n, z, z + -s.z_step, d_h, d_cell)
    elif cell == GRU:
        gru_backward(s.n, z, z + s.apart, h + -s.h_step, d_h, d_h_before)
    else:
        elman_backward(cell, s.n, z, h, d_h)
    if cut:
        fill(d_cell, 2 * s.n, 0.0)
    else:
        dense_backward(s.from_state, z + s.apart, d_h_before)


@inner
def recur_forward(plan: Plan, weights: Weights, tape: Tape, dropout: Dropout) -> None:
    """Fill `tape.states` from `tape.inputs`."""
    state = plan.directions * plan.hidden * plan.width
    for layer in range(plan.layers):
        if layer > 0 and dropout.rate > 0:
            below = tape.states + ((layer - 1) * (plan.steps + 2) + 1) * state
            drop(dropout, layer, below, tape.dropped + (layer - 1) * plan.steps * state, plan.steps * state)
        for direction in range(plan.directions):
            sweep = _sweep(plan, weights, tape, layer, direction, dropout.rate > 0)
            for t in range(plan.steps):
                _step_forward(plan.cell, plan.width, sweep, t)


@inner
def recur_backward(plan: Plan, weights: Weights, tape: Tape, dropout: Dropout) -> None:
    """Take `tape.d_states` back through time and depth, adding to the weights' gradient.

    The gradient is cut every `truncation` steps, counted from the end of each sweep.
    """
    steps, state, chunk = plan.steps, plan.directions * plan.hidden * plan.width, PANEL_TERMS // (plan.width * LANES)
    reached = -(-plan.origins // plan.truncation) * plan.truncation
    first = max(steps - reached, 0) if plan.directions == 1 else 0
    for layer in range(plan.layers - 1, -1, -1):
        for direction in range(plan.directions):
            s = _sweep(plan, weights, tape, layer, direction, dropout.rate > 0)
            fill(tape.d_cell, 2 * s.n, 0.0)
            for t in range(steps - 1, first - 1, -1):
                _step_backward(plan.cell, plan.width, s, t, tape.d_cell, t == 0 or (steps - t) % plan.truncation == 0)
                if layer > 0:
                    dense_backward(s.from_input, s.z + t * s.z_step, s.d_x + t * s.x_step)
                if (t - first) % chunk == 0:  # while these steps are still in the cache
                    _learn(s, t, min(chunk, steps - t), tape.panel)
        if layer > 0 and dropout.rate > 0:
            d_below = tape.d_states + ((layer - 1) * (steps + 2) + 1) * state
            drop(dropout, layer, d_below, d_below, steps * state)


@inner
def exchange_state(plan: Plan, tape: Tape, carried: Vectors, saving: bool) -> None:
    """Load each layer's initial h and c from `carried` (layers, 2, H, W), or save the last ones there."""
    n, gates = plan.hidden * plan.width, gate_rows(plan) * plan.width
    for layer in range(plan.layers):
        step = layer * (plan.steps + 2) + (plan.steps if saving else 0)
        for part in range(2 if plan.cell == LSTM else 1):
            taped = tape.gates + (step * gates + CELL_BLOCK * n) if part else tape.states + step * n
            kept = carried + (2 * layer + part) * n
            source, target = (taped, kept) if saving else (kept, taped)
            for j in range(n):
                target[j] = source[j]
