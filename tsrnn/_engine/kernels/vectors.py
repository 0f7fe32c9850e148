"""A float32 vector value for Numba, as wide as the host's registers, with the usual operators.

Scalars mix freely with vectors. A comparison gives a mask for `where`.
"""

import operator
import os
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Vector = Any
type Vectors = Any  # a pointer to aligned vectors
type Floats = Any  # a pointer to float32

_FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = int(os.environ.get("TSRNN_LANES", 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4))
if LANES not in (4, 8, 16):
    raise ValueError(f"TSRNN_LANES must be 4, 8 or 16, not {LANES}.")
REGISTERS = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16

FLOAT, INT = ir.FloatType(), ir.IntType(32)
VECTOR, INTS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT, LANES)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


class MaskType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"mask{LANES}")


vector, mask = VectorType(), MaskType()
vectors, floats = types.CPointer(vector), types.CPointer(types.float32)
register_model(VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, VECTOR))
register_model(MaskType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, ir.VectorType(ir.IntType(1), LANES))
)


def broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined), scalar, INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(INTS, None))


def call_llvm(builder: Any, name: str, *arguments: Any) -> Any:
    signature = ir.FunctionType(VECTOR, [VECTOR] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, arguments)


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap `emit(builder, *arguments)` so that it sees each scalar argument as a vector."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        widened = [
            value if kind in (vector, mask) else broadcast(builder, context.cast(builder, value, kind, types.float32))
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *widened)

    return lower


def _binary(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    def typer(a: Any, b: Any) -> Any:
        both_numeric = all(isinstance(kind, VectorType | types.Number) for kind in (a, b))
        return result if both_numeric and vector in (a, b) else None

    type_callable(function)(lambda context: typer)
    for pair in (VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType):
        lower_builtin(function, *pair)(_lowering(emit))


def _unary(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda a: vector if a == vector else None)
    lower_builtin(function, VectorType)(_lowering(emit))


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])  # fuses a * b + c


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _binary(getattr(operator, _name), vector, _arithmetic(_instruction))
    _binary(getattr(operator, f"i{_name}"), vector, _arithmetic(_instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _binary(getattr(operator, _name), mask, _comparison(_symbol))
_unary(operator.neg, lambda builder, a: builder.fneg(a))
_unary(abs, lambda builder, a: call_llvm(builder, "fabs", a))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), b, a)  # a NaN in `a` survives


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), b, a)


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    return vector(x), _lowering(lambda builder, x: x)


@intrinsic
def load_scaled(typing: Any, values: Any, first: Any, begin: Any, stop: Any, centre: Any, gain: Any) -> Any:
    """(values[first + lane] - centre) * gain, worked out in float64. Rows outside begin:stop are NaN, and not read."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, first, begin, stop, centre, gain = arguments
        doubles = ir.VectorType(ir.DoubleType(), LANES)
        rows = builder.add(broadcast(builder, first), ir.VectorType(first.type, LANES)(list(range(LANES))))
        bounds = zip((">=", "<"), (begin, stop), strict=True)
        inside = builder.and_(*(builder.icmp_signed(symbol, rows, broadcast(builder, x)) for symbol, x in bounds))
        start = builder.gep(context.make_array(signature.args[0])(context, builder, values).data, [first])
        operands = [builder.bitcast(start, doubles.as_pointer()), INT(8), inside, doubles([float("nan")] * LANES)]
        kind = ir.FunctionType(doubles, [operand.type for operand in operands])
        load = cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.load.v{LANES}f64.p0")
        centred = builder.fsub(builder.call(load, operands), broadcast(builder, centre))
        return builder.fptrunc(builder.fmul(centred, broadcast(builder, gain)), VECTOR)

    return vector(values, types.int64, types.int64, types.int64, types.float64, types.float64), lower


@intrinsic
def where(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    return vector(mask, a, b), _lowering(lambda builder, *arguments: builder.select(*arguments))


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return vector(a, b), _lowering(_larger)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return vector(a, b), _lowering(_smaller)


@intrinsic
def clamp(typing: Any, x: Any, low: Any, high: Any) -> Any:
    return vector(x, low, high), _lowering(lambda builder, x, a, b: _smaller(builder, _larger(builder, x, a), b))


@intrinsic
def known(typing: Any, x: Any, otherwise: Any) -> Any:
    """`x`, with `otherwise` in the lanes where it is NaN."""
    emit = _lowering(lambda builder, x, other: builder.select(builder.fcmp_ordered("==", x, x), x, other))
    return vector(vector, otherwise), emit


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return vector(vector), _lowering(lambda builder, x: call_llvm(builder, "sqrt", x))


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum of the lanes."""

    def emit(builder: Any, x: Any) -> Any:
        for shift in (8, 4, 2, 1)[(16 // LANES).bit_length() - 1 :]:
            x = builder.fadd(x, builder.shuffle_vector(x, x, INTS([lane ^ shift for lane in range(LANES)])))
        return builder.extract_element(x, INT(0))

    return types.float32(vector), _lowering(emit)


@intrinsic
def power_of_two(typing: Any, n: Any) -> Any:
    """2 ** n for whole n."""

    def emit(builder: Any, n: Any) -> Any:
        biased = builder.add(builder.fptosi(n, INTS), INTS([127] * LANES))
        return builder.bitcast(builder.shl(biased, INTS([23] * LANES)), VECTOR)

    return vector(vector), _lowering(emit)


@intrinsic
def exponent(typing: Any, x: Any) -> Any:
    """floor(log2(x)) for positive x."""

    def emit(builder: Any, x: Any) -> Any:
        biased = builder.lshr(builder.bitcast(x, INTS), INTS([23] * LANES))
        return builder.sitofp(builder.sub(biased, INTS([127] * LANES)), VECTOR)

    return vector(vector), _lowering(emit)


@intrinsic
def uniform(typing: Any, key: Any) -> Any:
    """Numbers in [0, 1) that depend on the integer `key` plus the lane alone: a multiply-xorshift hash."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.trunc(arguments[0], INT)
        x = builder.add(broadcast(builder, first), INTS(list(range(LANES))))
        for multiplier in 0x61C88647, 0x7FEB352D, 0x2C1B3C6D:
            x = builder.mul(x, INTS([multiplier] * LANES))
            x = builder.xor(x, builder.lshr(x, INTS([15] * LANES)))
        return builder.fmul(builder.sitofp(builder.lshr(x, INTS([8] * LANES)), VECTOR), VECTOR([2.0**-24] * LANES))

    return vector(types.int64), lower
