"""Resizing images. The host works out which source pixels each row and column needs."""

from __future__ import annotations

from functools import partial

import numpy as np

from tinyarena.kernels.resize import WEIGHT_BITS, resize_bytes, resize_floats, resize_integers

from ..graph import Array, Operator, Shape
from ..graph.arithmetic import round_half_away
from ..graph.errors import Unsupported
from ..graph.operands import around_axis, expect, new_constant, sizes
from ..program.builder import Builder
from ..program.steps import Argument
from .gather import emit_gather
from .int8.rules import Inheriting
from .registry import ALL_TYPES, Trait, lowers
from .shared.quant import require_one_type
from .shared.rules import define_move
from .shared.strided import Strided, copy_out

_BILINEAR_KERNELS = {"float32": resize_floats, "uint8": resize_bytes, "int8": resize_integers, "int16": resize_integers}
_COST_PER_PIXEL = 30
_COST_PER_ELEMENT = 40


def _shape(op: Operator) -> Shape:
    (batches, height, width, channels), new_size = op.source.shape, sizes(op["size"], 2)
    expect(min(height, width, *new_size) > 0, "it resizes from or to an empty image")
    return (batches, *new_size, channels)


_OPTIONS = {"align_corners": False, "half_pixel_centers": False}
_define = partial(
    define_move, operands="source:4 size", options=_OPTIONS, traits=Trait.MOVES | Trait.BY_CHANNEL, shape=_shape
)
_define("RESIZE_BILINEAR", table=15, int8=Inheriting())
_define("RESIZE_NEAREST_NEIGHBOR", table=74)


def _spans(op: Operator, old: int, new: int) -> tuple[int, int]:
    """The distances in the input and in the output that correspond to each other."""
    return (old - 1, new - 1) if op.options["align_corners"] and new > 1 else (old, new)


def _float_places(op: Operator, old: int, new: int) -> Array:
    old_span, new_span = _spans(op, old, new)
    centre = np.float32(0.5 if op.options["half_pixel_centers"] else 0)
    return np.asarray((np.arange(new, dtype=np.float32) + centre) * (np.float32(old_span) / np.float32(new_span)))


def _nearest(op: Operator, old: int, new: int) -> Array:
    places = _float_places(op, old, new)
    nearest = round_half_away(places) if op.options["align_corners"] else np.floor(places)
    return np.asarray(np.minimum(nearest, old - 1), np.int32)


@lowers("RESIZE_NEAREST_NEIGHBOR", types=ALL_TYPES)
def lower_resize_nearest(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    batch, old_height, old_width, depth = source.shape
    _, height, width, _ = _shape(op)
    picks = {1: _nearest(op, old_height, height), 2: _nearest(op, old_width, width)}
    down, across = height // old_height, width // old_width
    repeats = ((picks[1], old_height, down), (picks[2], old_width, across))
    if all(np.array_equal(picked, np.arange(old).repeat(times)) for picked, old, times in repeats):
        pixels = Strided.of(source, (batch * old_height, 1, old_width, 1, depth))
        copy_out(builder, pixels.broadcast((batch * old_height, down, old_width, across, depth)), output)
        return
    # One axis after the other, in the order that leaves less in between.
    if height * old_width < old_height * width:
        axes, shape = (1, 2), (batch, height, old_width, depth)
    else:
        axes, shape = (2, 1), (batch, old_height, width, depth)
    between = builder.temporary(source.dtype, shape)
    for axis, before, after in zip(axes, (source, between), (between, output), strict=True):
        emit_gather(builder, before, new_constant(picks[axis], np.int32), after, around_axis(before.shape, axis))


def _neighbours(op: Operator, old: int, new: int, stride: int) -> Array:
    """For each new row or column: the offsets of its two neighbours, and the weight of the second."""
    is_centred = bool(op.options["half_pixel_centers"])
    if op.source.dtype.kind == "i":
        one = 1 << WEIGHT_BITS
        old_span, new_span = _spans(op, old, new)
        step = (one * old_span + new_span // 2) // new_span
        fixed = np.arange(new, dtype=np.int64) * step + (step // 2 - one // 2) * is_centred
        places, weights = fixed / one, fixed % one
    else:
        places = _float_places(op, old, new) - np.float32(0.5 * is_centred)
        weights = (places - np.maximum(np.floor(places), np.float32(0))).view(np.int32)
    before, after = (np.clip(rounded(places), 0, old - 1).astype(np.int64) for rounded in (np.floor, np.ceil))
    return np.stack([before * stride, after * stride, weights], axis=1).astype(np.int32)


@lowers("RESIZE_BILINEAR", types="int8 uint8 int16 float32")
def lower_resize_bilinear(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    if op.options["align_corners"] and op.options["half_pixel_centers"]:
        raise Unsupported("it has both align_corners and half_pixel_centers", "Export it with only one of them")
    require_one_type(source, output)
    batch, old_height, old_width, depth = source.shape
    _, height, width, _ = _shape(op)
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "target": builder.write(output),
        "rows": builder.table(_neighbours(op, old_height, height, old_width * depth)),
        "columns": builder.table(_neighbours(op, old_width, width, depth)),
        "height": height,
        "width": width,
        "depth": depth,
        "image_size": old_height * old_width * depth,
    }
    cost = batch * height * width * (_COST_PER_PIXEL + _COST_PER_ELEMENT * depth)
    builder.emit(_BILINEAR_KERNELS[source.dtype.name], arguments, rows=batch * height, channels=width, cost=cost)
