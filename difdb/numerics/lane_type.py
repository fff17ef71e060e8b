"""The LLVM vector type behind `lanes`, and its operations."""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    register_model,
    type_callable,
)
from numba.np.arrayobj import populate_array

from difdb.numerics.lanes import LANES

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    """A number may stand wherever lanes do, so that a sum can start from a plain 0."""

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if isinstance(other, types.Number) else None

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _repeat(context: Any, builder: Any, kind: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


lower_cast(types.Number, _LanesType)(_repeat)
lower_cast(types.Boolean, _LanesType)(_repeat)


def _widen(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Give each argument as a vector, repeating a number in every lane."""
    pairs = zip(signature.args, values, strict=True)
    return [context.cast(builder, value, kind, _lanes) for kind, value in pairs]


def _define(operation: Any, build: Any) -> None:
    def type_it(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *_widen(context, builder, signature, values))

    type_callable(operation)(lambda context: type_it)
    for kinds in (_lanes, _lanes), (_lanes, types.Number), (types.Number, _lanes):
        lower_builtin(operation, *kinds)(lower)


def _arithmetic(instruction: str) -> Any:
    return lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"])


def _comparison(sign: str) -> Any:
    return lambda builder, *pair: builder.uitofp(builder.fcmp_ordered(sign, *pair), _FLOATS)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _arithmetic(_instruction))
    _define(getattr(operator, f"i{_name}"), _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), _comparison(_sign))


def _lanewise(build: Any, *kinds: Any, result: Any = _lanes) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return build(builder, *_widen(context, builder, signature, values))

    return result(*kinds), lower


def _is_set(builder: Any, lanes: Any) -> Any:
    return builder.fcmp_ordered("!=", lanes, _FLOATS(None))


def _llvm(name: str) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, [lanes])

    return build


def _choose(sign: str) -> Any:
    return lambda builder, *pair: builder.select(builder.fcmp_ordered(sign, *pair), *pair)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_kind, index_kind = signature.args[:2]
    array = context.make_array(array_kind)(context, builder, values[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True)
    ]
    first = cgutils.get_item_pointer(context, builder, array_kind, array, index)
    vector = ir.VectorType(context.get_data_type(array_kind.dtype), LANES)
    return builder.bitcast(first, vector.as_pointer()), vector


def _load(typing: Any, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, vector = _address(context, builder, signature, values)
        lanes = builder.load(address, align=1, typ=vector)
        return lanes if vector == _FLOATS else builder.sitofp(lanes, _FLOATS)

    return _lanes(array, index), lower


def _store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, vector = _address(context, builder, signature, values)
        rounded = values[2] if vector == _FLOATS else builder.fptrunc(values[2], vector)
        builder.store(rounded, address, align=1)

    return types.none(array, index, lanes), lower


def _as_lanes(typing: Any, array: Any) -> Any:
    kind = types.Array(_lanes, array.ndim - 1, "C", aligned=False)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_array(kind)(context, builder)
        populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=cgutils.unpack_tuple(builder, source.shape)[:-1],
            strides=cgutils.unpack_tuple(builder, source.strides)[:-1],
            itemsize=8 * LANES,
            meminfo=None,
        )
        return view._getvalue()

    return kind(array), lower


def _select(builder: Any, condition: Any, yes: Any, no: Any) -> Any:
    return builder.select(_is_set(builder, condition), yes, no)


def _where(typing: Any, *kinds: Any) -> Any:
    if _lanes in kinds:
        return _lanewise(_select, *kinds)

    def for_numbers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(*values)

    return types.float64(types.boolean, types.float64, types.float64), for_numbers


def _any(builder: Any, lanes: Any) -> Any:
    flags = builder.bitcast(_is_set(builder, lanes), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", flags, flags.type(0))


def _shift(instruction: str) -> Any:
    def build(builder: Any, lanes: Any) -> Any:
        bits = getattr(builder, instruction)(builder.bitcast(lanes, _BITS), _BITS([52] * LANES))
        if instruction == "lshr":
            return builder.uitofp(
                builder.trunc(bits, ir.VectorType(ir.IntType(32), LANES)), _FLOATS
            )
        return builder.bitcast(bits, _FLOATS)

    return build


load = intrinsic(_load)
store = intrinsic(_store)
fill = intrinsic(lambda typing, number: _lanewise(lambda builder, lanes: lanes, number))
where = intrinsic(lambda typing, condition, yes, no: _where(typing, condition, yes, no))
as_lanes = intrinsic(_as_lanes)
any_lane = intrinsic(lambda typing, lanes: _lanewise(_any, lanes, result=types.boolean))
lesser = intrinsic(lambda typing, left, right: _lanewise(_choose("<"), left, right))
greater = intrinsic(lambda typing, left, right: _lanewise(_choose(">"), left, right))
absolute = intrinsic(lambda typing, lanes: _lanewise(_llvm("fabs"), lanes))
low_bits_as_exponent = intrinsic(lambda typing, lanes: _lanewise(_shift("shl"), lanes))
biased_exponent = intrinsic(lambda typing, lanes: _lanewise(_shift("lshr"), lanes))
