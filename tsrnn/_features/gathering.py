"""Gathers a tile of forecasting windows: patch inputs, context and step features, targets and weights.

In training with a carried state a window has several origins, a patch apart. `shift` counts the rows from its last
origin to the one in hand. `w` is the vector of the tile.
"""

import numpy as np

from tsrnn._engine.kernels.activations import soften
from tsrnn._engine.kernels.compiling import inline
from tsrnn._engine.kernels.plan import SQUARED, Plan
from tsrnn._engine.kernels.pointers import as_floats, as_integers, fill
from tsrnn._engine.kernels.sources import gathers
from tsrnn._engine.kernels.tiles import Leads, Tile, lead_at
from tsrnn._engine.kernels.vectors import LANES, Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._features import covariates
from tsrnn._features import input_table as table
from tsrnn._features.baseline import analyse, project
from tsrnn._features.enriching import enrich
from tsrnn._features.features import describe_context, describe_lead, describe_patch, describe_plain_step, describe_step
from tsrnn._features.input_table import Row, advance, put
from tsrnn._features.last_year import recall_years
from tsrnn._features.long_run import SCATTER
from tsrnn._features.smoothers import DEVIATION, mean_distance, mean_of, seen
from tsrnn._features.window import (
    FINITE,
    FLOORED,
    IMPORTANCE,
    YEAR_ROWS,
    ZERO,
    ForecastSource,
    Scratch,
    choose_scales,
    open_scratch,
    read_facts,
    read_values,
    read_weights,
)

HEAVIEST = 8.0  # a window's weight, in its series' typical errors, so that one wild window cannot steer a step


@inline
def _lane_of(row: Row, lane: int) -> Row:
    return Row(as_floats(row.first) + lane, row.stride * LANES, row.starts)


@inline
def _write_patch(
    source: ForecastSource,
    windows: np.ndarray,
    horizon: int,
    s: Scratch,
    stop: int,
    shift: int,
    centre: Vector,
    spread: Vector,
    row: Row,
) -> None:
    """The patch that ends `stop` rows after the origin: its share missing, its values and its covariates."""
    g = source.geometry
    first = max(stop - g.patch, -g.lookback)
    count = splat(0)
    for offset in range(first, min(stop, 0)):
        value = clamp((s.y[g.span + offset] - centre) / spread, -FINITE, FINITE)
        count += seen(value)
        value = soften(value) if g.baseline else value
        put(row, table.PatchValue(value=known(value, 0)), offset - stop + g.patch)
    put(row, table.PatchRows(missing=1 - count / g.patch))
    for lane in range(len(windows) if source.known.shape[1] + source.past.shape[1] + source.static.shape[1] else 0):
        origin = windows[lane].origin + shift
        covariates.describe_patch_covariates(
            source,
            windows[lane],
            origin + first,
            origin + min(stop, horizon),
            origin + min(stop, 0),
            _lane_of(row, lane),
        )


@inline
def _write_covariates(
    source: ForecastSource,
    windows: np.ndarray,
    plan: Plan,
    leads: Leads,
    s: Scratch,
    shift: int,
    units: Vectors,
    context: Row,
    steps: Row,
) -> None:
    for lane in range(len(windows)):
        window = windows[lane]
        origin = window.origin + shift
        row = _lane_of(steps, lane)
        covariates.describe_statics(source, window, _lane_of(context, lane))
        covariates.describe_calendar(source, window, origin, leads, plan.step_features, row)
        if source.past.shape[1]:
            covariates.describe_past(source, window, origin, leads, plan.step_features, row)
        if source.known.shape[1]:
            y, own_units = as_floats(s.y) + lane, as_floats(units) + lane
            covariates.describe_known(source, window, origin, leads, plan.step_features, row, y, own_units)


@inline
def _write_targets(
    source: ForecastSource, windows: np.ndarray, plan: Plan, tile: Tile, leads: Leads, s: Scratch, nth: int, w: int
) -> None:
    """Targets are what the baseline missed, in units of its errors."""
    shift = (nth + 1 - plan.origins) * source.geometry.patch
    read_values(source, windows, shift, plan.horizon, plan.horizon, s.spare)
    read_weights(source, windows, shift, leads, s.trend)
    for j in range(leads.size):
        at = (nth * leads.size + j) * plan.width + w
        baseline, unit = s.exports[j * plan.width + w], s.exports[(plan.horizon + j) * plan.width + w]
        target = clamp((s.spare[lead_at(leads, j)] - baseline) / unit, -FINITE, FINITE)
        weight = minimum(unit * s.facts[IMPORTANCE], HEAVIEST)
        tile.targets[at] = known(target, 0)
        tile.weights[at] = seen(target) * s.trend[j] * (weight * weight if plan.loss == SQUARED else weight)
        tile.scatters[at] = maximum(s.exports[2 * plan.horizon * plan.width + w] / unit, 1)
        tile.floors[at] = where(s.facts[FLOORED] > 0, (s.facts[ZERO] - baseline) / unit, -np.inf)


@inline
def _read_history(source: ForecastSource, windows: np.ndarray, s: Scratch, shift: int) -> tuple[Vector, Vector]:
    """Fill `s.y`, and return the centre and the spread of the lookback."""
    g = source.geometry
    read_values(source, windows, shift - g.span, g.span, shift, s.y)
    if not g.own_scale:
        return splat(0), splat(1)
    for t in range(g.span):  # only a lone outlier lies beyond the window's scale
        s.y[t] = clamp(s.y[t], -1, 1)
    centre = known(mean_of(s.y, g.span - g.lookback, g.span), 0)
    return centre, maximum(DEVIATION * mean_distance(s.y, g.span - g.lookback, g.span, centre), 1e-3)


@inline
def _gather_origin(
    source: ForecastSource, windows: np.ndarray, plan: Plan, tile: Tile, leads: Leads, s: Scratch, nth: int, w: int
) -> None:
    """The nth origin of one vector of windows. Each after the first adds one patch."""
    g, width = source.geometry, plan.width
    shift = (nth + 1 - plan.origins) * g.patch
    last = plan.steps - g.ahead - plan.origins + nth  # the patch that ends at this origin
    starts = as_integers(source.starts)
    patches = Row(tile.inputs + w, width, starts)
    context = advance(Row(tile.context + w, width, starts), nth * plan.context_features)
    steps = advance(Row(tile.step_features + w, width, starts), nth * leads.size * plan.step_features)
    baselines, units = s.exports + w, s.exports + (plan.horizon * width + w)
    centre, spread = _read_history(source, windows, s, shift)
    for j in range(leads.size):
        describe_lead(lead_at(leads, j), advance(steps, j * plan.step_features))
    if g.baseline:
        analysis = analyse(g, s)
        for t in range(last + 1 if g.own_scale else 0):
            stop = g.span - (last - t) * g.patch
            describe_patch(
                s, analysis, max(stop - g.patch, g.span - g.lookback), stop, advance(patches, t * plan.inputs)
            )
        describe_context(g, s, analysis, recall_years(source, windows, shift, leads, s, analysis), context)
        for j in range(len(source.frequency)):
            put(context, table.FrequencyColumn(value=splat(source.frequency[j])), j)
        for j in range(leads.size):
            k, row = lead_at(leads, j), advance(steps, j * plan.step_features)
            projection = project(g, s, analysis, k)
            baselines[j * width], units[j * width] = projection.value, projection.unit
            describe_step(g, s, analysis, projection, k, s.year + j * YEAR_ROWS, row)
        if g.enriched:
            enrich(source, windows, shift, plan, leads, s, analysis, context, steps)
    else:
        for j in range(leads.size):
            k, row = lead_at(leads, j), advance(steps, j * plan.step_features)
            baselines[j * width], units[j * width] = centre, spread
            describe_plain_step(g, s, k, plan.horizon, centre, spread, row)
    for t in range(last if nth else 0, last + 1 + g.ahead):
        stop = (t - last) * g.patch
        _write_patch(source, windows, plan.horizon, s, stop, shift, centre, spread, advance(patches, t * plan.inputs))
        for lane in range(len(windows)):
            as_floats(tile.present + (t * width + w))[lane] = windows[lane].origin + shift + stop > windows[lane].begin
    if plan.mixer:
        _write_covariates(source, windows, plan, leads, s, shift, units, context, steps)
    s.exports[2 * plan.horizon * width + w] = s.long_run[SCATTER] if g.enriched else splat(0)
    _write_targets(source, windows, plan, tile, leads, s, nth, w)


@gathers(ForecastSource)
def _gather(
    source: ForecastSource, windows: np.ndarray, plan: Plan, tile: Tile, leads: Leads, scratch: Vectors
) -> None:
    s = open_scratch(scratch, source.geometry, plan.horizon, plan.width)
    fill(tile.inputs, plan.steps * plan.inputs * plan.width, 0.0)
    fill(tile.present, plan.steps * plan.width, 1.0)
    if source.geometry.own_scale:
        choose_scales(source, windows)
    for w in range(plan.width):
        some = windows[w * LANES : (w + 1) * LANES]
        read_facts(some, s)
        for nth in range(plan.origins):
            _gather_origin(source, some, plan, tile, leads, s, nth, w)
