"""Operators that keep their input's bytes, or do not look at them."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..graph import OPEN, Array, Operator, Shape
from ..graph.operands import (
    axis_of,
    broadcast,
    expect,
    integer,
    integers,
    is_fixed,
    new_constant,
    number,
    present,
    reshaped,
    sizes,
    values_of,
)
from ..program.builder import Builder
from .registry import ALL_TYPES, TYPE, Trait, define, lowers
from .shared.quant import require_type
from .shared.rules import define_elementwise, define_move, same_shape
from .shared.strided import Strided, copy_out, fill_strided


def _new_shape(op: Operator) -> Shape:
    size, declared, operand = op.source.size, op.output, op.optional("shape")
    if is_fixed(declared) and declared.size == size and (declared.shape or operand is None):
        return declared.shape  # as in TFLM, which never looks at the operand
    if operand is None:
        wanted = list(op.options["new_shape"] or declared.shape)
    elif not operand.is_constant and declared.has_shape and declared.shape.count(OPEN) <= 1:
        wanted = list(declared.shape)
    else:
        wanted = integers(operand)
    return () if wanted == [0] and size == 1 else reshaped(op.source.shape, wanted)  # old converters' scalar is [0]


def _expanded_shape(op: Operator) -> Shape:
    axis = axis_of(op.source, integer(op["axis"]), extra=1)
    return (*op.source.shape[:axis], 1, *op.source.shape[axis:])


def _squeezed_shape(op: Operator) -> Shape:
    shape = op.source.shape
    ones = {axis for axis, size in enumerate(shape) if size == 1}
    axes = {axis_of(op.source, axis) for axis in op.options["squeeze_dims"]} or ones
    expect(axes <= ones, f"it removes a dimension of {list(shape)} that is not 1")
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def _export_reshape(op: Operator) -> list[Operator]:
    """The simplifier leaves the shape to the output tensor, but LiteRT wants it as an operand."""
    return [Operator("RESHAPE", [op.source, new_constant(op.output.shape)], op.outputs)]


def _range_shape(op: Operator) -> Shape:
    start, limit, step = (tensor.dtype.type(number(tensor)) for tensor in present(op))
    if all(tensor.dtype.kind in "iu" for tensor in present(op)):
        count = -((int(start) - int(limit)) // int(step)) if step else math.inf
    else:
        count = np.ceil(np.subtract(limit, start, dtype=np.result_type(start, np.float32)) / step)
    expect(math.isfinite(count), "its step is 0, or it has no end")
    return (max(int(count), 0),)


def _fold_range(op: Operator) -> Array:
    """Each value is the last plus the step, which rounds differently from multiplying."""
    steps = np.full(op.output.size, values_of(op["step"]).astype(op.output.dtype).ravel()[0])
    steps[:1] = values_of(op["start"]).ravel()
    return np.cumsum(steps, dtype=steps.dtype)


def _filled_shape(op: Operator) -> Shape:
    expect(op.source.size == 1, "it fills with more than one value")
    return sizes(op["shape"])


def _common_shape(op: Operator) -> Shape:
    return broadcast(*map(sizes, present(op)))


_define_flat = partial(define_move, traits=Trait.MOVES | Trait.FLAT, fold=lambda op: values_of(op.source))
_define_flat(
    "RESHAPE", operands="source shape?", options={"new_shape": []}, table=17, shape=_new_shape, export=_export_reshape
)
_define_flat("EXPAND_DIMS", operands="source axis", shape=_expanded_shape)
_define_flat("SQUEEZE", options={"squeeze_dims": []}, table=30, shape=_squeezed_shape)
define("DENSIFY", traits=Trait.MOVES, shape=same_shape, fold=lambda op: values_of(op.source))
define(
    "SHAPE",
    options={"out_type": TYPE},
    table=55,
    traits=Trait.OF_SHAPE,
    shape=lambda op: (len(op.source.shape),),
    fold=same_shape,
)
define("RANK", traits=Trait.OF_SHAPE, shape=lambda op: (), fold=lambda op: len(op.source.shape))
define("RANGE", operands="start limit step", shape=_range_shape, fold=_fold_range)
define(
    "BROADCAST_ARGS", operands="left:1 right:1", shape=lambda op: max(x.shape for x in present(op)), fold=_common_shape
)
define_elementwise("ZEROS_LIKE", traits=Trait.OF_SHAPE, fold=lambda op: np.zeros(op.output.shape, op.output.dtype))
define_move(
    "FILL",
    operands="shape source",
    shape=_filled_shape,
    fold=lambda op: np.full(op.output.shape, values_of(op.source).ravel()[0]),
)


# These do not run, but their shapes let the user make the noise an input.
define("RANDOM_STANDARD_NORMAL", "RANDOM_UNIFORM", shape=lambda op: sizes(op.source))


@lowers("RESHAPE", "SQUEEZE", "EXPAND_DIMS", types=ALL_TYPES)
def lower_reshape(builder: Builder, op: Operator) -> None:
    copy_out(builder, Strided.of(op.source), op.output)


@lowers("SHAPE", types=ALL_TYPES)
@lowers("BROADCAST_ARGS", types="int32 int64", note="Both shapes must be known when the model is built.")
def lower_shape(builder: Builder, op: Operator) -> None:
    require_type(op.output, np.int32, np.int64)
    shape = op.source.shape if op.kind == "SHAPE" else _common_shape(op)
    copy_out(builder, Strided.of(new_constant(shape, op.output.dtype)), op.output)


@lowers("FILL", types=ALL_TYPES)
def lower_fill(builder: Builder, op: Operator) -> None:
    fill_strided(builder, op.source, Strided.of(op.output, integers(op["shape"])))


@lowers("ZEROS_LIKE", types=ALL_TYPES, note="Stores 0, whatever the zero point, as TFLM does.")
def lower_zeros_like(builder: Builder, op: Operator) -> None:
    source = op.source
    fill_strided(builder, new_constant(0, source.dtype), Strided.of(op.output, source.shape))
