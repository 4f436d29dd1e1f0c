"""Arithmetic, comparisons and logic on several tensors, and casts."""

from __future__ import annotations

import math
from functools import reduce

import numpy as np

from ....graph import Tensor
from ....graph.operands import expect, number, values_of
from ...translate.activations import clip, power_of
from ...translate.layers import per_channel
from ...translate.movement import select
from ..context import Context
from ..gelu import as_gelu
from ..integers import labelled
from ..tensors import FLOAT, computed_type, file_type, require_held
from .registry import Takes, choice, imports

_ARITHMETIC = {"Add": "ADD", "Sub": "SUB", "Mul": "MUL", "Div": "DIV", "And": "LOGICAL_AND", "Or": "LOGICAL_OR"}
_OF_MANY = {"Sum": "ADD", "Mean": "ADD", "Max": "MAXIMUM", "Min": "MINIMUM"}
_COMPARISONS = {"Equal": "EQUAL", "Less": "LESS", "Greater": "GREATER", "Xor": "NOT_EQUAL"}
_COMPARISONS |= {"LessOrEqual": "LESS_EQUAL", "GreaterOrEqual": "GREATER_EQUAL"}
_LARGEST = float(np.finfo(FLOAT).max)


def one_type(*operands: Tensor) -> None:
    names = sorted({x.dtype.name for x in operands})
    expect(len(names) == 1, f"it mixes {' and '.join(names)}")


@imports(*_ARITHMETIC, takes=Takes.WIDE)
def _arithmetic(e: Context, a: Tensor, b: Tensor) -> Tensor:
    one_type(a, b)
    result = e.op(_ARITHMETIC[e.node.kind], a, b)
    return as_gelu(e, result) if e.node.kind in ("Mul", "Div") and a.dtype == FLOAT else result


@imports(*_OF_MANY, takes=Takes.WIDE)
def _of_many(e: Context, first: Tensor, *others: Tensor) -> Tensor:
    one_type(first, *others)
    result = reduce(lambda a, b: e.op(_OF_MANY[e.node.kind], a, b), others, first)
    return e.op("DIV", result, 1 + len(others)) if e.node.kind == "Mean" else result


@imports(*_COMPARISONS)
def _compare(e: Context, a: Tensor, b: Tensor) -> Tensor:
    one_type(a, b)
    return e.op(_COMPARISONS[e.node.kind], a, b, dtype=bool)


@imports("Where")
def _where(e: Context, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    one_type(if_true, if_false)
    expect(condition.dtype == bool, "its condition is no truth value")
    return select(e, condition, if_true, if_false)


@imports("Mod", takes=Takes.WIDE)
def _mod(e: Context, a: Tensor, b: Tensor, *, fmod: int = 0) -> Tensor:
    one_type(a, b)
    if not fmod:
        return e.op("FLOOR_MOD", a, b)
    return e.op("MUL", e.op("FLOOR_MOD", e.op("ABS", a), e.op("ABS", b)), e.op("SIGN", a))


@imports("Pow")
def _pow(e: Context, base: Tensor, exponent: Tensor) -> Tensor:
    if base.dtype == FLOAT:
        return power_of(e, base, e.cast(exponent, FLOAT))
    if exponent.is_constant and exponent.size == 1 and len(exponent.shape) <= len(base.shape) and number(exponent) == 2:
        return e.op("MUL", base, base)
    with np.errstate(all="ignore"):  # float32 would lose digits of integers, so only the host raises them
        whole = e.op("POW", e.constant(values_of(base), np.float64), e.constant(values_of(exponent), np.float64))
    return e.cast(whole, base.dtype)


@imports("PRelu")
def _prelu(e: Context, x: Tensor, slope: Tensor) -> Tensor:
    is_per_channel = e.node.opset < 7 and len(slope.shape) == 1 < len(x.shape)
    return e.op("PRELU", x, per_channel(e, slope, x, 1) if is_per_channel else slope)


@imports("Clip", takes=Takes.WIDE)
def _clip(e: Context, x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    if x.dtype == FLOAT and all(bound.is_constant for bound in (min, max) if bound):
        low, high = number(min) if min else -math.inf, number(max) if max else math.inf
        if low <= high and (high < _LARGEST or low == 0) and low > -_LARGEST:
            return clip(e, x, low, high if high < _LARGEST else math.inf)
    for kind, bound in (("MAXIMUM", min), ("MINIMUM", max)):
        x = e.op(kind, x, e.cast(e.reshape(bound, ()), x.dtype)) if bound else x
    return x


@imports("Cast", takes=Takes.ANYTHING)
def _cast(e: Context, x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    """The other attributes concern only 8-bit floats."""
    return _as_type(e, x, computed_type(file_type(to)))


@imports("CastLike", takes=Takes.ANYTHING)
def _cast_like(e: Context, x: Tensor, like: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return _as_type(e, x, like.dtype)


def _as_type(e: Context, x: Tensor, dtype: np.dtype[np.generic]) -> Tensor:
    if not (x.is_constant and x.dtype.name == "bfloat16"):  # weights may be stored so
        require_held(x.dtype)
    return x if x.dtype == require_held(dtype) else e.cast(labelled(e, x, None), dtype)


@imports("Dropout", takes=Takes.ANYTHING)
def _dropout(
    e: Context, x: Tensor, ratio: Tensor | None = None, training: Tensor | None = None, *, seed: int = 0
) -> list[Tensor | None]:
    if training and number(training) and (not ratio or number(ratio)):
        choice("mode", "training", "inference")
    return [x, e.constant(np.ones(x.shape, bool)) if e.wants(1) else None]
