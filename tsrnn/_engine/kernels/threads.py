"""What a thread needs from the processor: atomic counters, yielding, and its own floating-point mode."""

import platform
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tsrnn._engine.kernels.vectors import INT

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
NO_DENORMALS = 0x9FC0  # the default x86 mode, plus flush-to-zero and denormals-are-zero


def _counter(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, arguments[0]).data, [arguments[1]])


@intrinsic
def read_counter(typing: Any, counters: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, signature, arguments), "acquire", 8)

    return types.int64(counters, types.int64), lower


@intrinsic
def increment(typing: Any, counters: Any, index: Any) -> Any:
    """Add one and return the new count."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.add(
            builder.atomic_rmw("add", _counter(context, builder, signature, arguments), one, "acq_rel"), one
        )

    return types.int64(counters, types.int64), lower


@intrinsic
def claim(typing: Any, counters: Any, index: Any, ticket: Any) -> Any:
    """Add one if the count is still `ticket`, and say whether it was."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        following = builder.add(arguments[2], context.get_constant(types.int64, 1))
        at = _counter(context, builder, signature, arguments)
        return builder.extract_value(builder.cmpxchg(at, arguments[2], following, "acq_rel", "acquire"), 1)

    return types.boolean(counters, types.int64, types.int64), lower


@intrinsic
def yield_processor(typing: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(INT, []), name), [])

    return types.void(), lower


@intrinsic
def swap_float_mode(typing: Any, mode: Any) -> Any:
    """Set this thread's x86 floating-point mode and return the old one. Denormals cost nothing elsewhere."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not _IS_X86:
            return arguments[0]
        old, new = cgutils.alloca_once(builder, INT), cgutils.alloca_once_value(builder, arguments[0])
        for name, slot in ("stmxcsr", old), ("ldmxcsr", new):
            kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
            function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.sse.{name}")
            builder.call(function, [builder.bitcast(slot, cgutils.voidptr_t)])
        return builder.load(old)

    return types.int32(types.int32), lower
