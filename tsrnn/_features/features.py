"""The inputs that let the network improve on the baseline: of a window, of each patch and of each forecast.

They come in units of the baseline's own errors, so they mean the same for any series and frequency. The shipped
starting weights and every saved model depend on their order and meaning.
"""

import math

import numpy as np

from tsrnn._engine.kernels.activations import exp, log, soften
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, where
from tsrnn._features.averages import mean_distance, mean_of, seen
from tsrnn._features.baseline import Analysis, Projection, damped, project
from tsrnn._features.last_year import DISAGREEMENT, WEIGHT, recall_years
from tsrnn._features.smoothers import N_ALPHAS, contrast
from tsrnn._features.window import FLOORED, YEAR_ROWS, ZERO, ForecastSource, Geometry, Scratch, put

PATCH_INPUTS, SIDE_INPUTS, SLOT_INPUTS = 8, 21 + 2 * N_ALPHAS, 32 + N_ALPHAS


@inner
def describe_window(
    source: ForecastSource,
    windows: np.ndarray,
    shift: int,
    horizon: int,
    s: Scratch,
    a: Analysis,
    context_features: Vectors,
    width: int,
) -> None:
    g, zero, error = source.geometry, s.facts[ZERO], a.near.error
    for i in range(N_ALPHAS):
        pair = contrast(a.levels[N_ALPHAS + i], error), contrast(a.levels[2 * N_ALPHAS + i], a.far.error)
        context_features = put(context_features, width, (soften(10 * pair[0]), soften(10 * pair[1])))
    at_zero, lately = splat(0), splat(0)
    for t in range(g.span):
        at_zero += where(s.y[t] <= zero, s.facts[FLOORED], 0)
        lately += (seen(s.y[t]) - lately) * (1 / g.reach)
    like = recall_years(source, windows, shift, horizon, s, a.short, a.amplitude, error)
    features = (
        s.facts[FLOORED],
        0.5 * log(clamp(error / (abs(a.far.level - zero) + 1e-6), 2e-3, 5)) + 1,
        3 * contrast(a.far.error, error),
        a.short.shrinkage, a.long.shrinkage, 2 * contrast(a.short.size, error), 2 * contrast(a.long.size, error),
        a.near.alpha, a.far.alpha,
        log((a.count + 1) / g.span), 3 / (a.count + 1), 1 - lately, 3 * at_zero / (a.count + 1),
        soften(a.line.slope * g.reach / a.far.error), a.line.explained,
        3 * contrast(a.changes.recent_size, a.changes.size), 2 * a.changes.skew, minimum(a.changes.tails, 3),
        3 * like.broad, 3 * like.detail, minimum(soften(like.gap / error), 4),
    )  # fmt: skip
    context_features = put(context_features, width, features)
    for j in range(len(source.traits)):
        context_features[j * width] = splat(source.traits[j])


@inner
def describe_patch(s: Scratch, a: Analysis, first: int, stop: int, inputs: Vectors, width: int) -> None:
    """A fixed number of inputs, whatever the patch's length."""
    level, gain = a.far.level, 0.7 / a.far.error
    mean, raw_mean = mean_of(s.adjusted, first, stop), mean_of(s.y, first, stop)
    lowest, highest, last, at_zero = mean, mean, mean, splat(0)
    for t in range(max(first, 0), stop):
        lowest, highest = minimum(lowest, s.adjusted[t]), maximum(highest, s.adjusted[t])
        last = known(s.adjusted[t], last)
        at_zero += where(s.y[t] <= s.facts[ZERO], s.facts[FLOORED], 0)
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
def _corrections(
    g: Geometry, s: Scratch, a: Analysis, f: Projection, k: int, growth: Vector, echo: Vector
) -> tuple[Vector, ...]:
    """What other simple forecasts would add to the baseline."""
    m, lead, levels, slow, year = g.short, k + 1, a.levels, a.short.slow, s.year + k * YEAR_ROWS
    p, q, unshrunk = k % m, k % g.long, 1.1 - a.short.shrinkage
    one, two, three = _lag(g, s, m, k, 1), _lag(g, s, m, k, 2), _lag(g, s, m, k, 3)
    median = known(maximum(minimum(one, two), minimum(maximum(one, two), three)), one)
    return (
        # other levels and slopes
        levels[0] - f.level, levels[1] - f.level, levels[2] - f.level, levels[3] - f.level, levels[4] - f.level,
        levels[5] - f.level, a.line.mean - f.level, a.line.slope * damped(lead, 0.05 / g.reach),
        a.changes.steady * damped(lead, 0.2 / g.reach), a.changes.quick * damped(lead, 1 / g.reach),
        # the seasons unshrunk, more recent, smoother, and of fixed size
        f.amplitude * slow[p] * unshrunk, f.amplitude * (a.short.fast[p] - slow[p]),
        f.amplitude * (0.5 * (slow[(p + 1) % m] + slow[(p + m - 1) % m]) - slow[p]) * unshrunk,
        (f.amplitude - 1) * slow[p],
        f.amplitude * a.long.slow[q], f.amplitude * (a.long.fast[q] - a.long.slow[q]),
        # lags
        one - f.value, two - f.value, median - f.value, one + growth * (1 + k // m) - f.value,
        _lag(g, s, g.long, k, 1) - f.value if g.long > 1 else splat(0), echo,
        # earlier years
        year[0] - f.path, year[1] - f.path, year[2] - f.path, year[3], year[4], year[5], year[6], year[DISAGREEMENT],
    )  # fmt: skip


@inner
def describe_slots(
    g: Geometry, s: Scratch, a: Analysis, horizon: int, notes: Vectors, step_features: Vectors, step: int, width: int
) -> None:
    """Write each forecast's baseline and unit to `notes`, and its inputs to `step_features`, `step` vectors apart."""
    m, n = g.short, g.span
    growth = mean_of(s.y, n - m, n) - mean_of(s.y, n - 2 * m, n - m)
    residual = s.adjusted[n - 1] - mean_of(s.adjusted, n - g.reach, n)
    for k in range(horizon):
        f, closeness, inputs = project(g, s, a, k), math.cos(2 * math.pi * (k + 1) / m), step_features + k * step
        notes[k * width], notes[(horizon + k) * width] = f.value, f.unit
        corrections = _corrections(g, s, a, f, k, growth, residual * closeness)
        for j in range(len(corrections)):
            inputs[j * width] = known(clamp(corrections[j] / f.unit, -30, 30), 0)
        to_floor = where(s.facts[FLOORED] > 0, (f.value - s.facts[ZERO]) / f.unit, 1e3)
        features = (
            0.7 * log(splat(k + 1)) - 1.5, splat(2 / (k + 1)), splat(closeness),
            3 * (a.short.spread[k % m] + a.long.spread[k % g.long]), s.year[k * YEAR_ROWS + WEIGHT],
            -to_floor * exp(-0.5 * to_floor), 2 / (1 + to_floor),
            soften(0.3 * f.amplitude * a.short.slow[k % m] / f.unit),
        )  # fmt: skip
        put(inputs + len(corrections) * width, width, features)
