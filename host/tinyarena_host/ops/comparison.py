"""Comparing values, and choosing between them."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels.binary import COMPARE, EQUAL, GREATER, LESS, UNORDERED, compare, select, take_extreme

from ..graph import Operator, Tensor
from ..graph.operands import axis_in, same_encoding
from ..program.builder import Builder
from .arithmetic import Alignment, emit_aligned
from .registry import ALL_TYPES, lowers
from .shared.elementwise import emit_binary, emit_walk
from .shared.moving import moves
from .shared.operands import constant_int, new_constant, require_one_type, require_size
from .shared.quant import require_per_tensor, require_type
from .shared.regions import Region, copy_out

_ORDERS = {
    "LESS": LESS,
    "LESS_EQUAL": LESS | EQUAL,
    "GREATER": GREATER,
    "GREATER_EQUAL": GREATER | EQUAL,
    "EQUAL": EQUAL,
    "NOT_EQUAL": LESS | GREATER | UNORDERED,
}
_HEADROOM = 8
_COST_PER_ELEMENT = 20


def compare_stored(builder: Builder, kind: str, left: Tensor, right: Tensor, output: Tensor) -> None:
    """Compare the values as they are stored, whatever their scales."""
    emit_binary(builder, compare, left, right, output, {"orders": _ORDERS[kind]}, _COST_PER_ELEMENT)


@lowers("GREATER", types="int16", note="int16 follows LiteRT: TFLM's result is always false.")
@lowers("LESS", "LESS_EQUAL", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL", types="int16")
@lowers(*_ORDERS, types=ALL_TYPES.replace(" int16", ""), note="Bytes are compared as real values rounded to 256ths.")
def lower_comparison(builder: Builder, op: Operator) -> None:
    left, right, output = op.input(0), op.input(1), op.outputs[0]
    require_one_type(left, right)
    require_type(output, np.bool_)
    is_scaled = left.dtype.kind in "iu" and left.dtype.itemsize <= 2 and (left.quantisation or right.quantisation)
    # LiteRT orders int16 values exactly, but tests their equality as coarsely as that of bytes.
    is_exact = left.dtype == np.int16 and op.kind not in ("EQUAL", "NOT_EQUAL")
    if not is_scaled or (is_exact and same_encoding(left, right)):
        compare_stored(builder, op.kind, left, right, output)
        return
    require_per_tensor(left, right)
    # The references bring both sides to real values, which overflow if a scale is very large.
    larger = max(left.scale, right.scale)
    unit = larger if is_exact or larger > 64 else 1.0
    emit_aligned(builder, op, COMPARE, Alignment(_HEADROOM, left.scale / unit, right.scale / unit), _ORDERS[op.kind])


@moves("MAXIMUM", "MINIMUM", types="int8 uint8 int16 int32 int64 float32")
@lowers("LOGICAL_OR", "LOGICAL_AND", types="bool")
def lower_extreme(builder: Builder, op: Operator) -> None:
    left, right, output = op.input(0), op.input(1), op.outputs[0]
    require_one_type(left, right, output)
    fields = {"takes_larger": int(op.kind in ("MAXIMUM", "LOGICAL_OR"))}
    emit_binary(builder, take_extreme, left, right, output, fields, _COST_PER_ELEMENT)


@lowers("LOGICAL_NOT", types="bool")
def lower_logical_not(builder: Builder, op: Operator) -> None:
    builder.lower(Operator("EQUAL", [op.input(0), new_constant(False, np.bool_)], op.outputs))


@moves("SELECT", "SELECT_V2", typed_by=1)
def lower_select(builder: Builder, op: Operator) -> None:
    condition, left, right, output = op.input(0), op.input(1), op.input(2), op.outputs[0]
    require_type(condition, np.bool_)
    require_one_type(left, right, output)
    choices = Region.of(condition)
    if op.kind == "SELECT" and len(condition.shape) == 1 and left.shape:  # a vector chooses along the first axis
        choices = Region.of(condition, condition.shape + (1,) * (len(left.shape) - 1))
    shape = np.broadcast_shapes(choices.shape, left.shape, right.shape)
    require_size(output, math.prod(shape))
    if condition.size != output.size:
        condition = builder.temporary(np.bool_, shape)
        copy_out(builder, choices.broadcast(shape), condition)
    regions = Region.of(left).broadcast(shape), Region.of(right).broadcast(shape)
    emit_walk(builder, select, *regions, output, {"condition": builder.read(condition)}, _COST_PER_ELEMENT)


@moves("ONE_HOT", typed_by=2)
def lower_one_hot(builder: Builder, op: Operator) -> None:
    indices, depth, output = op.input(0), constant_int(op.input(1)), op.outputs[0]
    require_type(indices, np.int32, np.int64)
    require_size(output, indices.size * depth)
    axis = axis_in(op.options.get("axis", 0), len(indices.shape) + 1)
    outer, inner = math.prod(indices.shape[:axis]), math.prod(indices.shape[axis:])
    classes = new_constant(np.arange(depth).reshape(depth, 1), indices.dtype)
    is_hot = builder.temporary(np.bool_, (outer, depth, inner))
    compare_stored(builder, "EQUAL", builder.reshaped(indices, (outer, 1, inner)), classes, is_hot)
    on, off = (builder.reshaped(op.input(index), ()) for index in (2, 3))
    builder.lower(Operator("SELECT_V2", [is_hot, on, off], [output]))
