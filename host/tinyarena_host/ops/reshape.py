"""Operators that keep their input's bytes, or do not look at them."""

from __future__ import annotations

import numpy as np

from ..graph import Operator
from ..program.builder import Builder
from .registry import ALL_TYPES, lowers
from .shared.moving import moves
from .shared.operands import constant_ints, new_constant
from .shared.regions import Region, copy_out, fill_region


@moves("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def lower_reshape(builder: Builder, op: Operator) -> None:
    copy_out(builder, Region.of(op.input(0)), op.outputs[0])


@lowers("SHAPE", types=ALL_TYPES)
def lower_shape(builder: Builder, op: Operator) -> None:
    output = op.outputs[0]
    copy_out(builder, Region.of(new_constant(op.input(0).shape, output.dtype)), output)


@lowers("BROADCAST_ARGS", types="int32 int64", note="Both shapes must be known when the model is built.")
def lower_broadcast_args(builder: Builder, op: Operator) -> None:
    output = op.outputs[0]
    shape = np.broadcast_shapes(constant_ints(op.input(0)), constant_ints(op.input(1)))
    copy_out(builder, Region.of(new_constant(shape, output.dtype)), output)


@moves("FILL", typed_by=1)
def lower_fill(builder: Builder, op: Operator) -> None:
    fill_region(builder, op.input(1), Region.of(op.outputs[0], constant_ints(op.input(0))))


@lowers("ZEROS_LIKE", types=ALL_TYPES, note="Stores 0, whatever the zero point, as TFLM does.")
def lower_zeros_like(builder: Builder, op: Operator) -> None:
    source = op.input(0)
    fill_region(builder, new_constant(0, source.dtype), Region.of(op.outputs[0], source.shape))
