"""The arithmetic of the further inputs that the pretrained network has. `input_table.py` says what each one means.

There are too many of them to be learnt from one business's data, so a network that starts from nothing goes without.
"""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.activations import log, soften
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.plan import Plan
from tsrnn._engine.kernels.tiles import Leads, lead_at
from tsrnn._engine.kernels.vectors import Vector, clamp, known, maximum, minimum, splat, where
from tsrnn._features import input_table as table
from tsrnn._features import long_run
from tsrnn._features.autoregression import ANALOGUE, AUTOREGRESSION, SCATTER, SHIFTED, autoregress, follow_analogues
from tsrnn._features.baseline import Analysis, StepForecast, project
from tsrnn._features.features import in_units, lag_at, squashed
from tsrnn._features.input_table import Row, advance, put
from tsrnn._features.smoothers import DEVIATION, TINY, contrast, mean_of, median_of, seen
from tsrnn._features.window import FLOORED, PHASE_ROWS, RIVAL_ROWS, ZERO, ForecastSource, Geometry, Scratch

PHASE_CYCLES, PHASE_FADE = 12, 0.85  # the cycles that a phase's median reads, and what one weighs against the next
MEDIAN, MEAN, ZEROS = range(PHASE_ROWS)  # rows of `Scratch.phases`


class _Recent(NamedTuple):
    """What is the same for every horizon step."""

    mean: Vector
    median: Vector
    slow_median: Vector
    span_median: Vector
    last: Vector
    cycle_mean: Vector
    long_change: Vector
    amplitude: Vector


@inner
def enrich(
    source: ForecastSource,
    windows: np.ndarray,
    shift: int,
    plan: Plan,
    leads: Leads,
    s: Scratch,
    a: Analysis,
    context: Row,
    steps: Row,
) -> None:
    g = source.geometry
    long_run.scan_memory(source, windows, shift, s)
    persistence = autoregress(g, s, a.line.mean, a.count, plan.horizon)
    memory = table.Memory(
        first=persistence.first,
        second=2 * persistence.second,
        unexplained=0.5 * log(maximum(persistence.unexplained, 1e-4)),
        analogue=2 * follow_analogues(g, s, leads) - 1,
        season=soften(0.3 * clamp(a.short.slow[g.short - 1] / a.far.error, -100, 100)),
        phase_noise=3 * a.short.spread[g.short - 1],
    )
    put(context, memory)
    recent = _recent(g, s, a)
    put(context, _life(g, s))
    put(context, _long_run(g, s, a, recent))
    _fill_phases(g, s)
    for j in range(leads.size):
        k = lead_at(leads, j)
        _describe_step(g, s, a, recent, project(g, s, a, k), k, advance(steps, j * plan.step_features))


@inline
def _recent(g: Geometry, s: Scratch, a: Analysis) -> _Recent:
    n, m = g.span, g.short
    cycle_mean = mean_of(s.adjusted, n - m, n)
    last, product, energy = splat(np.nan), splat(0), splat(TINY)
    for phase in range(m):
        residual, profile = s.adjusted[n - m + phase] - cycle_mean, a.short.slow[phase]
        product, energy = product + known(residual, 0) * profile, energy + seen(residual) * profile * profile
        last = known(s.y[n - m + phase], last)
    return _Recent(
        mean=mean_of(s.adjusted, n - g.reach, n),
        median=median_of(s.adjusted, n - 1, g.reach, 1, 1.0),
        slow_median=median_of(s.adjusted, n - 1, 3 * g.reach, 1, 1.0),
        span_median=median_of(s.adjusted, n - 1, n, 1, 1 - 1 / n),
        last=last,
        cycle_mean=cycle_mean,
        long_change=mean_of(s.y, n - m, n) - mean_of(s.y, n - g.long - m, n - g.long) if g.long > 1 else splat(0),
        amplitude=product / (energy + a.near.error * a.near.error),
    )


@inline
def _life(g: Geometry, s: Scratch) -> table.Life:
    found = s.long_run
    idle, zeros, sold = found[long_run.IDLE], found[long_run.ZEROS], found[long_run.SOLD]
    return table.Life(
        age=0.5 * log((found[long_run.AGE] + 1) / g.span),
        zeros=2 * zeros,
        idle=log(1 + 4 * idle / g.reach),
        overdue=where(idle > 0, 1 + contrast(idle, found[long_run.LONGEST_IDLE] + 1), 0),
        surprise=log(1 - 0.3 * idle * log(minimum(zeros + 0.5 / (sold + 1), 1))),
        sales=4 / (sold + 3),
    )


@inline
def _long_run(g: Geometry, s: Scratch, a: Analysis, recent: _Recent) -> table.LongRun:
    found, error = s.long_run, DEVIATION * a.far.error
    gain = 3 / maximum(found[long_run.SCATTER], error)
    median = median_of(s.y, g.span - 1, g.span, 1, 1.0)
    return table.LongRun(
        scatter=2 * contrast(found[long_run.SCATTER], error),
        mean=squashed(found[long_run.MEAN] - median, gain),
        trimmed_mean=squashed(found[long_run.TRIMMED_MEAN] - median, gain),
        span_mean=squashed(mean_of(s.adjusted, 0, g.span) - recent.span_median, gain),
        recent_mean=squashed(mean_of(s.adjusted, g.span - 3 * g.reach, g.span) - recent.slow_median, gain),
        level=squashed(a.far.level - recent.span_median, gain),
    )


@inline
def _fill_phases(g: Geometry, s: Scratch) -> None:
    for phase in range(g.short):
        last, row = g.span - g.short + phase, s.phases + phase * PHASE_ROWS
        amount, zeros, mass, weight = splat(0), splat(0), splat(0), 1.0
        for t in range(last, max(last - PHASE_CYCLES * g.short, -1), -g.short):
            amount, mass = amount + weight * known(s.y[t], 0), mass + weight * seen(s.y[t])
            zeros += where(s.y[t] <= s.facts[ZERO], weight * s.facts[FLOORED], 0)
            weight *= PHASE_FADE
        row[MEDIAN] = median_of(s.y, last, PHASE_CYCLES, g.short, PHASE_FADE)
        row[MEAN], row[ZEROS] = amount / mass, zeros / (mass + TINY)


@inline
def _describe_step(g: Geometry, s: Scratch, a: Analysis, recent: _Recent, f: StepForecast, k: int, row: Row) -> None:
    n, m = g.span, g.short
    levels = table.LevelCorrections(
        second=in_units(s.adjusted[n - 2] - f.level, f.unit),
        third=in_units(s.adjusted[n - 3] - f.level, f.unit),
        mean=in_units(recent.mean - f.level, f.unit),
        median=in_units(recent.median - f.level, f.unit),
        slow_median=in_units(recent.slow_median - f.level, f.unit),
        span_median=in_units(recent.span_median - f.level, f.unit),
        long_run=soften(in_units(s.long_run[long_run.TRIMMED_MEAN] - f.level, f.unit)),
    )
    put(row, levels)
    phase, t, width = s.phases + k % m * PHASE_ROWS, n - m + k % m, max(m // 10, 1)
    long = median_of(s.y, n - g.long + k % g.long, 3, g.long, 0.9) if g.long > 1 else f.value
    raw = table.RawCorrections(
        last=in_units(recent.last - f.value, f.unit) * (1 - a.short.shrinkage * a.short.shrinkage),
        zero=in_units(s.facts[ZERO] - f.value, f.unit)
        * s.facts[FLOORED]
        * minimum(s.long_run[long_run.IDLE] + phase[ZEROS], 1),
        median=in_units(phase[MEDIAN] - f.value, f.unit),
        mean=in_units(phase[MEAN] - f.value, f.unit),
        long_median=in_units(long - f.value, f.unit),
        around=in_units(mean_of(s.adjusted, t - width, min(t + width + 1, n)) - recent.cycle_mean, f.unit),
        change=in_units(s.y[n - 1] - lag_at(g, s, m, m - 1, 2), f.unit),
        long_change=in_units(recent.long_change, f.unit),
        amplitude=in_units(recent.amplitude * a.short.slow[k % m], f.unit),
    )
    put(row, raw)
    found = s.rivals + k * RIVAL_ROWS
    rivals = table.RivalCorrections(
        autoregression=in_units(a.line.mean + found[AUTOREGRESSION] - f.path, f.unit),
        analogue=in_units(found[ANALOGUE] - f.value, f.unit),
        shifted=in_units(found[SHIFTED] - f.value, f.unit),
        scatter=soften(in_units(found[SCATTER], f.unit)),
        zeros=2 * phase[ZEROS],
    )
    put(row, rivals)
