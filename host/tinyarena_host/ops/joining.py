"""Joining tensors along an axis, and taking them apart again."""

from __future__ import annotations

import numpy as np

from ..graph import Operator, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import axis_in, same_encoding
from ..program.builder import Builder
from .registry import ALL_TYPES, lowers
from .shared.elementwise import byte_values, emit_rescale, emit_table, saturate
from .shared.moving import moves
from .shared.operands import around_axis, constant_int, constant_ints, require_one_type
from .shared.quant import require_per_tensor, round_half_away
from .shared.regions import Region, copy_out, copy_region


def _sections(whole: Tensor, shape: Shape, axis: int, lengths: list[int]) -> list[Region]:
    outer, length, inner = around_axis(shape, axis)
    if sum(lengths) != length:
        raise ValueError(f"parts of {lengths} do not make up an axis of {length}")
    region, sections, start = Region.of(whole, (outer, length, inner)), [], 0
    for part in lengths:
        sections.append(region.window((0, start, 0), (outer, part, inner)))
        start += part
    return sections


def _join(builder: Builder, parts: list[Tensor], output: Tensor, axis: int, lengths: list[int]) -> None:
    for part, section in zip(parts, _sections(output, output.shape, axis, lengths), strict=True):
        copy_region(builder, Region.of(part, section.shape), section)


def _split(builder: Builder, source: Tensor, outputs: list[Tensor], axis: int, lengths: list[int]) -> None:
    for output, section in zip(outputs, _sections(source, source.shape, axis, lengths), strict=True):
        copy_out(builder, section, output)


def _in_scale_of(builder: Builder, part: Tensor, output: Tensor) -> Tensor:
    if output.dtype.itemsize > 2 or not part.size or same_encoding(part, output):
        return part
    require_one_type(output, part)
    require_per_tensor(part, output)
    rescaled = builder.temporary(output.dtype, part.shape, output.quantisation)
    if output.dtype == np.int16:
        emit_rescale(builder, part, rescaled, part.scale / output.scale)
    else:
        with np.errstate(all="ignore"):
            factor = np.float32(part.scale) * (np.float32(1) / np.float32(output.scale))
            steps = np.array(byte_values(part), np.float32) * factor + np.float32(-part.zero_point) * factor
        steps = round_half_away(np.clip(np.nan_to_num(steps), -512, 512))
        emit_table(builder, part, rescaled, saturate(steps + output.zero_point, output))
    return rescaled


@lowers(
    "CONCATENATION",
    types=ALL_TYPES,
    note="An input with another scale than the output's is rescaled, as LiteRT does for uint8.",
)
def lower_concatenation(builder: Builder, op: Operator) -> None:
    activation = op.options.get("fused_activation_function", "NONE")
    if activation != "NONE":
        raise Unsupported(f"the fused activation {activation} is not supported", "Make it a layer of its own")
    output = op.outputs[0]
    axis = axis_in(op.options.get("axis", 0), len(output.shape))
    parts = [_in_scale_of(builder, op.input(index), output) for index in range(len(op.inputs))]
    _join(builder, parts, output, axis, [part.shape[axis] for part in parts])


@moves("PACK")
def lower_pack(builder: Builder, op: Operator) -> None:
    parts = [op.input(index) for index in range(len(op.inputs))]
    _join(builder, parts, op.outputs[0], op.options.get("axis", 0), [1] * len(parts))


@moves("UNPACK")
def lower_unpack(builder: Builder, op: Operator) -> None:
    _split(builder, op.input(0), op.outputs, op.options.get("axis", 0), [1] * len(op.outputs))


@moves("SPLIT", typed_by=1)
def lower_split(builder: Builder, op: Operator) -> None:
    source, axis, count = op.input(1), constant_int(op.input(0)), len(op.outputs)
    _, length, _ = around_axis(source.shape, axis)
    _split(builder, source, op.outputs, axis, [length // count] * count)


@moves("SPLIT_V")
def lower_split_v(builder: Builder, op: Operator) -> None:
    source, lengths, axis = op.input(0), constant_ints(op.input(1)), constant_int(op.input(2))
    if -1 in lengths:
        _, length, _ = around_axis(source.shape, axis)
        lengths[lengths.index(-1)] = length - sum(lengths) - 1
    _split(builder, source, op.outputs, axis, lengths)
