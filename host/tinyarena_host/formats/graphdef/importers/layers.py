"""Convolutions, pools, matrix products, normalisations and resizing."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ....graph import Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import expect, integers
from ...translate import layers, movement
from ...translate.expander import Expander
from ...translate.layers import TO_NCHW, TO_NHWC, Window
from ...translate.volumes import pool_3d
from ..nodes import Node
from .registry import imports


def _is_channels_first(node: Node) -> bool:
    layout = node.text("data_format", "NHWC")
    if layout not in ("NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise Unsupported(f"the data format {layout} is not supported", "Export the model with channels last")
    return layout.startswith("NC")


def _enter(e: Expander, node: Node, x: Tensor) -> Tensor:
    return e.transpose(x, TO_NHWC) if _is_channels_first(node) else x


def _leave(e: Expander, node: Node, x: Tensor) -> Tensor:
    return e.transpose(x, TO_NCHW) if _is_channels_first(node) else x


def _spatial(node: Node, values: Sequence[int], neutral: int = 1) -> list[int]:
    """The height and width out of one value for each axis."""
    expect(len(values) == 4, f"it has {len(values)} strides, sizes or margins for four axes")
    batch, height, width, channels = (values[axis] for axis in (TO_NHWC if _is_channels_first(node) else range(4)))
    if batch != neutral or channels != neutral:
        raise Unsupported("its window moves across the batch or the channels", CUT_IT_OFF)
    return [height, width]


def _window(node: Node, strides: Sequence[int] = ()) -> Window:
    padding: str | list[int] = node.text("padding")
    if padding == "EXPLICIT":
        amounts = node.integers("explicit_paddings")
        (top, left), (bottom, right) = _spatial(node, amounts[::2], 0), _spatial(node, amounts[1::2], 0)
        padding = [top, bottom, left, right]
    dilations = _spatial(node, node.integers("dilations") or [1] * 4)
    return Window(_spatial(node, strides or node.integers("strides")), padding, dilations)


@imports("Conv2D", ranks="4 4")
def _convolution(e: Expander, node: Node, x: Tensor, filters: Tensor) -> Tensor:
    by_output = e.transpose(filters, (3, 0, 1, 2))
    return _leave(e, node, layers.convolve(e, _enter(e, node, x), by_output, None, _window(node)))


@imports("FusedPadConv2D", ranks="4 0+ 4")
def _padded_convolution(e: Expander, node: Node, x: Tensor, amounts: Tensor, filters: Tensor) -> Tensor:
    return _convolution(e, node, movement.pad(e, x, integers(amounts), node.text("mode")), filters)


@imports("DepthwiseConv2dNative", ranks="4 4")
def _depthwise(e: Expander, node: Node, x: Tensor, filters: Tensor) -> Tensor:
    height, width, channels, multiplier = filters.shape
    return _convolution(e, node, x, e.reshape(filters, (height, width, 1, channels * multiplier)))


@imports("Conv2DBackpropInput", ranks="0+ 4 4")
def _transposed(e: Expander, node: Node, shape: Tensor, filters: Tensor, x: Tensor) -> Tensor:
    sizes = integers(shape)
    size = sizes if len(sizes) == 2 else sizes[2:] if _is_channels_first(node) else sizes[1:3]
    by_output = e.transpose(filters, (2, 0, 1, 3))
    return _leave(e, node, layers.convolve_transposed(e, _enter(e, node, x), by_output, None, _window(node), size))


@imports("MaxPool", "AvgPool", "MaxPoolV2")
def _pool(e: Expander, node: Node, x: Tensor, size: Tensor | None = None, strides: Tensor | None = None) -> Tensor:
    kind = "AVERAGE_POOL_2D" if node.kind == "AvgPool" else "MAX_POOL_2D"
    extent = _spatial(node, integers(size) if size else node.integers("ksize"))
    window = _window(node, integers(strides) if strides else ())
    return _leave(e, node, layers.pool(e, kind, _enter(e, node, x), extent, window))


@imports("MaxPool3D", "AvgPool3D", ranks="5")
def _pool_3d(e: Expander, node: Node, x: Tensor) -> Tensor:
    order = (0, 2, 3, 4, 1) if _is_channels_first(node) else (0, 1, 2, 3, 4)
    expect(len(node.integers("ksize")) == len(node.integers("strides")) == 5, "its window does not fit five axes")
    size, strides = ([node.integers(name)[axis] for axis in order] for name in ("ksize", "strides"))
    if {*size[::4], *strides[::4]} != {1}:
        raise Unsupported("its window moves across the batch or the channels", CUT_IT_OFF)
    kind = "AVERAGE_POOL_2D" if node.kind == "AvgPool3D" else "MAX_POOL_2D"
    pooled = pool_3d(e, kind, e.transpose(x, order), size[1:4], strides[1:4], node.text("padding"))
    return e.transpose(pooled, [order.index(axis) for axis in range(5)])


@imports("BiasAdd", "BiasAddV1")
def _bias(e: Expander, node: Node, x: Tensor, bias: Tensor) -> Tensor:
    if _is_channels_first(node) and len(x.shape) != 4:
        return e.op("ADD", x, layers.per_channel(e, bias, x, 1))
    return _leave(e, node, e.op("ADD", _enter(e, node, x), bias))


@imports("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def _batch_norm(
    e: Expander, node: Node, x: Tensor, scale: Tensor, offset: Tensor, mean: Tensor, variance: Tensor
) -> Tensor:
    """In training mode it uses the input's own moments, which is how Keras 2 writes layer normalisation."""
    x = _enter(e, node, x)
    if node.flag("is_training", True):
        mean, variance = layers.moments_of(e, x, range(len(x.shape) - 1))
    return _leave(e, node, layers.normalise(e, x, (mean, variance), node.real("epsilon", 1e-4), scale, offset))


@imports("BatchNormWithGlobalNormalization")
def _old_batch_norm(
    e: Expander, node: Node, x: Tensor, mean: Tensor, variance: Tensor, offset: Tensor, scale: Tensor
) -> Tensor:
    factor = scale if node.flag("scale_after_normalization") else None
    return layers.normalise(e, x, (mean, variance), node.real("variance_epsilon", 0), factor, offset)


@imports("LRN", ranks="1+")
def _local_response(e: Expander, node: Node, x: Tensor) -> Tensor:
    radius = node.integer("depth_radius", 5)
    return layers.local_response(e, x, radius, node.real("bias", 1), node.real("alpha", 1), node.real("beta", 0.5))


@imports("DepthToSpace", "SpaceToDepth")
def _depth_blocks(e: Expander, node: Node, x: Tensor) -> Tensor:
    kind = "DEPTH_TO_SPACE" if node.kind == "DepthToSpace" else "SPACE_TO_DEPTH"
    return _leave(e, node, e.move(kind, _enter(e, node, x), block_size=node.integer("block_size")))


@imports("ResizeBilinear", "ResizeNearestNeighbor")
def _resize(e: Expander, node: Node, x: Tensor, size: Tensor) -> Tensor:
    kind = "RESIZE_NEAREST_NEIGHBOR"
    if node.kind == "ResizeBilinear":
        kind, x = "RESIZE_BILINEAR", e.cast(x, "float32")
    corners, centres = node.flag("align_corners"), node.flag("half_pixel_centers")
    return layers.resize(e, kind, x, integers(size), corners, centres)


@imports("MatMul")
def _matrix_product(e: Expander, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return layers.matrix_product(e, a, b, node.flag("transpose_a"), node.flag("transpose_b"))


@imports("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _batched_product(e: Expander, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return layers.matrix_product(e, a, b, node.flag("adj_x"), node.flag("adj_y"))


@imports("Einsum")
def _einsum(e: Expander, node: Node, *operands: Tensor) -> Tensor:
    """A contraction of two tensors is a batched matrix product between transposes."""
    *terms, result = _einsum_letters(node.text("equation"), operands)
    repeats = any(len(set(term)) < len(term) for term in terms)
    if len(terms) != 2 or repeats or not set(terms[0]) ^ set(terms[1]) <= set(result):
        raise Unsupported(f"the equation '{node.text('equation')}' is not a product of two tensors", CUT_IT_OFF)
    (left, right), (a, b) = terms, operands
    fits = (len(left), len(right)) == (len(a.shape), len(b.shape)) and set(result) <= set(left + right)
    expect(fits, "its equation does not fit its inputs")
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    batch = [letter for letter in left if letter in right and letter in result]
    summed = [letter for letter in left if letter not in result]
    rows = [letter for letter in left if letter not in right]
    columns = [letter for letter in right if letter not in left]

    def matrices(x: Tensor, term: str, free: list[str]) -> Tensor:
        groups = [batch, free, summed] if batch else [free, summed]
        ordered = e.transpose(x, [term.index(letter) for group in groups for letter in group])
        return e.reshape(ordered, [math.prod(sizes[letter] for letter in group) for group in groups])

    product = layers.matrix_product(e, matrices(a, left, rows), matrices(b, right, columns), transpose_b=True)
    letters = batch + rows + columns
    return e.transpose(e.reshape(product, [sizes[letter] for letter in letters]), [letters.index(x) for x in result])


def _einsum_letters(equation: str, operands: Sequence[Tensor]) -> list[str]:
    """One letter for each axis of each operand and of the result. Digits replace an ellipsis."""
    sources, arrow, result = equation.replace(" ", "").partition("->")
    expect(arrow and sources.count(",") + 1 == len(operands), "its equation does not fit its inputs")
    terms = list(zip(sources.split(","), operands, strict=True))
    spans = [len(x.shape) - len(term) + 3 if "..." in term else 0 for term, x in terms]
    digits = "0123456789"[: max(spans)]
    named = [term.replace("...", digits[len(digits) - span :]) for (term, _), span in zip(terms, spans, strict=True)]
    return [*named, result.replace("...", digits)]
