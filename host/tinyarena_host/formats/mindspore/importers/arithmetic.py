"""Elementwise arithmetic, activations and reductions."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from ....graph import Quantisation, Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import axis_of, expect, integer, integers, number
from ...translate import activations, layers, movement
from ...translate.expander import Expander
from ..nodes import Node
from .registry import imports

_SAME_OPERANDS = {
    **activations.SAME_OPERANDS,
    **{f"{name}Fusion": name.upper() for name in ("Add", "Sub", "Mul", "Div")},
}
_PLAIN_ACTIVATIONS = {"RELU": "RELU", "RELU6": "RELU6", "RELU1": "RELU_N1_TO_1", "ABS": "ABS", "HSWISH": "HARD_SWISH"}
_ACTIVATIONS: dict[str, Callable[[Expander, Tensor, Node], Tensor]] = {
    "NONE": lambda e, x, node: x,
    "LINEAR": lambda e, x, node: x,
    "SIGMOID": lambda e, x, node: _bounded(e, "LOGISTIC", x),
    "TANH": lambda e, x, node: _bounded(e, "TANH", x),
    "ELU": lambda e, x, node: activations.elu(e, x, node["alpha"]),
    "LEAKY_RELU": lambda e, x, node: e.op("LEAKY_RELU", x, alpha=node["alpha"]),
    "HARD_TANH": lambda e, x, node: activations.clip(e, x, node["min"], node["max"]),
    "THRESHOLDRELU": lambda e, x, node: e.op("MUL", x, activations.above(e, x, node["alpha"])),
    "GELU": lambda e, x, node: e.op("GELU", x, approximate=bool(node.attributes.get("approximate"))),
    "HSIGMOID": lambda e, x, node: activations.hard_sigmoid(e, x),
    "SELU": lambda e, x, node: activations.selu(e, x),
    "SIGN": lambda e, x, node: activations.sign(e, x),
    "SOFTPLUS": lambda e, x, node: activations.softplus(e, x),
    "SOFTSIGN": lambda e, x, node: activations.softsign(e, x),
    "SWISH": lambda e, x, node: activations.swish(e, x),
}
_REDUCTIONS = {"MEAN": "MEAN", "MAX": "REDUCE_MAX", "MIN": "REDUCE_MIN", "PROD": "REDUCE_PROD", "ALL": "REDUCE_ALL"}
_SUMMED = {"SUM": None, "SUM_SQUARE": "SQUARE", "L2": "SQUARE", "ABSOLUTE_SUM": "ABS"}


def _fixed_range(kind: str, x: Tensor) -> Quantisation | None:
    """TFLite's integer kernels for bounded functions have one output range. The result is rescaled afterwards."""
    if not x.quantisation:
        return None
    lowest = int(np.iinfo(x.dtype).min)
    return (
        Quantisation.per_tensor(1 / 128, lowest + 128) if kind == "TANH" else Quantisation.per_tensor(1 / 256, lowest)
    )


def _bounded(e: Expander, kind: str, x: Tensor) -> Tensor:
    return e.emit(kind, [x], x.dtype, _fixed_range(kind, x), {})[0]


@imports("Activation")
def activated(e: Expander, node: Node, x: Tensor) -> Tensor:
    """Apply the node's activation, if it has one. The simplifier fuses it into the layer."""
    name = node.attributes.get("activation", "NONE")
    if name in _PLAIN_ACTIVATIONS:
        return e.op(_PLAIN_ACTIVATIONS[name], x)
    needs_parameters = name in ("ELU", "LEAKY_RELU", "HARD_TANH", "THRESHOLDRELU") and node.kind != "Activation"
    if name not in _ACTIVATIONS or needs_parameters:
        raise Unsupported(f"the activation {name} is not supported", CUT_IT_OFF)
    return _ACTIVATIONS[name](e, x, node)


def fused(e: Expander, node: Node, layer: Callable[[str], Tensor]) -> Tensor:
    """The result of a layer that can apply the simplest activations itself."""
    name = node.attributes.get("activation", "NONE")
    return layer(name) if name in ("RELU", "RELU6") else activated(e, node, layer("NONE"))


@imports(*_SAME_OPERANDS)
def _renamed(e: Expander, node: Node, x: Tensor, *others: Tensor) -> Tensor:
    kind = _SAME_OPERANDS[node.kind]
    if "activation" not in node.attributes:
        return e.op(kind, x, *others)
    return fused(e, node, lambda name: e.op(kind, x, *others, fused_activation_function=name))


@imports(*activations.COMPARISONS)
def _comparison(e: Expander, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return e.op(activations.COMPARISONS[node.kind], a, b, dtype=bool)


@imports(*activations.COMPOSED)
def _composed(e: Expander, node: Node, x: Tensor) -> Tensor:
    return activations.COMPOSED[node.kind](e, x)


@imports("AddN", "Eltwise")
def _combine(e: Expander, node: Node, first: Tensor, *terms: Tensor) -> Tensor:
    return reduce(lambda total, term: e.op(node.attributes.get("mode", "ADD"), total, term), terms, first)


@imports("Select", "Where")
def _select(e: Expander, node: Node, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    return movement.select(e, condition, if_true, if_false)


@imports("Elu", "LeakyRelu")
def _sloped(e: Expander, node: Node, x: Tensor) -> Tensor:
    return _ACTIVATIONS["ELU" if node.kind == "Elu" else "LEAKY_RELU"](e, x, node)


@imports("Clip")
def _clip(e: Expander, node: Node, x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return activations.clip(e, x, number(low) if low else node["min"], number(high) if high else node["max"])


def _linear(e: Expander, x: Tensor, scale: float, shift: float) -> Tensor:
    scaled = x if scale == 1 else e.op("MUL", x, scale)
    return e.op("ADD", scaled, shift) if shift else scaled


@imports("PowFusion")
def _power(e: Expander, node: Node, x: Tensor, exponent: Tensor) -> Tensor:
    return activations.power_of(e, _linear(e, x, node["scale"], node["shift"]), exponent)


@imports("ExpFusion")
def _exponential(e: Expander, node: Node, x: Tensor) -> Tensor:
    expect(node["base"] == -1 or node["base"] > 0, f"its base is {node['base']}")
    rate = 1 if node["base"] == -1 else math.log(node["base"])
    return e.op("EXP", _linear(e, x, node["scale"] * rate, node["shift"] * rate))


@imports("Softmax")
def _softmax(e: Expander, node: Node, x: Tensor) -> Tensor:
    axis, *others = node["axes"] or [-1]
    expect(not others, "it has several axes")
    e.quantisation = _fixed_range("SOFTMAX", x)
    return layers.softmax(e, x, axis)


@imports("LogSoftmax")
def _log_softmax(e: Expander, node: Node, x: Tensor) -> Tensor:
    return layers.softmax(e, x, node["axis"], "LOG_SOFTMAX")


@imports("ReduceFusion")
def _reduction(e: Expander, node: Node, x: Tensor, listed: Tensor | None = None) -> Tensor:
    mode, axes = node["mode"], integers(listed) if listed else []
    if node["to_end"] or not axes:
        axes = list(range(axis_of(x, axes[0]) if axes else 0, len(x.shape)))
    if mode not in _REDUCTIONS and mode not in _SUMMED:
        raise Unsupported(f"the reduction {mode} is not supported", CUT_IT_OFF)
    before = _SUMMED.get(mode)
    result = layers.reduce(e, _REDUCTIONS.get(mode, "SUM"), e.op(before, x) if before else x, axes, node["keep_dims"])
    result = e.op("SQRT", result) if mode == "L2" else result
    return _linear(e, result, node["factor"] or 1, 0) if node["to_end"] else result


@imports("ArgMaxFusion", "ArgMinFusion")
def _arg_extreme(e: Expander, node: Node, x: Tensor) -> list[Tensor]:
    if node["top_k"] > 1:
        raise Unsupported("it finds several extremes, and only one is supported", CUT_IT_OFF)
    extreme, axis = node.kind[3:6].upper(), axis_of(x, node["axis"])
    shape = [*x.shape[:axis], *[1] * node["keep_dims"], *x.shape[axis + 1 :]]
    index = e.emit(
        f"ARG_{extreme}", [x, e.constant(axis, np.int32)], np.dtype(np.int32), None, {"output_type": "INT32"}
    )
    value = e.move(f"REDUCE_{extreme}", x, [axis], keep_dims=False)
    wanted = [value] if node["gives_value"] and len(node.outputs) == 1 else [*index, value]
    return [e.reshape(result, shape) for result in wanted]


@imports("CumSum")
def _cumulative_sum(e: Expander, node: Node, x: Tensor, axis: Tensor) -> Tensor:
    at = e.constant(axis_of(x, integer(axis)), np.int32)
    return e.op("CUMSUM", x, at, exclusive=bool(node["exclusive"]), reverse=bool(node["reverse"]))
