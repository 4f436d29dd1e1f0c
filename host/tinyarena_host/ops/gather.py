"""Picking slices of a tensor by index."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tinyarena.kernels.indexing import embed, find_offsets, gather

from ..graph import Operator, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import axis_in
from ..program.builder import Builder
from ..program.steps import ALIGNMENT, Argument, Constant, Origin, View, align
from .shared.moving import moves
from .shared.operands import around_axis, require_one_type, require_size
from .shared.quant import REQUANTISE_REMEDY, constant_values, require_per_tensor, require_type
from .shared.regions import COST_PER_ROW, dense_strides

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
    values = np.ascontiguousarray(constant_values(table), table.dtype)
    slices = values.reshape(count, -1).view(np.uint8)
    width = slices.shape[1]
    padded = np.pad(slices, [(0, 0), (0, align(width) - width)])
    strides = tuple(stride if stride < width else stride // width * align(width) for stride in values.strides)
    return View(Constant(padded.tobytes(), align(width), Origin(table, 0, strides)), table.dtype)


def _check_constant_indices(indices: Tensor, limits: list[int]) -> None:
    if indices.is_constant and indices.data is not None:
        values = indices.data.reshape(-1, len(limits))
        if ((values < 0) | (values >= limits)).any():
            raise ValueError(f"'{indices.name}' holds an index out of range")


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
    builder.lower(Operator("DEQUANTIZE", [picked], [output]))


@moves("GATHER", note=_CHECKED)
def lower_gather(builder: Builder, op: Operator) -> None:
    source, indices = op.input(0), op.input(1)
    axis = axis_in(op.options.get("axis", 0), len(source.shape))
    shared = op.options.get("batch_dims", 0)
    shared += len(indices.shape) if shared < 0 else 0
    if not 0 <= shared <= axis or source.shape[:shared] != indices.shape[:shared]:
        raise ValueError(f"its input and its indices do not share {shared} batch dimensions")
    _look_up(builder, source, indices, op.outputs[0], axis, math.prod(source.shape[:shared]))


@moves("EMBEDDING_LOOKUP", typed_by=1, note=_CHECKED)
def lower_embedding_lookup(builder: Builder, op: Operator) -> None:
    _look_up(builder, op.input(1), op.input(0), op.outputs[0], 0)


@moves("GATHER_ND", note=_CHECKED)
def lower_gather_nd(builder: Builder, op: Operator) -> None:
    source, coordinates = op.input(0), op.input(1)
    depth = coordinates.shape[-1]
    indexed = source.shape[:depth]
    if not 0 < depth <= len(source.shape):
        raise ValueError(f"its indices have {depth} coordinates for {len(source.shape)} axes")
    _check_constant_indices(coordinates, list(indexed))
    axes = [Coordinate(0, size - 1, stride) for size, stride in zip(indexed, dense_strides(indexed), strict=True)]
    offsets = emit_offsets(builder, coordinates, axes, clamps=False)
    emit_gather(builder, source, offsets, op.outputs[0], (1, math.prod(indexed), math.prod(source.shape[depth:])))
