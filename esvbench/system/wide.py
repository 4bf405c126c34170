"""Vectors of 64 numbers for Numba kernels, with a `uint64` to hold a flag for each lane.

As in `simd`, these are generic LLVM instructions, and nothing checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

WIDTH = 64
_FLAGS = ir.VectorType(ir.IntType(1), WIDTH)


class _WideType(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Wide({dtype})")


@register_model(_WideType)
class _WideModel(models.PrimitiveModel):
    def __init__(self, manager: Any, wide: _WideType) -> None:
        super().__init__(manager, wide, ir.VectorType(manager.lookup(wide.dtype).get_value_type(), WIDTH))


def _address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(data, context.get_value_type(_WideType(array_type.dtype)).as_pointer()), [row])


def _in_every_lane(builder: Any, number: Any) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, WIDTH)(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def load_row(_: Any, array: Any, row: Any) -> Any:
    """A row of a contiguous array whose rows are 64 long."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1)

    return _WideType(array.dtype)(array, types.intp), emit


@intrinsic
def store_row(_: Any, array: Any, row: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=1)

    return types.void(array, types.intp, _WideType(array.dtype)), emit


@intrinsic
def only_where(_: Any, flags: Any, vector: Any) -> Any:
    """The vector, with 0 in the lanes that have no flag."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.bitcast(args[0], _FLAGS), args[1], args[1].type(None))

    return vector(types.uint64, vector), emit


@intrinsic
def either(_: Any, flags: Any, if_flagged: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.bitcast(args[0], _FLAGS), args[1], args[2])

    return if_flagged(types.uint64, if_flagged, if_flagged), emit


@intrinsic
def add_where(_: Any, flags: Any, vector: Any, number: Any) -> Any:
    """A vector of floats, with the number added in the lanes that have a flag."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        added = builder.fadd(args[1], _in_every_lane(builder, args[2]))
        return builder.select(builder.bitcast(args[0], _FLAGS), added, args[1])

    return vector(types.uint64, vector, vector.dtype), emit


@intrinsic
def at_most(_: Any, vector: Any, limit: Any) -> Any:
    """Flags for the floats that are at most the limit. NaN gets no flag."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.fcmp_ordered("<=", args[0], _in_every_lane(builder, args[1]))
        return builder.bitcast(flags, ir.IntType(WIDTH))

    return types.uint64(vector, vector.dtype), emit


@intrinsic
def below(_: Any, first: Any, second: Any) -> Any:
    """Flags for the lanes where the first is less. It takes unsigned integers, as do `larger` and `smaller`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.icmp_unsigned("<", *args), ir.IntType(WIDTH))

    return types.uint64(first, first), emit


def _chooser(comparison: str) -> Any:
    @intrinsic
    def choose(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.icmp_unsigned(comparison, *args), *args)

        return first(first, first), emit

    return choose


larger, smaller = _chooser(">"), _chooser("<")


@intrinsic
def first_lane(_: Any, flags: Any) -> Any:
    """The lowest lane that has a flag, or 64."""
    return types.uint64(types.uint64), lambda context, builder, signature, args: builder.cttz(args[0], ir.IntType(1)(0))
