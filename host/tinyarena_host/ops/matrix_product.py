"""BATCH_MATMUL: a dense layer if its right operand is one constant matrix, and otherwise a product for each batch."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels.products import MATRICES

from ..graph import Array, Operator, Shape, Tensor
from ..graph.operands import broadcast, expect
from ..graph.window import Geometry
from ..program.builder import Builder
from ..program.steps import Argument
from .int8.grids import Grid
from .int8.rules import Rescaling
from .int8.scope import Scope
from .registry import ASYMMETRIC, Trait, define, lowers
from .shared.int8_layer import emit_layer
from .shared.layer import Layer
from .shared.quant import require_size


def _sizes(op: Operator) -> tuple[Shape, int, int, int]:
    """The shape of the batch, and the rows, depth and columns of each product."""
    left, right = op["left"].shape, op["right"].shape
    rows, depth = left[-2:][:: -1 if op.options["adj_x"] else 1]
    right_depth, columns = right[-2:][:: -1 if op.options["adj_y"] else 1]
    expect(depth == right_depth, f"matrices of shapes {list(left)} and {list(right)} cannot be multiplied")
    return broadcast(left[:-2], right[:-2]), rows, depth, columns


def _shape(op: Operator) -> Shape:
    batch, rows, _, columns = _sizes(op)
    return (*batch, rows, columns)


class _Int8Product(Rescaling):
    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        if op["right"].is_constant:
            op = op.replacing(right=scope.as_int8(op["right"], Grid.symmetric(scope.calibration.range_of(op["right"]))))
        return super().convert(scope, op)


define(
    "BATCH_MATMUL",
    operands="left:2+ right:2+",
    options={"adj_x": False, "adj_y": False, **ASYMMETRIC},
    table=101,
    traits=Trait.HYBRID,
    shape=_shape,
    int8=_Int8Product(),
)


@lowers("BATCH_MATMUL", types="int8 int16 float32")
def lower_matrix_product(builder: Builder, op: Operator) -> None:
    left, right, output = op["left"], op["right"], op.output
    flip_left, flip_right = bool(op.options["adj_x"]), bool(op.options["adj_y"])
    batch, rows, depth, columns = _sizes(op)
    batches = math.prod(batch)
    expect(depth, "its matrices are empty")
    require_size(output, batches * rows * columns)
    channel_axis = len(right.shape) - (2 if flip_right else 1)
    if right.is_constant and right.size == depth * columns and not flip_left:
        geometry = Geometry.dense(batches * rows, depth, columns)
        emit_layer(builder, Layer(op, left, right, None, output, geometry, channel_axis, depth))
        return
    strides: dict[str, Argument] = {
        "matrices": builder.table(np.stack([_starts(left, batch), _starts(right, batch)], axis=1)),
        "input_line": 1 if flip_left else depth,
        "input_column": rows if flip_left else 1,
        "weight_column": 1 if flip_right else columns,
        "weight_channel": depth if flip_right else 1,
    }
    geometry = Geometry(batches, rows, 1, 1, rows, 1, columns, filter_width=depth)
    emit_layer(builder, Layer(op, left, right, None, output, geometry, channel_axis, 1, MATRICES, strides))


def _starts(operand: Tensor, batch: Shape) -> Array:
    """Where the operand's matrix for each batch begins."""
    starts = np.arange(0, operand.size, math.prod(operand.shape[-2:]), dtype=np.int32)
    return np.broadcast_to(starts.reshape(operand.shape[:-2]), batch).ravel()
