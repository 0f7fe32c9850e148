"""From recurrent states to outputs, and back.

The linear head is V s. The per-step head turns the state into a context, mixes it with each horizon step's features,
and gives that step's outputs plus one gate per feature. The gated features add to the point forecast, so the network
can follow a lag or a covariate linearly, as far as the context says.
"""

from tsrnn._engine.kernels.activations import Dropout, drop, soften
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.dense import Dense, Weights, dense_at, dense_backward, dense_forward, dense_learn
from tsrnn._engine.kernels.plan import Plan, Tape
from tsrnn._engine.kernels.pointers import add_to, copy, fill
from tsrnn._engine.kernels.vectors import Vectors, maximum, splat, where

CONTEXT, SHARED, STEP, OUTPUT = range(4)  # the per-step head's layers
GATE_GAIN = 0.25  # many gates add up in one output, so each moves more slowly


@inline
def _layer(plan: Plan, weights: Weights, index: int) -> Dense:
    return dense_at(weights, 2 * plan.layers * plan.directions + index, plan.width)


@inline
def _state_at(plan: Plan, origin: int, direction: int) -> int:
    """Each direction is read over the last `plan.origins` steps that it takes."""
    t = origin if direction else plan.steps - plan.origins + origin
    return (((plan.layers - 1) * (plan.steps + 2) + 1 + t) * plan.directions + direction) * plan.hidden * plan.width


@inner
def _rectify(x: Vectors, count: int) -> None:
    for j in range(count):
        x[j] = maximum(x[j], 0)


@inner
def head_forward(plan: Plan, weights: Weights, tape: Tape, dropout: Dropout) -> None:
    """Fill `tape.outputs` from `tape.states`."""
    n, first = plan.hidden * plan.width, _layer(plan, weights, 0)
    for origin in range(plan.origins):
        summary = tape.summary + origin * first.inputs * plan.width
        for direction in range(plan.directions):
            copy(tape.states + _state_at(plan, origin, direction), summary + direction * n, n)
        if dropout.rate > 0:
            drop(dropout, plan.layers + origin, summary, summary, plan.directions * n)
        if plan.mixer == 0:
            dense_forward(first, summary, tape.outputs + origin * first.outputs * plan.width)
        else:
            _mix_forward(plan, weights, tape, origin, summary)


@inline
def _mix_forward(plan: Plan, weights: Weights, tape: Tape, origin: int, summary: Vectors) -> None:
    width = plan.width
    m, q, n_features = plan.mixer * width, plan.outputs * width, plan.step_features * width
    context = tape.context + origin * 4 * m
    dense_forward(_layer(plan, weights, CONTEXT), summary, context)
    _rectify(context, 2 * m)
    dense_forward(_layer(plan, weights, SHARED), context, context + 2 * m)
    for k in range(origin * plan.sampled, (origin + 1) * plan.sampled):
        features, softened = tape.step_features + k * n_features, tape.softened + k * n_features
        mixed, raw, outputs = tape.mixed + k * m, tape.raw + k * (q + n_features), tape.outputs + k * q
        for j in range(n_features):
            softened[j] = soften(features[j])
        dense_forward(_layer(plan, weights, STEP), softened, mixed)
        for j in range(m):
            mixed[j] = maximum(mixed[j] + context[2 * m + j], 0)
        dense_forward(_layer(plan, weights, OUTPUT), mixed, raw)
        copy(raw, outputs, q)
        for w in range(width):
            gated = splat(0)
            for j in range(w, n_features, width):
                gated += raw[q + j] * features[j]
            outputs[plan.point * width + w] += GATE_GAIN * gated


@inner
def head_backward(plan: Plan, weights: Weights, tape: Tape, dropout: Dropout) -> None:
    """Take the gradient that the loss left in `tape.outputs` back to `tape.d_states`."""
    n, first = plan.hidden * plan.width, _layer(plan, weights, 0)
    x_step, d_first, d_step = first.inputs * plan.width, tape.outputs, first.outputs * plan.width
    if plan.mixer > 0:
        d_first, d_step = tape.context, 4 * plan.mixer * plan.width
        for origin in range(plan.origins):
            _mix_backward(plan, weights, tape, origin)
    dense_learn(first, tape.summary, x_step, d_first, d_step, plan.origins, tape.panel)
    fill(tape.d_states, plan.layers * (plan.steps + 2) * plan.directions * n, 0.0)
    for origin in range(plan.origins):
        fill(tape.d_summary, x_step, 0.0)
        dense_backward(first, d_first + origin * d_step, tape.d_summary)
        if dropout.rate > 0:
            drop(dropout, plan.layers + origin, tape.d_summary, tape.d_summary, plan.directions * n)
        for direction in range(plan.directions):
            add_to(tape.d_summary + direction * n, tape.d_states + _state_at(plan, origin, direction), n)


@inner
def _through_rectifier(layer: Dense, d_y: Vectors, x: Vectors, spare: Vectors) -> None:
    """Overwrite x, a rectifier's output and the layer's input, with the gradient of the rectifier's input."""
    fill(spare, layer.inputs * layer.width, 0.0)
    dense_backward(layer, d_y, spare)
    for j in range(layer.inputs * layer.width):
        x[j] = where(x[j] > 0, spare[j], 0)


@inline
def _mix_backward(plan: Plan, weights: Weights, tape: Tape, origin: int) -> None:
    width, first = plan.width, origin * plan.sampled
    m, q, n_features = plan.mixer * width, plan.outputs * width, plan.step_features * width
    context, mixed, raw = tape.context + origin * 4 * m, tape.mixed + first * m, tape.raw + first * (q + n_features)
    for k in range(plan.sampled):
        d_outputs = tape.outputs + (first + k) * q
        features = tape.step_features + (first + k) * n_features
        d_raw = raw + k * (q + n_features)
        copy(d_outputs, d_raw, q)
        for j in range(n_features):
            d_raw[q + j] = GATE_GAIN * d_outputs[plan.point * width + (j & (width - 1))] * features[j]
    dense_learn(_layer(plan, weights, OUTPUT), mixed, m, raw, q + n_features, plan.sampled, tape.panel)
    d_shared = tape.d_head + 2 * m
    fill(d_shared, m, 0.0)
    for k in range(plan.sampled):
        _through_rectifier(_layer(plan, weights, OUTPUT), raw + k * (q + n_features), mixed + k * m, tape.d_head)
        add_to(mixed + k * m, d_shared, m)
    dense_learn(
        _layer(plan, weights, STEP), tape.softened + first * n_features, n_features, mixed, m, plan.sampled, tape.panel
    )
    dense_learn(_layer(plan, weights, SHARED), context, 0, d_shared, 0, 1, tape.panel)
    _through_rectifier(_layer(plan, weights, SHARED), d_shared, context, tape.d_head)
