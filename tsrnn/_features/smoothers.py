"""Robust exponential smoothers of a deseasonalised window, blended by how well each has forecast it."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.activations import exp, log
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, known, maximum, minimum, splat, sqrt, where
from tsrnn._features.averages import TINY, seen

ALPHAS = np.array([0.01, 0.04, 0.12, 0.3, 0.6, 1.0])
N_ALPHAS = len(ALPHAS)
CLIP = 3.0  # an error moves the level by at most this many typical errors
LEAST_ERROR = 1e-5


class Blend(NamedTuple):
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
        quick += (step - quick) * (1.5 / reach)
        steady, steady_mass = (1 - 0.4 / reach) * steady + step, (1 - 0.4 / reach) * steady_mass + seen(x[t])
    tails = first / sqrt(second * mass + TINY)
    return Changes(
        size, recent / recent_mass + LEAST_ERROR, quick, steady / steady_mass, signed / (second + TINY), tails
    )


@inner
def smooth(x: Vectors, n: int, alpha: float, drift: Vector, typical: Vector, levels: Vectors) -> None:
    """Levels are NaN before the first value. The gain starts at 1 and falls to alpha, so no start is needed."""
    level, count = splat(np.nan), splat(0)
    for t in range(n):
        count += seen(x[t])
        expected = known(level + drift, x[t])
        error = known(x[t] - expected, 0)
        bound = (CLIP / (1.001 - alpha)) * typical
        clipped = clamp(error, -bound, bound)
        levels[t] = level = expected + maximum(1 / maximum(count, 1), alpha) * clipped
        typical += 0.1 * seen(x[t]) * (abs(clipped) + LEAST_ERROR - typical)


@inner
def mean_error(x: Vectors, levels: Vectors, n: int, lead: int, drift: Vector, decay: float, prior: Vector) -> Vector:
    amount, mass = splat(0), splat(0)
    for t in range(lead, n):
        error = x[t] - levels[t - lead] - lead * drift
        amount, mass = decay * amount + known(abs(error), 0), decay * mass + seen(error)
    return (amount + prior) / (mass + 1) + LEAST_ERROR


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
