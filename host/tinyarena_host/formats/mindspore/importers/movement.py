"""Shapes, and operators that only rearrange elements."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ....graph import Tensor
from ....graph.operands import axis_of, broadcast, expect, integer, integers, number
from ...translate import movement
from ...translate.expander import Expander
from ..nodes import Node
from ..tensors import running_type
from .conversion import requantised
from .registry import imports


@imports("Shape", "Size", "Rank")
def _shape(e: Expander, node: Node, x: Tensor) -> Tensor:
    return e.constant({"Shape": x.shape, "Size": x.size, "Rank": len(x.shape)}[node.kind], np.int32)


@imports("Range")
def _range(e: Expander, node: Node, *bounds: Tensor) -> Tensor:
    listed = [e.constant(node[name], np.int32) for name in ("start", "limit", "delta")]
    return e.op("RANGE", *(e.reshape(bound, ()) for bound in (bounds if len(bounds) == 3 else listed)))


@imports("Fill", "FillV2")
def _fill(e: Expander, node: Node, first: Tensor, second: Tensor) -> Tensor:
    value, shape = (first, second) if node.kind == "Fill" else (second, first)
    return movement.fill(e, integers(shape), value)


@imports("ConstantOfShape")
def _constant_of_shape(e: Expander, node: Node, shape: Tensor) -> Tensor:
    return movement.fill(
        e, integers(shape), e.constant(number(e.constant(node["value"][:1])), running_type(node["type"]))
    )


@imports("ZerosLike", "OnesLike")
def _like(e: Expander, node: Node, x: Tensor) -> Tensor:
    return movement.fill(e, x.shape, e.constant(node.kind == "OnesLike", x.dtype))


@imports("Reshape")
def _reshape(e: Expander, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    """A size of zero keeps the input's."""
    return e.reshape(x, [size or x.shape[axis_of(x, axis)] for axis, size in enumerate(integers(shape))])


@imports("Flatten")
def _flatten(e: Expander, node: Node, x: Tensor) -> Tensor:
    return e.reshape(x, (math.prod(x.shape[: node["axis"]]), -1))


@imports("Squeeze")
def _squeeze(e: Expander, node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return movement.squeeze(e, x, integers(axes) if axes else node["axes"])


@imports("Unsqueeze", "ExpandDims")
def _unsqueeze(e: Expander, node: Node, x: Tensor, listed: Tensor | None = None) -> Tensor:
    expect(listed or node.kind == "Unsqueeze", "it names no axis")
    axes, shape = integers(listed) if listed else node["axes"], list(x.shape)
    for axis in sorted(axis_of(x, axis, len(axes)) for axis in axes):
        shape.insert(axis, 1)
    return e.reshape(x, shape)


@imports("Transpose")
def _transpose(e: Expander, node: Node, x: Tensor, order: Tensor) -> Tensor:
    return e.transpose(x, integers(order) or range(len(x.shape))[::-1])


@imports("Concat", "Stack")
def _join(e: Expander, node: Node, *parts: Tensor) -> Tensor:
    alike = [requantised(e, part, part.dtype, e.quantisation) for part in parts]
    return movement.stack(e, alike, node["axis"]) if node.kind == "Stack" else e.concatenate(alike, node["axis"])


@imports("Unstack")
def _unstack(e: Expander, node: Node, x: Tensor) -> Sequence[Tensor]:
    return movement.unstack(e, x, node["axis"])


@imports("Split")
def _split(e: Expander, node: Node, x: Tensor) -> Sequence[Tensor]:
    return movement.split(e, x, node["axis"], node["sizes"] if any(node["sizes"]) else len(node.outputs))


def _axes(x: Tensor, named: list[int], count: int) -> list[int]:
    """The first `count` axes, unless the node names as many others."""
    expect(len(named) in (0, count), f"it names {len(named)} axes for {count} values")
    return [axis_of(x, axis) for axis in named or range(count)]


@imports("SliceFusion")
def _slice(e: Expander, node: Node, x: Tensor, begin: Tensor, size: Tensor) -> Tensor:
    starts, sizes = [0] * len(x.shape), [-1] * len(x.shape)
    given = list(zip(integers(begin), integers(size, begin.size), strict=True))
    for axis, (start, length) in zip(_axes(x, node["axes"], len(given)), given, strict=True):
        starts[axis], sizes[axis] = start, length
    return movement.box(e, x, starts, sizes)


@imports("Crop")
def _crop(e: Expander, node: Node, x: Tensor, like: Tensor) -> Tensor:
    starts = [0] * axis_of(x, node["axis"]) + node["offsets"] + [0] * len(x.shape)
    return movement.box(e, x, starts[: len(x.shape)], like.shape)


@imports("StridedSlice")
def _strided_slice(e: Expander, node: Node, x: Tensor, begins: Tensor, ends: Tensor, *others: Tensor) -> Tensor:
    """With four bounds it is ONNX's slice, whose third names the axes."""
    lists = [integers(bound, begins.size) for bound in (begins, ends, *others)]
    if len(lists) < 4:
        return movement.strided_slice(e, x, [*lists, [1] * len(lists[0])][:3], node.__getitem__)
    parts = [slice(None)] * len(x.shape)
    for begin, end, axis, step in zip(*lists[:4], strict=True):
        parts[axis_of(x, axis)] = slice(begin, end, step)
    return e.slice(x, parts)


@imports("ReverseV2")
def _reverse(e: Expander, node: Node, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return movement.reverse(e, x, integers(axes) if axes else node["axes"])


@imports("Gather")
def _gather(e: Expander, node: Node, x: Tensor, indices: Tensor, axis: Tensor) -> Tensor:
    return movement.gather(e, x, indices, integer(axis))


@imports("GatherNd")
def _gather_nd(e: Expander, node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return e.move("GATHER_ND", x, movement.narrow(e, indices))


@imports("OneHot")
def _one_hot(e: Expander, node: Node, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor | None = None) -> Tensor:
    if off is None:
        off, on = movement.unstack(e, e.reshape(on, (2,)))
    return movement.one_hot(e, indices, integer(depth), e.reshape(on, ()), e.reshape(off, ()), node["axis"])


@imports("PadFusion")
def _pad(e: Expander, node: Node, x: Tensor, amounts: Tensor | None = None, value: Tensor | None = None) -> Tensor:
    filler = node["value"]
    if value:
        stored = number(value)
        filler = (stored - value.zero_point) * value.scale if value.quantisation else stored
    return movement.pad(e, x, integers(amounts) if amounts else node["amounts"], node["mode"], filler)


@imports("TileFusion")
def _tile(e: Expander, node: Node, x: Tensor, multiples: Tensor) -> Tensor:
    given, repeats = integers(multiples), [1] * len(x.shape)
    if len(given) >= len(x.shape):
        return movement.tile(e, x, given)
    for axis, count in zip(_axes(x, node["axes"], len(given)), given, strict=True):
        repeats[axis] = count
    return movement.tile(e, x, repeats)


@imports("BroadcastTo")
def _broadcast(e: Expander, node: Node, x: Tensor, shape: Tensor | None = None) -> Tensor:
    sizes = integers(shape) if shape else node["shape"]
    return e.move("BROADCAST_TO", x, broadcast(x.shape, tuple(1 if size == -1 else size for size in sizes)))


@imports("SpaceToBatch", "SpaceToBatchND", "BatchToSpace", "BatchToSpaceND")
def _batch_blocks(e: Expander, node: Node, x: Tensor, *operands: Tensor) -> Tensor:
    expect(len(operands) in (0, 2), "it has blocks but no margins")
    block, amounts = [integers(operand) for operand in operands] or (node["block"], node["amounts"])
    kind = "SPACE_TO_BATCH_ND" if node.kind.startswith("Space") else "BATCH_TO_SPACE_ND"
    return e.move(kind, x, block, movement.pairs(amounts))
