"""Means and lines through rows of vectors that may have holes."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.vectors import Vector, Vectors, known, maximum, splat, where

TINY = 1e-12


class Line(NamedTuple):
    mean: Vector
    slope: Vector
    explained: Vector  # R squared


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
