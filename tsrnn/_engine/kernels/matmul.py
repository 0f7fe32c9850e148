"""The one matrix product, blocked in registers, and the transposition that feeds it."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tsrnn._engine.kernels.compiling import inner
from tsrnn._engine.kernels.vectors import (
    INT,
    INTS,
    LANES,
    REGISTERS,
    VECTOR,
    Floats,
    Vectors,
    broadcast,
    call_llvm,
    vector,
)

NARROW_ROWS, WIDE_ROWS = 8, 8 if REGISTERS == 32 else 6
_INDEX = ir.IntType(64)


class Scalars(NamedTuple):
    """The left factor. Row m, term (o, i) is start[m * row + o * outer + i * inner]."""

    start: Floats
    row: int
    inner: int
    outer: int
    n_inner: int
    n_outer: int


def _prefetch(builder: Any, address: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT, INT, INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), INT(0), INT(2), INT(1)])


def _emit_terms(builder: Any, a: Scalars, rows: list[Any], b: Any, sums: list[list[Any]]) -> None:
    """Add every term's outer product to `sums`, which LLVM keeps in registers."""
    width = len(sums[0])
    starts = [builder.gep(a.start, [builder.mul(row, a.row)]) for row in rows]
    b_at = cgutils.alloca_once_value(builder, b)
    with cgutils.for_range(builder, a.n_outer) as outer, cgutils.for_range(builder, a.n_inner) as term:
        offset = builder.add(builder.mul(outer.index, a.outer), builder.mul(term.index, a.inner))
        b = builder.load(b_at)
        columns = [builder.load(builder.gep(b, [_INDEX(w)])) for w in range(width)]
        builder.store(builder.gep(b, [_INDEX(width)]), b_at)
        if width > 1:  # weights are read down a column, where the hardware does not look ahead
            _prefetch(builder, builder.gep(starts[0], [builder.add(offset, _INDEX(16))]))
        for start, row_sums in zip(starts, sums, strict=True):
            scalar = broadcast(builder, builder.load(builder.gep(start, [offset])))
            for column, partial in zip(columns, row_sums, strict=True):
                builder.store(call_llvm(builder, "fmuladd", scalar, column, builder.load(partial)), partial)


def _block_of(height: int, width: int) -> Any:
    @intrinsic
    def block(typing: Any, first: Any, last: Any, a: Any, b: Any, c: Any, c_row: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            first, last, a, b, c, c_row = arguments
            # Rows past the last repeat it, and store the same values again: no size needs its own code.
            rows = [builder.add(first, _INDEX(m)) for m in range(height)]
            rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
            starts = [builder.gep(c, [builder.mul(row, c_row)]) for row in rows]
            targets = [[builder.gep(start, [_INDEX(w)]) for w in range(width)] for start in starts]
            sums = [[cgutils.alloca_once_value(builder, builder.load(at)) for at in row] for row in targets]
            _emit_terms(builder, Scalars(*cgutils.unpack_tuple(builder, a)), rows, b, sums)
            for row_sums, row in zip(sums, targets, strict=True):
                for partial, at in zip(row_sums, row, strict=True):
                    builder.store(builder.load(partial), at)

        return types.void(types.int64, types.int64, a, b, c, types.int64), lower

    return block


_narrow_block, _wide_block = _block_of(NARROW_ROWS, 1), _block_of(WIDE_ROWS, 2)


@inner
def multiply_add(rows: int, width: int, a: Scalars, b: Vectors, c: Vectors, c_row: int) -> None:
    """c[m * c_row + w] += the sum over terms k of a[m, k] * b[k * width + w]."""
    if width == 2:
        for first in range(0, rows, WIDE_ROWS):
            _wide_block(first, rows - 1, a, b, c, c_row)
    else:
        for first in range(0, rows, NARROW_ROWS):
            _narrow_block(first, rows - 1, a, b, c, c_row)


@intrinsic
def transpose(typing: Any, source: Any, source_row: Any, valid: Any, target: Any, target_row: Any) -> Any:
    """Transpose a square of LANES vectors, of which those from `valid` on count as zero; return the result's sum."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, source_row, valid, target, target_row = arguments
        rows = [builder.load(builder.gep(source, [builder.mul(source_row, _INDEX(i))])) for i in range(LANES)]
        half = LANES // 2
        orders = [INTS([first + i // 2 + LANES * (i % 2) for i in range(LANES)]) for first in (0, half)]
        for _ in range(half.bit_length()):  # log2(LANES) perfect shuffles
            rows = [builder.shuffle_vector(rows[i], rows[i + half], order) for i in range(half) for order in orders]
        inside = builder.icmp_signed("<", INTS(list(range(LANES))), broadcast(builder, builder.trunc(valid, INT)))
        rows = [builder.select(inside, row, VECTOR(None)) for row in rows]
        for i, row in enumerate(rows):
            builder.store(row, builder.gep(target, [builder.mul(target_row, _INDEX(i))]))
        while len(rows) > 1:
            rows = [builder.fadd(a, b) for a, b in zip(rows[::2], rows[1::2], strict=True)]
        return rows[0]

    return vector(source, types.int64, types.int64, target, types.int64), lower
