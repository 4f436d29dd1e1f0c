"""The functions that the translator knows by name, and for which it emits the machine's own operations."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial, reduce
from inspect import signature
from typing import Any, Protocol

from tinyarena.kernels import subset

from .. import intrinsics
from ..ir import F32, I8, I16, I32, I64, U8, U32, U64, Const, Number, Pointer, Value
from . import arithmetic
from .arithmetic import coerce, convert, integer_type, literal, number_type
from .builder import IrBuilder
from .source import NUMBER_NAMES, OutsideSubset

_WRAPS: dict[Any, Number] = {
    subset.wrap_i8: I8,
    subset.wrap_i16: I16,
    subset.wrap_i32: I32,
    subset.wrap_u32: U32,
    subset.wrap_i64: I64,
    subset.wrap_u64: U64,
    subset.f32: F32,
}


class Scope(Protocol):
    out: IrBuilder

    def value(self, node: ast.expr, wrap: Number | None = None) -> Value: ...


def call_primitive(scope: Scope, callee: Any, node: ast.Call) -> list[Value] | None:
    """The call's results, or None if it calls no primitive."""
    if callee in _WRAPS or callee in (int, float):
        if len(node.args) != 1 or node.keywords:
            raise OutsideSubset(f"{callee.__name__} takes one argument")
        return [_wrap(scope, _WRAPS[callee], node.args[0]) if callee in _WRAPS else _cast(scope, callee, node)]
    if callee not in _OPERATIONS:
        return None
    arguments = [scope.value(each) for each in node.args]
    try:
        signature(_OPERATIONS[callee]).bind(scope.out, *arguments, **{each.arg or "": 0 for each in node.keywords})
    except TypeError as error:
        raise OutsideSubset(f"{callee.__name__}: {error}") from None
    result = _OPERATIONS[callee](scope.out, *arguments)
    return [] if result is None else [result]


def _wrap(scope: Scope, type_: Number, argument: ast.expr) -> Value:
    working = I32 if type_.bits < 32 else type_
    value = scope.value(argument, working)
    if type_ != F32:
        integer_type(value)
    value = convert(scope.out, value, working, exact=False)
    if working == type_:
        return value
    if isinstance(value, Const):
        return Const(type_.wrap(value.value), I32)
    return scope.out.emit("extend", I32, value, detail=type_.bits)


def _cast(scope: Scope, callee: Any, node: ast.Call) -> Value:
    match node.args[0]:
        case ast.Constant("inf" | "-inf" | "nan" as text) if callee is float:
            return literal(float(text))
    value = scope.value(node.args[0])
    name = ast.unparse(node.func).rpartition(".")[2]
    if name == "int" and number_type(value) != F32:
        return value
    return convert(scope.out, value, F32 if callee is float else NUMBER_NAMES.get(name, I32))


def _extreme(op: str, out: IrBuilder, first: Value, second: Value, *more: Value) -> Value:
    return reduce(partial(arithmetic.extreme, out, op), (second, *more), first)


def _absolute(out: IrBuilder, value: Value) -> Value:
    if number_type(value) == F32:
        return (
            Const(abs(value.value), F32, value.is_literal) if isinstance(value, Const) else out.emit("abs", F32, value)
        )
    return arithmetic.extreme(out, "max", value, arithmetic.negate(out, value)) if number_type(value).signed else value


def _divide_truncating(out: IrBuilder, dividend: Value, divisor: Value) -> Value:
    dividend, divisor = arithmetic.comparable(out, dividend, divisor)
    return arithmetic.binary(out, "div_truncating" if integer_type(dividend).signed else "div", dividend, divisor)


def _leading_zeros(out: IrBuilder, value: Value) -> Value:
    integer_type(value)
    if isinstance(value, Const):
        return Const(subset.leading_zeros(value.value), I32)
    return out.emit("clz", I32, convert(out, value, I32, exact=False))


def _array_type(array: Value) -> Pointer:
    if not isinstance(array.type, Pointer):
        raise OutsideSubset(f"an array is needed here, not {array.type}")
    return array.type


def _view(type_: Pointer, out: IrBuilder, array: Value) -> Value:
    _array_type(array)
    return out.emit("move", type_, array)


def _stack_words(out: IrBuilder, count: Value) -> Value:
    if not isinstance(count, Const):
        raise OutsideSubset("the number of words must be a constant")
    return out.emit("stack", Pointer(I32), detail=count.value)


_OPERATIONS: dict[Any, Callable[..., Value | None]] = {
    min: partial(_extreme, "min"),
    max: partial(_extreme, "max"),
    abs: _absolute,
    bool: lambda out, value: arithmetic.compare(out, "ne", value, literal(0)),
    subset.divide_truncating: _divide_truncating,
    subset.leading_zeros: _leading_zeros,
    subset.divide_f32: lambda out, dividend, divisor: arithmetic.float_operation(out, "div", dividend, divisor),
    subset.sqrt_f32: lambda out, value: out.emit("sqrt", F32, coerce(out, value, F32)),
    subset.float_to_bits: lambda out, value: out.emit("reinterpret", I32, coerce(out, value, F32)),
    subset.bits_to_float: lambda out, bits: out.emit("reinterpret", F32, coerce(out, bits, I32)),
    intrinsics.advance: lambda out, array, by: out.emit("advance", _array_type(array), array, coerce(out, by, I32)),
    intrinsics.as_int8: partial(_view, Pointer(I8)),
    intrinsics.as_uint8: partial(_view, Pointer(U8)),
    intrinsics.as_int16: partial(_view, Pointer(I16)),
    intrinsics.as_int32: partial(_view, Pointer(I32)),
    intrinsics.as_unaligned_int32: partial(_view, Pointer(I32, is_aligned=False)),
    intrinsics.stack_words: _stack_words,
    intrinsics.store_address: lambda out, words, at, array: out.perform(
        "store_address", words, coerce(out, at, I32), array
    ),
}
