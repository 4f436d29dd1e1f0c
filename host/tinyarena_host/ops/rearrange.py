"""Operators that reorder or repeat a tensor's elements."""

from __future__ import annotations

import math

from ..graph import Operator, Shape, Tensor
from ..graph.operands import pairs, reduced_axes
from ..program.builder import Builder
from .padding import pad_with_value
from .shared.moving import moves
from .shared.operands import constant_ints
from .shared.regions import MOST_AXES, Region, copy_out, copy_region, merge_axes


@moves("TRANSPOSE")
def lower_transpose(builder: Builder, op: Operator) -> None:
    copy_out(builder, Region.of(op.input(0)).transposed(constant_ints(op.input(1))), op.outputs[0])


@moves("REVERSE_V2")
def lower_reverse(builder: Builder, op: Operator) -> None:
    region = Region.of(op.input(0))
    for axis in reduced_axes(op):
        region = region.cut(axis, slice(None, None, -1))
    copy_out(builder, region, op.outputs[0])


@moves("BROADCAST_TO")
def lower_broadcast_to(builder: Builder, op: Operator) -> None:
    copy_out(builder, Region.of(op.input(0)).broadcast(tuple(constant_ints(op.input(1)))), op.outputs[0])


@moves("TILE")
def lower_tile(builder: Builder, op: Operator) -> None:
    """Each repeated axis counts as two. Where that makes too many, the last axes are repeated first."""
    source, output = op.input(0), op.outputs[0]
    multiples = constant_ints(op.input(1))
    while True:
        for waiting in range(len(multiples) + 1):
            now = [1] * waiting + multiples[waiting:]
            region = _tiled(source, now)
            shape = tuple(size * times for size, times in zip(source.shape, now, strict=True))
            tiled = builder.temporary(source.dtype, shape) if waiting else output
            if len(merge_axes(region, Region.of(tiled, region.shape))) <= MOST_AXES:
                break
        copy_out(builder, region, tiled)
        if tiled is output:
            return
        source, multiples = tiled, multiples[:waiting] + [1] * (len(multiples) - waiting)


def _tiled(source: Tensor, multiples: list[int]) -> Region:
    repeats = list(zip(multiples, source.shape, strict=True))
    once = Region.of(source, [number for _, size in repeats for number in (1, size)])
    return once.broadcast(tuple(number for pair in repeats for number in pair))


def _block_size(op: Operator) -> int:
    block = int(op.options["block_size"])
    if block < 1:
        raise ValueError(f"its block size is {block}")
    return block


@moves("SPACE_TO_DEPTH")
def lower_space_to_depth(builder: Builder, op: Operator) -> None:
    batch, height, width, depth = op.input(0).shape
    block = _block_size(op)
    blocks = Region.of(op.input(0), (batch, height // block, block, width // block, block * depth))
    copy_out(builder, blocks.transposed((0, 1, 3, 2, 4)), op.outputs[0])


@moves("DEPTH_TO_SPACE")
def lower_depth_to_space(builder: Builder, op: Operator) -> None:
    batch, height, width, depth = op.input(0).shape
    block = _block_size(op)
    blocks = Region.of(op.input(0), (batch, height, width, block, depth // block**2 * block))
    copy_out(builder, blocks.transposed((0, 1, 3, 2, 4)), op.outputs[0])


def _blocks_and_margins(op: Operator) -> tuple[list[int], list[tuple[int, int]]]:
    """The block's sizes, and the padding or cropping of every axis."""
    blocks = constant_ints(op.input(1))
    trailing = len(op.input(0).shape) - 1 - len(blocks)
    if trailing < 0 or min(blocks, default=1) < 1:
        raise ValueError(f"the block {blocks} does not fit its input")
    return blocks, [(0, 0), *pairs(op, 2, len(blocks)), *[(0, 0)] * trailing]


def _by_place_in_block(spatial: Tensor, blocks: list[int]) -> Region:
    """The tensor's elements in the order that they have once the place within a block is part of the batch."""
    count = len(blocks)
    split = [n for size, block in zip(spatial.shape[1:], blocks, strict=False) for n in (size // block, block)]
    region = Region.of(spatial, (spatial.shape[0], *split, math.prod(spatial.shape[count + 1 :])))
    return region.transposed((*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)))


def _copy_in_parts(builder: Builder, source: Region, target: Region) -> None:
    """Blocks double the spatial axes. Where that makes too many, go along the shortest one step by step."""
    if len(merge_axes(source, target)) != MOST_AXES + 1:
        copy_region(builder, source, target)
        return
    size, axis = min((size, axis) for axis, size in enumerate(source.shape) if size != 1)
    for index in range(size):
        copy_region(builder, source.cut(axis, slice(index, index + 1)), target.cut(axis, slice(index, index + 1)))


@moves(
    "SPACE_TO_BATCH_ND",
    note="Follows LiteRT: TFLM pads with an uninitialised value.",
)
def lower_space_to_batch(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    blocks, margins = _blocks_and_margins(op)
    shape = tuple(size + sum(margin) for size, margin in zip(source.shape, margins, strict=True))
    padded = builder.temporary(source.dtype, shape, output.quantisation)
    pad_with_value(builder, source, padded, margins, None)
    region = _by_place_in_block(padded, blocks)
    _copy_in_parts(builder, region, Region.of(output, region.shape))


@moves("BATCH_TO_SPACE_ND", note="Follows LiteRT: TFLM is wrong for Conv1D exports.")
def lower_batch_to_space(builder: Builder, op: Operator) -> None:
    source = op.input(0)
    blocks, margins = _blocks_and_margins(op)
    spatial = (size * block for size, block in zip(source.shape[1:], blocks, strict=False))
    shape: Shape = (source.shape[0] // math.prod(blocks), *spatial, *source.shape[len(blocks) + 1 :])
    uncropped = builder.temporary(source.dtype, shape)
    region = _by_place_in_block(uncropped, blocks)
    _copy_in_parts(builder, Region.of(source, region.shape), region)
    sizes = [size - sum(margin) for size, margin in zip(shape, margins, strict=True)]
    copy_out(builder, Region.of(uncropped).window([before for before, _ in margins], sizes), op.outputs[0])
