"""Picking slices of a tensor by index."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tinyarena.kernels.indexing import embed, find_offsets, gather

from ..graph import Array, Operator, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import around_axis, axis_of, expect, values_of, with_size
from ..program.builder import Builder
from ..program.steps import ALIGNMENT, Argument, Constant, Origin, View, align
from .lowering import lower_as
from .registry import ALL_TYPES, Trait, lowers
from .shared.quant import REQUANTISE_REMEDY, require_one_type, require_per_tensor, require_size, require_type
from .shared.rules import define_move
from .shared.strided import COST_PER_ROW, dense_strides

_COST_PER_INDEX = 25
_COST_PER_ELEMENT = 6
_LARGEST_WHOLE_TABLE = 2048  # bytes; a larger constant can be streamed piece by piece
_CHECKED = "An index out of range is a fault."


class Coordinate(NamedTuple):
    """How an index along one axis becomes part of an offset."""

    wrap: int  # added to a negative index
    highest: int
    stride: int


def emit_offsets(builder: Builder, coordinates: Tensor, axes: list[Coordinate], *, clamps: bool) -> Tensor:
    """One int32 offset for each group of `len(axes)` coordinates."""
    require_type(coordinates, np.int16, np.int32, np.int64)
    offsets = builder.temporary(np.int32, (coordinates.size // len(axes),))
    arguments: dict[str, Argument] = {
        "coordinates": builder.read(coordinates),
        "axes": builder.table(np.array(axes, np.int32)),
        "target": builder.write(offsets),
        "depth": len(axes),
        "clamps": int(clamps),
    }
    builder.emit(find_offsets, arguments, rows=offsets.size, cost=_COST_PER_INDEX * coordinates.size)
    return offsets


def emit_gather(
    builder: Builder, source: Tensor, indices: Tensor, output: Tensor, sizes: tuple[int, int, int], batches: int = 1
) -> None:
    """`sizes` are those of the source before, along and after the indexed axis. Each batch has its own indices."""
    rows, limit, inner = sizes
    count = indices.size // batches
    expect(limit, "its table is empty")
    require_one_type(source, output)
    require_size(output, rows * count * inner)
    _check_constant_indices(indices, [limit])
    slice_bytes = inner * source.dtype.itemsize
    unit = source.dtype.itemsize if slice_bytes % ALIGNMENT else ALIGNMENT
    arguments: dict[str, Argument] = {
        "indices": builder.read(indices),
        "target": builder.write(output).as_type(f"i{unit}"),
        "limit": limit,
        "slice_size": slice_bytes // unit,
    }
    cost = rows * (COST_PER_ROW + count * (_COST_PER_INDEX + _COST_PER_ELEMENT * slice_bytes // unit))
    if rows == 1 and source.is_constant and source.byte_size > _LARGEST_WHOLE_TABLE and slice_bytes >= ALIGNMENT:
        arguments |= {"records": _records(source, limit).as_type(f"i{unit}"), "record_size": align(slice_bytes) // unit}
        builder.emit(embed, arguments, rows=count, channels=limit, cost=cost)
    else:
        arguments |= {"source": builder.read(source).as_type(f"i{unit}"), "batch_rows": rows // batches, "count": count}
        builder.emit(gather, arguments, rows=rows, channels=count, cost=cost)


def _records(table: Tensor, count: int) -> View:
    """The table's `count` slices, each padded to whole words."""
    values = np.ascontiguousarray(values_of(table), table.dtype)
    slices = values.reshape(count, -1).view(np.uint8)
    width = slices.shape[1]
    padded = np.pad(slices, [(0, 0), (0, align(width) - width)])
    strides = tuple(stride if stride < width else stride // width * align(width) for stride in values.strides)
    return View(Constant(padded.tobytes(), align(width), Origin(table, 0, strides)), table.dtype)


def _check_constant_indices(indices: Tensor, limits: list[int]) -> None:
    if indices.is_constant and indices.data is not None:
        values = indices.data.reshape(-1, len(limits))
        expect(((values >= 0) & (values < limits)).all(), f"'{indices.name}' holds an index out of range")


def _look_up(builder: Builder, table: Tensor, indices: Tensor, output: Tensor, axis: int, batches: int = 1) -> None:
    """A quantised table with a float output stays small: only what is picked is converted."""
    require_type(indices, np.int16, np.int32, np.int64)
    if table.quantisation and table.quantisation.is_per_axis:
        raise Unsupported(f"the table '{table.name}' has a scale per channel", REQUANTISE_REMEDY)
    if table.dtype == output.dtype or output.dtype != np.float32:
        emit_gather(builder, table, indices, output, around_axis(table.shape, axis), batches)
        return
    require_per_tensor(table)
    picked = builder.temporary(table.dtype, output.shape, table.quantisation)
    emit_gather(builder, table, indices, picked, around_axis(table.shape, axis), batches)
    lower_as(builder, "DEQUANTIZE", [picked], output)


def _axis_and_batch_rank(op: Operator) -> tuple[int, int]:
    table, indices = op.source.shape, op["indices"].shape
    axis = axis_of(op.source, op.options["axis"])
    shared = op.options["batch_dims"] + (len(indices) if op.options["batch_dims"] < 0 else 0)
    fits = 0 <= shared <= min(axis, len(indices)) and table[:shared] == indices[:shared]
    expect(fits, f"its input and its indices do not share {shared} batch dimensions")
    return axis, shared


def _gathered_shape(op: Operator) -> Shape:
    axis, shared = _axis_and_batch_rank(op)
    return with_size(op.source.shape, axis, *op["indices"].shape[shared:])


def _fold_gather(op: Operator) -> Array | None:
    table, indices, (axis, shared) = values_of(op.source), values_of(op["indices"]), _axis_and_batch_rank(op)
    if not op.output.size or indices.dtype.kind not in "iu":
        return None if op.output.size else table.ravel()[:0]
    _check_constant_indices(op["indices"], [table.shape[axis]])
    batches = math.prod(table.shape[:shared])
    rows = table.reshape(batches, -1, table.shape[axis], math.prod(table.shape[axis + 1 :]))
    return np.take_along_axis(rows, indices.reshape(batches, 1, -1, 1).astype(np.int64), axis=2)


def _slices_shape(op: Operator) -> Shape:
    *outer, depth = op["indices"].shape
    expect(0 < depth <= len(op.source.shape), f"its indices have {depth} coordinates for {len(op.source.shape)} axes")
    return (*outer, *op.source.shape[depth:])


def _embedded_shape(op: Operator) -> Shape:
    return (*op["indices"].shape, *op.source.shape[1:])


_OPTIONS = {"axis": 0, "batch_dims": 0}
define_move("GATHER", operands="source indices", options=_OPTIONS, table=23, shape=_gathered_shape, fold=_fold_gather)
define_move("GATHER_ND", operands="source indices:1+", shape=_slices_shape)
define_move("EMBEDDING_LOOKUP", operands="indices source:2+", traits=Trait.MOVES | Trait.HYBRID, shape=_embedded_shape)


@lowers("GATHER", types=ALL_TYPES, note=_CHECKED)
def lower_gather(builder: Builder, op: Operator) -> None:
    axis, shared = _axis_and_batch_rank(op)
    _look_up(builder, op.source, op["indices"], op.output, axis, math.prod(op.source.shape[:shared]))


@lowers("EMBEDDING_LOOKUP", types=ALL_TYPES, note=_CHECKED)
def lower_embedding_lookup(builder: Builder, op: Operator) -> None:
    _look_up(builder, op.source, op["indices"], op.output, 0)


@lowers("GATHER_ND", types=ALL_TYPES, note=_CHECKED)
def lower_gather_nd(builder: Builder, op: Operator) -> None:
    source, coordinates = op.source, op["indices"]
    depth = coordinates.shape[-1]
    indexed = source.shape[:depth]
    _check_constant_indices(coordinates, list(indexed))
    axes = [Coordinate(0, size - 1, stride) for size, stride in zip(indexed, dense_strides(indexed), strict=True)]
    offsets = emit_offsets(builder, coordinates, axes, clamps=False)
    emit_gather(builder, source, offsets, op.output, (1, math.prod(indexed), math.prod(source.shape[depth:])))
