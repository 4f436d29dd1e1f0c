"""Rules that remove reshapes and transposes, which models from NCHW frameworks have around every layer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....graph import Operator, Shape, Tensor
from ....graph.operands import axis_in, named_axes, new_constant, present, same_encoding, values_of
from ....ops.padding import margins_of
from ....ops.rearrange import order_of
from ....ops.registry import Trait, has
from .editor import Editor, like, reshape


def to_reshape(editor: Editor, op: Operator) -> list[Operator] | None:
    """An operator that leaves every byte where it is becomes a RESHAPE, the only such kind that other rules know."""
    if op.kind == "TRANSPOSE":
        keeps_order = op["order"].is_constant and _moves_nothing(op.source.shape, order_of(op))
    else:
        keeps_order = op.kind in ("EXPAND_DIMS", "SQUEEZE") or (op.kind == "PAD" and op["margins"].is_constant)
    return [reshape(op.source, op.output)] if keeps_order and op.source.size == op.output.size else None


def merge_reshapes(editor: Editor, op: Operator) -> list[Operator] | None:
    first = editor.producer(op.source, "RESHAPE") if op.kind == "RESHAPE" else None
    return [reshape(first.source, op.output)] if first else None


def merge_transposes(editor: Editor, op: Operator) -> list[Operator] | None:
    first = _transposer(editor, op.source) if op.kind == "TRANSPOSE" and op["order"].is_constant else None
    if first is None:
        return None
    return [_transpose(first.source, [order_of(first)[axis] for axis in order_of(op)], op.output)]


def sink_transpose(editor: Editor, op: Operator) -> list[Operator] | None:
    """Do the operator before the transpose, which may then meet its inverse. The transposes never grow in number."""
    operands = _data_operands(op)
    transposers = [_transposer(editor, tensor) for tensor in operands]
    leader = next((first for first in transposers if first and editor.has_one_use(first.output)), None)
    if leader is None or not same_encoding(op.output):
        return None
    order = order_of(leader)
    if op.kind == "MEAN":
        return _sink_through_mean(op, leader.source, order)
    output, is_elementwise = op.output, has(op, Trait.ELEMENTWISE)
    if len(output.shape) != len(order) or (is_elementwise and output.size != leader.output.size):
        return None
    inverse = [order.index(axis) for axis in range(len(order))]

    steps: list[Operator] = []
    inputs = list(op.inputs)
    for index, (tensor, first) in enumerate(zip(operands, transposers, strict=True)):
        is_undone = first is not None and order_of(first) == order
        inputs[index] = first.source if first and is_undone else _permuted_for_free(editor, tensor, inverse, steps)
        if inputs[index] is None:
            return None
    moved = replace(op, inputs=inputs, outputs=[like(output, _permuted(output.shape, inverse))])
    if op.kind == "CONCATENATION":
        moved.options["axis"] = order[axis_in(op.options["axis"], len(order))]
    elif not is_elementwise:
        moved = moved.replacing(margins=new_constant([margins_of(op)[axis] for axis in inverse]))
    return [*steps, moved, _transpose(moved.output, order, output)]


def fold_transpose_into_dense(editor: Editor, op: Operator) -> list[Operator] | None:
    """Flattening in another order is the same as reordering the columns of the weights."""
    if op.kind != "FULLY_CONNECTED" or op.options["weights_format"] != "DEFAULT":
        return None
    flat, weights = op.source, op["weights"]
    image = editor.behind_reshape(flat)
    first = _transposer(editor, image) if editor.has_one_use(image) else None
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


def _data_operands(op: Operator) -> list[Tensor]:
    """The leading operands that a transpose of the result would apply to, if the operator commutes with one."""
    if has(op, Trait.ELEMENTWISE) or op.kind == "CONCATENATION":
        return present(op)
    if op.kind in ("PAD", "PADV2", "MIRROR_PAD") or (op.kind == "MEAN" and op.source.dtype == np.float32):
        return [op.source] if op["axes" if op.kind == "MEAN" else "margins"].is_constant else []
    return []


def _sink_through_mean(op: Operator, source: Tensor, order: list[int]) -> list[Operator] | None:
    """Global pooling needs no transpose at all, since the axes that remain keep their order."""
    axes = [order[axis] for axis in named_axes(op)]
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(source.shape))
    if not _moves_nothing(shape, order):
        return None
    means = like(op.output, shape)
    moved = Operator("MEAN", [source, new_constant(sorted(axes))], [means], {"keep_dims": True})
    return [moved, reshape(means, op.output)]


def _permuted_for_free(editor: Editor, tensor: Tensor, order: list[int], steps: list[Operator]) -> Tensor | None:
    """A broadcast operand in another layout, if that costs no copy on the board."""
    shape = (1,) * (len(order) - len(tensor.shape)) + tensor.shape
    if not same_encoding(tensor):
        return None
    if tensor.is_constant:
        editor.work.spend(tensor.byte_size)
        return replace(tensor, shape=_permuted(shape, order), data=values_of(tensor).reshape(shape).transpose(order))
    if not _moves_nothing(shape, order):
        return None
    steps.append(reshape(tensor, like(tensor, _permuted(shape, order))))
    return steps[-1].output


def _transposer(editor: Editor, tensor: Tensor) -> Operator | None:
    op = editor.producer(tensor, "TRANSPOSE")
    return op if op and op["order"].is_constant and same_encoding(tensor, op.source) else None


def _transpose(source: Tensor, order: list[int], output: Tensor) -> Operator:
    return Operator("TRANSPOSE", [source, new_constant(order)], [output])


def _permuted(shape: Shape, order: list[int]) -> Shape:
    return tuple(shape[axis] for axis in order)


def _moves_nothing(shape: Shape, order: list[int]) -> bool:
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes == sorted(long_axes)
