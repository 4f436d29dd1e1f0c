"""What SLICE and STRIDED_SLICE select, as an index that numpy understands."""

from __future__ import annotations

import numpy as np

from ...graph import Operator, Shape
from ...graph.operands import expect, integers

MASKS = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)


Index = tuple[int | slice | None, ...]  # an entry for each axis of the input, and None for each new axis


def selection(op: Operator) -> Index:
    return _slice(op) if op.kind == "SLICE" else _strided_slice(op)


def selected_shape(op: Operator) -> Shape:
    return np.broadcast_to(np.int8(0), op.source.shape)[selection(op)].shape


def _slice(op: Operator) -> Index:
    """Where the start is known only at run time, it counts as 0, which gives the right shape."""
    shape = op.source.shape
    counts = integers(op["sizes"], len(shape))
    # A count of -1 means "to the end", which depends on the start unless it is the only position.
    needs_start = op["start"].is_constant or any(n == -1 and size > 1 for n, size in zip(counts, shape, strict=True))
    starts = integers(op["start"], len(shape)) if needs_start else [0] * len(shape)
    index = []
    for start, count, size in zip(starts, counts, shape, strict=True):
        stop = size if count == -1 else start + count
        expect(0 <= start <= stop <= size, f"the slice {start}:{stop} is outside a dimension of {size}")
        index.append(slice(start, stop))
    return tuple(index)


def _strided_slice(op: Operator) -> Index:
    shape = op.source.shape
    strides = integers(op["strides"])
    expect(all(strides), "a stride is 0")
    expect(op["start"].size == len(strides), "its starts and strides differ in number")
    expect(len(strides) <= 32, "it has more strides than its masks have bits")
    positions = range(len(strides))
    ellipses = [position for position in positions if _is_set(op, "ellipsis_mask", position)]
    new_axes = [
        position for position in positions if _is_set(op, "new_axis_mask", position) and position not in ellipses
    ]
    unnamed = len(shape) - (len(strides) - len(ellipses) - len(new_axes))
    expect(len(ellipses) <= 1 and unnamed >= 0, f"its indices do not fit the shape {list(shape)}")

    index: list[int | slice | None] = []
    axis = 0
    for position in positions:
        if position in ellipses:
            index += [slice(None)] * unnamed
            axis += unnamed
        elif position in new_axes:
            index.append(None)
        else:
            index.append(_strided_entry(op, position, strides, shape[axis]))
            axis += 1
    return (*index, *[slice(None)] * (len(shape) - axis))


def _strided_entry(op: Operator, position: int, strides: list[int], size: int) -> int | slice:
    shrinks = _is_set(op, "shrink_axis_mask", position)
    if shrinks and not op["start"].is_constant:
        return 0  # the shape is the same for any start
    stride = strides[position]
    begin = None if _is_set(op, "begin_mask", position) else integers(op["start"], len(strides))[position]
    start = slice(begin, None, stride).indices(size)[0]
    if shrinks:
        expect(0 <= start < size, f"index {begin} is outside a dimension of {size}")
        return start
    if _is_set(op, "end_mask", position):
        return slice(begin, None, stride)
    end = integers(op["end"], len(strides))[position]
    return slice(begin, end + start if op.options["offset"] else end, stride)


def _is_set(op: Operator, mask: str, position: int) -> bool:
    return bool(op.options[mask] >> position & 1)
