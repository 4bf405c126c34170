"""Vectors of float64 lanes for Numba kernels, and a bit count.

Numba vectorises only plain loops. These few operations let a kernel keep vectors in registers instead.
They are generic LLVM instructions, so they compile for any processor. Nothing checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 4
LONG_LANES = 16  # A long vector takes a few registers, and so spreads the cost of a short loop.


class _VectorType(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector({lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, _floats(vector.lanes))


def _floats(lanes: int) -> Any:
    return ir.VectorType(ir.DoubleType(), lanes)


def _lane_numbers(numbers: list[int]) -> Any:
    return ir.VectorType(ir.IntType(32), len(numbers))(numbers)


def _address(context: Any, builder: Any, signature: Any, args: Any, lanes: int = LANES) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _floats(lanes).as_pointer())


def _loader(lanes: int) -> Any:
    @intrinsic
    def load(_: Any, array: Any, start: Any) -> Any:
        """Consecutive entries of a contiguous float64 array, from a flat index."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(_address(context, builder, signature, args, lanes), align=8)

        return _VectorType(lanes)(array, types.intp), emit

    return load


def _splatter(lanes: int) -> Any:
    @intrinsic
    def splat(_: Any, number: Any) -> Any:
        """The same number in every lane."""

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first = builder.insert_element(_floats(lanes)(ir.Undefined), args[0], ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, _lane_numbers([0] * lanes))

        return _VectorType(lanes)(types.float64), emit

    return splat


load, load_long = _loader(LANES), _loader(LONG_LANES)
splat, splat_long = _splatter(LANES), _splatter(LONG_LANES)


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector.lanes), align=8)

    return types.void(array, types.intp, vector), emit


@intrinsic
def prefetch_once(_: Any, array: Any, start: Any) -> Any:
    """Start fetching a cache line that will be read once, without pushing others out. Any index is safe."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, args), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(prefetch, [address, flag(0), flag(0), flag(1)])  # For reading, no reuse, data.

    return types.void(array, types.intp), emit


@intrinsic(prefer_literal=True)
def flip(_: Any, vector: Any, bits: Any) -> Any:
    """Lane i takes the value of lane `i ^ bits`, for constant bits. 3 reverses the vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sources = _lane_numbers([lane ^ bits.literal_value for lane in range(LANES)])
        return builder.shuffle_vector(args[0], args[0], sources)

    return vector(vector, bits), emit


@intrinsic
def popcount(_: Any, mask: Any) -> Any:
    return types.intp(types.intp), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return first(first, first), emit


@intrinsic
def sum_of_lanes(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums, lanes = args[0], vector.lanes
        while lanes := lanes // 2:
            halves = (_lane_numbers(list(range(start, start + lanes))) for start in (0, lanes))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, half) for half in halves))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return types.float64(vector), emit


def _define_operator(python_operator: Any, instruction: str) -> None:
    @type_callable(python_operator)
    def result_type(_: Any) -> Callable[[Any, Any], Any]:
        return lambda left, right: left if isinstance(left, _VectorType) and left == right else None

    @lower_builtin(python_operator, _VectorType, _VectorType)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=["contract"])


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
