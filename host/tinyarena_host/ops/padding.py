"""Padding. The input goes to its place first, so that the output can overlap it, and the margins follow."""

from __future__ import annotations

from collections.abc import Iterator

from ..graph import Operator, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import pairs, same_encoding
from ..program.builder import Builder
from .shared.moving import moves
from .shared.operands import new_constant
from .shared.quant import REQUANTISE_REMEDY
from .shared.regions import Region, copy_region, fill_region

Margins = list[tuple[int, int]]

_MIRROR_GAPS = {"REFLECT": 1, "SYMMETRIC": 0}  # how many elements at the edge have no mirror image


def _place_input(builder: Builder, source: Tensor, output: Tensor, margins: Margins) -> Iterator[tuple[int, Region]]:
    """Copy the input, then give each axis, last first, with the part of the output that its margins complete."""
    whole = Region.of(output, [size + sum(margin) for size, margin in zip(source.shape, margins, strict=True)])
    starts, sizes = [before for before, _ in margins], list(source.shape)
    copy_region(builder, Region.of(source), whole.window(starts, sizes))
    for axis in reversed(range(len(sizes))):
        starts[axis], sizes[axis] = 0, whole.shape[axis]
        yield axis, whole.window(starts, sizes)


def pad_with_value(builder: Builder, source: Tensor, output: Tensor, margins: Margins, value: Tensor | None) -> None:
    """Without a value, the margins stand for zero."""
    value = value or new_constant(output.zero_point, output.dtype)
    for axis, part in _place_input(builder, source, output, margins):
        before, _ = margins[axis]
        fill_region(builder, value, part.cut(axis, slice(before)))
        fill_region(builder, value, part.cut(axis, slice(before + source.shape[axis], None)))


@moves("PAD", "PADV2")
def lower_pad(builder: Builder, op: Operator) -> None:
    source, value, output = op.input(0), op.optional_input(2), op.outputs[0]
    if value is not None and value.dtype.itemsize == 1 and not same_encoding(value, output):
        raise Unsupported("its padding value is quantised differently from its output", REQUANTISE_REMEDY)
    pad_with_value(builder, source, output, pairs(op, 1, len(source.shape)), value)


@moves("MIRROR_PAD")
def lower_mirror_pad(builder: Builder, op: Operator) -> None:
    source = op.input(0)
    margins = pairs(op, 1, len(source.shape))
    gap = _MIRROR_GAPS[op.options.get("mode", "REFLECT")]
    if any(max(margin) > max(size - gap, 0) for size, margin in zip(source.shape, margins, strict=True)):
        raise ValueError("a margin is wider than what it mirrors")
    for axis, part in _place_input(builder, source, op.outputs[0], margins):
        before, after = margins[axis]
        end = before + source.shape[axis]
        for original, image, width in ((before + gap, 0, before), (end - gap - after, end, after)):
            mirrored = part.cut(axis, slice(original, original + width)).cut(axis, slice(None, None, -1))
            copy_region(builder, mirrored, part.cut(axis, slice(image, image + width)))
