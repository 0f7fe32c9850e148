"""The baseline forecast of a window, and the inputs that let the network improve on it.

Everything here reads only rows before the origin, and comes out in units of the baseline's own errors. So the
inputs mean the same for any series and frequency.
"""

import math
from typing import NamedTuple

import numpy as np

from tsrnn._kernels.activations import exp, log, soften
from tsrnn._kernels.averages import Line, fit_line, mean_distance, mean_of, seen
from tsrnn._kernels.compiling import inline, inner
from tsrnn._kernels.last_year import recall_years
from tsrnn._kernels.pointers import copy
from tsrnn._kernels.seasons import Season, Swing, amplitude, remove_season
from tsrnn._kernels.smoothers import (
    ALPHAS,
    N_ALPHAS,
    Blend,
    Changes,
    blend,
    contrast,
    describe_changes,
    mean_error,
    smooth,
)
from tsrnn._kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._kernels.window import PROFILE_ROWS, YEAR_ROWS, Geometry, Scratch, Windows, put

PATCH_INPUTS, SIDE_INPUTS, SLOT_INPUTS = 8, 20 + 2 * N_ALPHAS, 30 + N_ALPHAS


class Analysis(NamedTuple):
    swing: Swing
    short: Season
    long: Season
    line: Line
    drift: Vector
    changes: Changes
    near: Blend  # the smoothers as judged one step ahead
    far: Blend  # and `reach` steps ahead
    levels: Vectors  # of each smoother, then its near errors, then its far errors
    count: Vector


@inner
def analyse(g: Geometry, s: Scratch) -> Analysis:
    n, zero, floored, decay, count = g.span, s.facts[0], s.facts[1] > 0, 1 - 2 / max(g.span, 8), splat(0)
    for t in range(n):
        count += seen(s.y[t])
    level = fit_line(s.y, n, decay).mean
    swing = Swing(level, where(floored, 0.85 / maximum(level - zero, 1e-3), 0))
    copy(s.y, s.adjusted, n)
    short = remove_season(s, n, g.short, swing, count, s.profiles)
    long = remove_season(s, n, g.long, swing, count, s.profiles + PROFILE_ROWS * g.short)
    line = fit_line(s.adjusted, n, decay)
    drift = 0.6 * line.slope * line.explained * count / (count + 4)
    smooth(s.adjusted, n, 0.5, splat(0), mean_distance(s.adjusted, 0, n, line.mean), s.trend)
    changes = describe_changes(s.adjusted, s.trend, n, g.reach, decay)
    prior, levels = where(count > 2.5, changes.size, 0.5), s.smoothers
    near, far = levels + N_ALPHAS, levels + 2 * N_ALPHAS
    for i in range(N_ALPHAS):
        smooth(s.adjusted, n, ALPHAS[i], drift, prior, s.trend)
        levels[i] = known(s.trend[n - 1], 0)
        near[i] = mean_error(s.adjusted, s.trend, n, 1, drift, decay, prior)
        far[i] = mean_error(s.adjusted, s.trend, n, g.reach, drift, decay, prior * math.sqrt(g.reach))
    evidence = minimum(0.6 * count, 25)
    return Analysis(
        swing,
        short,
        long,
        line,
        drift,
        changes,
        blend(levels, near, evidence),
        blend(levels, far, evidence),
        levels,
        count,
    )


@inner
def describe_window(
    source: Windows, picks: np.ndarray, shift: int, horizon: int, s: Scratch, a: Analysis, sides: Vectors, width: int
) -> None:
    g, zero, error = source.geometry, s.facts[0], a.near.error
    for i in range(N_ALPHAS):
        pair = contrast(a.levels[N_ALPHAS + i], error), contrast(a.levels[2 * N_ALPHAS + i], a.far.error)
        sides = put(sides, width, (soften(10 * pair[0]), soften(10 * pair[1])))
    at_zero, lately = splat(0), splat(0)
    for t in range(g.span):
        at_zero += where(s.y[t] <= zero, s.facts[1], 0)
        lately += (seen(s.y[t]) - lately) * (1 / g.reach)
    broad, detail = recall_years(source, picks, shift, horizon, s, a.short, a.swing)
    features = (
        s.facts[1], 0.5 * log(clamp(error / (abs(a.far.level - zero) + 1e-6), 2e-3, 5)) + 1, 3 * contrast(a.far.error, error),
        a.short.trust, a.long.trust, 2 * contrast(a.short.size, error), 2 * contrast(a.long.size, error),
        a.near.alpha, a.far.alpha, log((a.count + 1) / g.span), 3 / (a.count + 1), 1 - lately, 3 * at_zero / (a.count + 1),
        soften(a.line.slope * g.reach / a.far.error), a.line.explained, 3 * contrast(a.changes.recent_size, a.changes.size),
        2 * a.changes.skew, minimum(a.changes.tails, 3), 3 * broad, 3 * detail,
    )  # fmt: skip
    sides = put(sides, width, features)
    for j in range(len(source.traits)):
        sides[j * width] = splat(source.traits[j])


@inner
def describe_patch(s: Scratch, a: Analysis, first: int, stop: int, inputs: Vectors, width: int) -> None:
    """A fixed number of inputs, whatever the patch's length."""
    level, gain = a.far.level, 0.7 / a.far.error
    mean, raw_mean = mean_of(s.adjusted, first, stop), mean_of(s.y, first, stop)
    lowest, highest, last, at_zero = mean, mean, mean, splat(0)
    for t in range(max(first, 0), stop):
        lowest, highest, last = (
            minimum(lowest, s.adjusted[t]),
            maximum(highest, s.adjusted[t]),
            known(s.adjusted[t], last),
        )
        at_zero += where(s.y[t] <= s.facts[0], s.facts[1], 0)
    before = mean_of(s.adjusted, 2 * first - stop, first)
    features = (
        0.5 * (mean - level), mean - before, last - mean, highest - mean, mean - lowest,
        0.5 * mean_distance(s.y, first, stop, raw_mean), 0.5 * (raw_mean - mean),
    )  # fmt: skip
    for j in range(len(features)):
        inputs[j * width] = known(soften(clamp(gain * features[j], -30, 30)), 0)
    inputs[len(features) * width] = at_zero / (stop - first)


@inline
def _lag(g: Geometry, s: Scratch, m: int, k: int, cycles: int) -> Vector:
    t = g.span - cycles * m + k % m
    return s.y[t] if t >= 0 else splat(np.nan)


@inline
def _damped(lead: int, rate: float) -> float:
    """The steps that a slope is worth by `lead` if it fades at `rate`."""
    return lead / (1 + rate * lead)


@inner
def describe_slots(
    g: Geometry, s: Scratch, a: Analysis, horizon: int, notes: Vectors, slots: Vectors, step: int, width: int
) -> None:
    """Write each forecast's baseline and unit to `notes`, and its inputs to `slots`, `step` vectors apart."""
    m, n, slow = g.short, g.span, a.short.slow
    last_cycle = mean_of(s.y, n - m, n)
    growth, residual = (
        last_cycle - mean_of(s.y, n - 2 * m, n - m),
        s.adjusted[n - 1] - mean_of(s.adjusted, n - g.reach, n),
    )
    widening = clamp(log(a.far.error / a.near.error) / math.log(g.reach), 0.02, 0.7)
    lately = mean_of(s.adjusted, n - 3 * m, n)
    for k in range(horizon):
        lead, p, q, year = k + 1, k % m, k % g.long, s.year + k * YEAR_ROWS
        log_lead = log(splat(lead))
        level = a.near.level + (a.far.level - a.near.level) * min(2 * k / (k + g.reach), 1.0)
        path = level + a.drift * _damped(lead, 0.1 / g.reach)
        swing = amplitude(a.swing, path)
        baseline = path + swing * (a.short.trust * slow[p] + a.long.trust * a.long.slow[q])
        baseline = where(s.facts[1] > 0, maximum(baseline, s.facts[0]), baseline)
        unit = 1.25 * a.near.error * exp(widening * log_lead)
        notes[k * width], notes[(horizon + k) * width] = baseline, unit
        one, two, three = _lag(g, s, m, k, 1), _lag(g, s, m, k, 2), _lag(g, s, m, k, 3)
        median = known(maximum(minimum(one, two), minimum(maximum(one, two), three)), one)
        closeness = math.cos(2 * math.pi * lead / m)
        corrections = (
            a.levels[0] - level, a.levels[1] - level, a.levels[2] - level, a.levels[3] - level, a.levels[4] - level,
            a.levels[5] - level, a.line.mean - level, a.line.slope * _damped(lead, 0.05 / g.reach),
            a.changes.steady * _damped(lead, 0.2 / g.reach), a.changes.quick * _damped(lead, 1 / g.reach),
            swing * slow[p] * (1.1 - a.short.trust), swing * (a.short.fast[p] - slow[p]),
            swing * (0.5 * (slow[(p + 1) % m] + slow[(p + m - 1) % m]) - slow[p]) * (1.1 - a.short.trust), (swing - 1) * slow[p],
            swing * a.long.slow[q], swing * (a.long.fast[q] - a.long.slow[q]),
            one - baseline, two - baseline, median - baseline, one + growth * (1 + k // m) - baseline,
            _lag(g, s, g.long, k, 1) - baseline if g.long > 1 else splat(0), residual * closeness,
            where(year[5] > 0, lately - path, 0), year[0], year[1], year[2], year[3], year[4],
        )  # fmt: skip
        inputs = slots + k * step
        for j in range(len(corrections)):
            inputs[j * width] = known(clamp(corrections[j] / unit, -30, 30), 0)
        to_floor = where(s.facts[1] > 0, (baseline - s.facts[0]) / unit, 1e3)
        features = (
            0.7 * log_lead - 1.5, splat(2 / lead), splat(closeness), 3 * (a.short.spread[p] + a.long.spread[q]), year[5],
            -to_floor * exp(-0.5 * to_floor), 2 / (1 + to_floor), soften(0.3 * swing * slow[p] / unit),
        )  # fmt: skip
        put(inputs + len(corrections) * width, width, features)
