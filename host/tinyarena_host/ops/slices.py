"""Reading or replacing a box of a tensor, at a fixed place or at one that comes from data."""

from __future__ import annotations

from functools import partial

import numpy as np

from tinyarena.kernels.memory import copy_bytes

from ..graph import Operator, Shape, Tensor
from ..graph.operands import around_axis, expect, new_constant, values_of, with_size
from ..program.builder import Builder
from ..program.steps import Argument
from .gather import Coordinate, emit_offsets
from .int8.rules import Joining
from .registry import ALL_TYPES, lowers
from .shared.quant import require_one_type, require_size
from .shared.rules import define_move, part_like
from .shared.slicing import MASKS, selected_shape, selection
from .shared.strided import Strided, copy_displaced, copy_out

_COST_PER_BYTE = 6
_MOST_SLICED_DIMENSIONS = 4  # by TFLM


def _updated_shape(op: Operator) -> Shape:
    shape = op.source.shape
    Strided.of(op.source).window([0] * len(shape), op["update"].shape)
    expect(op["start"].size == len(shape), "it has not one start for each dimension")
    return shape


def _export_slice(op: Operator) -> list[Operator]:
    """One axis at a time, where TFLM's limit on dimensions or its lack of ellipses and new axes demands it."""
    is_plain = not (op.options["ellipsis_mask"] or op.options["new_axis_mask"])
    if (is_plain and len(op.source.shape) <= _MOST_SLICED_DIMENSIONS) or not op["start"].is_constant:
        return [op]
    current, shape, operators = op.source, op.source.shape, []
    for axis, entry in enumerate(entry for entry in selection(op) if entry is not None):
        picks = np.arange(shape[axis])[entry].reshape(-1)
        if not np.array_equal(picks, range(shape[axis])):
            outer, _, inner = sizes = around_axis(shape, axis)
            before, after = part_like(current, sizes), part_like(current, (outer, len(picks), inner))
            operators.append(Operator("RESHAPE", [current], [before]))
            operators.append(Operator("GATHER", [before, new_constant(picks)], [after], {"axis": 1}))
            current, shape = after, with_size(shape, axis, len(picks))
    return [*operators, Operator("RESHAPE", [current], op.outputs)]


_OPTIONS = MASKS | {"offset": False}
_define_slice = partial(define_move, shape=selected_shape, fold=lambda op: values_of(op.source)[selection(op)])
_define_slice("SLICE", operands="source start sizes")
_define_slice("STRIDED_SLICE", operands="source start end strides", options=_OPTIONS, table=32, export=_export_slice)
define_move("DYNAMIC_UPDATE_SLICE", operands="source update start", shape=_updated_shape, int8=Joining())


def _box_coordinates(whole: Strided, box: Strided) -> list[Coordinate]:
    return [
        Coordinate(0, limit - size, stride)
        for limit, size, stride in zip(whole.shape, box.shape, whole.strides, strict=True)
    ]


def _copy_out_from(builder: Builder, box: Strided, start: Tensor, axes: list[Coordinate], output: Tensor) -> None:
    if start.is_constant or not any(axis.stride for axis in axes):
        copy_out(builder, box, output)
        return
    require_size(start, len(axes))
    offset = emit_offsets(builder, start, axes, clamps=False)
    copy_displaced(builder, box, Strided.of(output, box.shape), offset, of_target=False)


def _selected(op: Operator) -> tuple[Strided, list[int]]:
    """The box, as if a start that comes from data were zero, and the axes of which it takes a single index."""
    box, indexed = Strided.of(op.source), []
    for axis, entry in enumerate(entry for entry in selection(op) if entry is not None):
        if isinstance(entry, int):
            indexed.append(axis)
            entry = slice(entry, entry + 1)
        box = box.cut(axis, entry)
    return box, indexed


@lowers("SLICE", types=ALL_TYPES, note="The size must be constant. A start that comes from data is checked.")
def lower_slice(builder: Builder, op: Operator) -> None:
    box, _ = _selected(op)
    _copy_out_from(builder, box, op["start"], _box_coordinates(Strided.of(op.source), box), op.output)


@lowers(
    "STRIDED_SLICE",
    types=ALL_TYPES,
    note="Ellipses and new axes follow LiteRT. Single indices may come from data, and are checked.",
)
def lower_strided_slice(builder: Builder, op: Operator) -> None:
    whole, begin = Strided.of(op.source), op["start"]
    box, indexed = _selected(op)
    indexing = op.options["shrink_axis_mask"] & ~op.options["new_axis_mask"] & ~op.options["ellipsis_mask"]
    positions = [position for position in range(begin.size) if indexing >> position & 1]
    coordinates = [Coordinate(0, 0, 0)] * begin.size
    for position, axis in zip(positions, indexed, strict=True):
        if not op.options["begin_mask"] >> position & 1:
            coordinates[position] = Coordinate(whole.shape[axis], whole.shape[axis] - 1, whole.strides[axis])
    _copy_out_from(builder, box, begin, coordinates, op.output)


@lowers("DYNAMIC_UPDATE_SLICE", types=ALL_TYPES, note="A start out of range is moved into range, as in TFLM.")
def lower_dynamic_update_slice(builder: Builder, op: Operator) -> None:
    source, update, start, output = op.source, op["update"], op["start"], op.output
    require_one_type(source, update, output)
    whole = Strided.of(output, source.shape)
    box = whole.window([0] * len(update.shape), update.shape)
    if not source.shape:
        copy_out(builder, Strided.of(update), output)
        return
    offset = emit_offsets(builder, start, _box_coordinates(whole, box), clamps=True)
    if builder.read(source).storage is not builder.read(output).storage:  # in a loop, they may be one variable
        _copy_unaliased(builder, source, output)
    copy_displaced(builder, Strided.of(update), box, offset, of_target=True)


def _copy_unaliased(builder: Builder, source: Tensor, output: Tensor) -> None:
    """Unlike with `Builder.copy`, the output takes the input's place only if nothing reads the input later."""
    arguments: dict[str, Argument] = {
        "source": builder.read(source).as_type(np.uint8),
        "target": builder.write(output).as_type(np.uint8),
        "source_offset": 0,
        "target_offset": 0,
    }
    size = source.byte_size
    builder.emit(copy_bytes, arguments, rows=size, cost=_COST_PER_BYTE * size, in_place=("source",))
