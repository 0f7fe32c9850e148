"""Means, lines and robust exponential smoothers, through rows of vectors that may have holes."""

import math
from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.activations import exp, log
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.pointers import fill
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, sqrt, where

TINY = 1e-12
DEVIATION = 1.25  # a normal's standard deviation over its mean absolute deviation
ALPHAS = np.array([0.01, 0.04, 0.12, 0.3, 0.6, 1.0])  # gains, from nearly the mean to the last value
N_ALPHAS = len(ALPHAS)
CLIP = 3.0  # an error moves the level by at most this many typical errors, so that a spike does not last
SCALE_GAIN = 0.1  # of the running typical error: it follows a change of noise within about ten rows
QUICK_GAIN, STEADY_GAIN = 1.5, 0.4  # of the mean change, in one `reach`: over less than one, and over a few
RING = 32  # latest levels that are kept of each smoother: a power of two, and more than any reach
SMOOTHER_ROWS = (4 + RING) * N_ALPHAS
MEDIAN_ROUNDS = 6
LEAST_ERROR = 1e-5  # in a window's range: about what float32 can tell apart


class Line(NamedTuple):
    mean: Vector
    slope: Vector
    explained: Vector  # R squared


class Blend(NamedTuple):
    """The smoothers' weighted mean level and gain, and the least error among them."""

    level: Vector
    error: Vector
    alpha: Vector


class Changes(NamedTuple):
    """The window's steps from row to row."""

    size: Vector
    recent_size: Vector
    quick: Vector  # their mean lately
    steady: Vector  # and over longer
    skew: Vector
    tails: Vector


@inline
def seen(x: Vector) -> Vector:
    return where(x == x, 1, 0)


@inner
def mean_of(x: Vectors, first: int, stop: int) -> Vector:
    """NaN where there is nothing to average."""
    amount, count = splat(0), splat(0)
    for t in range(max(first, 0), stop):
        amount, count = amount + known(x[t], 0), count + seen(x[t])
    return amount / count


@inner
def mean_distance(x: Vectors, first: int, stop: int, centre: Vector) -> Vector:
    amount, count = splat(0), splat(TINY)
    for t in range(max(first, 0), stop):
        amount, count = amount + known(abs(x[t] - centre), 0), count + seen(x[t])
    return amount / count


@inner
def median_of(x: Vectors, last: int, count: int, stride: int, fade: float) -> Vector:
    """Of up to `count` rows back from `last`, each weighing `fade` times the next. By reweighted means (Weiszfeld)."""
    middle, softness = splat(0), splat(1e6)
    for _ in range(MEDIAN_ROUNDS):
        amount, mass, distance, total, weight = splat(0), splat(0), splat(0), splat(TINY), 1.0
        for t in range(last, max(last - count * stride, -1), -stride):
            value, there = known(x[t], 0), weight * seen(x[t])
            gap = abs(value - middle)
            pull = there / (gap + softness)
            amount, mass, distance, total = amount + pull * value, mass + pull, distance + there * gap, total + there
            weight *= fade
        middle, softness = amount / mass, 0.05 * distance / total + 1e-9
    return middle


@inner
def moving_average(x: Vectors, n: int, width: int, average: Vectors, cover: Vectors) -> None:
    """A centred mean, and the share of its `width` values that were there."""
    amount, count, after, share = splat(0), splat(0), width // 2, 1 / width
    for t in range(n + after):
        entering, leaving = x[t] if t < n else splat(np.nan), x[t - width] if t >= width else splat(np.nan)
        amount, count = amount + (known(entering, 0) - known(leaving, 0)), count + (seen(entering) - seen(leaving))
        if t >= after:
            average[t - after], cover[t - after] = where(count > 0, amount / count, np.nan), count * share


@inner
def fit_line(x: Vectors, n: int, decay: float) -> Line:
    """Least squares, each row weighing `decay` times the next."""
    mass, st, sx, stt, stx, sxx = splat(TINY), splat(0), splat(0), splat(0), splat(0), splat(0)
    recency = splat(1)
    for back in range(n):
        w, value, t = recency * seen(x[n - 1 - back]), known(x[n - 1 - back], 0), splat(-back)
        mass, st, sx, recency = mass + w, st + w * t, sx + w * value, recency * decay
        stt, stx, sxx = stt + w * t * t, stx + w * t * value, sxx + w * value * value
    covariance = stx - st * sx / mass
    slope = covariance / (maximum(stt - st * st / mass, 0) + 1)
    return Line(sx / mass, slope, slope * covariance / maximum(sxx - sx * sx / mass, slope * covariance + TINY))


@inner
def describe_changes(x: Vectors, levels: Vectors, n: int, reach: int, decay: float) -> Changes:
    """`levels` is a smoother's path through x, against which skew and tails are measured."""
    size, mass, recent, recent_mass = splat(0), splat(TINY), splat(0), splat(TINY)
    first, second, signed = splat(TINY), splat(0), splat(0)
    for t in range(1, n):
        step, there, error = known(abs(x[t] - x[t - 1]), 0), seen(x[t] - x[t - 1]), known(x[t] - levels[t - 1], 0)
        size, mass = decay * size + step, decay * mass + there
        recent, recent_mass = (1 - 1 / reach) * recent + step, (1 - 1 / reach) * recent_mass + there
        first, second, signed = first + abs(error), second + error * error, signed + error * abs(error)
    size = size / mass + LEAST_ERROR
    quick, steady, steady_mass = splat(0), splat(0), splat(1)
    for t in range(1, n):
        step = known(clamp(levels[t] - levels[t - 1], -2 * size, 2 * size), 0)
        quick += (step - quick) * (QUICK_GAIN / reach)
        steady = (1 - STEADY_GAIN / reach) * steady + step
        steady_mass = (1 - STEADY_GAIN / reach) * steady_mass + seen(x[t])
    tails = first / sqrt(second * mass + TINY)
    return Changes(
        size, recent / recent_mass + LEAST_ERROR, quick, steady / steady_mass, signed / (second + TINY), tails
    )


@inline
def _smoothed(
    x: Vector, level: Vector, typical: Vector, alpha: float, gain: Vector, drift: Vector
) -> tuple[Vector, Vector]:
    """The next level and typical error. `gain` starts at 1 and falls below alpha, so no start is needed."""
    expected = known(level + drift, x)
    bound = (CLIP / (1.001 - alpha)) * typical
    clipped = clamp(known(x - expected, 0), -bound, bound)
    typical += SCALE_GAIN * seen(x) * (abs(clipped) + LEAST_ERROR - typical)
    return expected + maximum(gain, alpha) * clipped, typical


@inner
def smooth(x: Vectors, n: int, alpha: float, typical: Vector, levels: Vectors) -> None:
    """Levels are NaN before the first value."""
    level, count = splat(np.nan), splat(0)
    for t in range(n):
        count += seen(x[t])
        level, typical = _smoothed(x[t], level, typical, alpha, 1 / maximum(count, 1), splat(0))
        levels[t] = level


@inner
def judge_smoothers(x: Vectors, n: int, reach: int, drift: Vector, decay: float, prior: Vector, found: Vectors) -> None:
    """Each smoother's last level, then its fading mean absolute errors one and `reach` steps ahead.

    `prior` counts as one more error. The smoothers run side by side, since each alone would wait on its last step.
    """
    near, far, typical, ring = found + N_ALPHAS, found + 2 * N_ALPHAS, found + 3 * N_ALPHAS, found + 4 * N_ALPHAS
    fill(near, 2 * N_ALPHAS, 0.0)
    fill(ring, RING * N_ALPHAS, np.nan)
    for i in range(N_ALPHAS):
        typical[i] = prior
    count = near_mass = far_mass = splat(0)
    for t in range(n):
        value = x[t]
        count += seen(value)
        gain = 1 / maximum(count, 1)
        now, last, then = _ring_row(ring, t), _ring_row(ring, t - 1), _ring_row(ring, t - reach)
        near_mass, far_mass = decay * near_mass + seen(value - last[0]), decay * far_mass + seen(value - then[0])
        for i in range(N_ALPHAS):
            near[i] = decay * near[i] + known(abs(value - last[i] - drift), 0)
            far[i] = decay * far[i] + known(abs(value - then[i] - reach * drift), 0)
            now[i], typical[i] = _smoothed(value, last[i], typical[i], ALPHAS[i], gain, drift)
    for i in range(N_ALPHAS):
        found[i] = known(_ring_row(ring, n - 1)[i], 0)
        near[i] = (near[i] + prior) / (near_mass + 1) + LEAST_ERROR
        far[i] = (far[i] + prior * math.sqrt(reach)) / (far_mass + 1) + LEAST_ERROR


@inline
def _ring_row(ring: Vectors, t: int) -> Vectors:
    return ring + (t & (RING - 1)) * N_ALPHAS


@inner
def blend(levels: Vectors, errors: Vectors, evidence: Vector) -> Blend:
    """Weigh each smoother by its error to the power -evidence."""
    least = errors[0]
    for i in range(N_ALPHAS):
        least = minimum(least, errors[i])
    level, alpha, mass = splat(0), splat(0), splat(0)
    for i in range(N_ALPHAS):
        w = exp(-evidence * log(errors[i] / least))
        level, alpha, mass = level + w * levels[i], alpha + w * ALPHAS[i], mass + w
    return Blend(level / mass, least, alpha / mass)


@inline
def contrast(a: Vector, b: Vector) -> Vector:
    """Like half the log of a / b for similar positive sizes, but bounded."""
    return where(a + b > 0, (a - b) / (a + b), 0)
