"""Rules that remove reshapes and transposes, which models from NCHW frameworks have around every layer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....graph import Operator, Shape, Tensor
from ....graph.operands import new_constant, same_encoding, values_of
from ....ops.rearrange import order_of
from .editor import Editor, like, reshape


def to_reshape(editor: Editor, op: Operator) -> list[Operator] | None:
    """An operator that leaves every byte where it is becomes a RESHAPE, the only such kind that other rules know."""
    if op.kind == "TRANSPOSE":
        keeps_order = op["order"].is_constant and moves_nothing(op.source.shape, order_of(op))
    else:
        keeps_order = op.kind in ("EXPAND_DIMS", "SQUEEZE") or (op.kind == "PAD" and op["margins"].is_constant)
    return [reshape(op.source, op.output)] if keeps_order and op.source.size == op.output.size else None


def merge_reshapes(editor: Editor, op: Operator) -> list[Operator] | None:
    first = editor.producer(op.source, "RESHAPE") if op.kind == "RESHAPE" else None
    return [reshape(first.source, op.output)] if first else None


def merge_transposes(editor: Editor, op: Operator) -> list[Operator] | None:
    first = transposer(editor, op.source) if op.kind == "TRANSPOSE" and op["order"].is_constant else None
    if first is None:
        return None
    return [transpose(first.source, [order_of(first)[axis] for axis in order_of(op)], op.output)]


def fold_transpose_into_dense(editor: Editor, op: Operator) -> list[Operator] | None:
    """Flattening in another order is the same as reordering the columns of the weights."""
    if op.kind != "FULLY_CONNECTED" or op.options["weights_format"] != "DEFAULT":
        return None
    flat, weights = op.source, op["weights"]
    image = editor.behind_reshape(flat)
    first = transposer(editor, image) if editor.has_one_use(image) else None
    if first is None or not weights.is_constant or not editor.has_one_use(weights):
        return None
    if image.size != weights.shape[1] or (weights.quantisation and weights.quantisation.axis):
        return None
    editor.work.spend(weights.byte_size)
    axes = [0, *(1 + np.argsort(order_of(first)))]
    reordered = values_of(weights).reshape(len(values_of(weights)), *image.shape).transpose(axes)
    source = like(flat, flat.shape)
    weights = replace(weights, data=reordered.reshape(weights.shape))
    return [reshape(first.source, source), op.replacing(source=source, weights=weights)]


def transposer(editor: Editor, tensor: Tensor) -> Operator | None:
    op = editor.producer(tensor, "TRANSPOSE")
    return op if op and op["order"].is_constant and same_encoding(tensor, op.source) else None


def transpose(source: Tensor, order: list[int], output: Tensor) -> Operator:
    return Operator("TRANSPOSE", [source, new_constant(order)], [output])


def moves_nothing(shape: Shape, order: list[int]) -> bool:
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes == sorted(long_axes)
