"""Operators that reorder or repeat a tensor's elements."""

from __future__ import annotations

import math

import numpy as np

from ..graph import Operator, Shape, Tensor
from ..graph.limits import MOST_DIMENSIONS
from ..graph.operands import (
    broadcast,
    expect,
    integers,
    named_axes,
    new_constant,
    pairs,
    permutation,
    sizes,
    values_of,
    with_size,
)
from ..program.builder import Builder
from .padding import Margins, pad_with_value
from .registry import ALL_TYPES, lowers
from .shared.rules import define_move, part_like
from .shared.strided import Strided, copy_out, copy_strided, merge_axes


def order_of(transpose: Operator) -> list[int]:
    rank = len(transpose.source.shape)
    return permutation(integers(transpose["order"], rank), rank)


def _reversed_shape(op: Operator) -> Shape:
    named_axes(op)
    return op.source.shape


def _broadcast_shape(op: Operator) -> Shape:
    shape = sizes(op["shape"])
    expect(broadcast(op.source.shape, shape) == shape, f"{list(op.source.shape)} does not broadcast to {list(shape)}")
    return shape


def _multiples(op: Operator) -> list[int]:
    return list(sizes(op["multiples"], len(op.source.shape)))


def _export_tile(op: Operator) -> list[Operator]:
    tiled, operators = op.source, []
    for axis, (size, wanted) in enumerate(zip(tiled.shape, op.output.shape, strict=True)):
        if size != wanted:
            source, tiled = tiled, part_like(op.output, with_size(tiled.shape, axis, wanted))
            picks = new_constant(np.arange(wanted) % size)
            operators.append(Operator("GATHER", [source, picks], [tiled], {"axis": axis}))
    return [*operators, Operator("RESHAPE", [tiled], op.outputs)]


define_move(
    "TRANSPOSE",
    operands="source order",
    shape=lambda op: tuple(op.source.shape[axis] for axis in order_of(op)),
    fold=lambda op: values_of(op.source).transpose(order_of(op)).copy(),
)
define_move(
    "REVERSE_V2",
    operands="source axes",
    shape=_reversed_shape,
    fold=lambda op: np.flip(values_of(op.source), named_axes(op)),
)
define_move(
    "BROADCAST_TO",
    operands="source shape",
    shape=_broadcast_shape,
    fold=lambda op: np.broadcast_to(values_of(op.source), op.output.shape).copy(),
)
define_move(
    "TILE",
    operands="source multiples",
    shape=lambda op: tuple(size * times for size, times in zip(op.source.shape, _multiples(op), strict=True)),
    fold=lambda op: np.tile(values_of(op.source), _multiples(op)),
    export=_export_tile,
)


@lowers("TRANSPOSE", types=ALL_TYPES)
def lower_transpose(builder: Builder, op: Operator) -> None:
    copy_out(builder, Strided.of(op.source).transposed(order_of(op)), op.output)


@lowers("REVERSE_V2", types=ALL_TYPES)
def lower_reverse(builder: Builder, op: Operator) -> None:
    region = Strided.of(op.source)
    for axis in named_axes(op):
        region = region.cut(axis, slice(None, None, -1))
    copy_out(builder, region, op.output)


@lowers("BROADCAST_TO", types=ALL_TYPES)
def lower_broadcast_to(builder: Builder, op: Operator) -> None:
    copy_out(builder, Strided.of(op.source).broadcast(sizes(op["shape"])), op.output)


@lowers("TILE", types=ALL_TYPES)
def lower_tile(builder: Builder, op: Operator) -> None:
    """Each repeated axis counts as two. Where that makes too many, the last axes are repeated first."""
    source, output = op.source, op.output
    multiples = _multiples(op)
    while True:
        for waiting in range(len(multiples) + 1):
            now = [1] * waiting + multiples[waiting:]
            region = _tiled(source, now)
            shape = tuple(size * times for size, times in zip(source.shape, now, strict=True))
            tiled = builder.temporary(source.dtype, shape) if waiting else output
            if len(merge_axes(region, Strided.of(tiled, region.shape))) <= MOST_DIMENSIONS:
                break
        copy_out(builder, region, tiled)
        if tiled is output:
            return
        source, multiples = tiled, multiples[:waiting] + [1] * (len(multiples) - waiting)


def _tiled(source: Tensor, multiples: list[int]) -> Strided:
    repeats = list(zip(multiples, source.shape, strict=True))
    once = Strided.of(source, [number for _, size in repeats for number in (1, size)])
    return once.broadcast(tuple(number for pair in repeats for number in pair))


def _deeper_shape(op: Operator) -> Shape:
    (batches, height, width, channels), block = op.source.shape, op.options["block_size"]
    expect(block > 0 and height % block == width % block == 0, f"blocks of {block} do not tile {height}x{width}")
    return batches, height // block, width // block, channels * block**2


def _wider_shape(op: Operator) -> Shape:
    (batches, height, width, channels), block = op.source.shape, op.options["block_size"]
    expect(block > 0 and channels % block**2 == 0, f"{channels} channels do not fill blocks of {block}x{block}")
    return batches, height * block, width * block, channels // block**2


define_move("SPACE_TO_DEPTH", operands="source:4", options={"block_size": int}, table=19, shape=_deeper_shape)
define_move("DEPTH_TO_SPACE", operands="source:4", options={"block_size": int}, table=94, shape=_wider_shape)


@lowers("SPACE_TO_DEPTH", "DEPTH_TO_SPACE", types=ALL_TYPES)
def lower_depth_blocks(builder: Builder, op: Operator) -> None:
    (batch, height, width, depth), block = op.source.shape, op.options["block_size"]
    if op.kind == "SPACE_TO_DEPTH":
        blocks = Strided.of(op.source, (batch, height // block, block, width // block, block * depth))
    else:
        blocks = Strided.of(op.source, (batch, height, width, block, depth // block))
    copy_out(builder, blocks.transposed((0, 1, 3, 2, 4)), op.output)


def _blocks_and_margins(op: Operator) -> tuple[Shape, Margins]:
    """The block's sizes, and the padding or cropping of every axis."""
    blocks = sizes(op["blocks"])
    trailing = len(op.source.shape) - 1 - len(blocks)
    expect(trailing >= 0 and all(blocks), f"the block {list(blocks[:16])} does not fit its input")
    return blocks, [(0, 0), *pairs(op["margins"], len(blocks)), *[(0, 0)] * trailing]


def _grown(shape: Shape, margins: Margins, sign: int = 1) -> Shape:
    return tuple(size + sign * sum(margin) for size, margin in zip(shape, margins, strict=True))


def _batch_shape(op: Operator) -> Shape:
    blocks, margins = _blocks_and_margins(op)
    batches, *padded = _grown(op.source.shape, margins)
    parts = [divmod(size, block) for size, block in zip(padded, blocks, strict=False)]
    expect(not any(rest for _, rest in parts), f"blocks of {list(blocks)} do not tile {padded[: len(blocks)]}")
    return (batches * math.prod(blocks), *(size for size, _ in parts), *padded[len(blocks) :])


def _space_shape(op: Operator) -> Shape:
    (blocks, margins), shape = _blocks_and_margins(op), op.source.shape
    batches, rest = divmod(shape[0], math.prod(blocks))
    expect(rest == 0, f"a batch of {shape[0]} does not fill blocks of {list(blocks)}")
    spatial = (size * block for size, block in zip(shape[1:], blocks, strict=False))
    return _grown((batches, *spatial, *shape[len(blocks) + 1 :]), margins, -1)


def _export_padding_first(op: Operator) -> list[Operator]:
    """TFLM's own padding ignores the zero point."""
    blocks, margins = _blocks_and_margins(op)
    if not np.any(margins):
        return [op]
    padded = part_like(op.source, _grown(op.source.shape, margins))
    unpadded = op.replacing(source=padded, margins=new_constant([(0, 0)] * len(blocks)))
    return [Operator("PAD", [op.source, new_constant(margins)], [padded]), unpadded]


define_move("SPACE_TO_BATCH_ND", operands="source blocks margins", shape=_batch_shape, export=_export_padding_first)
define_move("BATCH_TO_SPACE_ND", operands="source blocks margins", shape=_space_shape)


def _by_place_in_block(spatial: Tensor, blocks: Shape) -> Strided:
    """The tensor's elements in the order that they have once the place within a block is part of the batch."""
    count = len(blocks)
    split = [n for size, block in zip(spatial.shape[1:], blocks, strict=False) for n in (size // block, block)]
    region = Strided.of(spatial, (spatial.shape[0], *split, math.prod(spatial.shape[count + 1 :])))
    return region.transposed((*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)))


def _copy_in_parts(builder: Builder, source: Strided, target: Strided) -> None:
    """Blocks double the spatial axes. Where that makes too many, go along the shortest one step by step."""
    if len(merge_axes(source, target)) != MOST_DIMENSIONS + 1:
        copy_strided(builder, source, target)
        return
    size, axis = min((size, axis) for axis, size in enumerate(source.shape) if size != 1)
    for index in range(size):
        copy_strided(builder, source.cut(axis, slice(index, index + 1)), target.cut(axis, slice(index, index + 1)))


@lowers(
    "SPACE_TO_BATCH_ND",
    types=ALL_TYPES,
    note="Follows LiteRT: TFLM pads with an uninitialised value.",
)
def lower_space_to_batch(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    blocks, margins = _blocks_and_margins(op)
    padded = builder.temporary(source.dtype, _grown(source.shape, margins), output.quantisation)
    pad_with_value(builder, source, padded, margins, None)
    region = _by_place_in_block(padded, blocks)
    _copy_in_parts(builder, region, Strided.of(output, region.shape))


@lowers("BATCH_TO_SPACE_ND", types=ALL_TYPES, note="Follows LiteRT: TFLM is wrong for Conv1D exports.")
def lower_batch_to_space(builder: Builder, op: Operator) -> None:
    source = op.source
    blocks, margins = _blocks_and_margins(op)
    uncropped = builder.temporary(source.dtype, _grown(_space_shape(op), margins))
    region = _by_place_in_block(uncropped, blocks)
    _copy_in_parts(builder, Strided.of(source, region.shape), region)
    copy_out(builder, Strided.of(uncropped).window([before for before, _ in margins], _space_shape(op)), op.output)
