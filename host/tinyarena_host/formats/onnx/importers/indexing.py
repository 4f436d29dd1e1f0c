"""Picking and replacing values by index."""

from __future__ import annotations

import math

import numpy as np

from ....graph import Array, Tensor
from ....graph.operands import axis_of, expect, number, values_of
from ...translate import movement
from ..context import Context
from .arithmetic import one_type
from .movement import expanded
from .registry import Ints, Takes, choice, imports, not_supported

_COMBINING = {"add": "ADD", "mul": "MUL", "max": "MAXIMUM", "min": "MINIMUM"}
_MOST_REPEATS = 64  # of an index, where updates are combined


def _from_the_front(e: Context, indices: Tensor, limits: Ints | int) -> Tensor:
    """ONNX counts a negative index from the end."""
    expect(indices.dtype.kind == "i", f"'{indices.name}' holds {indices.dtype.name}, not indices")
    sizes = e.constant(limits, indices.dtype)
    return movement.select(e, e.op("LESS", indices, 0, dtype=bool), e.op("ADD", indices, sizes), indices)


@imports("Gather", takes=Takes.MOVED)
def gathered(e: Context, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return movement.gather(e, x, _from_the_front(e, indices, x.shape[axis_of(x, axis)]), axis)


@imports("GatherElements", takes=Takes.MOVED)
def _gather_elements(e: Context, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    at, last = axis_of(x, axis), len(x.shape) - 1
    order = list(range(last + 1))
    order[at], order[last] = last, at
    part = e.slice(x, [slice(None if place == at else size) for place, size in enumerate(indices.shape)])
    picks = e.transpose(_from_the_front(e, indices, x.shape[at]), order)
    return e.transpose(movement.gather(e, e.transpose(part, order), picks, last, batch_dims=last), order)


@imports("GatherND", takes=Takes.MOVED, ranks="1+ 1+")
def _gather_slices(e: Context, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    *outer, depth = indices.shape
    expect(0 <= batch_dims <= len(outer), f"it cannot have {batch_dims} batch dimensions")
    expect(x.shape[:batch_dims] == indices.shape[:batch_dims], "its input and indices differ in their batches")
    coordinates = _from_the_front(e, indices, x.shape[batch_dims : batch_dims + depth])
    batches = math.prod(x.shape[:batch_dims])
    if batch_dims:
        numbers = np.arange(batches).repeat(math.prod(outer[batch_dims:])).reshape(*outer, 1)
        coordinates = e.concatenate([e.constant(numbers, indices.dtype), coordinates], -1)
        x = e.reshape(x, (batches, *x.shape[batch_dims:]))
    return e.move("GATHER_ND", x, coordinates)


@imports("ScatterND", ranks="1+ 1+")
def _scatter_slices(e: Context, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    """The indices must be constants, as they are for an assignment to a slice."""
    *outer, depth = indices.shape
    expect(depth <= len(x.shape) and updates.shape == (*outer, *x.shape[depth:]), "its updates do not fit its indices")
    coordinates = values_of(_from_the_front(e, indices, x.shape[:depth])).reshape(math.prod(outer), depth)
    places = _flat(list(coordinates.T), x.shape[:depth]) if depth else np.zeros(len(coordinates), int)
    return _scattered(e, x, places, updates, math.prod(x.shape[depth:]), reduction)


@imports("ScatterElements", "Scatter")
def _scatter_elements(
    e: Context, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    expect(updates.shape == indices.shape and len(x.shape) == len(indices.shape), "its updates do not fit its indices")
    coordinates = list(np.indices(indices.shape, sparse=True))
    at = axis_of(x, axis)
    coordinates[at] = values_of(_from_the_front(e, indices, x.shape[at]))
    return _scattered(e, x, _flat(coordinates, x.shape), updates, 1, reduction)


def _flat(coordinates: list[Array], shape: Ints) -> Array:
    fits = all(((each >= 0) & (each < size)).all() for each, size in zip(coordinates, shape, strict=True))
    expect(fits and all(shape), "an index is out of range")
    return np.ravel(np.ravel_multi_index(coordinates, shape))


def _scattered(e: Context, x: Tensor, places: Array, updates: Tensor, width: int, reduction: str) -> Tensor:
    """Row `places[i]` of the result is update `i`. That is a gather from the old rows and the updates together."""
    choice("reduction", reduction, "none", *_COMBINING)
    one_type(x, updates)
    if not x.size or not updates.size:
        return x
    rows, updates = e.reshape(x, (-1, width)), e.reshape(updates, (-1, width))
    waiting = np.arange(len(places))[:: -1 if reduction == "none" else 1]
    for _ in range(_MOST_REPEATS):
        targets, firsts = np.unique(places[waiting], return_index=True)
        new = _rows(e, updates, waiting[firsts])
        if reduction != "none":
            new = e.op(_COMBINING[reduction], _rows(e, rows, targets), new)
        sources = np.arange(rows.shape[0])
        sources[targets] = rows.shape[0] + np.arange(len(targets))
        rows = new if len(targets) == len(sources) else _replaced(e, rows, new, sources, targets)
        waiting = np.delete(waiting, firsts)
        if reduction == "none" or not len(waiting):
            return e.reshape(rows, x.shape)
    raise not_supported(f"updating one place more than {_MOST_REPEATS} times")


def _replaced(e: Context, rows: Tensor, new: Tensor, sources: Array, targets: Array) -> Tensor:
    if targets[-1] - targets[0] == len(targets) - 1:
        return e.concatenate(
            [e.slice(rows, [slice(targets[0])]), new, e.slice(rows, [slice(targets[-1] + 1, None)])], 0
        )
    return _rows(e, e.concatenate([rows, new], 0), sources)


def _rows(e: Context, x: Tensor, places: Array) -> Tensor:
    if (np.diff(places) == 1).all():
        return e.slice(x, [slice(places[0], places[-1] + 1)])
    return movement.gather(e, x, e.constant(places, np.int32), 0)


@imports("OneHot")
def _one_hot(e: Context, indices: Tensor, depth: Tensor, values: Tensor, *, axis: int = -1) -> Tensor:
    expect(0 < number(depth) < 2**31 and values.shape == (2,), "it needs a depth, and a value for off and for on")
    count, (off, on) = int(number(depth)), movement.unstack(e, values)
    return movement.one_hot(e, _from_the_front(e, e.cast(indices, np.int64), count), count, on, off, axis)


@imports("ReverseSequence", ranks="2+ 1")
def _reverse_sequence(e: Context, x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    expect({batch_axis, time_axis} == {0, 1}, "its batch and time are not its first two axes")
    order = [batch_axis, time_axis, *range(2, len(x.shape))]
    times, ends = e.constant(np.arange(x.shape[time_axis]), lengths.dtype), e.reshape(lengths, (-1, 1))
    picks = movement.select(e, e.op("LESS", times, ends, dtype=bool), e.op("SUB", e.op("SUB", ends, 1), times), times)
    picks = expanded(e, picks, (x.shape[batch_axis], x.shape[time_axis]))
    return e.transpose(movement.gather(e, e.transpose(x, order), picks, 1, batch_dims=1), order)
