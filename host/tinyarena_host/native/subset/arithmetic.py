"""The subset's rules for types and conversions, and the folding of constants."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from tinyarena.kernels.subset import divide_f32, divide_truncating, f32

from ..ir import F32, I32, I64, U32, U64, Const, Number, Type, Value
from .builder import IrBuilder
from .source import OutsideSubset

_BY_RANK = (I32, U32, I64, U64)
_FOLDS: dict[str, Callable[[Any, Any], Any]] = {
    **{
        name: getattr(operator, name)
        for name in ("add", "sub", "mul", "xor", "pow", "eq", "ne", "lt", "le", "gt", "ge")
    },
    "and": operator.and_,
    "or": operator.or_,
    "shl": operator.lshift,
    "shr": operator.rshift,
    "div": operator.floordiv,
    "rem": operator.mod,
    "divide": operator.truediv,
    "div_truncating": divide_truncating,
    "min": min,
    "max": max,
}
_NEUTRAL = {"add": 0, "sub": 0, "or": 0, "xor": 0, "shl": 0, "shr": 0, "mul": 1}


def literal(value: int | float) -> Const:
    if isinstance(value, float):
        return Const(value, F32, is_literal=True)
    return Const(int(value), next((each for each in (I32, I64) if each.holds(value)), U64), is_literal=True)


def is_literal(value: Value) -> bool:
    return isinstance(value, Const) and value.is_literal


def number_type(value: Value) -> Number:
    if not isinstance(value.type, Number):
        raise OutsideSubset(f"a number is needed here, not: {value.type}")
    return value.type


def integer_type(value: Value) -> Number:
    if number_type(value) == F32:
        raise OutsideSubset("an integer is needed here. Convert the float with int32()")
    return number_type(value)


def common_type(*values: Value) -> Number:
    """The widest of the types, where a literal counts only if the others' type cannot hold it."""
    if F32 in [number_type(value) for value in values]:
        return F32
    widest = max((number_type(value) for value in values if not is_literal(value)), key=_BY_RANK.index, default=I32)
    misfits = [each for each in values if isinstance(each, Const) and each.is_literal and not widest.holds(each.value)]
    return max([widest, *(max(each.type, I64, key=_BY_RANK.index) for each in misfits)], key=_BY_RANK.index)


def convert(out: IrBuilder, value: Value, type_: Number, exact: bool = True) -> Value:
    """To another number type. If not `exact`, an integer wraps and a float is rounded."""
    if isinstance(value, Const):
        if type_ == F32:
            rounded = f32(value.value)
            if exact and rounded != value.value and not math.isnan(rounded):
                raise OutsideSubset(f"float32 cannot hold {value.value!r} exactly. Put it in f32()")
            return Const(rounded, F32)
        if math.isfinite(value.value) and (not exact or type_.holds(int(value.value))):
            return Const(type_.wrap(int(value.value)), type_)
        if value.is_literal:
            raise OutsideSubset(f"{value.value} does not fit {type_}")
    return value if number_type(value) == type_ else out.emit("convert", type_, value, exact=exact)


def coerce(out: IrBuilder, value: Value, type_: Type) -> Value:
    """The conversion that an assignment, a call or a return makes without being asked."""
    if value.type == type_ and not isinstance(value, Const):
        return value
    if not isinstance(type_, Number) or not isinstance(value.type, Number) or value.type == F32 != type_:
        raise OutsideSubset(f"{type_} is needed here, not {value.type}")
    return convert(out, value, type_)


def settle(out: IrBuilder, value: Value) -> Value:
    """Give a literal a type of its own."""
    return convert(out, value, value.type) if isinstance(value, Const) else value


def binary(out: IrBuilder, op: str, left: Value, right: Value, wrap: Number | None = None) -> Value:
    """An operation on two numbers. `wrap` is the type to which its result is about to be wrapped or rounded."""
    if isinstance(left, Const) and isinstance(right, Const) and left.is_literal and right.is_literal:
        try:
            return literal(_FOLDS[op](left.value, right.value))
        except (ArithmeticError, TypeError, ValueError) as error:
            raise OutsideSubset(str(error)) from None
    if op == "pow":
        raise OutsideSubset("** works only on literals")
    if op == "divide" or common_type(left, right) == F32:
        return _float_binary(out, op, left, right, wrap)
    wrap = None if wrap == F32 else wrap
    if op in ("shl", "shr"):
        type_ = _working_type([left, right] if integer_type(right).bits == 64 else [left], wrap)
        left, right = convert(out, left, type_, exact=wrap is None), convert(out, right, I32)
    else:
        type_ = _working_type([left, right], wrap)
        left, right = (_operand(out, each, type_, wrap) for each in (left, right))
    folded = _fold(op, left, right, type_, wrap)
    return folded or out.emit(op, type_, left, right, exact=wrap is None)


def _working_type(operands: list[Value], wrap: Number | None) -> Number:
    if wrap is None:
        return common_type(*operands)
    return max([wrap, *(number_type(each) for each in operands if not is_literal(each))], key=_BY_RANK.index)


def _operand(out: IrBuilder, value: Value, type_: Number, wrap: Number | None) -> Value:
    """Of the operation's width. It keeps its own sign, so that a negative number may be added to an unsigned one."""
    if wrap is not None:
        return convert(out, value, type_, exact=False)
    is_signed = value.value < 0 if isinstance(value, Const) else number_type(value).signed
    return convert(out, value, (I64 if type_.bits == 64 else I32) if is_signed else type_)


def _fold(op: str, left: Value, right: Value, type_: Number, wrap: Number | None) -> Value | None:
    """A result that needs no instruction. What would be a fault is left for run time, as it may never be reached."""
    if not isinstance(right, Const):
        is_neutral = op in ("add", "mul") and isinstance(left, Const) and left.value == _NEUTRAL[op]
        return right if is_neutral and right.type == type_ else None
    if not isinstance(left, Const):
        return left if _NEUTRAL.get(op) == right.value and left.type == type_ else None
    if (op in ("shl", "shr") and not 0 <= right.value < type_.bits) or (op == "div_truncating" and not right.value):
        return None
    if op in ("div", "rem") and (left.value < 0 or right.value <= 0):
        return None
    result = _FOLDS[op](left.value, right.value)
    return Const(type_.wrap(result), type_) if wrap or type_.holds(result) else None


def _float_binary(out: IrBuilder, op: str, left: Value, right: Value, wrap: Number | None) -> Value:
    if op == "divide" and not (isinstance(right, Const) and right.value):
        raise OutsideSubset("/ raises on zero. Use divide_f32, or // for integers")
    if op not in ("add", "sub", "mul", "divide"):
        raise OutsideSubset("floats have only +, -, * and divide_f32")
    if wrap != F32:
        raise OutsideSubset("this float operation is not rounded. Put it in f32()")
    return float_operation(out, "div" if op == "divide" else op, left, right)


def float_operation(out: IrBuilder, op: str, left: Value, right: Value) -> Value:
    left, right = convert(out, left, F32), convert(out, right, F32)
    if isinstance(left, Const) and isinstance(right, Const):
        return Const(f32((divide_f32 if op == "div" else _FOLDS[op])(left.value, right.value)), F32)
    return out.emit(op, F32, left, right)


def negate(out: IrBuilder, value: Value, wrap: Number | None = None) -> Value:
    if isinstance(value, Const) and value.is_literal:
        return literal(-value.value)
    if number_type(value) == F32:
        return Const(-value.value, F32) if isinstance(value, Const) else out.emit("neg", F32, value)
    if value.type == U32 and wrap in (None, F32):
        value = convert(out, value, I64)
    return binary(out, "sub", literal(0), value, wrap)


def joint_type(*values: Value) -> Number:
    """A type that holds any of the values."""
    type_ = common_type(*values)
    may_be_negative = any(each.value < 0 if isinstance(each, Const) else each.type == I32 for each in values)
    return I64 if type_ == U32 and may_be_negative else type_


def comparable(out: IrBuilder, left: Value, right: Value) -> tuple[Value, Value]:
    type_ = joint_type(left, right)
    return convert(out, left, type_), convert(out, right, type_)


def compare(out: IrBuilder, op: str, left: Value, right: Value) -> Value:
    if not (is_literal(left) and is_literal(right)):
        left, right = comparable(out, left, right)
    if isinstance(left, Const) and isinstance(right, Const):
        return literal(_FOLDS[op](left.value, right.value))
    return out.emit(op, I32, left, right)


def truth(out: IrBuilder, value: Value) -> Value:
    """An int32 that is zero only if the value is."""
    return value if value.type == I32 else compare(out, "ne", value, literal(0))


def extreme(out: IrBuilder, op: str, left: Value, right: Value) -> Value:
    """`min` or `max`, which gives its first argument if either is a NaN."""
    if is_literal(left) and is_literal(right):
        return binary(out, op, left, right)
    left, right = comparable(out, left, right)
    if isinstance(left, Const) and isinstance(right, Const):
        return Const(_FOLDS[op](left.value, right.value), left.type)
    if left.type != F32:
        return out.emit(op, left.type, left, right)
    return out.emit("select", F32, compare(out, "lt" if op == "min" else "gt", right, left), right, left)
