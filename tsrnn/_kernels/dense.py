"""An affine layer on a tile: forward, and the gradients of its input and of its weights."""

from typing import NamedTuple

import numpy as np

from tsrnn._kernels.compiling import inline, inner
from tsrnn._kernels.matmul import Scalars, multiply_add, transpose
from tsrnn._kernels.plan import PANEL_TERMS
from tsrnn._kernels.pointers import as_floats, as_vectors
from tsrnn._kernels.vectors import LANES, Floats, Vectors, splat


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


@inline
def dense_at(weights: Weights, index: int, width: int) -> Dense:
    table = weights.layout
    start = table[index, 0]
    return Dense(
        weights.values + start, weights.gradient + start, table[index, 1], table[index, 2], table[index, 3], width
    )


@inner
def dense_forward(layer: Dense, x: Vectors, y: Vectors, onto: bool) -> None:
    """y = x A + b, or y += that if `onto`."""
    bias, last = layer.values + layer.inputs * layer.stride, layer.width - 1
    if onto:
        for j in range(layer.outputs * layer.width):
            y[j] += bias[j >> last]
    else:
        for j in range(layer.outputs * layer.width):
            y[j] = splat(bias[j >> last])
    matrix = Scalars(layer.values, 1, layer.stride, 0, layer.inputs, 1)
    multiply_add(layer.outputs, layer.width, matrix, x, y, layer.width)


@inline
def dense_backward(layer: Dense, d_y: Vectors, d_x: Vectors) -> None:
    """d_x += d_y A'."""
    transposed = Scalars(layer.values, layer.stride, 1, 0, layer.outputs, 1)
    multiply_add(layer.inputs, layer.width, transposed, d_y, d_x, layer.width)


@inner
def dense_learn(layer: Dense, x: Vectors, x_step: int, d_y: Vectors, d_y_step: int, steps: int, panel: Vectors) -> None:
    """Add the weights' gradient from `steps` uses of the layer, whose x and d_y lie a fixed step apart."""
    lanes, row = layer.width * LANES, layer.stride // LANES
    chunk, gradient = PANEL_TERMS // lanes, as_vectors(layer.gradient)
    for first in range(0, steps, chunk):
        count = min(chunk, steps - first)
        inputs = Scalars(as_floats(x + first * x_step), lanes, 1, x_step * LANES, lanes, count)
        # The sum runs over lanes, so d_y is turned to have outputs across the vector, a panel at a time.
        for output in range(0, layer.outputs, 2 * LANES):
            columns = 2 if layer.outputs - output > LANES else 1
            for column in range(columns):
                start, d_bias = output + column * LANES, splat(0)
                for t in range(count):
                    for w in range(layer.width):
                        source = d_y + ((first + t) * d_y_step + start * layer.width + w)
                        target = panel + ((t * lanes + w * LANES) * columns + column)
                        d_bias += transpose(source, layer.width, layer.outputs - start, target, columns)
                gradient[layer.inputs * row + start // LANES] += d_bias
            multiply_add(layer.inputs, columns, inputs, panel, gradient + output // LANES, row)
