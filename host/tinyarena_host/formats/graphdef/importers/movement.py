"""Constants, shapes, and operators that only rearrange elements."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....graph import Tensor
from ....graph.errors import Unsupported
from ...translate import movement
from ...translate.emitter import CUT_IT_OFF, Emitter, axis_of, integer_of, integers_of, values_of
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
def _identity(e: Emitter, node: Node, *inputs: Tensor) -> Sequence[Tensor]:
    return inputs


@imports("Const")
def _constant(e: Emitter, node: Node) -> Tensor:
    return node.constant


@imports("Shape", "ShapeN")
def _shape(e: Emitter, node: Node, *inputs: Tensor) -> list[Tensor]:
    return [e.constant(x.shape, node.dtype("out_type", _INT32)) for x in inputs]


@imports("Size", "Rank")
def _size(e: Emitter, node: Node, x: Tensor) -> Tensor:
    return e.constant(x.size if node.kind == "Size" else len(x.shape), node.dtype("out_type", _INT32))


@imports("Range")
def _range(e: Emitter, node: Node, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    return e.op("RANGE", start, limit, delta)


@imports("Fill")
def _fill(e: Emitter, node: Node, shape: Tensor, value: Tensor) -> Tensor:
    return movement.fill(e, integers_of(shape, "shape"), value)


@imports("ZerosLike", "OnesLike")
def _like(e: Emitter, node: Node, x: Tensor) -> Tensor:
    return movement.fill(e, x.shape, e.constant(node.kind == "OnesLike", x.dtype))


@imports("Reshape")
def _reshape(e: Emitter, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return e.reshape(x, integers_of(shape, "shape"))


@imports("Squeeze")
def _squeeze(e: Emitter, node: Node, x: Tensor) -> Tensor:
    return movement.squeeze(e, x, node.integers("squeeze_dims"))


@imports("ExpandDims")
def _expand_dims(e: Emitter, node: Node, x: Tensor, axis: Tensor) -> Tensor:
    return movement.expand(e, x, integer_of(axis, "axis"))


@imports("Transpose")
def _transpose(e: Emitter, node: Node, x: Tensor, order: Tensor) -> Tensor:
    return e.transpose(x, integers_of(order, "permutation"))


@imports("ConcatV2", "Concat")
def _concatenate(e: Emitter, node: Node, *inputs: Tensor) -> Tensor:
    axis, parts = (inputs[0], inputs[1:]) if node.kind == "Concat" else (inputs[-1], inputs[:-1])
    return e.concatenate(parts, integer_of(axis, "axis"))


@imports("Pack")
def _pack(e: Emitter, node: Node, *parts: Tensor) -> Tensor:
    return movement.stack(e, parts, node.integer("axis"))


@imports("Unpack")
def _unpack(e: Emitter, node: Node, x: Tensor) -> list[Tensor]:
    return movement.unstack(e, x, node.integer("axis"))


@imports("Split")
def _split(e: Emitter, node: Node, axis: Tensor, x: Tensor) -> list[Tensor]:
    return movement.split(e, x, integer_of(axis, "axis"), node.integer("num_split"))


@imports("SplitV")
def _split_unevenly(e: Emitter, node: Node, x: Tensor, sizes: Tensor, axis: Tensor) -> list[Tensor]:
    return movement.split(e, x, integer_of(axis, "axis"), integers_of(sizes, "sizes"))


@imports("Slice")
def _slice(e: Emitter, node: Node, x: Tensor, starts: Tensor, sizes: Tensor) -> Tensor:
    return movement.box(e, x, integers_of(starts, "start"), integers_of(sizes, "size"))


@imports("StridedSlice")
def _strided_slice(e: Emitter, node: Node, x: Tensor, *bounds: Tensor) -> Tensor:
    return movement.strided_slice(e, x, [integers_of(bound, "bounds") for bound in bounds], node.integer)


@imports("ReverseV2")
def _reverse(e: Emitter, node: Node, x: Tensor, axes: Tensor) -> Tensor:
    return movement.reverse(e, x, integers_of(axes, "axes"))


@imports("ReverseSequence")
def _reverse_sequence(e: Emitter, node: Node, x: Tensor, lengths: Tensor) -> Tensor:
    axis = axis_of(x, node.integer("seq_dim"))
    if set(integers_of(lengths, "lengths")) != {x.shape[axis]}:
        raise Unsupported("it reverses only a part of each sequence", "Export the model without sequence_length")
    return movement.reverse(e, x, [axis])


@imports("Gather", "GatherV2", "ResourceGather")
def _gather(e: Emitter, node: Node, x: Tensor, indices: Tensor, axis: Tensor | None = None) -> Tensor:
    batch_dims = node.integer("batch_dims")
    return movement.gather(e, x, indices, integer_of(axis, "axis") if axis else batch_dims, batch_dims)


@imports("GatherNd")
def _gather_nd(e: Emitter, node: Node, x: Tensor, indices: Tensor) -> Tensor:
    return e.move("GATHER_ND", x, movement.narrow(e, indices))


@imports("OneHot")
def _one_hot(e: Emitter, node: Node, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    return movement.one_hot(e, indices, integer_of(depth, "depth"), on, off, node.integer("axis", -1))


@imports("Pad", "PadV2", "MirrorPad")
def _pad(e: Emitter, node: Node, x: Tensor, amounts: Tensor, value: Tensor | None = None) -> Tensor:
    filler = values_of(value, "padding value").item() if value else 0
    return movement.pad(e, x, integers_of(amounts, "amounts"), node.text("mode", "CONSTANT"), filler)


@imports("Tile")
def _tile(e: Emitter, node: Node, x: Tensor, repeats: Tensor) -> Tensor:
    return movement.tile(e, x, integers_of(repeats, "multiples"))


@imports("BroadcastTo")
def _broadcast(e: Emitter, node: Node, x: Tensor, shape: Tensor) -> Tensor:
    return e.move("BROADCAST_TO", x, integers_of(shape, "shape"))


@imports("BroadcastArgs")
def _broadcast_shapes(e: Emitter, node: Node, a: Tensor, b: Tensor) -> Tensor:
    return e.constant(np.broadcast_shapes(integers_of(a, "shape"), integers_of(b, "shape")), a.dtype)


@imports("ListDiff")
def _difference(e: Emitter, node: Node, x: Tensor, removed: Tensor) -> list[Tensor]:
    """tf.tensordot finds its free axes with this."""
    values = values_of(x, "list")
    kept = np.flatnonzero(~np.isin(values, values_of(removed, "list")))
    return [e.constant(values[kept]), e.constant(kept, node.dtype("out_idx", _INT32))]


@imports("SpaceToBatchND", "BatchToSpaceND")
def _batch_blocks(e: Emitter, node: Node, x: Tensor, block: Tensor, amounts: Tensor) -> Tensor:
    kind = "SPACE_TO_BATCH_ND" if node.kind == "SpaceToBatchND" else "BATCH_TO_SPACE_ND"
    return e.move(kind, x, integers_of(block, "block shape"), movement.pairs(integers_of(amounts, "padding")))


@imports("SpaceToBatch", "BatchToSpace")
def _square_batch_blocks(e: Emitter, node: Node, x: Tensor, amounts: Tensor) -> Tensor:
    if len(x.shape) != 4:
        raise Unsupported("its input is not an image", CUT_IT_OFF)
    kind = "SPACE_TO_BATCH_ND" if node.kind == "SpaceToBatch" else "BATCH_TO_SPACE_ND"
    return e.move(kind, x, [node.integer("block_size")] * 2, movement.pairs(integers_of(amounts, "padding")))


@imports("MatrixBandPart")
def _band(e: Emitter, node: Node, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    """Causal attention makes its mask with this. A negative width keeps the whole triangle."""
    lower, upper = integer_of(below, "width"), integer_of(above, "width")
    offsets = np.arange(x.shape[-1], dtype=np.int32) - np.arange(x.shape[-2], dtype=np.int32)[:, None]
    is_kept = ((offsets >= -lower) | (lower < 0)) & ((offsets <= upper) | (upper < 0))
    return movement.select(e, e.constant(is_kept), x, e.constant(0, x.dtype))
