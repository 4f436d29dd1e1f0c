"""Shapes of elementwise operators, reductions, and operators that make a tensor from a few numbers."""

from __future__ import annotations

import math

from ....graph import Operator, Shape
from ....graph.operands import (
    axis_in,
    axis_operand,
    expect,
    integers,
    reduced_axes,
    shape_of,
    sizes,
    values_of,
    with_size,
)
from .rules import shape_rule

_UNARY = """ABS CAST CEIL COS DEQUANTIZE ELU EXP FAKE_QUANT FLOOR GELU HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT LOGISTIC
    NEG QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE"""
_BINARY = """ADD ATAN2 BITWISE_XOR DIV EQUAL FLOOR_DIV FLOOR_MOD GREATER GREATER_EQUAL LESS LESS_EQUAL LOGICAL_AND
    LOGICAL_OR MAXIMUM MINIMUM MUL NOT_EQUAL POW PRELU RIGHT_SHIFT SQUARED_DIFFERENCE SUB"""
UNARY = frozenset(_UNARY.split())
BINARY = frozenset(_BINARY.split())
REDUCTIONS = frozenset({"MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "REDUCE_ANY", "REDUCE_ALL"})


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    result = []
    for column in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        stretched = set(column) - {1}
        expect(len(stretched) <= 1, f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(result)


@shape_rule(*UNARY, "DENSIFY")
def _unary(op: Operator) -> list[Shape]:
    return [shape_of(op, 0)]


@shape_rule("SOFTMAX", "LOG_SOFTMAX", "L2_NORMALIZATION", "LOCAL_RESPONSE_NORMALIZATION")
def _along_last_axis(op: Operator) -> list[Shape]:
    expect(shape_of(op, 0), "its input is a scalar")
    return [shape_of(op, 0)]


@shape_rule(*BINARY)
def _binary(op: Operator) -> list[Shape]:
    expect(len(op.inputs) == 2, f"it has {len(op.inputs)} inputs, not 2")
    return [broadcast(shape_of(op, 0), shape_of(op, 1))]


@shape_rule("SELECT_V2")
def _select_broadcasting(op: Operator) -> list[Shape]:
    return [broadcast(shape_of(op, 0), shape_of(op, 1), shape_of(op, 2))]


@shape_rule("SELECT")
def _select(op: Operator) -> list[Shape]:
    shape = shape_of(op, 1)
    expect(op.input(2).size == op.input(1).size, "its two choices differ in shape")
    expect(op.input(0).size == 1 or shape_of(op, 0) in (shape, shape[:1]), "its condition does not fit its choices")
    return [shape]


@shape_rule("ADD_N")
def _sum_of_many(op: Operator) -> list[Shape]:
    expect(all(shape_of(op, index) == shape_of(op, 0) for index in range(len(op.inputs))), "its inputs differ in shape")
    return [shape_of(op, 0)]


@shape_rule(*REDUCTIONS)
def _reduction(op: Operator) -> list[Shape]:
    axes = reduced_axes(op)
    if op.options["keep_dims"]:
        return [tuple(1 if axis in axes else size for axis, size in enumerate(shape_of(op, 0)))]
    return [tuple(size for axis, size in enumerate(shape_of(op, 0)) if axis not in axes)]


@shape_rule("ARG_MAX", "ARG_MIN")
def _position_of_extreme(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    axis = axis_operand(op, 1, len(shape))
    expect(shape[axis], "it searches an empty dimension")
    return [with_size(shape, axis)]


@shape_rule("CUMSUM")
def _running_sum(op: Operator) -> list[Shape]:
    axis_operand(op, 1, len(shape_of(op, 0)))
    return [shape_of(op, 0)]


@shape_rule("TOPK_V2")
def _top_values(op: Operator) -> list[Shape]:
    shape, (count,) = shape_of(op, 0), sizes(op, 1, 1)
    expect(count <= shape[-1], f"it wants {count} of {shape[-1]} values")
    return [(*shape[:-1], count)] * 2


@shape_rule("SHAPE")
def _shape(op: Operator) -> list[Shape]:
    return [(len(shape_of(op, 0)),)]


@shape_rule("RANK")
def _rank(op: Operator) -> list[Shape]:
    op.input(0)
    return [()]


@shape_rule("VAR_HANDLE")
def _handle(op: Operator) -> list[Shape]:
    expect(op.outputs[0].dtype.hasobject, f"its result is {op.outputs[0].dtype.name}, not a handle")
    op.outputs[0].has_shape = False  # whatever shape the file gives a handle means nothing
    return [()]


@shape_rule("BROADCAST_ARGS")
def _common_shape(op: Operator) -> list[Shape]:
    return [max(shape_of(op, 0, rank=1), shape_of(op, 1, rank=1))]


@shape_rule("FILL")
def _fill(op: Operator) -> list[Shape]:
    expect(op.input(1).size == 1, "it fills with more than one value")
    return [sizes(op, 0)]


@shape_rule("RANGE")
def _range(op: Operator) -> list[Shape]:
    start, limit, step = (values_of(op.input(index)).reshape(())[()] for index in range(3))
    expect(step != 0, "its step is 0")
    if op.input(0).dtype.kind == "f":
        return [(max(math.ceil((limit - start) / step), 0),)]
    return [(len(range(start, limit, step)),)]


@shape_rule("ONE_HOT")
def _one_hot(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    axis = axis_in(op.options["axis"], len(shape) + 1)
    expect(op.input(2).size == op.input(3).size == 1, "its on and off values are not scalars")
    return [(*shape[:axis], integers(op, 1, 1)[0], *shape[axis:])]
