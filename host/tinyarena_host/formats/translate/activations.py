"""Functions of one value that the graph has no operator for, built from those that it has."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...graph import Array, Tensor
from ...graph.arithmetic import ACTIVATION_LIMITS
from ...graph.operands import expect, number
from .expander import Expander

_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772
_LARGEST_MULTIPLIED_POWER = 16

# erf(x) = tanh(x * polynomial(x * x)) to within 1e-5: a least-squares fit up to the point where erf is 1 in float32.
_ERF_POLYNOMIAL = (1.128338, 0.10306383, -0.000685071, -0.00033030256, 2.1215381e-05)
_ERF_SATURATES = 4.0


def clip(e: Expander, x: Tensor, low: float, high: float) -> Tensor:
    named = {ACTIVATION_LIMITS[kind]: kind for kind in ("RELU", "RELU6", "RELU_N1_TO_1")}.get((low, high))
    if named and x.dtype.kind == "f":
        return e.op(named, x)
    return e.op("MAXIMUM", e.op("MINIMUM", x, high), low)


def softplus(e: Expander, x: Tensor) -> Tensor:
    """max(x, 0) + log(1 + exp(-|x|)), which cannot overflow."""
    decay = e.op("EXP", e.op("NEG", e.op("ABS", x)))
    return e.op("ADD", e.op("RELU", x), e.op("LOG", e.op("ADD", decay, 1.0)))


def softsign(e: Expander, x: Tensor) -> Tensor:
    return e.op("DIV", x, e.op("ADD", e.op("ABS", x), 1.0))


def elu(e: Expander, x: Tensor, alpha: float) -> Tensor:
    unit = e.op("ELU", x)
    return unit if alpha == 1 else e.op("LEAKY_RELU", unit, alpha=alpha)


def selu(e: Expander, x: Tensor) -> Tensor:
    return e.op("MUL", elu(e, x, _SELU_ALPHA), _SELU_SCALE)


def swish(e: Expander, x: Tensor) -> Tensor:
    return e.op("MUL", x, e.op("LOGISTIC", x))


def hard_sigmoid(e: Expander, x: Tensor) -> Tensor:
    return e.op("MUL", e.op("RELU6", e.op("ADD", x, 3.0)), 1 / 6)


def above(e: Expander, x: Tensor, threshold: float) -> Tensor:
    """One where `x` exceeds the threshold, and zero elsewhere."""
    return e.cast(e.op("GREATER", x, threshold, dtype=bool), x.dtype)


def sign(e: Expander, x: Tensor) -> Tensor:
    return e.op("SUB", above(e, x, 0), e.cast(e.op("LESS", x, 0, dtype=bool), x.dtype))


def erf(e: Expander, x: Tensor) -> Tensor:
    bounded = clip(e, x, -_ERF_SATURATES, _ERF_SATURATES)
    squared = e.op("SQUARE", bounded)
    *lower, highest = _ERF_POLYNOMIAL
    total = e.constant(highest, x.dtype)
    for coefficient in reversed(lower):
        total = e.op("ADD", e.op("MUL", squared, total), coefficient)
    return e.op("TANH", e.op("MUL", bounded, total))


def fake_quantise(e: Expander, x: Tensor, low: Array, high: Array, bits: int, is_narrow: bool) -> Tensor:
    """Round to a grid that is nudged to hold zero."""
    expect(2 <= bits <= 16 and np.all(low < high), "its range is empty, or its number of bits is not from 2 to 16")
    first, last = np.float32(is_narrow), np.float32(2**bits - 1)
    step = (high - low) / (last - first)
    zero = np.floor(np.clip(first - low / step, first, last) + np.float32(0.5))
    start, end = e.constant((first - zero) * step), e.constant((last - zero) * step)
    shifted = e.op("SUB", e.op("MAXIMUM", e.op("MINIMUM", x, end), start), start)
    level = e.op("FLOOR", e.op("ADD", e.op("MUL", shifted, e.constant(1 / step, np.float32)), 0.5))
    return e.op("ADD", e.op("MUL", level, e.constant(step)), start)


def power(e: Expander, x: Tensor, exponent: float) -> Tensor:
    if exponent in (0.5, -0.5, 2):
        return e.op({0.5: "SQRT", -0.5: "RSQRT", 2: "SQUARE"}[exponent], x)
    if not float(exponent).is_integer():
        return e.op("EXP", e.op("MUL", e.op("LOG", x), exponent))
    if not 0 < abs(exponent) <= _LARGEST_MULTIPLIED_POWER:
        return e.op("POW", x, exponent)
    product = x  # unlike the logarithm, this is right for a negative base
    for _ in range(abs(int(exponent)) - 1):
        product = e.op("MUL", product, x)
    return product if exponent > 0 else e.op("DIV", 1.0, product)


def power_of(e: Expander, x: Tensor, exponent: Tensor) -> Tensor:
    if exponent.data is not None and exponent.size == 1 and len(exponent.shape) <= len(x.shape):
        return power(e, x, float(number(exponent)))
    return e.op("POW", x, exponent)


# Both formats use these names.
SAME_OPERANDS = {
    **{name: name.upper() for name in ("Abs", "Ceil", "Cos", "Floor", "Log", "Maximum", "Minimum", "Neg", "Round")},
    **{name: name.upper() for name in ("Rsqrt", "Sin", "Sqrt", "Square")},
    "RealDiv": "DIV",
    "FloorDiv": "FLOOR_DIV",
    "FloorMod": "FLOOR_MOD",
    "SquaredDifference": "SQUARED_DIFFERENCE",
    "LogicalAnd": "LOGICAL_AND",
    "LogicalNot": "LOGICAL_NOT",
    "LogicalOr": "LOGICAL_OR",
}
COMPARISONS = {
    "Equal": "EQUAL",
    "NotEqual": "NOT_EQUAL",
    "Less": "LESS",
    "LessEqual": "LESS_EQUAL",
    "Greater": "GREATER",
    "GreaterEqual": "GREATER_EQUAL",
}
COMPOSED: dict[str, Callable[[Expander, Tensor], Tensor]] = {
    "Erf": erf,
    "Log1p": lambda e, x: e.op("LOG", e.op("ADD", x, 1.0)),
    "Reciprocal": lambda e, x: e.op("DIV", 1.0, x),
}
