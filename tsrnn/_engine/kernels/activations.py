"""Elementary functions on vectors, each within a few float32 roundings, and dropout."""

from typing import NamedTuple

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.vectors import LANES, Vector, Vectors, clamp, exponent, power_of_two, sqrt, uniform, where

LN2 = 0.6931471805599453


@inline
def tanh(x: Vector) -> Vector:
    """A minimax ratio x P(x^2) / Q(x^2) on [-8, 8], off by 6e-9 before rounding."""
    x = clamp(x, -8.0, 8.0)
    s = x * x
    p = (((1.5061705970e-8 * s + 2.1773171162e-5) * s + 3.5641515752e-3) * s + 0.13438187297) * s + 0.99999996998
    q = (((8.4536194635e-7 * s + 3.3991719628e-4) * s + 2.6135998346e-2) * s + 0.46771508071) * s + 1.0
    return x * p / q


@inline
def sigmoid(x: Vector) -> Vector:
    return 0.5 * tanh(0.5 * x) + 0.5


@inline
def exp(x: Vector) -> Vector:
    x = clamp(x, -80.0, 80.0)
    n = (x * (1 / LN2) + 12582912.0) - 12582912.0  # adding 1.5 * 2^23 rounds to a whole number
    r = x - n * LN2
    return power_of_two(n) * ((((((r * (1 / 720) + 1 / 120) * r + 1 / 24) * r + 1 / 6) * r + 0.5) * r + 1) * r + 1)


@inline
def log(x: Vector) -> Vector:
    n = exponent(x * 1.4142135)
    fraction = x * power_of_two(-n)
    r = (fraction - 1) / (fraction + 1)
    s = r * r
    return n * LN2 + 2 * r * (((s * (1 / 7) + 0.2) * s + 1 / 3) * s + 1)


@inline
def squareplus(x: Vector) -> Vector:
    """A smooth positive ramp that is 1 at 0. Its slope is y^2 / (y^2 + 1) where its value is y."""
    return 0.5 * (x + sqrt(x * x + 4))


@inline
def soften(x: Vector) -> Vector:
    """Nearly x up to 1 and a square root beyond, so that one spike does not saturate a layer."""
    return x / sqrt(1 + 0.5 * abs(x))


class Dropout(NamedTuple):
    rate: float
    key: int
    first: int  # the tile's first window in its batch
    width: int


@inner
def drop(dropout: Dropout, site: int, source: Vectors, target: Vectors, count: int) -> None:
    """Dropout without a stored mask: the same key drops the same entries, forward and backward.

    The mask follows the window and not its lane, so it is the same on every processor.
    """
    key, gain = dropout.key + site * 1_000_003, 1 / (1 - dropout.rate)
    for j in range(count):
        feature, w = j >> (dropout.width - 1), j & (dropout.width - 1)
        chance = uniform((key + feature) * 65_537 + dropout.first + w * LANES)
        target[j] = where(chance < dropout.rate, 0, source[j] * gain)
