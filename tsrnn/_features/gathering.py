"""Gathers a tile of forecasting windows: recurrent inputs, the head's inputs, targets and weights."""

import numpy as np

from tsrnn._engine.kernels.activations import log, soften
from tsrnn._engine.kernels.compiling import inline
from tsrnn._engine.kernels.plan import SQUARED, Plan, Tape
from tsrnn._engine.kernels.pointers import as_floats, fill
from tsrnn._engine.kernels.sources import gathers
from tsrnn._engine.kernels.vectors import LANES, Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._features.averages import mean_distance, mean_of, seen
from tsrnn._features.baseline import analyse
from tsrnn._features.covariates import average_rows, read_own_effects, read_past, read_slots, read_statics, read_weights
from tsrnn._features.features import PATCH_INPUTS, describe_patch, describe_slots, describe_window
from tsrnn._features.window import (
    FACTS,
    FLOORED,
    IMPORTANCE,
    VIEWS,
    ZERO,
    ForecastSource,
    Geometry,
    Scratch,
    choose_scales,
    open_scratch,
    put,
    read_values,
)

PLAIN_SLOT_INPUTS = 4  # without a baseline
HEAVIEST = 8.0  # a window's weight, in its series' typical errors


@inline
def _read_facts(windows: np.ndarray, s: Scratch) -> None:
    fill(s.facts, FACTS, 0.0)
    for lane in range(len(windows)):
        window, facts = windows[lane], as_floats(s.facts) + lane
        facts[ZERO] = (0 - window.centre) * (1 / window.scale) if window.scale > 0 else -1e6
        facts[FLOORED * LANES], facts[IMPORTANCE * LANES] = window.non_negative, window.weight * window.scale


@inline
def _plain_slots(
    g: Geometry, s: Scratch, plan: Plan, centre: Vector, spread: Vector, notes: Vectors, step_features: Vectors
) -> None:
    for k in range(plan.horizon):
        notes[k * plan.width], notes[(plan.horizon + k) * plan.width] = centre, spread
        t = g.span - g.short + k % g.short
        lag = known((s.y[t] - centre) / spread, 0) if t >= 0 else splat(0)
        features = 0.7 * log(splat(k + 1)) - 1.5, splat(2 / (k + 1)), splat(k / plan.horizon), clamp(lag, -30, 30)
        if plan.step_features:
            put(step_features + k * plan.step_features * plan.width, plan.width, features)


@inline
def _write_step(
    source: ForecastSource,
    windows: np.ndarray,
    plan: Plan,
    s: Scratch,
    stop: int,
    shift: int,
    centre: Vector,
    spread: Vector,
    inputs: Vectors,
) -> None:
    """The patch that ends `stop` rows after the origin: its share seen, its values, and its covariates' means."""
    g, width, there = source.geometry, plan.width, splat(0)
    first = max(stop - g.patch, -g.lookback)
    for offset in range(first, min(stop, 0)):
        value = clamp((s.y[g.span + offset] - centre) / spread, -1e9, 1e9)
        if g.raw:
            inputs[(1 + offset - stop + g.patch) * width] = known(soften(value) if g.baseline else value, 0)
        there += seen(value)
    inputs[0] = 1 - there / g.patch
    inputs = inputs + (1 + g.raw) * width
    average_rows(source.known, windows, shift + first, shift + min(stop, plan.horizon), inputs, width)
    inputs = inputs + source.known.shape[1] * width
    average_rows(source.past, windows, shift + first, shift + min(stop, 0), inputs, width)
    if plan.mixer == 0:  # the linear head reads nothing but the state
        read_statics(source, windows, inputs + source.past.shape[1] * width, width)


@inline
def _write_covariates(
    source: ForecastSource,
    windows: np.ndarray,
    plan: Plan,
    s: Scratch,
    shift: int,
    notes: Vectors,
    context_features: Vectors,
    step_features: Vectors,
) -> None:
    """The last of the head's inputs: static covariates beside the state; past, known and calendar in each slot."""
    g, width, step, n_known = source.geometry, plan.width, plan.step_features * plan.width, source.known.shape[1]
    read_statics(source, windows, context_features + (plan.context_features - source.static.shape[1]) * width, width)
    first, recent, units = shift - min(2 * g.reach, g.span), s.facts + FACTS, notes + plan.horizon * width
    step_features = step_features + (plan.step_features - (VIEWS + 1) * n_known - source.calendar.shape[1]) * width
    average_rows(source.known, windows, first, shift, recent, 1)
    read_slots(source, windows, shift, plan.horizon, recent, step_features, step, width)
    read_own_effects(
        source, windows, shift, plan.horizon, s.y, units, step_features + VIEWS * n_known * width, step, width
    )
    average_rows(source.past, windows, first, shift, recent, 1)
    read_past(
        source, windows, shift, plan.horizon, recent, step_features + -VIEWS * source.past.shape[1] * width, step, width
    )


@inline
def _write_targets(
    source: ForecastSource,
    windows: np.ndarray,
    plan: Plan,
    tape: Tape,
    s: Scratch,
    shift: int,
    first: int,
    notes: Vectors,
) -> None:
    read_values(source, windows, shift, plan.horizon, plan.horizon, s.spare)
    read_weights(source, windows, shift, plan.horizon, s.trend)
    for k in range(plan.horizon):
        at, baseline, unit = first + k * plan.width, notes[k * plan.width], notes[(plan.horizon + k) * plan.width]
        target, weight = clamp((s.spare[k] - baseline) / unit, -1e9, 1e9), minimum(unit * s.facts[IMPORTANCE], HEAVIEST)
        tape.targets[at] = known(target, 0)
        tape.weights[at] = seen(target) * s.trend[k] * (weight * weight if plan.loss == SQUARED else weight)
        tape.floors[at] = where(s.facts[FLOORED] > 0, (s.facts[ZERO] - baseline) / unit, -np.inf)


@inline
def _gather_read(
    source: ForecastSource, windows: np.ndarray, plan: Plan, tape: Tape, s: Scratch, nth: int, w: int
) -> None:
    """One read of one vector of windows. With several reads, each is a patch after the last and adds one step."""
    g, width = source.geometry, plan.width
    shift, notes, slot_step = (nth + 1 - plan.origins) * g.patch, tape.scratch + w, plan.step_features * width
    state = plan.directions * plan.hidden
    step_features, context_features = (
        tape.step_features + (nth * plan.horizon * slot_step + w),
        tape.summary + ((nth * (state + plan.context_features) + state) * width + w),
    )
    read_values(source, windows, shift - g.span, g.span, shift, s.y)
    centre, spread, past_steps = splat(0), splat(1), plan.steps - g.ahead
    if g.own_scale:
        for t in range(g.span):  # only a lone outlier lies beyond the window's scale
            s.y[t] = clamp(s.y[t], -1, 1)
        centre = known(mean_of(s.y, g.span - g.lookback, g.span), 0)
        spread = maximum(1.25 * mean_distance(s.y, g.span - g.lookback, g.span, centre), 1e-3)
    last, described = past_steps - plan.origins + nth, PATCH_INPUTS if g.baseline and g.own_scale else 0
    if g.baseline:
        analysis = analyse(g, s)
        for t in range(past_steps if described else 0):
            stop = g.span - (last - t) * g.patch
            first = max(stop - g.patch, g.span - g.lookback)
            describe_patch(s, analysis, first, stop, tape.inputs + (t * plan.inputs * width + w), width)
        describe_window(
            source, windows, shift, plan.horizon, s, analysis, context_features if plan.mixer else tape.panel, width
        )
        describe_slots(
            g, s, analysis, plan.horizon, notes, step_features if plan.mixer else tape.panel, slot_step, width
        )
    else:
        _plain_slots(g, s, plan, centre, spread, notes, step_features)
    for t in range(last if nth else 0, last + 1 + g.ahead):
        stop, inputs = (t - last) * g.patch, tape.inputs + ((t * plan.inputs + described) * width + w)
        _write_step(source, windows, plan, s, stop, shift, centre, spread, inputs)
        for lane in range(len(windows)):
            as_floats(tape.present + (t * width + w))[lane] = windows[lane].origin + shift + stop > windows[lane].begin
    if plan.mixer:
        _write_covariates(source, windows, plan, s, shift, notes, context_features, step_features)
    _write_targets(source, windows, plan, tape, s, shift, nth * plan.horizon * width + w, notes)


@gathers(ForecastSource)
def _gather(source: ForecastSource, windows: np.ndarray, plan: Plan, tape: Tape) -> None:
    s = open_scratch(tape.scratch + 2 * plan.horizon * plan.width, source.geometry, plan.horizon)
    fill(tape.inputs, plan.steps * plan.inputs * plan.width, 0.0)
    fill(tape.present, plan.steps * plan.width, 1.0)
    if source.geometry.own_scale:
        choose_scales(source, windows)
    for w in range(plan.width):
        some = windows[w * LANES : (w + 1) * LANES]
        _read_facts(some, s)
        for nth in range(plan.origins):
            _gather_read(source, some, plan, tape, s, nth, w)
