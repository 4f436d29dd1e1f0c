"""Sequences of tensors, as PyTorch writes for lists. They exist only while the model is read."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....graph import Tensor
from ....graph.operands import axis_of, expect, integer, sizes
from ...translate.movement import part_count, split, stack, unstack
from ..context import Context
from ..integers import labelled
from ..tensors import require_held
from .arithmetic import one_type
from .registry import Takes, imports


def _sequence(e: Context, items: Sequence[Tensor]) -> Tensor:
    """A constant whose one value is the list."""
    holder = np.empty((), object)
    holder[()] = tuple(items[: part_count(len(items))])
    return Tensor(e.name, holder.dtype, (), data=holder)


def _items(x: Tensor) -> list[Tensor]:
    items = x.data.item() if x.data is not None and not x.shape else None
    if not isinstance(items, tuple):
        require_held(x.dtype)
    expect(isinstance(items, tuple), f"'{x.name}' is no sequence")
    return list(items or ())


def _place(items: list[Tensor], position: Tensor, spare: int = 0) -> int:
    place = integer(position)
    expect(-len(items) <= place < len(items) + spare, f"a sequence of {len(items)} has no position {place}")
    return place


@imports("SequenceEmpty")
def _empty(e: Context, *, dtype: int = 0) -> Tensor:
    return _sequence(e, [])


@imports("SequenceConstruct")
def _construct(e: Context, *items: Tensor) -> Tensor:
    return _sequence(e, items)


@imports("SequenceInsert", takes=Takes.ANYTHING)
def _insert(e: Context, sequence: Tensor, item: Tensor, position: Tensor | None = None) -> Tensor:
    items = _items(sequence)
    require_held(item.dtype)
    items.insert(_place(items, position, spare=1) if position else len(items), labelled(e, item, None))
    return _sequence(e, items)


@imports("SequenceErase", takes=Takes.ANYTHING)
def _erase(e: Context, sequence: Tensor, position: Tensor | None = None) -> Tensor:
    items = _items(sequence)
    del items[_place(items, position or e.constant(-1))]
    return _sequence(e, items)


@imports("SequenceAt", takes=Takes.ANYTHING)
def _at(e: Context, sequence: Tensor, position: Tensor) -> Tensor:
    items = _items(sequence)
    return items[_place(items, position)]


@imports("SequenceLength", takes=Takes.ANYTHING)
def _length(e: Context, sequence: Tensor) -> Tensor:
    return e.constant(len(_items(sequence)), np.int64)


@imports("ConcatFromSequence", takes=Takes.ANYTHING)
def _join(e: Context, sequence: Tensor, *, axis: int, new_axis: int = 0) -> Tensor:
    items = _items(sequence)
    expect(items, "its sequence is empty")
    one_type(*items)
    return stack(e, items, axis) if new_axis else e.concatenate(items, axis)


@imports("SplitToSequence")
def _split(e: Context, x: Tensor, lengths: Tensor | None = None, *, axis: int = 0, keepdims: int = 1) -> Tensor:
    whole = x.shape[axis_of(x, axis)]
    if lengths and lengths.shape:
        return _sequence(e, split(e, x, axis, sizes(lengths)))
    if not lengths and not keepdims:
        return _sequence(e, unstack(e, x, axis))
    length = integer(lengths) if lengths else 1
    expect(length > 0, f"its parts cannot have the length {length}")
    parts = [length] * part_count(whole // length) + [whole % length] * bool(whole % length)
    return _sequence(e, split(e, x, axis, parts))
