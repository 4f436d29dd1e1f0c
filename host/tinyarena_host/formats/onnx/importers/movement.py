"""Constants, shapes, and operators that rearrange values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....graph import Array, Tensor
from ....graph.limits import check_shape
from ....graph.operands import axis_of, broadcast, expect, integers, number, sizes
from ...translate import movement
from ..context import Context
from ..tensors import as_constant, computed_type, file_type, require_held
from .arithmetic import one_type
from .registry import Floats, Ints, Results, Takes, choice, imports, keeping_scale


@imports("Constant")
def _constant(
    e: Context,
    *,
    value: Array | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
) -> Tensor:
    forms = (value, None), (value_int, np.int64), (value_ints, np.int64), (value_float, float), (value_floats, float)
    values = [np.asarray(given, dtype) for given, dtype in forms if given is not None]
    expect(len(values) == 1, "it has not one value")
    return as_constant(e.name, values[0])


@imports("Identity", takes=Takes.ANYTHING)
def _identity(e: Context, x: Tensor) -> Tensor:
    return x


@imports("Shape", takes=Takes.ANYTHING)
def _shape(e: Context, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return e.constant(x.shape[start:end], np.int64)


@imports("Size", takes=Takes.ANYTHING)
def _size(e: Context, x: Tensor) -> Tensor:
    return e.constant(x.size, np.int64)


@imports("ConstantOfShape")
def _constant_of_shape(e: Context, shape: Tensor, *, value: Array | None = None) -> Tensor:
    filler = as_constant(e.name, np.zeros(1) if value is None else value)
    require_held(filler.dtype)
    return movement.fill(e, _fitting(e, sizes(shape)), filler)


def _fitting(e: Context, shape: Ints) -> Ints:
    check_shape(shape, e.name)
    return shape


@imports("Range")
def _range(e: Context, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    one_type(start, limit, delta)
    first, step = number(start), number(delta)
    expect(step and math.isfinite((number(limit) - first) / step), "it never reaches its limit")
    (count,) = _fitting(e, [max(-int((first - number(limit)) // step), 0)])
    if start.dtype.kind == "f":
        count = max(math.ceil(np.float32(number(limit) - first) / np.float32(step)), 0)
    return e.constant(first + step * np.arange(count), start.dtype)


@imports("EyeLike", takes=Takes.ANYTHING, ranks="2")
def _eye(e: Context, x: Tensor, *, dtype: int = 0, k: int = 0) -> Tensor:
    rows, columns = x.shape
    return e.constant(np.eye(rows, columns, k), require_held(computed_type(file_type(dtype)) if dtype else x.dtype))


@imports("Reshape", takes=Takes.MOVED)
def _reshape(e: Context, x: Tensor, shape: Tensor, *, allowzero: int = 0) -> Tensor:
    kept = {} if allowzero else dict(enumerate(x.shape))
    return e.reshape(x, _fitting(e, [size or kept.get(axis, 0) for axis, size in enumerate(integers(shape))]))


@imports("Flatten", takes=Takes.MOVED)
def _flatten(e: Context, x: Tensor, *, axis: int = 1) -> Tensor:
    expect(abs(axis) <= len(x.shape), f"axis {axis} is outside {len(x.shape)} dimensions")
    return e.reshape(x, (math.prod(x.shape[:axis]), math.prod(x.shape[axis:])))


@imports("Squeeze", takes=Takes.MOVED)
def _squeeze(e: Context, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return movement.squeeze(e, x, integers(axes) if axes else [])


@imports("Unsqueeze", takes=Takes.MOVED)
def _unsqueeze(e: Context, x: Tensor, axes: Tensor) -> Tensor:
    shape = list(x.shape)
    for axis in sorted(axis_of(x, axis, extra=axes.size) for axis in integers(axes)):
        shape.insert(axis, 1)
    return e.reshape(x, _fitting(e, shape))


@imports("Transpose", takes=Takes.MOVED)
def _transpose(e: Context, x: Tensor, *, perm: Ints = ()) -> Tensor:
    return e.transpose(x, perm or range(len(x.shape))[::-1])


@imports("Concat", takes=Takes.MOVED)
def _concat(e: Context, first: Tensor, *others: Tensor, axis: int = 1) -> Tensor:
    one_type(first, *others)
    return e.concatenate([first, *others], axis)


@imports("Split", takes=Takes.MOVED)
def _split(e: Context, x: Tensor, split: Tensor | None = None, *, axis: int = 0, num_outputs: int = 0) -> Results:
    if split and split.size:
        return movement.split(e, x, axis, sizes(split))
    whole, count = x.shape[axis_of(x, axis)], movement.part_count(num_outputs or len(e.node.outputs))
    length = -(-whole // max(count, 1))
    return movement.split(e, x, axis, [min(length, max(whole - length * part, 0)) for part in range(count)])


@imports("Slice", takes=Takes.MOVED)
def _slice(
    e: Context, x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor | None = None, steps: Tensor | None = None
) -> Tensor:
    parts = [slice(None)] * len(x.shape)
    count = starts.size
    named, strides = integers(axes, count) if axes else range(count), integers(steps, count) if steps else [1] * count
    expect(all(strides), "it has a step of zero")
    for axis, start, end, step in zip(named, integers(starts), integers(ends, count), strides, strict=True):
        at = axis_of(x, axis)
        parts[at] = slice(max(start, -x.shape[at]), end, step)
    return e.slice(x, parts)


@imports("Expand", takes=Takes.MOVED)
def _expand(e: Context, x: Tensor, shape: Tensor) -> Tensor:
    return expanded(e, x, broadcast(x.shape, sizes(shape)))


def expanded(e: Context, x: Tensor, shape: Ints) -> Tensor:
    return e.reshape(x, shape) if math.prod(shape) == x.size else e.move("BROADCAST_TO", x, list(_fitting(e, shape)))


@imports("Tile", takes=Takes.MOVED)
def _tile(e: Context, x: Tensor, repeats: Tensor) -> Tensor:
    return movement.tile(e, x, sizes(repeats, len(x.shape)))


@imports("Pad", takes=Takes.ANYTHING)
def _pad(
    e: Context,
    x: Tensor,
    pads: Tensor,
    value: Tensor | None = None,
    axes: Tensor | None = None,
    *,
    mode: str = "constant",
) -> Results:
    choice("mode", mode, "constant", "reflect", "edge", "wrap")
    named = [axis_of(x, axis) for axis in integers(axes)] if axes else range(len(x.shape))
    amounts, margins = integers(pads, 2 * len(named)), [(0, 0)] * len(x.shape)
    for place, axis in enumerate(named):
        margins[axis] = amounts[place], amounts[place + len(named)]
    _fitting(e, [size + max(before, 0) + max(after, 0) for size, (before, after) in zip(x.shape, margins, strict=True)])
    filler = e.cast(e.reshape(value, ()), x.dtype) if value and value.size else e.constant(0, require_held(x.dtype))
    return keeping_scale(e, lambda operands: [_padded(e, margins, mode, *operands)], [x, filler])


def _padded(e: Context, margins: list[tuple[int, int]], mode: Any, x: Tensor, filler: Tensor) -> Tensor:
    """A negative margin crops."""
    crops = [slice(max(-before, 0), min(after, 0) or None) for before, after in margins]
    margins = [(max(before, 0), max(after, 0)) for before, after in margins]
    amounts = [amount for margin in margins for amount in margin]
    if mode == "constant":
        is_zero = not any(amounts) or (filler.is_constant and not number(filler))
        return e.slice(movement.pad(e, x, amounts) if is_zero else e.move("PADV2", x, margins, filler), crops)
    x = e.slice(x, crops)
    expect(x.size, "it has no values to repeat")
    if mode == "reflect" and all(max(margin) < size for margin, size in zip(margins, x.shape, strict=True)):
        return movement.pad(e, x, amounts, "REFLECT")
    for axis, margin in enumerate(margins):
        if any(margin):
            places = np.pad(np.arange(x.shape[axis], dtype=np.int32), margin, mode)
            x = movement.gather(e, x, e.constant(places), axis)
    return x


@imports("DepthToSpace", takes=Takes.MOVED, ranks="4")
def _depth_to_space(e: Context, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    """In NHWC, where the layers around it are."""
    choice("mode", mode, "DCR", "CRD")
    batch, _, height, width = x.shape
    blocks = (blocksize, blocksize, -1) if mode == "DCR" else (-1, blocksize, blocksize)
    pixels = e.reshape(e.transpose(x, (0, 2, 3, 1)), (batch * height, width, *blocks))
    pixels = e.transpose(pixels, (0, 2, 1, 3, 4) if mode == "DCR" else (0, 3, 1, 4, 2))
    return e.transpose(e.reshape(pixels, (batch, height * blocksize, width * blocksize, -1)), (0, 3, 1, 2))


@imports("SpaceToDepth", takes=Takes.MOVED, ranks="4")
def _space_to_depth(e: Context, x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    choice("mode", mode, "DCR", "CRD")
    expect(blocksize > 0, "its blocks are empty")
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    pixels = e.reshape(e.transpose(x, (0, 2, 3, 1)), (batch * rows, blocksize, columns, blocksize, channels))
    pixels = e.transpose(pixels, (0, 2, 1, 3, 4) if mode == "DCR" else (0, 2, 4, 1, 3))
    return e.transpose(e.reshape(pixels, (batch, rows, columns, -1)), (0, 3, 1, 2))


@imports("Trilu", ranks="2+")
def _triangle(e: Context, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    rows, columns = x.shape[-2:]
    diagonals = e.constant(np.arange(columns) - np.arange(rows)[:, None], np.int64)
    is_kept = e.op("GREATER_EQUAL" if upper else "LESS_EQUAL", diagonals, e.reshape(k, ()) if k else 0, dtype=bool)
    return movement.select(e, is_kept, x, e.constant(0, x.dtype))
