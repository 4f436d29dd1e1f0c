"""Rules that remove reshapes and transposes, which models from NCHW frameworks have around every layer."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....graph import Array, Operator, Shape, Tensor
from ....graph.operands import new_constant, present, same_encoding, values_of
from ....ops.rearrange import order_of
from ....ops.registry import Trait, has
from .editor import Editor, like, reshape

MOST_READERS = 16
_TAKING_IMAGES = ("CONV_2D", "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")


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
    flatten = editor.producer(flat, "RESHAPE")
    image = flatten.source if flatten and same_encoding(flat, flatten.source) else flat
    first = transposer(editor, image) if all(_only_feeds_dense_layers(editor, x) for x in (flat, image)) else None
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


def _only_feeds_dense_layers(editor: Editor, tensor: Tensor) -> bool:
    kinds = {op.kind for op in editor.readers(tensor)[:MOST_READERS]}
    return editor.has_one_use(tensor) or (not editor.is_end(tensor) and kinds <= {"FULLY_CONNECTED", "RESHAPE"})


def delay_flattening(editor: Editor, op: Operator) -> list[Operator] | None:
    """An elementwise operator goes before a flattening, so that a transpose can pass it and reach a dense layer."""
    varying = [x for x in present(op) if not x.is_constant] if has(op, Trait.ELEMENTWISE) else []
    flatten = editor.sole_producer(varying[0], "RESHAPE") if len(varying) == 1 else None
    if flatten is None or editor.is_end(op.output) or not same_encoding(flatten.source, flatten.output):
        return None
    image, flat = flatten.source, flatten.output
    if not transposer(editor, image) or not editor.has_one_use(image):
        return None
    if not flat.shape == op.output.shape == (1, flat.size):
        return None
    if not all(map(same_encoding, [*present(op), op.output])):
        return None
    operands = {flat: image}
    for x in filter(lambda x: x.is_constant, present(op)):
        shape = image.shape if x.size > 1 else ()
        operands[x] = replace(x, shape=shape, data=values_of(x).reshape(shape))
    moved = replace(op, inputs=[x and operands[x] for x in op.inputs], outputs=[like(op.output, image.shape)])
    return [moved, reshape(moved.output, op.output)]


def fold_transpose_after_dense(editor: Editor, op: Operator) -> list[Operator] | None:
    """A decoder makes an image of a dense layer's results. Reordering the rows of its weights puts channels last."""
    image = editor.behind_reshape(op.source) if op.kind in _TAKING_IMAGES else None
    first = transposer(editor, image) if image and editor.has_one_use(image) else None
    if first is None or not editor.has_one_use(first.source):
        return None
    layer = editor.sole_producer(editor.behind_reshape(first.source), "FULLY_CONNECTED")
    if layer is None or layer.options["weights_format"] != "DEFAULT":
        return None
    constants = {role: x for role in ("weights", "bias") if (x := layer.optional(role))}
    if not all(
        x.is_constant and editor.has_one_use(x) and x.shape[:1] == (first.output.size,) for x in constants.values()
    ):
        return None
    editor.work.spend(layer["weights"].byte_size)
    rows = np.arange(first.output.size).reshape(first.source.shape).transpose(order_of(first)).ravel()
    editor.set_inputs(layer, layer.replacing(None, **{role: _rows(x, rows) for role, x in constants.items()}).inputs)
    source = like(op.source, op.source.shape)
    return [reshape(layer.output, source), op.replacing(source=source)]


def _rows(x: Tensor, rows: Array) -> Tensor:
    grid = x.quantisation
    if grid and grid.is_per_axis and grid.axis == 0:
        grid = replace(grid, scales=grid.scales[rows], zero_points=grid.zero_points[rows])
    return replace(x, quantisation=grid, data=values_of(x)[rows])


def transposer(editor: Editor, tensor: Tensor) -> Operator | None:
    op = editor.producer(tensor, "TRANSPOSE")
    return op if op and op["order"].is_constant and same_encoding(tensor, op.source) else None


def transpose(source: Tensor, order: list[int], output: Tensor) -> Operator:
    return Operator("TRANSPOSE", [source, new_constant(order)], [output])


def moves_nothing(shape: Shape, order: list[int]) -> bool:
    long_axes = [axis for axis in order if shape[axis] != 1]
    return long_axes == sorted(long_axes)
