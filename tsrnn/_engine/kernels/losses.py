"""What the outputs mean under each loss, the loss itself and its gradient."""

from statistics import NormalDist

import numpy as np

from tsrnn._engine.kernels.activations import exp, log, squareplus
from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.plan import ABSOLUTE, QUANTILE, SOFTMAX, Plan, Tape
from tsrnn._engine.kernels.vectors import Vector, Vectors, clamp, maximum, splat, total, where

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])
MIDDLE = len(LEVELS) // 2
NORMAL_QUANTILES = np.array([NormalDist().inv_cdf(level) for level in LEVELS])
# An output of zero puts each quantile this far beyond its inner neighbour, as in a standard normal.
GAPS = np.insert(np.diff(NORMAL_QUANTILES), MIDDLE, 0.0) * np.sign(NORMAL_QUANTILES)
# Each level's weight in the loss: most on the median, least on the quartiles, which no default interval uses.
EMPHASIS = np.array([0.5, 0.5, 0.25, 1.0, 0.25, 0.5, 0.5])
# An output after the quantiles is the mean's distance from the median, in units of `Tape.scatters`.
MEAN = len(LEVELS)
MEAN_EMPHASIS = 0.25
MEAN_LIMIT = 16.0  # scatters, beyond which an error is unlike anything in the history and pulls no harder


@inline
def _order_quantiles(y: Vectors, width: int) -> None:
    """Each quantile is its inner neighbour plus a gap of the right sign, so they cannot cross."""
    for distance in range(1, MIDDLE + 1):
        for side in range(-1, 2, 2):
            q = MIDDLE + side * distance
            y[q * width] = y[(q - side) * width] + GAPS[q] * squareplus(y[q * width])


@inline
def _softmax(y: Vectors, count: int, width: int) -> None:
    largest, mass = y[0], splat(0)
    for q in range(count):
        largest = maximum(largest, y[q * width])
    for q in range(count):
        y[q * width] = exp(y[q * width] - largest)
        mass += y[q * width]
    for q in range(count):
        y[q * width] /= mass


@inner
def finish_outputs(plan: Plan, tape: Tape) -> None:
    """Turn the outputs into ordered quantiles or into probabilities, if the loss asks."""
    for k in range(plan.origins * plan.sampled):
        for w in range(plan.width):
            y = tape.outputs + (k * plan.outputs * plan.width + w)
            if plan.loss == QUANTILE:
                _order_quantiles(y, plan.width)
            elif plan.loss == SOFTMAX:
                _softmax(y, plan.outputs, plan.width)


@inner
def _pinball(level: float, forecast: Vector, target: Vector, floor: Vector) -> tuple[Vector, Vector]:
    """Loss and slope. A forecast is raised to the floor later, so below it costs nothing when the target is on it."""
    slope = where(forecast > target, 1 - level, where(target > floor, -level, 0))
    return slope * (forecast - target), slope


@inline
def _quantile_loss(y: Vectors, width: int, target: Vector, floor: Vector, weight: Vector) -> Vector:
    loss, d_middle = _pinball(0.5, y[MIDDLE * width], target, floor)
    for side in range(-1, 2, 2):
        d_quantile = splat(0)  # of this quantile and all that build on it
        for distance in range(MIDDLE, 0, -1):
            q = MIDDLE + side * distance
            part, slope = _pinball(LEVELS[q], y[q * width], target, floor)
            loss, d_quantile = loss + EMPHASIS[q] * part, d_quantile + EMPHASIS[q] * slope
            ramp = (y[q * width] - y[(q - side) * width]) * (1 / GAPS[q])
            y[q * width] = weight * d_quantile * GAPS[q] * (1 - 1 / (ramp * ramp + 1))
        d_middle += d_quantile
    y[MIDDLE * width] = weight * d_middle
    return loss


@inline
def _mean_gradient(y: Vectors, width: int, target: Vector, floor: Vector, scatter: Vector, weight: Vector) -> None:
    """Of squared error, whose minimum is the mean. It neither moves the median nor counts in the reported loss."""
    error = y[MEAN * width] - (target - maximum(y[MIDDLE * width], floor)) / scatter
    y[MEAN * width] = weight * MEAN_EMPHASIS * clamp(error, -MEAN_LIMIT, MEAN_LIMIT)


@inline
def _cross_entropy(y: Vectors, count: int, width: int, target: Vector, weight: Vector) -> Vector:
    likelihood = splat(1e-30)
    for q in range(count):
        hit = where(target == q, 1, 0)
        likelihood += hit * y[q * width]
        y[q * width] = weight * (y[q * width] - hit)
    return -log(likelihood)


@inner
def take_loss(plan: Plan, tape: Tape, share: float) -> float:
    """Return `share` of the weighted loss; overwrite finished outputs with its gradient for the raw ones."""
    width, result = plan.width, splat(0)
    for k in range(plan.origins * plan.sampled):
        for w in range(width):
            y, at = tape.outputs + (k * plan.outputs * width + w), k * width + w
            target, weight = tape.targets[at], tape.weights[at] * share
            if plan.loss == QUANTILE:
                if plan.outputs > MEAN:  # first, since the median is about to be overwritten
                    _mean_gradient(y, width, target, tape.floors[at], tape.scatters[at], weight)
                loss = _quantile_loss(y, width, target, tape.floors[at], weight)
            elif plan.loss == SOFTMAX:
                loss = _cross_entropy(y, plan.outputs, width, target, weight)
            elif plan.loss == ABSOLUTE:
                loss, y[0] = abs(y[0] - target), where(y[0] > target, weight, where(y[0] < target, -weight, 0))
            else:
                loss, y[0] = (y[0] - target) * (y[0] - target), 2 * weight * (y[0] - target)
            result += weight * loss
    return total(result)
