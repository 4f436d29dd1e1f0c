"""Functions of one value."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....graph import Tensor
from ....graph.operands import expect
from ...translate.activations import elu, erf, softplus, softsign
from ...translate.movement import select
from ..context import Context
from ..gelu import noted_erf
from ..tensors import FLOAT
from .registry import Takes, choice, imports

_OF_ANY_NUMBER = {"Abs": "ABS", "Neg": "NEG", "Sign": "SIGN", "Not": "LOGICAL_NOT"}
_OF_FLOATS = {name: name.upper() for name in ("Ceil", "Cos", "Exp", "Floor", "Log", "Round", "Sin", "Sqrt", "Tanh")}
_OF_FLOATS |= {"Sigmoid": "LOGISTIC", "HardSwish": "HARD_SWISH"}


def _cosh(e: Context, x: Tensor) -> Tensor:
    return e.op("MUL", e.op("ADD", e.op("EXP", x), e.op("EXP", e.op("NEG", x))), 0.5)


def _log1p(e: Context, x: Tensor) -> Tensor:
    """The quotient makes up for what the sum loses of a small `x`."""
    total = e.op("ADD", x, 1.0)
    kept = e.op("SUB", total, 1.0)
    factor = select(e, e.op("EQUAL", kept, x, dtype=bool), e.constant(1, FLOAT), e.op("DIV", x, kept))
    return select(e, e.op("EQUAL", total, 1.0, dtype=bool), x, e.op("MUL", e.op("LOG", total), factor))


def _expm1(e: Context, x: Tensor) -> Tensor:
    return e.op("MUL", e.op("TANH", e.op("MUL", x, 0.5)), e.op("ADD", e.op("EXP", x), 1.0))


def _asinh(e: Context, x: Tensor) -> Tensor:
    square = e.op("SQUARE", x)
    rest = e.op("DIV", square, e.op("ADD", e.op("SQRT", e.op("ADD", square, 1.0)), 1.0))
    return e.op("MUL", _log1p(e, e.op("ADD", e.op("ABS", x), rest)), e.op("SIGN", x))


def _cosine_from_sine(e: Context, x: Tensor) -> Tensor:
    return e.op("SQRT", e.op("MUL", e.op("SUB", 1.0, x), e.op("ADD", x, 1.0)))


_COMPOSED: dict[str, Callable[[Context, Tensor], Tensor]] = {
    "Acos": lambda e, x: e.op("ATAN2", _cosine_from_sine(e, x), x),
    "Acosh": lambda e, x: e.op("LOG", e.op("ADD", x, e.op("SQRT", e.op("SUB", e.op("SQUARE", x), 1.0)))),
    "Asin": lambda e, x: e.op("ATAN2", x, _cosine_from_sine(e, x)),
    "Asinh": _asinh,
    "Atan": lambda e, x: e.op("ATAN2", x, 1.0),
    "Atanh": lambda e, x: e.op("MUL", _log1p(e, e.op("DIV", e.op("ADD", x, x), e.op("SUB", 1.0, x))), 0.5),
    "Cosh": _cosh,
    "Erf": noted_erf,
    "Erfc": lambda e, x: e.op("SUB", 1.0, erf(e, x)),  # not ONNX's, but tf2onnx writes it
    "Expm1": _expm1,
    "IsNaN": lambda e, x: e.op("NOT_EQUAL", x, x, dtype=bool),
    "Log1p": _log1p,
    "Mish": lambda e, x: e.op("MUL", x, e.op("TANH", softplus(e, x))),
    "Reciprocal": lambda e, x: e.op("DIV", 1.0, x),
    "Sinh": lambda e, x: e.op("MUL", e.op("TANH", x), _cosh(e, x)),
    "Softplus": softplus,
    "Softsign": softsign,
    "Tan": lambda e, x: e.op("DIV", e.op("SIN", x), e.op("COS", x)),
}


def real(x: Tensor) -> Tensor:
    expect(x.dtype == FLOAT, f"'{x.name}' holds {x.dtype.name}, not floats")
    return x


@imports(*_OF_ANY_NUMBER, takes=Takes.WIDE)
def _of_any_number(e: Context, x: Tensor) -> Tensor:
    return e.op(_OF_ANY_NUMBER[e.node.kind], x)


def _function_of_floats(kind: str) -> Callable[[Context, Tensor], Tensor]:
    def importer(e: Context, x: Tensor) -> Tensor:
        return _COMPOSED[kind](e, real(x)) if kind in _COMPOSED else e.op(_OF_FLOATS[kind], real(x))

    return importer


for _kind in (*_OF_FLOATS, *_COMPOSED):
    imports(_kind)(_function_of_floats(_kind))


@imports("Relu", takes=Takes.WIDE)
def _relu(e: Context, x: Tensor) -> Tensor:
    return e.op("RELU", x) if x.dtype == FLOAT else e.op("MAXIMUM", x, 0)


@imports("LeakyRelu")
def _leaky_relu(e: Context, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    return e.op("LEAKY_RELU", real(x), alpha=alpha)


@imports("ThresholdedRelu")
def _thresholded_relu(e: Context, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return select(e, e.op("GREATER", real(x), alpha, dtype=bool), x, e.constant(0, FLOAT))


@imports("Elu")
def _elu(e: Context, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return elu(e, real(x), alpha)


@imports("Selu")
def _selu(e: Context, x: Tensor, *, alpha: float = 1.67326324, gamma: float = 1.05070099) -> Tensor:
    return e.op("MUL", elu(e, real(x), alpha), gamma)


@imports("Celu")
def _celu(e: Context, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    below = e.op("MUL", _expm1(e, e.op("DIV", e.op("MINIMUM", real(x), 0.0), alpha)), alpha)
    return e.op("ELU", x) if alpha == 1 else e.op("ADD", e.op("RELU", x), below)


@imports("HardSigmoid")
def _hard_sigmoid(e: Context, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return e.op("RELU_0_TO_1", e.op("ADD", e.op("MUL", real(x), alpha), beta))


@imports("Swish")
def _swish(e: Context, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return e.op("MUL", real(x), e.op("LOGISTIC", x if alpha == 1 else e.op("MUL", x, alpha)))


@imports("Gelu", "com.microsoft.Gelu")
def _gelu(e: Context, x: Tensor, *, approximate: str = "none") -> Tensor:
    choice("approximation", approximate, "none", "tanh")
    return e.op("GELU", real(x), approximate=approximate == "tanh")


@imports("IsInf")
def _is_infinite(e: Context, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    wanted = -math.inf if detect_negative else math.nan, math.inf if detect_positive else math.nan
    return e.op("LOGICAL_OR", *(e.op("EQUAL", real(x), value, dtype=bool) for value in wanted))
