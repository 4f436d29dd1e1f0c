"""The operators and simple functions of numpy, PyTorch and TensorFlow, as far as a recipe can follow them."""

from __future__ import annotations

import ast
import math
import operator
from dataclasses import dataclass, replace
from typing import Any

from . import parts
from .arguments import Refused, imitates, is_number, real, require
from .recipe import Recipe, Samples
from .tensorflow import tensordot

_ON_NUMBERS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: math.pow,
}


@dataclass(frozen=True)
class _Peak:
    kind: str


def _everywhere(*names: str) -> list[str]:
    return [f"{library}.{name}" for library in ("np", "torch", "tf") for name in names]


def combine(kind: type[ast.operator], left: Any, right: Any) -> Any:
    if kind is ast.MatMult:
        return tensordot(left, right)
    if kind in _ON_NUMBERS and is_number(left) and is_number(right):
        return _ON_NUMBERS[kind](float(left), float(right))
    if kind in (ast.Add, ast.Mult) and is_number(left):
        left, right = right, left
    if kind in (ast.Sub, ast.Div) and is_number(right):
        kind, right = (ast.Add, -right) if kind is ast.Sub else (ast.Mult, 1 / right)
    if isinstance(left, Samples) and kind is ast.Div and isinstance(right, _Peak):
        return replace(left, peak=right.kind)
    if isinstance(left, Samples) and kind is ast.Mult and is_number(right):
        return replace(left, gain=left.gain * real("the samples' factor", right, 1e-10, 1e10))
    if isinstance(left, Recipe) and is_number(right) and kind in (ast.Add, ast.Mult, ast.Pow):
        return left.raised(right) if kind is ast.Pow else left.scaled(*((1, right) if kind is ast.Add else (right, 0)))
    raise Refused("that arithmetic is not supported")


@imitates(*_everywhere("abs"))
def absolute(x: Any = None) -> Samples | Recipe:
    return replace(x, is_rectified=True) if isinstance(x, Samples) else parts.magnitudes(parts.features(x))


@imitates(*_everywhere("square"))
def square(x: Any = None) -> Recipe:
    return parts.features(x).raised(2)


@imitates("np.power", "torch.pow", "tf.pow")
def power(x: Any = None, exponent: Any = None) -> Any:
    return combine(ast.Pow, x, exponent)


@imitates("int")
def truncated(x: Any = None) -> int:
    return int(real("the argument", x, -1e9, 1e9))


@imitates("np.max", "torch.max", "tf.reduce_max")
def peak(x: Any = None) -> _Peak:
    require(x in (Samples(), Samples(is_rectified=True)), "only the samples can be divided by their maximum")
    return _Peak("absolute" if x.is_rectified else "signed")


@imitates(*_everywhere("maximum"), "torch.clamp")
def maximum(x: Any = None, min: Any = None) -> Recipe:
    x, min = (min, x) if is_number(x) else (x, min)
    return parts.features(x).at_least(real("min", min, 0, 1e30))


@imitates(*_everywhere("log"))
def log(x: Any = None) -> Any:
    return math.log(real("the argument", x, 1e-300, 1e300)) if is_number(x) else parts.features(x).logarithm()


@imitates(*_everywhere("log1p"))
def log1p(x: Any = None) -> Any:
    return log(combine(ast.Add, x, 1))


@imitates("np.log2", "torch.log2")
def log2(x: Any = None) -> Any:
    return combine(ast.Div, log(x), math.log(2))


@imitates("np.log10", "torch.log10")
def log10(x: Any = None) -> Any:
    return combine(ast.Div, log(x), math.log(10))
