"""Comparing values, and choosing between them."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tinyarena.kernels.binary import COMPARE, EQUAL, GREATER, LESS, UNORDERED, compare, select, take_extreme

from ..graph import Array, Operator, Shape, Tensor
from ..graph.operands import (
    axis_of,
    broadcast,
    expect,
    integer,
    new_constant,
    number,
    present,
    same_encoding,
    values_of,
)
from ..program.builder import Builder
from .arithmetic import Alignment, define_binary, emit_aligned
from .int8.rules import Joining
from .lowering import lower_as
from .registry import ALL_TYPES, Trait, define, lowers
from .shared.elementwise import emit_binary, emit_walk
from .shared.quant import require_one_type, require_per_tensor, require_size, require_type
from .shared.rules import define_elementwise, part_like
from .shared.strided import Strided, copy_out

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


for _kind in (*_ORDERS, "LOGICAL_AND", "LOGICAL_OR"):
    define_binary(_kind, getattr(np, _kind.lower()))
define_binary("MAXIMUM", np.maximum, traits=Trait.MOVES, int8=Joining())
define_binary("MINIMUM", np.minimum, traits=Trait.MOVES, int8=Joining())
define_elementwise("LOGICAL_NOT", np.logical_not)


def compare_stored(builder: Builder, kind: str, left: Tensor, right: Tensor, output: Tensor) -> None:
    """Compare the values as they are stored, whatever their scales."""
    emit_binary(builder, compare, left, right, output, {"orders": _ORDERS[kind]}, _COST_PER_ELEMENT)


@lowers("GREATER", types="int16", note="int16 follows LiteRT: TFLM's result is always false.")
@lowers("LESS", "LESS_EQUAL", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL", types="int16")
@lowers(*_ORDERS, types=ALL_TYPES.replace(" int16", ""), note="Bytes are compared as real values rounded to 256ths.")
def lower_comparison(builder: Builder, op: Operator) -> None:
    left, right, output = op["left"], op["right"], op.output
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
    larger = max(left.scale, right.scale) or 1.0
    unit = larger if is_exact or larger > 64 else 1.0
    emit_aligned(builder, op, COMPARE, Alignment(_HEADROOM, left.scale / unit, right.scale / unit), _ORDERS[op.kind])


@lowers("MAXIMUM", "MINIMUM", types="int8 uint8 int16 int32 int64 float32")
@lowers("LOGICAL_OR", "LOGICAL_AND", types="bool")
def lower_extreme(builder: Builder, op: Operator) -> None:
    left, right, output = op["left"], op["right"], op.output
    require_one_type(left, right, output)
    fields = {"takes_larger": int(op.kind in ("MAXIMUM", "LOGICAL_OR"))}
    emit_binary(builder, take_extreme, left, right, output, fields, _COST_PER_ELEMENT)


@lowers("LOGICAL_NOT", types="bool")
def lower_logical_not(builder: Builder, op: Operator) -> None:
    lower_as(builder, "EQUAL", [op.source, new_constant(False, np.bool_)], op.output)


def _condition_shape(op: Operator) -> Shape:
    """As it broadcasts. In SELECT, a vector chooses along the first axis."""
    shape = op["condition"].shape
    return shape + (1,) * (len(op.source.shape) - 1) if op.kind == "SELECT" and len(shape) == 1 else shape


def _selected_shape(op: Operator) -> Shape:
    condition, if_true, if_false = present(op)
    if op.kind == "SELECT":
        expect(if_true.size == if_false.size, "its two choices differ in shape")
        fits = condition.size == 1 or condition.shape in (if_true.shape, if_true.shape[:1])
        expect(fits, "its condition does not fit its choices")
    shape = broadcast(_condition_shape(op), if_true.shape, if_false.shape)
    expect(op.kind != "SELECT" or math.prod(shape) == if_true.size, "its two choices differ in shape")
    return if_true.shape if op.kind == "SELECT" else shape


def _fold_select(op: Operator) -> Array:
    condition, if_true, if_false = map(values_of, present(op))
    return np.where(condition.reshape(_condition_shape(op)), if_true, if_false)


def _export_select(op: Operator) -> list[Operator]:
    (condition, if_true, if_false), output = present(op), op.output
    if op.kind == "SELECT" and condition.shape not in ((), output.shape):
        return [op]
    if output.dtype != np.int32:
        return [replace(op, kind="SELECT_V2")]
    # Keras's Embedding selects indices, which TFLM cannot do. Multiplying by zero or one does the same.
    is_true, is_false = part_like(output, condition.shape), part_like(output, condition.shape)
    kept, other = (part_like(output, broadcast(condition.shape, x.shape)) for x in (if_true, if_false))
    return [
        Operator("CAST", [condition], [is_true]),
        Operator("SUB", [new_constant(1), is_true], [is_false]),
        Operator("MUL", [if_true, is_true], [kept]),
        Operator("MUL", [if_false, is_false], [other]),
        Operator("ADD", [kept, other], [output]),
    ]


_CHOOSES: dict[str, Any] = {"source": "if_true", "traits": Trait.MOVES, "int8": Joining()}
define(
    "SELECT",
    "SELECT_V2",
    operands="condition if_true if_false",
    shape=_selected_shape,
    fold=_fold_select,
    export=_export_select,
    **_CHOOSES,
)


@lowers("SELECT", "SELECT_V2", types=ALL_TYPES)
def lower_select(builder: Builder, op: Operator) -> None:
    (condition, left, right), output = present(op), op.output
    require_type(condition, np.bool_)
    require_one_type(left, right, output)
    choices = Strided.of(condition, _condition_shape(op))
    shape = broadcast(choices.shape, left.shape, right.shape)
    require_size(output, math.prod(shape))
    if condition.size != output.size:
        condition = builder.temporary(np.bool_, shape)
        copy_out(builder, choices.broadcast(shape), condition)
    sides = Strided.of(left).broadcast(shape), Strided.of(right).broadcast(shape)
    emit_walk(builder, select, *sides, output, {"condition": builder.read(condition)}, _COST_PER_ELEMENT)


def _one_hot_shape(op: Operator) -> Shape:
    shape, axis = op["indices"].shape, axis_of(op["indices"], op.options["axis"], extra=1)
    expect(op["if_true"].size == op["if_false"].size == 1, "its on and off values are not scalars")
    return (*shape[:axis], integer(op["depth"]), *shape[axis:])


def _fold_one_hot(op: Operator) -> Any:
    is_hot = values_of(op["indices"])[..., None] == np.arange(integer(op["depth"]))
    return np.moveaxis(np.where(is_hot, number(op["if_true"]), number(op["if_false"])), -1, op.options["axis"])


define(
    "ONE_HOT",
    operands="indices depth if_true if_false",
    options={"axis": 0},
    table=61,
    shape=_one_hot_shape,
    fold=_fold_one_hot,
    **_CHOOSES,
)


@lowers("ONE_HOT", types=ALL_TYPES)
def lower_one_hot(builder: Builder, op: Operator) -> None:
    indices, depth, output = op["indices"], integer(op["depth"]), op.output
    require_type(indices, np.int32, np.int64)
    require_size(output, indices.size * depth)
    axis = axis_of(indices, op.options["axis"], extra=1)
    outer, inner = math.prod(indices.shape[:axis]), math.prod(indices.shape[axis:])
    classes = new_constant(np.arange(depth).reshape(depth, 1), indices.dtype)
    is_hot = builder.temporary(np.bool_, (outer, depth, inner))
    compare_stored(builder, "EQUAL", builder.reshaped(indices, (outer, 1, inner)), classes, is_hot)
    on, off = (builder.reshaped(op[role], ()) for role in ("if_true", "if_false"))
    lower_as(builder, "SELECT_V2", [is_hot, on, off], output)
