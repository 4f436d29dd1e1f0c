"""Joining tensors along an axis, and taking them apart again."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ..graph import Array, Operator, Shape, Tensor
from ..graph.arithmetic import to_integers
from ..graph.operands import (
    around_axis,
    axis_of,
    expect,
    integer,
    integers,
    present,
    same_encoding,
    split_lengths,
    values_of,
    with_size,
)
from ..program.builder import Builder
from .int8.rules import Joining
from .registry import ACTIVATION, ALL_TYPES, Trait, define, lowers
from .shared.elementwise import byte_values, emit_rescale, emit_table
from .shared.quant import require_no_activation, require_per_tensor, require_type
from .shared.rules import define_move, part_like
from .shared.strided import Strided, copy_out, copy_strided

_MOST_JOINED = 10  # by TFLM


def _sections(whole: Tensor, axis: int, lengths: list[int]) -> list[Strided]:
    outer, length, inner = around_axis(whole.shape, axis)
    expect(sum(lengths) == length, f"parts of {lengths} do not make up an axis of {length}")
    region, sections, start = Strided.of(whole, (outer, length, inner)), [], 0
    for part in lengths:
        sections.append(region.window((0, start, 0), (outer, part, inner)))
        start += part
    return sections


def _in_scale_of(builder: Builder, part: Tensor, output: Tensor) -> Tensor:
    if output.dtype.itemsize > 2 or not part.size or same_encoding(part, output):
        return part
    require_type(output, np.int8, np.uint8, np.int16)
    require_per_tensor(part, output)
    rescaled = builder.temporary(output.dtype, part.shape, output.quantisation)
    if output.dtype == np.int16:
        emit_rescale(builder, part, rescaled, part.scale / output.scale)
    else:
        with np.errstate(all="ignore"):
            factor = np.float32(part.scale) * (np.float32(1) / np.float32(output.scale))
            steps = np.array(byte_values(part), np.float32) * factor + np.float32(-part.zero_point) * factor
        emit_table(builder, part, rescaled, to_integers(steps, 1.0, output.zero_point, output.dtype))
    return rescaled


def _joined_shape(op: Operator) -> Shape:
    parts, first = present(op), op.source.shape
    expect(all(part.dtype == op.output.dtype for part in parts), "its inputs and its result differ in type")
    if op.kind == "PACK":
        expect(all(part.shape == first for part in parts), "its inputs differ in shape")
        axis = axis_of(op.source, op.options["axis"], extra=1)
        return (*first[:axis], len(parts), *first[axis:])
    if not first:
        expect(not any(part.shape for part in parts), "it joins scalars with other tensors")
        return (len(parts),)
    axis = axis_of(op.source, op.options["axis"])
    for shape in (part.shape for part in parts):
        fits = len(shape) == len(first) and with_size(shape, axis) == with_size(first, axis)
        expect(fits, f"the shapes {list(first)} and {list(shape)} cannot be joined along axis {axis}")
    return with_size(first, axis, sum(part.shape[axis] for part in parts))


def _fold_join(op: Operator) -> Array | None:
    """Not where joining would rescale or clamp."""
    if op.activation != "NONE" or not same_encoding(op.output, *present(op)):
        return None
    values, axis = [*map(values_of, present(op))], axis_of(op.output, op.options["axis"])
    return np.stack(values, axis) if op.kind == "PACK" or not op.source.shape else np.concatenate(values, axis)


def _export_in_stages(op: Operator) -> list[Operator]:
    parts, axis, operators = present(op), axis_of(op.output, op.options["axis"]), []
    while len(parts) > _MOST_JOINED:
        groups, parts = [parts[at : at + _MOST_JOINED] for at in range(0, len(parts), _MOST_JOINED)], []
        for group in groups:
            parts.append(part_like(op.output, with_size(group[0].shape, axis, sum(x.shape[axis] for x in group))))
            operators.append(Operator(op.kind, [*group], parts[-1:], {"axis": axis}))
    return [*operators, replace(op, inputs=[*parts])]


_define_join = partial(define, operands="parts...", shape=_joined_shape, fold=_fold_join, int8=Joining())
_define_join("PACK", options={"values_count": 0, "axis": 0}, table=59, traits=Trait.MOVES)
_define_join(
    "CONCATENATION", options={"axis": 0, **ACTIVATION}, table=10, traits=Trait.FOLDS_SCALES, export=_export_in_stages
)


@lowers("PACK", types=ALL_TYPES)
@lowers(
    "CONCATENATION",
    types=ALL_TYPES,
    note="An input with another scale than the output's is rescaled, as LiteRT does for uint8.",
)
def lower_join(builder: Builder, op: Operator) -> None:
    require_no_activation(op)
    output, axis = op.output, axis_of(op.output, op.options["axis"])
    parts = [part if op.kind == "PACK" else _in_scale_of(builder, part, output) for part in present(op)]
    lengths = [part.shape[axis] if len(part.shape) == len(output.shape) else 1 for part in parts]
    for part, section in zip(parts, _sections(output, axis, lengths), strict=True):
        copy_strided(builder, Strided.of(part, section.shape), section)


def _cuts(op: Operator) -> tuple[int, list[int]]:
    """The axis, and the length of each part along it."""
    axis = axis_of(op.source, op.options["axis"] if op.kind == "UNPACK" else integer(op["axis"]))
    whole, count = op.source.shape[axis], len(op.outputs)
    if op.kind == "SPLIT_V":
        wanted = integers(op["lengths"], count)
    else:
        wanted = [1 if op.kind == "UNPACK" else whole // max(count, 1)] * count
    return axis, split_lengths(whole, wanted)


def _split_shapes(op: Operator) -> list[Shape]:
    axis, lengths = _cuts(op)
    return [with_size(op.source.shape, axis, *[length] * (op.kind != "UNPACK")) for length in lengths]


def _fold_split(op: Operator) -> list[Array]:
    axis, lengths = _cuts(op)
    return np.split(values_of(op.source), np.cumsum(lengths)[:-1], axis)


_define_split = partial(define_move, results=None, shape=_split_shapes, fold=_fold_split)
_define_split("UNPACK", options={"num": 0, "axis": 0}, table=64)
_define_split("SPLIT", operands="axis source", options={"num_splits": 0}, table=35)
_define_split("SPLIT_V", operands="source lengths axis", options={"num_splits": 0}, table=79)


@lowers("UNPACK", "SPLIT", "SPLIT_V", types=ALL_TYPES)
def lower_split(builder: Builder, op: Operator) -> None:
    for output, section in zip(op.outputs, _sections(op.source, *_cuts(op)), strict=True):
        copy_out(builder, section, output)
