"""TensorArrays and TensorLists, which carry sequences into and out of loops.

A list is a tensor with its items along the first axis. One with no items yet has the shape (length, 0). While a loop is
unrolled, a list that it writes is a `_Written`, so that the items are put together only once, at the end.
A TensorArray has a handle, which we ignore, and a "flow", which we use as the list.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....graph import Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import check_rank, expect, integer, integers
from ...translate import movement
from ...translate.expander import Expander
from ..nodes import Node
from .registry import imports


@dataclass(eq=False)
class _Written(Tensor):
    items: tuple[Tensor | None, ...] = ()


def stacked(e: Expander, values: Tensor) -> Tensor:
    """Any value as an ordinary tensor. Items that were never written are zeros."""
    if not isinstance(values, _Written):
        return values
    sample = next(item for item in values.items if item)
    zeros = movement.fill(e, sample.shape, e.constant(0, sample.dtype))
    return movement.stack(e, [item or zeros for item in values.items])


def _count(values: Tensor) -> int:
    check_rank(values, "1+")
    return values.shape[0]


def _empty(e: Expander, length: int) -> Tensor:
    return e.constant(np.zeros((movement.part_count(length), 0), np.float32))


def _write(e: Expander, values: Tensor, index: int, item: Tensor) -> Tensor:
    items: list[Tensor | None]
    if isinstance(values, _Written):
        items = list(values.items)
    else:
        items = [*movement.unstack(e, values)] if values.size else [None] * movement.part_count(_count(values))
    items += [None] * (movement.part_count(index) + 1 - len(items))
    items[index] = item
    return _Written(e.name, np.dtype(object), (len(items),), items=tuple(items))


def _read(e: Expander, values: Tensor, index: int) -> Tensor:
    if isinstance(values, _Written):
        item = values.items[index] if 0 <= index < len(values.items) else None
    else:
        item = movement.pick(e, values, index) if values.size else None
    if item is None:
        raise Unsupported(f"it reads item {index} of a list before anything is written there", CUT_IT_OFF)
    return item


def _gather(e: Expander, values: Tensor, indices: Tensor) -> Tensor:
    wanted = integers(indices)
    if wanted == list(range(_count(values))):
        return stacked(e, values)
    return movement.stack(e, [_read(e, values, index) for index in wanted])


@imports("TensorArrayV3")
def _new_array(e: Expander, node: Node, length: Tensor) -> list[Tensor]:
    return [_empty(e, integer(length))] * 2


@imports("TensorArrayWriteV3")
def _write_array(e: Expander, node: Node, handle: Tensor, index: Tensor, item: Tensor, flow: Tensor) -> Tensor:
    return _write(e, flow, integer(index), item)


@imports("TensorArrayReadV3")
def _read_array(e: Expander, node: Node, handle: Tensor, index: Tensor, flow: Tensor) -> Tensor:
    return _read(e, flow, integer(index))


@imports("TensorArrayScatterV3")
def _scatter_array(e: Expander, node: Node, handle: Tensor, indices: Tensor, items: Tensor, flow: Tensor) -> Tensor:
    places = integers(indices)
    if places == list(range(_count(items))) and len(places) >= _count(flow):
        return items
    expect(len(places) == _count(items), "it has not one index for each item")
    for place, item in zip(places, movement.unstack(e, items), strict=True):
        flow = _write(e, flow, place, item)
    return flow


@imports("TensorArrayGatherV3")
def _gather_array(e: Expander, node: Node, handle: Tensor, indices: Tensor, flow: Tensor) -> Tensor:
    return _gather(e, flow, indices)


@imports("TensorArraySizeV3", "TensorListLength")
def _length(e: Expander, node: Node, first: Tensor, flow: Tensor | None = None) -> Tensor:
    return e.constant(_count(flow or first), np.int32)


@imports("TensorListReserve")
def _reserve_list(e: Expander, node: Node, item_shape: Tensor, length: Tensor) -> Tensor:
    return _empty(e, integer(length))


@imports("EmptyTensorList")
def _new_list(e: Expander, node: Node, item_shape: Tensor, most: Tensor) -> Tensor:
    return _empty(e, 0)


@imports("TensorListFromTensor", "TensorListStack")
def _whole_list(e: Expander, node: Node, values: Tensor, item_shape: Tensor) -> Tensor:
    return stacked(e, values)


@imports("TensorListSetItem")
def _write_list(e: Expander, node: Node, values: Tensor, index: Tensor, item: Tensor) -> Tensor:
    return _write(e, values, integer(index), item)


@imports("TensorListPushBack")
def _append_to_list(e: Expander, node: Node, values: Tensor, item: Tensor) -> Tensor:
    return _write(e, values, _count(values), item)


@imports("TensorListGetItem")
def _read_list(e: Expander, node: Node, values: Tensor, index: Tensor, item_shape: Tensor) -> Tensor:
    return _read(e, values, integer(index))


@imports("TensorListGather")
def _gather_list(e: Expander, node: Node, values: Tensor, indices: Tensor, item_shape: Tensor) -> Tensor:
    return _gather(e, values, indices)
