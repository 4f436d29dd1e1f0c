"""Convolutions, pools, matrix products, normalisations and resizing."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps

import numpy as np

from ....graph import Array, Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import axis_of, expect, values_of
from ....graph.window import same_padding
from ...translate import layers, movement
from ...translate.expander import Expander
from ...translate.layers import TO_NCHW, TO_NHWC, Window
from ..nodes import Node
from ..tensors import KCHW, NCHW
from .arithmetic import activated, fused
from .registry import imports


def _on_images(importer: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Lets an importer for NHWC take NCHW too."""

    @wraps(importer)
    def in_either_layout(e: Expander, node: Node, x: Tensor, *others: Tensor) -> Tensor:
        if len(x.shape) != 4 or not node.is_channels_first:
            return importer(e, node, x, *others)
        return e.transpose(importer(e, node, e.transpose(x, TO_NHWC), *others), TO_NCHW)

    return in_either_layout


def _channels_last(e: Expander, node: Node, filters: Tensor) -> Tensor:
    """The format field of weights is often stale, so the kernel's size must bear it out."""
    kernel = tuple(node["kernel"][-2:])
    may_be_first = node.inputs[1].format in (NCHW, KCHW) and kernel in ((), filters.shape[2:])
    is_first = may_be_first and (node.is_channels_first or kernel not in ((), filters.shape[1:3]))
    return e.transpose(filters, TO_NHWC) if is_first else filters


def _window(node: Node) -> Window:
    padding = (node["pads"] or "VALID") if node["padding"] == "PAD" else node["padding"]
    return Window(node["strides"][-2:], padding, node["dilations"][-2:] or (1, 1))


@imports("Conv2DFusion", ranks="4 4")
@_on_images
def _convolution(e: Expander, node: Node, x: Tensor, filters: Tensor, bias: Tensor | None = None) -> Tensor:
    filters = _channels_last(e, node, filters)
    return fused(e, node, lambda name: layers.convolve(e, x, filters, bias, _window(node), name))


@imports("Conv2dTransposeFusion", ranks="4 4")
@_on_images
def _transposed(e: Expander, node: Node, x: Tensor, filters: Tensor, bias: Tensor | None = None) -> Tensor:
    """The weights are [inputs, height, width, outputs of one group]."""
    filters, window = _channels_last(e, node, filters), _window(node)
    pads = [0] * 4 if isinstance(window.padding, str) else list(window.padding)
    expect(len(node["extra"]) in (0, 2), f"its output padding is {node['extra']}")
    size = []
    for axis, extra in enumerate(node["extra"] or (0, 0)):
        length, stride = x.shape[axis + 1], window.strides[axis]
        reach = (length - 1) * stride + filters.shape[axis + 1]
        if window.padding == "SAME":
            pads[2 * axis] = same_padding(length * stride, filters.shape[axis + 1], stride)[0]
        size.append(extra + (length * stride if window.padding == "SAME" else reach - sum(pads[2 * axis :][:2])))
    groups = max(node["groups"], 1)
    parts = zip(movement.split(e, x, 3, groups), movement.split(e, filters, 0, groups), strict=True)
    explicit = Window(window.strides, pads, window.dilations)
    if groups == 1:
        return activated(
            e, node, layers.convolve_transposed(e, x, e.transpose(filters, (3, 1, 2, 0)), bias, explicit, size)
        )
    if x.quantisation:
        raise Unsupported("a quantised transposed convolution with groups is not supported", CUT_IT_OFF)
    results = [
        layers.convolve_transposed(e, part, e.transpose(own, (3, 1, 2, 0)), None, explicit, size) for part, own in parts
    ]
    whole = e.concatenate(results, 3)
    return activated(e, node, e.op("ADD", whole, bias) if bias else whole)


@imports("AvgPoolFusion", "MaxPoolFusion", ranks="4")
@_on_images
def _pool(e: Expander, node: Node, x: Tensor) -> Tensor:
    kind = "AVERAGE_POOL_2D" if node.kind == "AvgPoolFusion" else "MAX_POOL_2D"
    if node["is_global"]:
        return activated(e, node, layers.pool(e, kind, x, x.shape[1:3], Window((1, 1), "VALID")))
    kernel, strides, pads = node["kernel"][-2:], node["strides"][-2:], list(node["pads"] or [0] * 4)
    expect(len(kernel) == len(strides) == 2 and min(strides) > 0 and len(pads) == 4, "its window does not fit an image")
    if node["rounds_up"]:
        for axis in (0, 1):
            spare = x.shape[axis + 1] + pads[2 * axis] + pads[2 * axis + 1] - kernel[axis]
            pads[2 * axis + 1] += -spare % strides[axis]
    window = Window(strides, "SAME" if node["padding"] == "SAME" else pads)
    return activated(e, node, layers.pool(e, kind, x, kernel, window))


@imports("FullConnection", ranks="0+ 2")
def _dense(e: Expander, node: Node, x: Tensor, weights: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = e.reshape(x, (-1, weights.shape[1]))
    result = fused(e, node, lambda name: layers.dense(e, rows, weights, bias, name))
    return e.reshape(result, (*x.shape[: node["axis"]], weights.shape[0])) if node["uses_axis"] else result


@imports("MatMulFusion")
def _matrix_product(e: Expander, node: Node, a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    if b.data is not None and len(b.shape) == 2 and not node["transpose_a"]:
        weights = b if node["transpose_b"] else e.transpose(b, (1, 0))
        offsets = e.reshape(bias, (-1,)) if bias else None
        return fused(e, node, lambda name: layers.dense(e, a, weights, offsets, name))
    product = layers.matrix_product(e, a, b, bool(node["transpose_a"]), bool(node["transpose_b"]))
    return activated(e, node, e.op("ADD", product, bias) if bias else product)


@imports("BiasAdd", ranks="1+")
def _bias(e: Expander, node: Node, x: Tensor, bias: Tensor) -> Tensor:
    """The runtime adds along the last axis whatever the format says, where that is possible."""
    return e.op("ADD", x, bias if x.shape[-1] == bias.size else layers.per_channel(e, bias, x, 1))


@imports("ScaleFusion")
def _scale(e: Expander, node: Node, x: Tensor, scale: Tensor, offset: Tensor | None = None) -> Tensor:
    result = e.op("MUL", x, layers.per_channel(e, scale, x, node["axis"]))
    return activated(e, node, e.op("ADD", result, layers.per_channel(e, offset, x, node["axis"])) if offset else result)


@imports("PReLUFusion", ranks="1+")
def _prelu(e: Expander, node: Node, x: Tensor, slopes: Tensor) -> Tensor:
    is_last = slopes.size in (1, x.shape[-1])
    return e.op("PRELU", x, e.reshape(slopes, (-1,) if is_last else (-1, *[1] * (len(x.shape) - 2))))


@imports("BatchNorm", "FusedBatchNorm", ranks="1+")
def _batch_norm(e: Expander, node: Node, x: Tensor, *operands: Tensor) -> Tensor:
    """The runtime takes the last axis for the channels, where that is possible."""
    expect(len(operands) >= (2 if node.kind == "BatchNorm" else 4), "it lacks its moments")
    flat = [e.reshape(operand, (-1,)) for operand in operands[: 2 if node.kind == "BatchNorm" else 4]]
    shaped = flat if x.shape[-1] == flat[0].size else [layers.per_channel(e, values, x, 1) for values in flat]
    scale, offset = shaped[:2] if len(shaped) == 4 else (None, None)
    return layers.normalise(e, x, (shaped[-2], shaped[-1]), node["epsilon"], scale, offset)


@imports("InstanceNorm")
@_on_images
def _instance_norm(e: Expander, node: Node, x: Tensor, scale: Tensor, offset: Tensor) -> Tensor:
    if len(x.shape) != 4:
        scale, offset = (layers.per_channel(e, values, x, 1) for values in (scale, offset))
    axes = (1, 2) if len(x.shape) == 4 else range(2, len(x.shape))
    return layers.normalise(e, x, layers.moments_of(e, x, axes), node["epsilon"], scale, offset)


@imports("LayerNormFusion")
def _layer_norm(e: Expander, node: Node, x: Tensor, scale: Tensor, offset: Tensor) -> list[Tensor]:
    moments = layers.moments_of(e, x, range(axis_of(x, node["axis"]), len(x.shape)))
    return [layers.normalise(e, x, moments, node["epsilon"], scale, offset), *moments]


@imports("L2NormalizeFusion")
def _l2_normalise(e: Expander, node: Node, x: Tensor) -> Tensor:
    energy = layers.reduce(e, "SUM", e.op("SQUARE", x), node["axes"] or range(len(x.shape)), keep=True)
    return activated(e, node, e.op("MUL", x, e.op("RSQRT", e.op("MAXIMUM", energy, node["epsilon"]))))


@imports("LRN", ranks="1+")
@_on_images
def _local_response(e: Expander, node: Node, x: Tensor) -> Tensor:
    return layers.local_response(e, x, node["radius"], node["bias"], node["alpha"], node["beta"])


@imports("DepthToSpace", "SpaceToDepth", ranks="4")
@_on_images
def _depth_blocks(e: Expander, node: Node, x: Tensor) -> Tensor:
    if node.attributes.get("mode") == "CRD":  # the channel varies slowest, not fastest
        area = max(node["block"] ** 2, 1)
        x = e.reshape(e.transpose(e.reshape(x, (-1, x.shape[3] // area, area)), (0, 2, 1)), x.shape)
    return e.move("DEPTH_TO_SPACE" if node.kind == "DepthToSpace" else "SPACE_TO_DEPTH", x, block_size=node["block"])


@imports("Resize", ranks="4")
@_on_images
def _resize(e: Expander, node: Node, x: Tensor, target: Tensor | None = None) -> Tensor:
    kind = {"LINEAR": "RESIZE_BILINEAR", "NEAREST": "RESIZE_NEAREST_NEIGHBOR"}.get(node["method"])
    if kind is None:
        raise Unsupported(f"the resizing method {node['method']} is not supported", "Use bilinear or nearest")
    size = [node["height"], node["width"]] if target is None else _target_size(node, x, values_of(target).ravel())
    if (node["method"], node["coordinates"]) == ("NEAREST", "HALF_PIXEL"):
        return _nearest_below(e, x, size)
    return layers.resize(e, kind, x, size, node["coordinates"] == "ALIGN_CORNERS", node["coordinates"] == "HALF_PIXEL")


def _nearest_below(e: Expander, x: Tensor, size: list[int]) -> Tensor:
    """With half-pixel centres the runtime rounds each position down, where TFLite takes the nearest pixel."""
    for axis, length in enumerate(size, start=1):
        scale = np.float32(length) / np.float32(x.shape[axis])
        positions = (np.arange(movement.part_count(length), dtype=np.float32) + 0.5) / scale - 0.5
        x = movement.gather(e, x, e.constant(np.maximum(positions, 0), np.int32), axis)
    return x


def _target_size(node: Node, x: Tensor, given: Array) -> list[int]:
    """One, two or four numbers: sizes if they are integers, and otherwise factors."""
    expect(len(given) in (1, 2, 4) and np.isfinite(given * 2.0**31).all(), "its size is not one, two or four numbers")
    if len(given) == 4:
        given = given[2:] if node.is_channels_first else given[1:3]
    is_factor = given.dtype.kind == "f" or len(given) == 1
    return [int(size) for size in (given * np.array(x.shape[1:3]) if is_factor else given)]
