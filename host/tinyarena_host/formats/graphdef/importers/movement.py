"""Constants, shapes, and operators that only rearrange elements."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....graph import Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import axis_of, broadcast, integer, integers, number, values_of
from ...translate import movement
from ...translate.expander import Expander
from ..nodes import Node
from .registry import imports

_INT32 = 3

IDENTITIES = (
    "Identity",
    "IdentityN",
    "CheckNumerics",
    "EnsureShape",
    "PlaceholderWithDefault",
    "PreventGradient",
    "ReadVariableOp",
    "Snapshot",
    "StopGradient",
)


@imports(*IDENTITIES)
def _identity(e: Expander, node: Node, *inputs: Tensor) -> Sequence[Tensor]:
    return inputs


@imports("Const")
def _constant(e: Expander, node: Node) -> Tensor:
    return node.constant


@imports("Shape", "ShapeN")
def _shape(e: Expander, node: Node, *inputs: Tensor) -> list[Tensor]:
    return [e.constant(x.shape, node.dtype("out_type", _INT32)) for x in inputs]


@imports("Size", "Rank")
def _size(e: Expander, node: Node, x: Tensor) -> Tensor:
    return e.constant(x.size if node.kind == "Size" else len(x.shape), node.dtype("out_type", _INT32))


@imports("Range")
def _range(e: Expander, node: Node, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return e.op("RANGE", start, limit, delta)


@imports("Fill")
def _fill(e: Expander, node: Node, shape: Tensor, value: Tensor) -> Tensor:
    return movement.fill(e, integers(shape), value)


@imports("ZerosLike", "OnesLike")
def _like(e: Expander, node: Node, x: Tensor) -> Tensor:
    return movement.fill(e, x.shape, e.constant(node.kind == "OnesLike", x.dtype))


@imports("Reshape")
def _reshape(e: Expander, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return e.reshape(x, integers(shape))


@imports("Squeeze")
def _squeeze(e: Expander, node: Node, x: Tensor) -> Tensor:
    return movement.squeeze(e, x, node.integers("squeeze_dims"))


@imports("ExpandDims")
def _expand_dims(e: Expander, node: Node, x: Tensor, axis: Tensor) -> Tensor:
    return movement.expand(e, x, integer(axis))


@imports("Transpose")
def _transpose(e: Expander, node: Node, x: Tensor, order: Tensor) -> Tensor:
    return e.transpose(x, integers(order))


@imports("ConcatV2", "Concat")
def _concatenate(e: Expander, node: Node, first: Tensor, second: Tensor, *rest: Tensor) -> Tensor:
    inputs = (first, second, *rest)
    axis, parts = (first, inputs[1:]) if node.kind == "Concat" else (inputs[-1], inputs[:-1])
    return e.concatenate(parts, integer(axis))


@imports("Pack")
def _pack(e: Expander, node: Node, *parts: Tensor) -> Tensor:
    return movement.stack(e, parts, node.integer("axis"))


@imports("Unpack")
def _unpack(e: Expander, node: Node, x: Tensor) -> list[Tensor]:
    return movement.unstack(e, x, node.integer("axis"))


@imports("Split")
def _split(e: Expander, node: Node, axis: Tensor, x: Tensor) -> list[Tensor]:
    return movement.split(e, x, integer(axis), node.integer("num_split"))


@imports("SplitV")
def _split_unevenly(e: Expander, node: Node, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    return movement.split(e, x, integer(axis), integers(sizes))


@imports("Slice")
def _slice(e: Expander, node: Node, x: Tensor, starts: Tensor, sizes: Tensor) -> Tensor:
    return movement.box(e, x, integers(starts), integers(sizes))


@imports("StridedSlice")
def _strided_slice(e: Expander, node: Node, x: Tensor, *bounds: Tensor) -> Tensor:
    return movement.strided_slice(e, x, [integers(bound) for bound in bounds], node.integer)


@imports("ReverseV2")
def _reverse(e: Expander, node: Node, x: Tensor, axes: Tensor) -> Tensor:
    return movement.reverse(e, x, integers(axes))


@imports("ReverseSequence")
def _reverse_sequence(e: Expander, node: Node, x: Tensor, lengths: Tensor) -> Tensor:
    axis = axis_of(x, node.integer("seq_dim"))
    if set(integers(lengths)) != {x.shape[axis]}:
        raise Unsupported("it reverses only a part of each sequence", "Export the model without sequence_length")
    return movement.reverse(e, x, [axis])


@imports("Gather", "GatherV2", "ResourceGather")
def _gather(e: Expander, node: Node, x: Tensor, indices: Tensor, axis: Tensor | None = None) -> Tensor:
    batch_dims = node.integer("batch_dims")
    return movement.gather(e, x, indices, integer(axis) if axis else batch_dims, batch_dims)


@imports("GatherNd")
def _gather_nd(e: Expander, node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return e.move("GATHER_ND", x, movement.narrow(e, indices))


@imports("OneHot")
def _one_hot(e: Expander, node: Node, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    return movement.one_hot(e, indices, integer(depth), on, off, node.integer("axis", -1))


@imports("Pad", "PadV2", "MirrorPad")
def _pad(e: Expander, node: Node, x: Tensor, amounts: Tensor, value: Tensor | None = None) -> Tensor:
    filler = number(value) if value else 0
    return movement.pad(e, x, integers(amounts), node.text("mode", "CONSTANT"), filler)


@imports("Tile")
def _tile(e: Expander, node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    return movement.tile(e, x, integers(repeats))


@imports("BroadcastTo")
def _broadcast(e: Expander, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return e.move("BROADCAST_TO", x, integers(shape))


@imports("BroadcastArgs")
def _broadcast_shapes(e: Expander, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return e.constant(broadcast(tuple(integers(a)), tuple(integers(b))), a.dtype)


@imports("ListDiff", ranks="1")
def _difference(e: Expander, node: Node, x: Tensor, removed: Tensor) -> list[Tensor]:
    """tf.tensordot finds its free axes with this."""
    values = values_of(x)
    kept = np.flatnonzero(~np.isin(values, values_of(removed)))
    return [e.constant(values[kept]), e.constant(kept, node.dtype("out_idx", _INT32))]


@imports("SpaceToBatchND", "BatchToSpaceND")
def _batch_blocks(e: Expander, node: Node, x: Tensor, block: Tensor, amounts: Tensor) -> Tensor:
    kind = "SPACE_TO_BATCH_ND" if node.kind == "SpaceToBatchND" else "BATCH_TO_SPACE_ND"
    return e.move(kind, x, integers(block), movement.pairs(integers(amounts)))


@imports("SpaceToBatch", "BatchToSpace")
def _square_batch_blocks(e: Expander, node: Node, x: Tensor, amounts: Tensor) -> Tensor:
    if len(x.shape) != 4:
        raise Unsupported("its input is not an image", CUT_IT_OFF)
    kind = "SPACE_TO_BATCH_ND" if node.kind == "SpaceToBatch" else "BATCH_TO_SPACE_ND"
    return e.move(kind, x, [node.integer("block_size")] * 2, movement.pairs(integers(amounts)))


@imports("MatrixBandPart", ranks="2+")
def _band(e: Expander, node: Node, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """Causal attention makes its mask with this. A negative width keeps the whole triangle."""
    lower, upper = integer(below), integer(above)
    offsets = np.arange(x.shape[-1], dtype=np.int32) - np.arange(x.shape[-2], dtype=np.int32)[:, None]
    is_kept = ((offsets >= -lower) | (lower < 0)) & ((offsets <= upper) | (upper < 0))
    return movement.select(e, e.constant(is_kept), x, e.constant(0, x.dtype))
