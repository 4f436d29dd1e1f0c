"""BATCH_MATMUL: a dense layer if its right operand is one constant matrix, and otherwise a product for each batch."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels.products import MATRICES

from ..graph import Array, Operator, Shape, Tensor
from ..graph.window import Geometry
from ..program.builder import Builder
from ..program.steps import Argument
from .convolution import emit_layer
from .registry import lowers
from .shared.layer import Layer


@lowers("BATCH_MATMUL", types="int8 int16 float32")
def lower_matrix_product(builder: Builder, op: Operator) -> None:
    left, right, output = op.input(0), op.input(1), op.outputs[0]
    flip_left, flip_right = bool(op.options.get("adj_x")), bool(op.options.get("adj_y"))
    rows, depth = left.shape[-2:][:: -1 if flip_left else 1]
    right_depth, columns = right.shape[-2:][:: -1 if flip_right else 1]
    batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
    batches = math.prod(batch)
    if depth != right_depth or output.size != batches * rows * columns:
        raise ValueError("its operands and output do not match")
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
