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
    Geometry,
    Scratch,
    Windows,
    choose_scales,
    open_scratch,
    put,
    read_values,
)

PLAIN_SLOT_INPUTS = 4  # without a baseline
HEAVIEST = 8.0  # a window's weight, in its series' typical errors


@inline
def _read_facts(picks: np.ndarray, s: Scratch) -> None:
    fill(s.facts, FACTS, 0.0)
    for lane in range(len(picks)):
        pick, facts = picks[lane], as_floats(s.facts) + lane
        facts[ZERO] = (0 - pick.centre) * (1 / pick.scale) if pick.scale > 0 else -1e6
        facts[FLOORED * LANES], facts[IMPORTANCE * LANES] = pick.non_negative, pick.weight * pick.scale


@inline
def _plain_slots(
    g: Geometry, s: Scratch, plan: Plan, centre: Vector, spread: Vector, notes: Vectors, slots: Vectors
) -> None:
    for k in range(plan.slots):
        notes[k * plan.width], notes[(plan.slots + k) * plan.width] = centre, spread
        t = g.span - g.short + k % g.short
        lag = known((s.y[t] - centre) / spread, 0) if t >= 0 else splat(0)
        features = 0.7 * log(splat(k + 1)) - 1.5, splat(2 / (k + 1)), splat(k / plan.slots), clamp(lag, -30, 30)
        if plan.locals:
            put(slots + k * plan.locals * plan.width, plan.width, features)


@inline
def _write_step(
    source: Windows,
    picks: np.ndarray,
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
    average_rows(source.known, picks, shift + first, shift + min(stop, plan.slots), inputs, width)
    inputs = inputs + source.known.shape[1] * width
    average_rows(source.past, picks, shift + first, shift + min(stop, 0), inputs, width)
    if plan.mixer == 0:  # the linear head reads nothing but the state
        read_statics(source, picks, inputs + source.past.shape[1] * width, width)


@inline
def _write_covariates(
    source: Windows,
    picks: np.ndarray,
    plan: Plan,
    s: Scratch,
    shift: int,
    notes: Vectors,
    sides: Vectors,
    slots: Vectors,
) -> None:
    """The last of the head's inputs: static covariates beside the state; past, known and calendar in each slot."""
    g, width, step, n_known = source.geometry, plan.width, plan.locals * plan.width, source.known.shape[1]
    read_statics(source, picks, sides + (plan.sides - source.static.shape[1]) * width, width)
    first, recent, units = shift - min(2 * g.reach, g.span), s.facts + FACTS, notes + plan.slots * width
    slots = slots + (plan.locals - (VIEWS + 1) * n_known - source.calendar.shape[1]) * width
    average_rows(source.known, picks, first, shift, recent, 1)
    read_slots(source, picks, shift, plan.slots, recent, slots, step, width)
    read_own_effects(source, picks, shift, plan.slots, s.y, units, slots + VIEWS * n_known * width, step, width)
    average_rows(source.past, picks, first, shift, recent, 1)
    read_past(source, picks, shift, plan.slots, recent, slots + -VIEWS * source.past.shape[1] * width, step, width)


@inline
def _write_targets(
    source: Windows, picks: np.ndarray, plan: Plan, tape: Tape, s: Scratch, shift: int, first: int, notes: Vectors
) -> None:
    read_values(source, picks, shift, plan.slots, plan.slots, s.spare)
    read_weights(source, picks, shift, plan.slots, s.trend)
    for k in range(plan.slots):
        at, baseline, unit = first + k * plan.width, notes[k * plan.width], notes[(plan.slots + k) * plan.width]
        target, weight = clamp((s.spare[k] - baseline) / unit, -1e9, 1e9), minimum(unit * s.facts[IMPORTANCE], HEAVIEST)
        tape.targets[at] = known(target, 0)
        tape.weights[at] = seen(target) * s.trend[k] * (weight * weight if plan.loss == SQUARED else weight)
        tape.floors[at] = where(s.facts[FLOORED] > 0, (s.facts[ZERO] - baseline) / unit, -np.inf)


@inline
def _gather_read(source: Windows, picks: np.ndarray, plan: Plan, tape: Tape, s: Scratch, read: int, w: int) -> None:
    """One read of one vector of windows. With several reads, each is a patch after the last and adds one step."""
    g, width = source.geometry, plan.width
    shift, notes, slot_step = (read + 1 - plan.reads) * g.patch, tape.scratch + w, plan.locals * width
    state = plan.directions * plan.hidden
    slots, sides = (
        tape.locals + (read * plan.slots * slot_step + w),
        tape.summary + ((read * (state + plan.sides) + state) * width + w),
    )
    read_values(source, picks, shift - g.span, g.span, shift, s.y)
    centre, spread, past_steps = splat(0), splat(1), plan.steps - g.ahead
    if g.own_scale:
        for t in range(g.span):  # only a lone outlier lies beyond the window's scale
            s.y[t] = clamp(s.y[t], -1, 1)
        centre = known(mean_of(s.y, g.span - g.lookback, g.span), 0)
        spread = maximum(1.25 * mean_distance(s.y, g.span - g.lookback, g.span, centre), 1e-3)
    last, described = past_steps - plan.reads + read, PATCH_INPUTS if g.baseline and g.own_scale else 0
    if g.baseline:
        analysis = analyse(g, s)
        for t in range(past_steps if described else 0):
            stop = g.span - (last - t) * g.patch
            first = max(stop - g.patch, g.span - g.lookback)
            describe_patch(s, analysis, first, stop, tape.inputs + (t * plan.inputs * width + w), width)
        describe_window(source, picks, shift, plan.slots, s, analysis, sides if plan.mixer else tape.panel, width)
        describe_slots(g, s, analysis, plan.slots, notes, slots if plan.mixer else tape.panel, slot_step, width)
    else:
        _plain_slots(g, s, plan, centre, spread, notes, slots)
    for t in range(last if read else 0, last + 1 + g.ahead):
        stop, inputs = (t - last) * g.patch, tape.inputs + ((t * plan.inputs + described) * width + w)
        _write_step(source, picks, plan, s, stop, shift, centre, spread, inputs)
        for lane in range(len(picks)):
            as_floats(tape.present + (t * width + w))[lane] = picks[lane].origin + shift + stop > picks[lane].begin
    if plan.mixer:
        _write_covariates(source, picks, plan, s, shift, notes, sides, slots)
    _write_targets(source, picks, plan, tape, s, shift, read * plan.slots * width + w, notes)


@gathers(Windows)
def _gather(source: Windows, picks: np.ndarray, plan: Plan, tape: Tape) -> None:
    s = open_scratch(tape.scratch + 2 * plan.slots * plan.width, source.geometry, plan.slots)
    fill(tape.inputs, plan.steps * plan.inputs * plan.width, 0.0)
    fill(tape.present, plan.steps * plan.width, 1.0)
    if source.geometry.own_scale:
        choose_scales(source, picks)
    for w in range(plan.width):
        some = picks[w * LANES : (w + 1) * LANES]
        _read_facts(some, s)
        for read in range(plan.reads):
            _gather_read(source, some, plan, tape, s, read, w)
