"""Padding. The input goes to its place first, so that the output can overlap it, and the margins follow."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..graph import Array, Operator, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import expect, new_constant, pairs, same_encoding, values_of
from ..program.builder import Builder
from .int8.rules import Joining
from .registry import ALL_TYPES, lowers
from .shared.quant import REQUANTISE_REMEDY
from .shared.rules import define_move
from .shared.strided import Strided, copy_strided, fill_strided

Margins = list[tuple[int, int]]

_MIRROR_GAPS = {"REFLECT": 1, "SYMMETRIC": 0}  # how many elements at the edge have no mirror image


def margins_of(op: Operator) -> Margins:
    return pairs(op["margins"], len(op.source.shape))


def _padded_shape(op: Operator) -> Shape:
    axes = list(zip(op.source.shape, margins_of(op), strict=True))
    if op.kind == "MIRROR_PAD":
        for size, margin in axes:
            most = max(size - _MIRROR_GAPS[op.options["mode"]], 0)
            expect(max(margin) <= most, f"it mirrors {max(margin)} values of a dimension of {size}")
    elif value := op.optional("value"):
        expect(value.size == 1, "it pads with more than one value")
    return tuple(size + sum(margin) for size, margin in axes)


def _fold_pad(op: Operator) -> Array | None:
    source, value = values_of(op.source), op.optional("value")
    if not same_encoding(op.output, op.source):
        return None  # the two sides need one value for zero
    filler = (values_of(value).reshape(()) if value else np.array(op.output.zero_point)).astype(source.dtype)
    return np.pad(source, margins_of(op), constant_values=filler) if source.ndim else source


define_move("PAD", operands="source margins value?", shape=_padded_shape, fold=_fold_pad)
define_move("PADV2", operands="source margins value?", shape=_padded_shape, fold=_fold_pad, int8=Joining())
define_move("MIRROR_PAD", operands="source margins", options={"mode": (*_MIRROR_GAPS,)}, table=77, shape=_padded_shape)


def _place_input(builder: Builder, source: Tensor, output: Tensor, margins: Margins) -> Iterator[tuple[int, Strided]]:
    """Copy the input, then give each axis, last first, with the part of the output that its margins complete."""
    whole = Strided.of(output, [size + sum(margin) for size, margin in zip(source.shape, margins, strict=True)])
    starts, sizes = [before for before, _ in margins], list(source.shape)
    copy_strided(builder, Strided.of(source), whole.window(starts, sizes))
    for axis in reversed(range(len(sizes))):
        starts[axis], sizes[axis] = 0, whole.shape[axis]
        yield axis, whole.window(starts, sizes)


def pad_with_value(builder: Builder, source: Tensor, output: Tensor, margins: Margins, value: Tensor | None) -> None:
    """Without a value, the margins stand for zero."""
    value = value or new_constant(output.zero_point, output.dtype)
    for axis, part in _place_input(builder, source, output, margins):
        before, _ = margins[axis]
        fill_strided(builder, value, part.cut(axis, slice(before)))
        fill_strided(builder, value, part.cut(axis, slice(before + source.shape[axis], None)))


@lowers("PAD", "PADV2", types=ALL_TYPES)
def lower_pad(builder: Builder, op: Operator) -> None:
    source, value, output = op.source, op.optional("value"), op.output
    if value is not None and value.dtype.itemsize == 1 and not same_encoding(value, output):
        raise Unsupported("its padding value is quantised differently from its output", REQUANTISE_REMEDY)
    pad_with_value(builder, source, output, margins_of(op), value)


@lowers("MIRROR_PAD", types=ALL_TYPES)
def lower_mirror_pad(builder: Builder, op: Operator) -> None:
    source, margins, gap = op.source, margins_of(op), _MIRROR_GAPS[op.options["mode"]]
    for axis, part in _place_input(builder, source, op.output, margins):
        before, after = margins[axis]
        end = before + source.shape[axis]
        for original, image, width in ((before + gap, 0, before), (end - gap - after, end, after)):
            mirrored = part.cut(axis, slice(original, original + width)).cut(axis, slice(None, None, -1))
            copy_strided(builder, mirrored, part.cut(axis, slice(image, image + width)))
