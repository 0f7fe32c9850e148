"""An affine layer on a tile: forward, and the gradients of its input and of its weights."""

from typing import NamedTuple

import numpy as np

from tsrnn._engine.kernels.compiling import inline, inner
from tsrnn._engine.kernels.matmul import Scalars, multiply_add, transpose
from tsrnn._engine.kernels.plan import PANEL_TERMS
from tsrnn._engine.kernels.pointers import as_floats, as_vectors
from tsrnn._engine.kernels.vectors import LANES, Floats, Vectors, splat


class Weights(NamedTuple):
    values: Floats
    gradient: Floats
    layout: np.ndarray  # a row per layer: start, inputs, outputs, stride


class Dense(NamedTuple):
    """A matrix of shape (inputs + 1, stride). The last row is the bias; columns past `outputs` stay zero."""

    values: Floats
    gradient: Floats
    inputs: int
    outputs: int
    stride: int
    width: int


class Use(NamedTuple):
    layer: Dense
    x: Vectors
    step: int  # to the next time step's x


@inline
def dense_at(weights: Weights, index: int, width: int) -> Dense:
    table = weights.layout
    start = table[index, 0]
    return Dense(
        weights.values + start, weights.gradient + start, table[index, 1], table[index, 2], table[index, 3], width
    )


@inner
def sum_forward(uses: tuple[Use, ...], y: Vectors) -> None:
    """y = the sum of x A + b over layers of the same outputs."""
    outputs, width = uses[0].layer.outputs, uses[0].layer.width
    for j in range(outputs):
        bias = np.float32(0)
        for use in uses:
            bias += use.layer.values[use.layer.inputs * use.layer.stride + j]
        y[j * width] = y[j * width + width - 1] = splat(bias)
    for use in uses:
        matrix = Scalars(use.layer.values, 1, use.layer.stride, 0, use.layer.inputs, 1)
        multiply_add(outputs, width, matrix, use.x, y, width)


@inline
def dense_forward(layer: Dense, x: Vectors, y: Vectors) -> None:
    sum_forward((Use(layer, x, 0),), y)


@inline
def dense_backward(layer: Dense, d_y: Vectors, d_x: Vectors) -> None:
    """d_x += d_y A'."""
    transposed = Scalars(layer.values, layer.stride, 1, 0, layer.outputs, 1)
    multiply_add(layer.inputs, layer.width, transposed, d_y, d_x, layer.width)


@inner
def sum_learn(uses: tuple[Use, ...], d_y: Vectors, d_y_step: int, steps: int, panel: Vectors) -> None:
    """Add the weights' gradients from `steps` sums like `sum_forward`'s, whose d_y lie a fixed step apart."""
    outputs, width, row = uses[0].layer.outputs, uses[0].layer.width, uses[0].layer.stride // LANES
    lanes = width * LANES
    for first in range(0, steps, PANEL_TERMS // lanes):
        count = min(PANEL_TERMS // lanes, steps - first)
        # The sum runs over lanes, so d_y is turned to have outputs across the vector, a panel at a time.
        for output in range(0, outputs, 2 * LANES):
            columns = 2 if outputs - output > LANES else 1
            for column in range(columns):
                start, d_bias = output + column * LANES, splat(0)
                for t in range(count):
                    for w in range(width):
                        source = d_y + ((first + t) * d_y_step + start * width + w)
                        target = panel + ((t * lanes + w * LANES) * columns + column)
                        d_bias += transpose(source, width, outputs - start, target, columns)
                for use in uses:
                    as_vectors(use.layer.gradient)[use.layer.inputs * row + start // LANES] += d_bias
            for use in uses:
                inputs = Scalars(as_floats(use.x + first * use.step), lanes, 1, use.step * LANES, lanes, count)
                multiply_add(
                    use.layer.inputs, columns, inputs, panel, as_vectors(use.layer.gradient) + output // LANES, row
                )


@inline
def dense_learn(layer: Dense, x: Vectors, x_step: int, d_y: Vectors, d_y_step: int, steps: int, panel: Vectors) -> None:
    sum_learn((Use(layer, x, x_step),), d_y, d_y_step, steps, panel)
