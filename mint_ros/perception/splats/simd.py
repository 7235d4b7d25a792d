"""A SIMD vector type of sixteen float32 lanes, for numba kernels.

Numba does not vectorise loops as short as a splat is wide. These are LLVM vectors, which compile to the processor's
SIMD instructions. They support + - * /, with each other or with scalars. Numba's cache does not detect changes to
this file: delete __pycache__ after editing it.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

intrinsic: Any = extending.intrinsic  # callers leave out the first argument, which numba's own annotations hide

LANE_COUNT = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)


class _VectorType(types.Type):
    pass


_vector_type = _VectorType("lanes")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, value_type: Any) -> None:
        super().__init__(manager, value_type, _VECTOR)


def _broadcast_arguments(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Return the arguments as vectors, with each scalar broadcast to every lane."""
    vectors = []
    for value_type, value in zip(signature.args, values, strict=True):
        if value_type != _vector_type:
            scalar = context.cast(builder, value, value_type, types.float32)
            first = builder.insert_element(_VECTOR(None), scalar, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANE_COUNT)(None))
        vectors.append(value)
    return vectors


def _register_operators(operations: tuple[Any, ...], instruction: str) -> None:
    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, _: Any) -> Any:
            return _vector_type(*arguments) if _vector_type in arguments else None

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(
            *_broadcast_arguments(context, builder, signature, values), flags=("contract",)
        )

    for operation in operations:
        infer_global(operation)(Typing)
        for operand_types in ((_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)):
            lower_builtin(operation, *operand_types)(generate_code)


_register_operators((operator.add, operator.iadd), "fadd")
_register_operators((operator.sub, operator.isub), "fsub")
_register_operators((operator.mul, operator.imul), "fmul")
_register_operators((operator.truediv,), "fdiv")


def _get_row_pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    row = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic
def load_vector(_: Any, array: Any, row: Any) -> Any:
    """Load a row of a contiguous (n, LANE_COUNT) float32 array."""
    return _vector_type(array, row), lambda *call: call[1].load(_get_row_pointer(*call), align=4)


@intrinsic
def store_vector(_: Any, array: Any, row: Any, value: Any) -> Any:
    """Write a row of a contiguous (n, LANE_COUNT) float32 array."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _get_row_pointer(context, builder, signature, values), align=4)

    return types.none(array, row, _vector_type), generate_code


@intrinsic
def broadcast_scalar(_: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    return _vector_type(scalar), lambda *call: _broadcast_arguments(*call)[0]


@intrinsic
def select_if_greater(_: Any, value: Any, threshold: Any, if_true: Any, if_false: Any) -> Any:
    """Return `if_true if value > threshold else if_false`, lane by lane."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right, true_values, false_values = _broadcast_arguments(context, builder, signature, values)
        return builder.select(builder.fcmp_ordered(">", left, right), true_values, false_values)

    return _vector_type(value, threshold, if_true, if_false), generate_code


@intrinsic
def has_positive_lane(_: Any, value: Any) -> Any:
    """Return whether any lane is above zero."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", values[0], _VECTOR(None)), ir.IntType(LANE_COUNT))
        return builder.icmp_unsigned("!=", bits, ir.IntType(LANE_COUNT)(0))

    return types.boolean(_vector_type), generate_code


@intrinsic
def reduce_sum(_: Any, value: Any) -> Any:
    """Return the sum of the lanes."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function_type = ir.FunctionType(ir.FloatType(), [ir.FloatType(), _VECTOR])
        reduce = cgutils.get_or_insert_function(
            builder.module, function_type, f"llvm.vector.reduce.fadd.v{LANE_COUNT}f32"
        )
        return builder.call(reduce, [ir.FloatType()(0), values[0]], fastmath=("reassoc", "nsz"))

    return types.float32(_vector_type), generate_code
