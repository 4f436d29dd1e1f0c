"""Translates one node: decides what its constants mean, and whether it runs in integers."""

from __future__ import annotations

import re
from collections.abc import Sequence

import numpy as np

from ...graph import Tensor
from ...graph.errors import CUT_IT_OFF, Unsupported
from ...graph.operands import expect, integer
from ..translate.expander import Expander
from .importers import IMPORTERS
from .importers.conversion import dequantised, requantised
from .nodes import Node
from .tensors import Stored

CONTROL_FLOW = ("PartialFusion", "Call", "Switch")

# These become a single integer operator. The others may take several, whose ranges are unknown, so they run in float.
_INTEGER_KINDS = """
    AddFusion SubFusion MulFusion Conv2DFusion Conv2dTransposeFusion FullConnection MatMulFusion AvgPoolFusion
    MaxPoolFusion Softmax Activation LeakyRelu ArgMaxFusion ArgMinFusion ReduceFusion Resize Concat Stack Unstack Split
    Reshape Flatten Squeeze Unsqueeze ExpandDims Transpose SliceFusion StridedSlice Crop PadFusion TileFusion Gather
    ReverseV2 DepthToSpace SpaceToDepth SpaceToBatch SpaceToBatchND BatchToSpace BatchToSpaceND Shape Dropout Depend
    QuantDTypeCast Eltwise
"""
_TRAINING = re.compile(r"Grad|Backprop|Loss|CrossEntropy|^(Adam.*|SGD|ApplyMomentum)$")
_CLAMPS = ("NONE", "RELU", "RELU6")
_INTEGER_ACTIVATIONS = (*_CLAMPS, "SIGMOID", "TANH", "LEAKY_RELU", "HSWISH")
_WEIGHTED = ("Conv2DFusion", "Conv2dTransposeFusion", "FullConnection", "MatMulFusion")


def refusal_of(node: Node) -> Unsupported | None:
    """Why a node cannot be translated whatever its inputs are."""
    if _TRAINING.search(node.kind):
        return Unsupported(
            "this is a training graph, with a loss, gradients or an optimiser",
            "Export the model for inference (convert it without --trainModel), or cut it with --to-tensor",
        )
    if node.kind not in IMPORTERS and node.kind not in CONTROL_FLOW:
        return Unsupported("this MindSpore operator is not supported", CUT_IT_OFF)
    refusals = (stored.refusal() for stored in node.inputs if stored.has_data)
    return next(filter(None, refusals), None)


def translate(node: Node, e: Expander, computed: Sequence[Tensor]) -> list[Tensor]:
    """`computed` holds those inputs that are not constants of the file."""
    if refusal := refusal_of(node):
        raise refusal
    expect(node.outputs, "it has no outputs")
    e.name = node.name
    wanted = node.outputs[0].quantisation if node.kind != "DynamicQuant" else None
    is_quantised = any(x.quantisation for x in computed) or bool(wanted and node.kind == "Gather")
    in_integers = is_quantised and _has_integer_form(node)
    e.quantisation = wanted if in_integers else None
    arriving = iter(computed if in_integers else [dequantised(e, x) for x in computed])
    operands = [
        constant_of(node, place, in_integers) if stored.has_data else next(arriving)
        for place, stored in enumerate(node.inputs)
    ]
    results = IMPORTERS.apply(e, node, operands)
    if node.kind == "DynamicQuant":
        return [*results] * len(node.outputs)
    expect(len(results) >= len(node.outputs), f"it has {len(node.outputs)} outputs, not {len(results)}")
    return [_as_declared(e, result, stored) for result, stored in zip(results, node.outputs, strict=False)]


def _has_integer_form(node: Node) -> bool:
    values = node.inputs[:1] if node.kind in ("PadFusion", "Resize") else node.inputs
    if any(stored.dtype == np.float32 for stored in (*values, *node.outputs)):
        return node.kind == "QuantDTypeCast"
    if node.kind == "ReduceFusion":
        return node["mode"] in ("MEAN", "SUM") and not node["to_end"]
    if node.kind == "Eltwise":
        return bool(node["mode"] != "MAXIMUM" and len(node.inputs) == 2)
    allowed = _INTEGER_ACTIVATIONS if node.kind == "Activation" else _CLAMPS
    return node.kind in _INTEGER_KINDS.split() and node.attributes.get("activation", "NONE") in allowed


def constant_of(node: Node, place: int, in_integers: bool) -> Tensor:
    return node.inputs[place].constant(_channel_axis(node, place), in_integers, node.kind in _WEIGHTED)


def _channel_axis(node: Node, place: int) -> int:
    """The file does not store the axis of per-channel parameters. It follows from the operator."""
    if node.kind == "MatMulFusion" and place < 2:
        return -1 if node["transpose_b" if place else "transpose_a"] != bool(place) else -2
    if node.kind == "Conv2dTransposeFusion" and place == 1:
        channels = node.inputs[1].quantisation
        return -1 if channels and (len(channels.scales),) == node.inputs[1].shape[-1:] else 0
    if node.kind == "Gather" and len(node.inputs) == 3 and node.inputs[2].has_data:
        return integer(node.inputs[2].constant(0, False, False))
    return int(node["axis"]) if node.kind == "QuantDTypeCast" else 0


def _as_declared(e: Expander, result: Tensor, stored: Stored) -> Tensor:
    if stored.quantisation is None or (result.dtype == stored.dtype and stored.has_blank_parameters):
        return result
    if result.quantisation is None and result.dtype != np.float32:
        return result
    return requantised(e, result, stored.dtype, stored.quantisation)
