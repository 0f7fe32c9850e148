"""Pointers into aligned float32 arrays. They index and add as in C, and check nothing: callers size the arrays."""

import math
import operator
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.vectors import Vectors, floats, splat, vectors


def aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line, as vector loads require."""
    size = int(math.prod(shape))
    raw = np.zeros(size + 16, np.float32)
    start = -raw.__array_interface__["data"][0] % 64 // 4
    return raw[start : start + size].reshape(shape)


def _cast_to(pointer_type: Any) -> Any:
    @intrinsic
    def cast(typing: Any, source: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            is_array = isinstance(source, types.Array)
            address = context.make_array(source)(context, builder, arguments[0]).data if is_array else arguments[0]
            return builder.bitcast(address, context.get_value_type(pointer_type))

        return pointer_type(source), lower

    return cast


as_vectors = _cast_to(vectors)
as_floats = _cast_to(floats)
as_integers = _cast_to(types.CPointer(types.int64))


@type_callable(operator.add)
def _type_advance(context: Any) -> Any:
    return lambda a, b: a if a in (vectors, floats) and isinstance(b, types.Integer) else None


@lower_builtin(operator.add, vectors, types.Integer)
@lower_builtin(operator.add, floats, types.Integer)
def _advance(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [arguments[1]])


@inner
def fill(target: Vectors, count: int, value: float) -> None:
    for j in range(count):
        target[j] = splat(value)


@inner
def copy(source: Vectors, target: Vectors, count: int) -> None:
    for j in range(count):
        target[j] = source[j]


@inner
def add_to(source: Vectors, target: Vectors, count: int) -> None:
    for j in range(count):
        target[j] += source[j]


@inner
def add_lanes(source: Vectors, lanes: int, target: np.ndarray, first: int, share: float) -> None:
    """Add a share of each lane to a row of `target`, from its row `first` on."""
    for lane in range(min(lanes, len(target) - first)):
        for row in range(target.shape[1]):
            target[first + lane, row] += share * as_floats(source)[row * lanes + lane]
