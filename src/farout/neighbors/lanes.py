"""Explicit vectors for kernels: so many float32 lanes in an LLVM vector type.

LLVM lowers these to the widest registers that the processor has. Arithmetic and comparison
operators work on them; a comparison gives an integer with one bit for each lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, models, register_model

TILE = 64  # Rows in a leaf, children of a node, and bits in a mask.
LIST = 32  # Lanes in one piece of a sorted list.


def _has_wide_registers() -> bool:
    features = numba.config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    return "+avx512f" in features


# The part of a tile that four queries can share without running out of registers.
STRIP = TILE if _has_wide_registers() else 16

Lanes = Any  # In signatures. Such values exist only inside compiled code.

_FLOAT, _INDEX, _MASK = ir.FloatType(), ir.IntType(32), ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Lanes{width}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(_FLOAT, lanes.width))


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    order = ir.Constant(ir.VectorType(_INDEX, len(picks)), list(picks))
    return builder.shuffle_vector(first, second, order)


def _splat(builder: Any, scalar: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(_FLOAT, width), ir.Undefined)
    return _shuffle(builder, builder.insert_element(empty, scalar, _INDEX(0)), empty, [0] * width)


def _lanewise(emit: Callable[..., Any], width: int) -> Callable[..., Any]:
    """A code generator that spreads scalar arguments over the lanes, then calls `emit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value
            if isinstance(kind, _LanesType)
            else _splat(builder, context.cast(builder, value, kind, types.float32), width)
            for value, kind in zip(arguments, signature.args, strict=True)
        ]
        return emit(builder, *vectors)

    return generate


def _operation(emit: Callable[..., Any], *kinds: Any) -> tuple[Any, Any]:
    """The signature and generator of an operation whose first argument and result are lanes."""
    return kinds[0](*kinds), _lanewise(emit, kinds[0].width)


def _define_operator(symbol: Any, emit: Callable[..., Any], result: Any = None) -> None:
    @infer_global(symbol)
    class Typing(AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            return (result or kinds[0])(*kinds) if isinstance(kinds[0], _LanesType) else None

    @lower_builtin(symbol, _LanesType, types.Any)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _lanewise(emit, signature.args[0].width)(context, builder, signature, arguments)


def _at_most(builder: Any, left: Any, right: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", left, right), ir.IntType(left.type.count))
    return builder.zext(bits, _MASK)


def _least(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _greatest(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _call(builder: Any, name: str, vector: Any) -> Any:
    shape = ir.FunctionType(vector.type, [vector.type])
    full_name = f"llvm.{name}.v{vector.type.count}f32"
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, full_name), [vector])


# "contract" lets a product and a sum fuse into one instruction.
_define_operator(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define_operator(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define_operator(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define_operator(operator.le, _at_most, types.int64)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, width: int) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    return builder.bitcast(start, ir.VectorType(_FLOAT, width).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    """`width` lanes from a contiguous float32 array, `offset` values from its start."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], width.literal_value)
        return builder.load(address, align=4)

    return _LanesType(width.literal_value)(array, types.intp, width), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments[0], arguments[1], lanes.width)
        builder.store(arguments[2], address, align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic(prefer_literal=True)
def fill(_: Any, value: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _splat(builder, arguments[0], width.literal_value)

    return _LanesType(width.literal_value)(types.float32, width), generate


@intrinsic
def least(_: Any, lanes: Any, other: Any) -> Any:
    """The smaller in each lane; `other` where either is NaN."""
    return _operation(_least, lanes, other)


@intrinsic
def greatest(_: Any, lanes: Any, other: Any) -> Any:
    """The larger in each lane; `other` where either is NaN."""
    return _operation(_greatest, lanes, other)


@intrinsic
def magnitude(_: Any, lanes: Any) -> Any:
    return _operation(lambda builder, a: _call(builder, "fabs", a), lanes)


@intrinsic
def root(_: Any, lanes: Any) -> Any:
    return _operation(lambda builder, a: _call(builder, "sqrt", a), lanes)


@intrinsic
def add_where_unequal(_: Any, total: Any, left: Any, right: Any, amount: Any) -> Any:
    def emit(builder: Any, total: Any, left: Any, right: Any, amount: Any) -> Any:
        unequal = builder.fcmp_unordered("!=", left, right)
        return builder.select(unequal, builder.fadd(total, amount), total)

    return _operation(emit, total, left, right, amount)


@intrinsic
def where_blank(_: Any, lanes: Any, if_blank: Any, otherwise: Any) -> Any:
    def emit(builder: Any, lanes: Any, if_blank: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_unordered("uno", lanes, lanes), if_blank, otherwise)

    return _operation(emit, lanes, if_blank, otherwise)


@intrinsic
def insert_sorted(_: Any, ascending: Any, value: Any) -> Any:
    """Insert a value into ascending lanes, without a branch. The largest falls off the end."""

    def emit(builder: Any, ascending: Any, value: Any) -> Any:
        width = value.type.count
        shifted = _shuffle(builder, ascending, value, [width, *range(width - 1)])
        return _least(builder, _greatest(builder, shifted, value), ascending)

    return _operation(emit, ascending, value)


@intrinsic
def last_lane(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(arguments[0], _INDEX(lanes.width - 1))

    return types.float32(lanes), generate


def _reduction(combine: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while half := vector.type.count // 2:
            lower = _shuffle(builder, vector, vector, range(half))
            vector = combine(
                builder, lower, _shuffle(builder, vector, vector, range(half, 2 * half))
            )
        return builder.extract_element(vector, _INDEX(0))

    return generate


@intrinsic
def least_lane(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _reduction(_least)


@intrinsic
def greatest_lane(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _reduction(_greatest)


@intrinsic
def lane_sum(_: Any, lanes: Any) -> Any:
    return types.float32(lanes), _reduction(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start loading the cache line `offset` values into an array. Any offset is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # Read, keep, data.

    return types.void(array, types.intp), generate


@intrinsic
def first_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, mask: builder.cttz(
        mask[0], cgutils.true_bit
    )


@intrinsic
def bit_count(_: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, mask: builder.ctpop(mask[0])


@intrinsic
def low_bits(_: Any, count: Any) -> Any:
    """A mask of the first `count` lanes, for a count from 1 to 64."""
    return types.int64(types.int64), lambda _, builder, __, count: builder.lshr(
        _MASK(-1), builder.sub(_MASK(64), count[0])
    )
