"""A vector of four float64 lanes for Numba kernels, and a bit count.

Numba vectorises only plain loops. These few operations let a kernel keep vectors in registers instead.
They are generic LLVM instructions, so they compile for any processor. Nothing checks bounds.

Numba's cache does not notice an edit here: delete the `__pycache__` folders after one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 4
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_LANE_NUMBERS = ir.VectorType(ir.IntType(32), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_vector = _VectorType()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """Four entries of a contiguous float64 array, from a flat index."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _vector), emit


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


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _LANE_NUMBERS([0] * LANES))

    return _vector(types.float64), emit


@intrinsic(prefer_literal=True)
def flip(_: Any, vector: Any, bits: Any) -> Any:
    """Lane i takes the value of lane `i ^ bits`, for constant bits. 3 reverses the vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sources = _LANE_NUMBERS([lane ^ bits.literal_value for lane in range(LANES)])
        return builder.shuffle_vector(args[0], args[0], sources)

    return _vector(_vector, bits), emit


@intrinsic
def popcount(_: Any, mask: Any) -> Any:
    return types.intp(types.intp), lambda context, builder, signature, args: builder.ctpop(args[0])


def _lanewise(instruction: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        return _vector(_vector, _vector), lambda context, builder, _, args: instruction(builder, *args)

    return operation


def _define_operator(python_operator: Any, instruction: str) -> None:
    operation = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    @overload(python_operator)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants both signatures identical.
        return (lambda left, right: operation(left, right)) if left == right == _vector else None


maximum = _lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
