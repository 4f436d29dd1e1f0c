"""Elementwise arithmetic, activations and reductions."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from ....graph import Operator, Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import axis_of, integer, integers
from ...translate import activations, layers, movement
from ...translate.expander import Expander
from ..nodes import Node
from .registry import imports

_SAME_OPERANDS = {
    **activations.SAME_OPERANDS,
    **{name: name.upper() for name in ("Add", "Sub", "Mul", "Div", "Elu", "Exp", "Relu", "Relu6", "Tanh")},
    "AddV2": "ADD",
    "TruncateDiv": "DIV",
    "Rint": "ROUND",
    "Sigmoid": "LOGISTIC",
}
_COMPOSED: dict[str, Callable[..., Tensor]] = {
    **activations.COMPOSED,
    "Erfc": lambda e, x: e.op("SUB", 1.0, activations.erf(e, x)),
    "Expm1": lambda e, x: e.op("SUB", e.op("EXP", x), 1.0),
    "Inv": activations.COMPOSED["Reciprocal"],
    "Selu": activations.selu,
    "Sign": activations.sign,
    "Softplus": activations.softplus,
    "Softsign": activations.softsign,
}
_REDUCTIONS = {
    "Mean": "MEAN",
    "Sum": "SUM",
    "Max": "REDUCE_MAX",
    "Min": "REDUCE_MIN",
    "Prod": "REDUCE_PROD",
    "All": "REDUCE_ALL",
    "Any": "REDUCE_ANY",
}


@imports(*_SAME_OPERANDS)
def _renamed(e: Expander, node: Node, x: Tensor, *others: Tensor) -> Tensor:
    return e.op(_SAME_OPERANDS[node.kind], x, *others)


@imports(*activations.COMPARISONS)
def _comparison(e: Expander, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return e.op(activations.COMPARISONS[node.kind], a, b, dtype=bool)


@imports(*_COMPOSED)
def _composed(e: Expander, node: Node, x: Tensor) -> Tensor:
    return _COMPOSED[node.kind](e, x)


@imports("Pow")
def _power(e: Expander, node: Node, x: Tensor, exponent: Tensor) -> Tensor:
    return activations.power_of(e, x, exponent)


@imports("Atan2")
def _angle(e: Expander, node: Node, y: Tensor, x: Tensor) -> Tensor:
    return e.op("ATAN2", y, x)


@imports("AddN")
def _add_n(e: Expander, node: Node, first: Tensor, *terms: Tensor) -> Tensor:
    return reduce(lambda total, term: e.op("ADD", total, term), terms, first)


@imports("DivNoNan")
def _divide_or_zero(e: Expander, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return movement.select(e, e.op("EQUAL", b, 0, dtype=bool), e.constant(0, a.dtype), e.op("DIV", a, b))


@imports("LeakyRelu")
def _leaky_relu(e: Expander, node: Node, x: Tensor) -> Tensor:
    return e.op("LEAKY_RELU", x, alpha=node.real("alpha", 0.2))


@imports("ClipByValue")
def _clip(e: Expander, node: Node, x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return e.op("MAXIMUM", e.op("MINIMUM", x, high), low)


@imports("Select", "SelectV2")
def _select(e: Expander, node: Node, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    """In Select, a vector of conditions goes along the first axis."""
    along_first = layers.per_channel(e, condition, if_true, 0) if if_true.shape and node.kind == "Select" else condition
    return movement.select(e, along_first, if_true, if_false)


@imports("Cast")
def _cast(e: Expander, node: Node, x: Tensor) -> Tensor:
    if node.dtype("DstT").kind in "Oc":
        raise Unsupported("it casts to a type that holds no real numbers", CUT_IT_OFF)
    return e.cast(x, node.dtype("DstT"))


@imports("Softmax", "LogSoftmax")
def _softmax(e: Expander, node: Node, x: Tensor) -> Tensor:
    return layers.softmax(e, x, -1, "SOFTMAX" if node.kind == "Softmax" else "LOG_SOFTMAX")


@imports(*_REDUCTIONS)
def _reduction(e: Expander, node: Node, x: Tensor, axes: Tensor) -> Tensor:
    return layers.reduce(e, _REDUCTIONS[node.kind], x, integers(axes), node.flag("keep_dims"))


@imports("ArgMax", "ArgMin")
def _arg_extreme(e: Expander, node: Node, x: Tensor, axis: Tensor) -> Tensor:
    dtype = node.dtype("output_type") if "output_type" in node.attributes else np.dtype(np.int64)
    at = e.constant(axis_of(x, integer(axis)), np.int32)
    return e.op("ARG_MAX" if node.kind == "ArgMax" else "ARG_MIN", x, at, dtype=dtype, output_type=dtype.name.upper())


@imports("Cumsum")
def _cumulative_sum(e: Expander, node: Node, x: Tensor, axis: Tensor) -> Tensor:
    at = e.constant(axis_of(x, integer(axis)), np.int32)
    return e.op("CUMSUM", x, at, exclusive=node.flag("exclusive"), reverse=node.flag("reverse"))


@imports("TopKV2")
def _top(e: Expander, node: Node, x: Tensor, count: Tensor) -> list[Tensor]:
    values, indices = (Tensor(node.name, dtype, (), has_shape=False) for dtype in (x.dtype, np.dtype(np.int32)))
    return e.keep(Operator("TOPK_V2", [x, count], [values, indices]))
