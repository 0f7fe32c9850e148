"""The baseline forecast of a window: its seasons, plus a blend of smoothers with a damped drift.

It reads only rows before the origin.
"""

import math
from typing import NamedTuple

from tsrnn._engine.kernels.activations import exp, log
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.pointers import copy
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._features.averages import Line, fit_line, mean_distance, seen
from tsrnn._features.seasons import Amplitude, Season, amplitude_at, remove_season
from tsrnn._features.smoothers import (
    ALPHAS,
    LEAST_ERROR,
    N_ALPHAS,
    Blend,
    Changes,
    blend,
    describe_changes,
    mean_error,
    smooth,
)
from tsrnn._features.window import FLOORED, PROFILE_ROWS, ZERO, Geometry, Scratch


class Analysis(NamedTuple):
    amplitude: Amplitude
    short: Season
    long: Season
    line: Line
    drift: Vector
    changes: Changes
    near: Blend  # the smoothers as judged one step ahead
    far: Blend  # and `reach` steps ahead
    widening: Vector  # errors grow as the lead to this power
    levels: Vectors  # of each smoother, then its near errors, then its far errors
    count: Vector


class Projection(NamedTuple):
    level: Vector
    path: Vector  # the level with its drift
    amplitude: Vector  # of the seasons there
    value: Vector
    unit: Vector  # the size of error to expect


@inner
def analyse(g: Geometry, s: Scratch) -> Analysis:
    n, zero, floored, decay, count = g.span, s.facts[ZERO], s.facts[FLOORED] > 0, 1 - 2 / max(g.span, 8), splat(0)
    for t in range(n):
        count += seen(s.y[t])
    level = fit_line(s.y, n, decay).mean
    amplitude = Amplitude(level, where(floored, 0.85 / maximum(level - zero, 1e-3), 0))
    copy(s.y, s.adjusted, n)
    short = remove_season(s, n, g.short, amplitude, count, s.profiles)
    long = remove_season(s, n, g.long, amplitude, count, s.profiles + PROFILE_ROWS * g.short)
    line = fit_line(s.adjusted, n, decay)
    drift = 0.6 * line.slope * line.explained * count / (count + 4)
    smooth(s.adjusted, n, 0.5, splat(0), mean_distance(s.adjusted, 0, n, line.mean), s.trend)
    changes = describe_changes(s.adjusted, s.trend, n, g.reach, decay)
    prior, levels = where(count > where(changes.size > 2 * LEAST_ERROR, 2.5, 7.5), changes.size, 0.5), s.smoothers
    near, far = levels + N_ALPHAS, levels + 2 * N_ALPHAS
    for i in range(N_ALPHAS):
        smooth(s.adjusted, n, ALPHAS[i], drift, prior, s.trend)
        levels[i] = known(s.trend[n - 1], 0)
        near[i] = mean_error(s.adjusted, s.trend, n, 1, drift, decay, prior)
        far[i] = mean_error(s.adjusted, s.trend, n, g.reach, drift, decay, prior * math.sqrt(g.reach))
    evidence = minimum(0.6 * count, 25)
    near_blend, far_blend = blend(levels, near, evidence), blend(levels, far, evidence)
    widening = clamp(log(far_blend.error / near_blend.error) / math.log(g.reach), 0.02, 0.7)
    return Analysis(amplitude, short, long, line, drift, changes, near_blend, far_blend, widening, levels, count)


@inline
def damped(lead: int, rate: float) -> float:
    """The steps that a slope is worth by `lead` if it fades at `rate`."""
    return lead / (1 + rate * lead)


@inline
def project(g: Geometry, s: Scratch, a: Analysis, k: int) -> Projection:
    """The forecast k + 1 steps ahead."""
    level = a.near.level + (a.far.level - a.near.level) * min(2 * k / (k + g.reach), 1.0)
    path = level + a.drift * damped(k + 1, 0.1 / g.reach)
    amplitude = amplitude_at(a.amplitude, path)
    value = path + amplitude * (
        a.short.shrinkage * a.short.slow[k % g.short] + a.long.shrinkage * a.long.slow[k % g.long]
    )
    value = where(s.facts[FLOORED] > 0, maximum(value, s.facts[ZERO]), value)
    return Projection(level, path, amplitude, value, 1.25 * a.near.error * exp(a.widening * log(splat(k + 1))))
