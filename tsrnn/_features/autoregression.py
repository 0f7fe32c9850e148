"""An autoregression of the window's adjusted values, by Burg's method, and analogues: what followed similar days."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.activations import exp
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.pointers import copy
from tsrnn._engine.kernels.tiles import Leads, lead_at
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, sqrt
from tsrnn._features.smoothers import TINY, mean_distance, mean_of, seen
from tsrnn._features.window import MOST_ANALOGUES, MOST_LAGS, RIVAL_ROWS, Geometry, Scratch

# Rows of `Scratch.rivals` for each horizon step. `input_table.RivalCorrections` says what they mean.
AUTOREGRESSION, ANALOGUE, SHIFTED, SCATTER = range(RIVAL_ROWS)
LONGEST_REGRESSED = 1_344  # rows; more would add time and no precision to so few lags
WILDEST = 6.0  # mean deviations that one value counts for
EVIDENCE = 3.0  # the squared standard score at which a partial autocorrelation is halved
SHARPNESS = 4.0  # an analogue at the mean distance weighs exp(-SHARPNESS) times a perfect one
AGEING = 0.03  # of an analogue's log weight, in each cycle


class Persistence(NamedTuple):
    first: Vector  # the first partial autocorrelation
    second: Vector
    unexplained: Vector  # the share of the variance that all lags leave


@inner
def autoregress(g: Geometry, s: Scratch, centre: Vector, count: Vector, horizon: int) -> Persistence:
    """Recent rows weigh more, and each lag is shrunk by its evidence. A hole takes most of the value before it."""
    n = min(g.span, LONGEST_REGRESSED)
    x, order = s.adjusted + (g.span - n), min(max(2 * g.short + 2, 6), MOST_LAGS, n // 2)
    values, forward, backward, weights = s.spare, s.trend, s.seasonal, s.cover
    coefficients, before = s.lags, s.lags + MOST_LAGS
    limit = WILDEST * mean_distance(x, 0, n, centre)
    last, recency = splat(0), np.float32(np.exp(-2.0))
    for t in range(n):
        values[t] = forward[t] = backward[t] = last = known(clamp(x[t] - centre, -limit, limit), 0.95 * last)
        recency *= np.float32(1 + 2 / n)
        weights[t] = seen(x[t]) * recency
    first, second, unexplained, partial = splat(0), splat(0), splat(1), splat(0)
    for lag in range(order):
        # One pass takes the last lag out of both errors, and pairs them for this one.
        product, energy = splat(0), splat(TINY)
        earlier = backward[0] = backward[0] - partial * forward[lag]
        for t in range(lag + 1, n):
            f, b = forward[t] - partial * backward[t - lag], earlier
            earlier = backward[t - lag] - partial * forward[t]
            forward[t], backward[t - lag] = f, earlier
            product, energy = product + weights[t] * f * b, energy + weights[t] * (f * f + b * b)
        partial = 2 * product / energy
        score = partial * partial * maximum(minimum(count, n) - lag, 0)
        partial *= score / (score + EVIDENCE)
        copy(coefficients, before, lag)
        for j in range(lag):
            coefficients[j] = before[j] - partial * before[lag - 1 - j]
        coefficients[lag] = partial
        first, second = partial if lag == 0 else first, partial if lag == 1 else second
        unexplained *= 1 - partial * partial
    for k in range(horizon):
        total = splat(0)
        for j in range(order):
            total += coefficients[j] * (values[n + k - 1 - j] if j >= k else s.rivals[(k - 1 - j) * RIVAL_ROWS])
        s.rivals[k * RIVAL_ROWS + AUTOREGRESSION] = total
    return Persistence(first, second, unexplained)


@inline
def _distance(y: Vectors, then: int, now: int, length: int) -> Vector:
    """Between the rows before two origins. The latest count most."""
    amount, mass, weight = splat(0), splat(0), 1.0
    for back in range(1, length + 1):
        gap = abs(y[then - back] - y[now - back])
        amount, mass = amount + weight * known(gap, 0), mass + weight * seen(gap)
        weight *= 1 - 2 / length
    return amount / mass


@inner
def follow_analogues(g: Geometry, s: Scratch, leads: Leads) -> Vector:
    """Weigh earlier origins at this phase by how like the present they looked. Return the least relative distance."""
    n, m, recent = g.span, g.short, max(g.reach // 3, 1)
    count = min((n - g.reach) // m, MOST_ANALOGUES)
    weights, shifts = s.lags, s.lags + MOST_ANALOGUES
    now = mean_of(s.y, n - recent, n)
    for j in range(count):
        weights[j] = _distance(s.y, n - (j + 1) * m, n, g.reach)
        shifts[j] = known(now - mean_of(s.y, n - (j + 1) * m - recent, n - (j + 1) * m), 0)
    usual, least = mean_of(weights, 0, count) + TINY, splat(1)
    for j in range(count):
        relative = known(weights[j] / usual, 3)
        least = minimum(least, relative)
        is_aligned = g.long > 1 and (j + 1) * m % g.long == 0
        weights[j] = exp(-SHARPNESS * minimum(relative, 6) - AGEING * j) * (3.0 if is_aligned else 1.0)
    for i in range(leads.size):
        k = lead_at(leads, i)
        mass, plain, shifted, squares = splat(0), splat(0), splat(0), splat(0)
        for j in range(k // m, count):
            value = s.y[n - (j + 1) * m + k]
            weight, value = weights[j] * seen(value), known(value, 0)
            mass, plain, shifted = mass + weight, plain + weight * value, shifted + weight * shifts[j]
            squares += weight * value * value
        row, mean = s.rivals + k * RIVAL_ROWS, plain / mass
        row[ANALOGUE], row[SHIFTED] = mean, mean + shifted / mass
        row[SCATTER] = sqrt(maximum(known(squares / mass - mean * mean, 0), 0))
    return least
