"""BUCKETIZE, which Keras's Discretization layer becomes: how many boundaries each value has reached."""

from __future__ import annotations

import numpy as np

from ..graph import Array, Operator, Tensor
from ..graph.operands import expect, new_constant, values_of
from ..program.builder import Builder
from .lowering import lower_as
from .registry import Reals, lowers
from .shared.rules import define_elementwise


def _boundaries(op: Operator) -> Array:
    boundaries = np.array(op.options["boundaries"], np.float32)
    expect((boundaries[:-1] <= boundaries[1:]).all(), "its boundaries are not in order")
    return boundaries


define_elementwise(
    "BUCKETIZE",
    options={"boundaries": Reals()},
    table=115,
    fold=lambda op: np.searchsorted(_boundaries(op), values_of(op.source), side="right"),
)


@lowers("BUCKETIZE", types="float32 int32 int64")
def lower_buckets(builder: Builder, op: Operator) -> None:
    """Counted down from the top, so that NaN lands in the last bucket, as in LiteRT."""
    boundaries, size = new_constant(_boundaries(op), np.float32), op.source.size
    values = lower_as(builder, "CAST", [op.source], builder.temporary(np.float32, (size, 1)))
    above: Tensor = new_constant(np.zeros(size))
    if boundaries.size:
        is_below = lower_as(builder, "LESS", [values, boundaries], builder.temporary(np.bool_, (size, boundaries.size)))
        ones = lower_as(builder, "CAST", [is_below], builder.temporary(np.int32, is_below.shape))
        above = lower_as(builder, "SUM", [ones, new_constant(1)], builder.temporary(np.int32, (size,)))
    lower_as(builder, "SUB", [new_constant(boundaries.size), above], op.output)
