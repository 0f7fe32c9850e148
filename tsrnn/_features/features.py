"""The arithmetic of the inputs that come from the target itself. `input_table.py` says what each one means.

The plain factors and offsets here only bring an input near to zero mean and unit size, where training is quickest.
"""

import math

import numpy as np

from tsrnn._engine.kernels.activations import exp, log, soften
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._features import input_table as table
from tsrnn._features.baseline import Analysis, StepForecast, damped
from tsrnn._features.input_table import Row, put
from tsrnn._features.last_year import (
    DATE,
    DISAGREEMENT,
    LEVEL,
    NEARBY,
    PATH,
    SEASON,
    SLOW_PATH,
    WEEKDAY,
    WEIGHT,
    Likeness,
)
from tsrnn._features.smoothers import N_ALPHAS, contrast, mean_distance, mean_of, seen
from tsrnn._features.window import FLOORED, ZERO, Geometry, Scratch

LARGEST = 30.0  # errors of the baseline that an input can amount to, so that one spike cannot swamp the rest
# How fast each slope fades, in one `reach`: from nearly straight to nearly flat, so that the head can mix any damping.
LINE_DAMPING, STEADY_DAMPING, QUICK_DAMPING = 0.05, 0.2, 1.0
NO_FLOOR = 1e3  # errors to the floor of a series that has none


@inline
def squashed(x: Vector, gain: Vector) -> Vector:
    return known(soften(clamp(gain * x, -LARGEST, LARGEST)), 0)


@inline
def in_units(x: Vector, unit: Vector) -> Vector:
    return known(clamp(x / unit, -LARGEST, LARGEST), 0)


@inline
def lag_at(g: Geometry, s: Scratch, season: int, k: int, cycles: int) -> Vector:
    """The value at the phase of horizon step k, so many cycles back."""
    t = g.span - cycles * season + k % season
    return s.y[t] if t >= 0 else splat(np.nan)


@inner
def describe_patch(s: Scratch, a: Analysis, first: int, stop: int, row: Row) -> None:
    """Rows first to stop as a fixed number of inputs, however many they are."""
    gain = 0.7 / a.far.error
    mean = mean_of(s.adjusted, first, stop)
    raw_mean = mean_of(s.y, first, stop)
    lowest = highest = last = mean
    zeros = splat(0)
    for t in range(max(first, 0), stop):
        lowest, highest = minimum(lowest, s.adjusted[t]), maximum(highest, s.adjusted[t])
        last = known(s.adjusted[t], last)
        zeros += where(s.y[t] <= s.facts[ZERO], s.facts[FLOORED], 0)
    shape = table.PatchShape(
        level=squashed(0.5 * (mean - a.far.level), gain),
        change=squashed(mean - mean_of(s.adjusted, 2 * first - stop, first), gain),
        last=squashed(last - mean, gain),
        peak=squashed(highest - mean, gain),
        trough=squashed(mean - lowest, gain),
        spread=squashed(0.5 * mean_distance(s.y, first, stop, raw_mean), gain),
        season=squashed(0.5 * (raw_mean - mean), gain),
        zeros=zeros / (stop - first),
    )
    put(row, shape)


@inner
def describe_context(g: Geometry, s: Scratch, a: Analysis, like: Likeness, row: Row) -> None:
    error = a.near.error
    for i in range(N_ALPHAS):
        near, far = contrast(a.near_errors[i], error), contrast(a.far_errors[i], a.far.error)
        put(row, table.SmootherErrors(near_error=soften(10 * near), far_error=soften(10 * far)), i)
    relative = 0.5 * log(clamp(error / (abs(a.far.level - s.facts[ZERO]) + 1e-6), 2e-3, 5)) + 1
    put(row, table.ErrorSize(floored=s.facts[FLOORED], relative=relative, growth=3 * contrast(a.far.error, error)))
    seasonality = table.Seasonality(
        short_shrinkage=a.short.shrinkage,
        long_shrinkage=a.long.shrinkage,
        short_size=2 * contrast(a.short.size, error),
        long_size=2 * contrast(a.long.size, error),
    )
    put(row, seasonality)
    put(row, table.BlendGains(near_alpha=a.near.alpha, far_alpha=a.far.alpha))
    put(row, _coverage(g, s, a.count + 1))
    put(row, table.Trend(slope=soften(a.line.slope * g.reach / a.far.error), explained=a.line.explained))
    recent = 3 * contrast(a.changes.recent_size, a.changes.size)
    put(row, table.Volatility(recent=recent, skew=2 * a.changes.skew, tails=minimum(a.changes.tails, 3)))
    gap = minimum(soften(like.gap / error), 4)
    put(row, table.YearLikeness(broad=3 * like.broad, detail=3 * like.detail, gap=gap))


@inline
def _coverage(g: Geometry, s: Scratch, count: Vector) -> table.Coverage:
    zeros = lately = splat(0)
    for t in range(g.span):
        zeros += where(s.y[t] <= s.facts[ZERO], s.facts[FLOORED], 0)
        lately += (seen(s.y[t]) - lately) * (1 / g.reach)
    return table.Coverage(
        seen=log(count / g.span), shortness=3 / count, missing_lately=1 - lately, zeros=3 * zeros / count
    )


@inline
def describe_lead(k: int, row: Row) -> None:
    put(row, table.Lead(log=0.7 * log(splat(k + 1)) - 1.5, inverse=splat(2 / (k + 1))))


@inline
def describe_plain_step(g: Geometry, s: Scratch, k: int, horizon: int, centre: Vector, unit: Vector, row: Row) -> None:
    put(row, table.PlainStep(position=splat(k / horizon), lag=in_units(lag_at(g, s, g.short, k, 1) - centre, unit)))


@inline
def describe_step(g: Geometry, s: Scratch, a: Analysis, f: StepForecast, k: int, year: Vectors, row: Row) -> None:
    """Horizon step k, for which the baseline forecasts f and earlier years say `year`."""
    for i in range(N_ALPHAS):
        put(row, table.SmootherCorrection(level=in_units(a.levels[i] - f.level, f.unit)), i)
    trend = table.TrendCorrections(
        mean=in_units(a.line.mean - f.level, f.unit),
        line=in_units(a.line.slope * damped(k + 1, LINE_DAMPING / g.reach), f.unit),
        steady=in_units(a.changes.steady * damped(k + 1, STEADY_DAMPING / g.reach), f.unit),
        quick=in_units(a.changes.quick * damped(k + 1, QUICK_DAMPING / g.reach), f.unit),
    )
    put(row, trend)
    phase = math.cos(2 * math.pi * (k + 1) / g.short)
    put(row, _season_corrections(g, a, f, k))
    put(row, _lag_corrections(g, s, a, f, k, phase))
    put(row, _year_corrections(year, f))
    to_floor = where(s.facts[FLOORED] > 0, (f.value - s.facts[ZERO]) / f.unit, NO_FLOOR)
    step = table.BaselineStep(
        phase=splat(phase),
        phase_noise=3 * (a.short.spread[k % g.short] + a.long.spread[k % g.long]),
        years=year[WEIGHT],
        to_floor=-to_floor * exp(-0.5 * to_floor),
        near_floor=2 / (1 + to_floor),
        season=soften(0.3 * f.amplitude * a.short.slow[k % g.short] / f.unit),
    )
    put(row, step)


@inline
def _season_corrections(g: Geometry, a: Analysis, f: StepForecast, k: int) -> table.SeasonCorrections:
    p, q = k % g.short, k % g.long
    slow = a.short.slow
    neighbours = 0.5 * (slow[(p + 1) % g.short] + slow[(p + g.short - 1) % g.short])
    removed = 1.1 - a.short.shrinkage  # above 0, so that even an unshrunk season can be adjusted
    return table.SeasonCorrections(
        unshrunk=in_units(f.amplitude * slow[p] * removed, f.unit),
        recent=in_units(f.amplitude * (a.short.fast[p] - slow[p]), f.unit),
        smoothed=in_units(f.amplitude * (neighbours - slow[p]) * removed, f.unit),
        amplitude=in_units((f.amplitude - 1) * slow[p], f.unit),
        long=in_units(f.amplitude * a.long.slow[q], f.unit),
        long_recent=in_units(f.amplitude * (a.long.fast[q] - a.long.slow[q]), f.unit),
    )


@inline
def _lag_corrections(
    g: Geometry, s: Scratch, a: Analysis, f: StepForecast, k: int, phase: float
) -> table.LagCorrections:
    one, two, three = lag_at(g, s, g.short, k, 1), lag_at(g, s, g.short, k, 2), lag_at(g, s, g.short, k, 3)
    median = known(maximum(minimum(one, two), minimum(maximum(one, two), three)), one)
    long = lag_at(g, s, g.long, k, 1) if g.long > 1 else f.value
    return table.LagCorrections(
        one=in_units(one - f.value, f.unit),
        two=in_units(two - f.value, f.unit),
        median=in_units(median - f.value, f.unit),
        grown=in_units(one + a.growth * (1 + k // g.short) - f.value, f.unit),
        long=in_units(long - f.value, f.unit),
        echo=in_units(a.residual * phase, f.unit),
    )


@inline
def _year_corrections(year: Vectors, f: StepForecast) -> table.YearCorrections:
    return table.YearCorrections(
        path=in_units(year[PATH] - f.path, f.unit),
        slow_path=in_units(year[SLOW_PATH] - f.path, f.unit),
        level=in_units(year[LEVEL] - f.path, f.unit),
        season=in_units(year[SEASON], f.unit),
        weekday=in_units(year[WEEKDAY], f.unit),
        date=in_units(year[DATE], f.unit),
        nearby=in_units(year[NEARBY], f.unit),
        disagreement=in_units(year[DISAGREEMENT], f.unit),
    )
