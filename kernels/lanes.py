"""A numba type for 16 float32 values that move through the processor together.

LLVM maps it to one AVX-512 register, two of AVX2 or four of NEON. It takes + - * / < >, with a
plain number on either side. Loops written on it are vectorised by construction, and keep their
intermediate values in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
Lanes = Any  # for annotations

_INT, _FLOAT = ir.IntType(32), ir.FloatType()
_FLOATS, _INTS, _FLAGS = (ir.VectorType(kind, LANES) for kind in (_FLOAT, _INT, ir.IntType(1)))
_MANTISSA_BITS = _INTS(23)


class _Vector(types.Type):  # type: ignore[misc]
    pass


_lanes, _mask = _Vector("Lanes"), _Vector("LaneMask")
register_model(_Vector)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _FLAGS if kind == _mask else _FLOATS)
)


def _repeated(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _INT(0)), empty, _INTS(0))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    return _repeated(builder, context.cast(builder, value, kind, types.float32))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    """`emit` takes an LLVM builder and the arguments, with numbers repeated in every lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

    return lower


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, arguments, **options)


def _overload(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda a, b: result if _lanes in (a, b) else None)
    for kinds in ((_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes)):
        lower_builtin(function, *kinds)(_lowering(emit))


for _name, _emit in {
    "add": ir.IRBuilder.fadd,
    "sub": ir.IRBuilder.fsub,
    "mul": ir.IRBuilder.fmul,
    "truediv": ir.IRBuilder.fdiv,
}.items():
    _overload(getattr(operator, _name), _lanes, _emit)
    _overload(getattr(operator, f"i{_name}"), _lanes, _emit)
_overload(operator.lt, _mask, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_overload(operator.gt, _mask, lambda builder, a, b: builder.fcmp_ordered(">", a, b))


def _unary(result: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, x: (result(x), _lowering(emit)))


splat = _unary(_lanes, lambda builder, x: x)
negated = _unary(_lanes, ir.IRBuilder.fneg)
magnitude = _unary(_lanes, lambda builder, x: _call(builder, "fabs.v16f32", _FLOATS, x))
bits_of = _unary(_lanes, lambda builder, x: builder.sitofp(builder.bitcast(x, _INTS), _FLOATS))
"""A float's 32 bits, read as a whole number."""
largest = _unary(
    types.float32,
    lambda builder, x: _call(builder, "vector.reduce.fmax.v16f32", _FLOAT, x, fastmath=["nnan"]),
)
total = _unary(
    types.float32,
    lambda builder, x: _call(
        builder, "vector.reduce.fadd.v16f32", _FLOAT, _FLOAT(-0.0), x, fastmath=["reassoc"]
    ),
)


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return _lanes(mask, a, b), _lowering(ir.IRBuilder.select)


@intrinsic
def times_sign(_: Any, x: Any, sign: Any) -> Any:
    def emit(builder: Any, x: Any, sign: Any) -> Any:
        sign_bit = builder.and_(builder.bitcast(sign, _INTS), _INTS(-(2**31)))
        return builder.bitcast(builder.xor(builder.bitcast(x, _INTS), sign_bit), _FLOATS)

    return _lanes(x, sign), _lowering(emit)


@intrinsic
def add_to_exponent(_: Any, x: Any, low_bits: Any) -> Any:
    """x times 2 to the whole number that the last bits of the float `low_bits` hold."""

    def emit(builder: Any, x: Any, low_bits: Any) -> Any:
        exponent = builder.shl(builder.bitcast(low_bits, _INTS), _MANTISSA_BITS)
        return builder.bitcast(builder.add(builder.bitcast(x, _INTS), exponent), _FLOATS)

    return _lanes(x, low_bits), _lowering(emit)


@intrinsic
def split_exponent(_: Any, x: Any) -> Any:
    """m and e with x = m 2^e, for a positive x, where m is between sqrt(1/2) and sqrt(2)."""

    def emit(builder: Any, x: Any) -> Any:
        bits = builder.bitcast(x, _INTS)
        exponent = builder.ashr(builder.sub(bits, _INTS(0x3F3504F3)), _MANTISSA_BITS)
        mantissa = builder.bitcast(
            builder.sub(bits, builder.shl(exponent, _MANTISSA_BITS)), _FLOATS
        )
        return cgutils.pack_array(builder, [mantissa, builder.sitofp(exponent, _FLOATS)])

    return types.UniTuple(_lanes, 2)(x), _lowering(emit)


@intrinsic(prefer_literal=True)
def on_stack(_: Any, rows: Any) -> Any:
    """Uninitialised float32 [rows, 16] that lives until the function returns. `rows` is a constant.

    LLVM knows that nothing else points there, so it can keep rows in registers across a loop.
    """
    if not isinstance(rows, types.IntegerLiteral):
        return None
    kind, count = types.float32[:, ::1], rows.literal_value

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, _FLOATS, size=count)
        data, size = builder.bitcast(memory, _FLOAT.as_pointer()), cgutils.intp_t
        array = context.make_array(kind)(context, builder)
        shape, strides = [size(count), size(LANES)], [size(4 * LANES), size(4)]
        context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=4, meminfo=None
        )
        return array._getvalue()

    return kind(rows), lower


def _access(result: Any, array: Any, index: Any, *rest: Any, emit: Callable[..., Any]) -> Any:
    """An intrinsic on the 16 values that start at array[index], or in the row array[index]."""
    if array.dtype != types.float32 or array.layout != "C":
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_tuple = isinstance(index, types.BaseTuple)
        parts = cgutils.unpack_tuple(builder, values[1]) if is_tuple else [values[1]]
        pairs = zip(parts, index if is_tuple else [index], strict=True)
        indices = [context.cast(builder, *pair, types.intp) for pair in pairs]
        indices += [cgutils.intp_t(0)] * (array.ndim - len(indices))
        view = context.make_array(array)(context, builder, values[0])
        pointer = cgutils.get_item_pointer(context, builder, array, view, indices)
        others = [
            _first_lanes(builder, context.cast(builder, value, kind, types.int32))
            if isinstance(kind, types.Integer)
            else _as_vector(context, builder, value, kind)
            for value, kind in zip(values[2:], rest, strict=True)
        ]
        value = emit(builder, builder.bitcast(pointer, _FLOATS.as_pointer()), *others)
        return context.get_dummy_value() if result == types.void else value

    return result(array, index, *rest), lower


def _first_lanes(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _INTS(list(range(LANES))), _repeated(builder, count))


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    return _access(_lanes, array, index, emit=lambda builder, at: builder.load(at, align=4))


def _load_half(order: list[int]) -> Any:
    """An intrinsic that reads eight values, and deals them to the lanes in this order."""

    def emit(builder: Any, at: Any) -> Any:
        at = builder.bitcast(at, ir.VectorType(_FLOAT, LANES // 2).as_pointer())
        half = builder.load(at, align=4)
        return builder.shuffle_vector(half, half, _INTS(order))

    return intrinsic(lambda _, array, index: _access(_lanes, array, index, emit=emit))


load_doubled = _load_half([lane // 2 for lane in range(LANES)])
load_repeated = _load_half([lane % (LANES // 2) for lane in range(LANES)])


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def emit(builder: Any, at: Any, value: Any) -> None:
        builder.store(value, at, align=4)

    return _access(types.void, array, index, value, emit=emit)


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line at array[index], which need not exist."""

    def emit(builder: Any, at: Any) -> None:
        _call(builder, "prefetch.p0", ir.VoidType(), at, _INT(0), _INT(2), _INT(1))

    return _access(types.void, array, index, emit=emit)


@intrinsic
def load_first(_: Any, array: Any, index: Any, count: Any, fill: Any) -> Any:
    """Reads at most `count` values, and puts the float `fill` in the other lanes."""

    def emit(builder: Any, at: Any, mask: Any, fill: Any) -> Any:
        return _call(builder, "masked.load.v16f32.p0", _FLOATS, at, _INT(4), mask, fill)

    return _access(_lanes, array, index, count, fill, emit=emit)


@intrinsic
def store_first(_: Any, array: Any, index: Any, count: Any, value: Any) -> Any:
    def emit(builder: Any, at: Any, mask: Any, value: Any) -> None:
        # Masked stores are slow on AMD processors without AVX-512.
        with builder.if_else(builder.extract_element(mask, _INT(LANES - 1))) as (whole, partial):
            with whole:
                builder.store(value, at, align=4)
            with partial:
                _call(builder, "masked.store.v16f32.p0", ir.VoidType(), value, at, _INT(4), mask)

    return _access(types.void, array, index, count, value, emit=emit)
