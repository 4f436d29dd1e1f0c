"""Doing an operator before the transpose that feeds it, so that the transpose may meet its inverse further on."""

from __future__ import annotations

from dataclasses import replace

from ....graph import Operator, Shape, Tensor
from ....graph.limits import MOST_DIMENSIONS
from ....graph.operands import axis_in, named_axes, new_constant, present, same_encoding, values_of
from ....ops.rearrange import order_of
from ....ops.registry import Trait, has
from .editor import Editor, like, reshape
from .layout import MOST_READERS, moves_nothing, transpose, transposer

_REDUCTIONS = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
# The operands of each that have an entry for every axis.
_BY_AXIS = {kind: ["margins"] for kind in ("PAD", "PADV2", "MIRROR_PAD")}
_BY_AXIS |= {"SLICE": ["start", "sizes"], "STRIDED_SLICE": ["start", "end", "strides"], "TILE": ["multiples"]}
_EDGE_MASKS = ("begin_mask", "end_mask")


def sink_transpose(editor: Editor, op: Operator) -> list[Operator] | None:
    operands = _data_operands(op)
    leader = next((x for x in (transposer(editor, tensor) for tensor in operands) if x and _may_sink(editor, x)), None)
    if leader is None or not same_encoding(op.output):
        return None
    order, output = order_of(leader), op.output
    if op.kind == "RESHAPE":
        return _through_reshape(leader, op)
    if op.kind in _REDUCTIONS:
        return _through_reduction(leader, op)
    if len(output.shape) != len(order) or (has(op, Trait.ELEMENTWISE) and output.size != leader.output.size):
        return None
    if editor.is_end(output) and output.dtype.itemsize > leader.output.dtype.itemsize:
        return None  # there would be more bytes to move, and nothing to meet

    inverse, steps, inputs = _inverse(order), list[Operator](), list(op.inputs)
    for index, tensor in enumerate(operands):
        inputs[index] = _permuted_for_free(editor, tensor, inverse, steps)
        if inputs[index] is None:
            return None
    moved = replace(op, inputs=inputs, outputs=[like(output, _permuted(output.shape, inverse))])
    if op.kind in ("CONCATENATION", "GATHER"):
        moved.options["axis"] = order[axis_in(op.options["axis"], len(order))]
    for mask in _EDGE_MASKS if op.kind == "STRIDED_SLICE" else ():
        moved.options[mask] = sum((op.options[mask] >> axis & 1) << place for place, axis in enumerate(inverse))
    for role in _BY_AXIS.get(op.kind, ()):
        moved = moved.replacing(None, **{role: new_constant(values_of(op[role])[inverse], op[role].dtype)})
    return [*steps, moved, transpose(moved.output, order, output)]


def _data_operands(op: Operator) -> list[Tensor]:
    """The leading operands that a transpose of the result would apply to, if the operator commutes with one."""
    if has(op, Trait.ELEMENTWISE) or op.kind == "CONCATENATION":
        return present(op)
    if op.kind in _BY_AXIS:
        commutes = all(
            op[role].is_constant and op[role].shape[:1] == (len(op.source.shape),) for role in _BY_AXIS[op.kind]
        )
        commutes &= not any(value for name, value in op.options.items() if name not in (*_EDGE_MASKS, "mode"))
    elif op.kind == "GATHER":
        commutes = len(op["indices"].shape) == 1 and not op.options["batch_dims"]
    else:
        commutes = op.kind == "RESHAPE" or (op.kind in _REDUCTIONS and op["axes"].is_constant)
    return [op.source] if commutes else []


def _may_sink(editor: Editor, first: Operator) -> bool:
    """Several readers would each get a transpose. That is worth it after a convolution, where all of them cancel."""
    if editor.has_one_use(first.output):
        return True
    readers = editor.readers(first.output)
    if editor.is_end(first.output) or not _puts_channels_first(first.source.shape, order_of(first)):
        return False
    return len(readers) <= MOST_READERS and all(op.kind == "TRANSPOSE" or _data_operands(op) for op in readers)


def _puts_channels_first(shape: Shape, order: list[int]) -> bool:
    long_axes = [axis for axis in order[1:] if shape[axis] != 1]
    return long_axes[1:] + long_axes[:1] == sorted(long_axes)


def _through_reduction(first: Operator, op: Operator) -> list[Operator]:
    source, order = first.source, order_of(first)
    axes = sorted(order[axis] for axis in named_axes(op))
    reduced = like(op.output, tuple(1 if axis in axes else size for axis, size in enumerate(source.shape)))
    turned = like(op.output, _permuted(reduced.shape, order))
    moved = Operator(op.kind, [source, new_constant(axes)], [reduced], {"keep_dims": True})
    return [moved, transpose(reduced, order, turned), reshape(turned, op.output)]


def _through_reshape(first: Operator, op: Operator) -> list[Operator] | None:
    """Possible if the axes that it merges are neighbours in the transpose's source too."""
    source, order, output = first.source, order_of(first), op.output
    if not same_encoding(source, output) or not source.size or len(output.shape) > MOST_DIMENSIONS:
        return None
    long_axes = [axis for axis in order if source.shape[axis] != 1]
    groups = sorted(_groups(source.shape, long_axes, output.shape), key=lambda group: min(group[0], default=-1))
    before, after = ([axis for group in groups for axis in group[side]] for side in (0, 1))
    reshaped = like(output, _permuted(output.shape, after))
    are_neighbours = [axis for group in groups for axis in sorted(group[0])] == sorted(long_axes)
    if not are_neighbours or moves_nothing(reshaped.shape, _inverse(after)):
        return None
    last = transpose(reshaped, _inverse(after), output)
    if before == sorted(before):
        return [reshape(source, reshaped), last]
    if len(after) != 4 or not _puts_channels_first(reshaped.shape, _inverse(after)):
        return None
    # A shuffle of channels: it needs a transpose of its own, but that can keep them last.
    before += [axis for axis in order if axis not in long_axes]
    shuffled = like(source, _permuted(source.shape, before))
    return [transpose(source, before, shuffled), reshape(shuffled, reshaped), last]


def _groups(shape: Shape, axes: list[int], new_shape: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of `axes` and of the new axes that hold the same values."""
    groups: list[tuple[list[int], list[int]]] = []
    waiting, old_size, new_size = axes[::-1], 1, 1
    for axis, size in enumerate(new_shape):
        if old_size == new_size and (size > 1 or not groups):
            groups.append(([], []))
        groups[-1][1].append(axis)
        new_size *= size
        while old_size < new_size:
            groups[-1][0].append(waiting.pop())
            old_size *= shape[groups[-1][0][-1]]
    return groups


def _permuted_for_free(editor: Editor, tensor: Tensor, order: list[int], steps: list[Operator]) -> Tensor | None:
    """An operand in another layout, if that costs no more copying on the board."""
    shape = (1,) * (len(order) - len(tensor.shape)) + tensor.shape
    result = like(tensor, _permuted(shape, order))
    if not same_encoding(tensor):
        return None
    if tensor.is_constant:
        editor.work.spend(tensor.byte_size)
        return replace(result, data=values_of(tensor).reshape(shape).transpose(order))
    first = transposer(editor, tensor) if shape == tensor.shape else None
    spreader = editor.sole_producer(tensor, "BROADCAST_TO")
    if first and moves_nothing(first.source.shape, [order_of(first)[axis] for axis in order]):
        steps.append(reshape(first.source, result))
    elif moves_nothing(shape, order):
        steps.append(reshape(tensor, result))
    elif spreader and (small := _permuted_for_free(editor, spreader.source, order, steps)):
        steps.append(Operator(spreader.kind, [small, new_constant(result.shape)], [result]))
    else:  # a model's input may have been transposed for its first layer
        others = (op.output for op in editor.readers(tensor)[:MOST_READERS] if op.kind == "TRANSPOSE")
        made = filter(None, (transposer(editor, other) for other in others))
        return next((op.output for op in made if op.source is tensor and order_of(op) == order), None)
    return result


def _permuted(shape: Shape, order: list[int]) -> Shape:
    return tuple(shape[axis] for axis in order)


def _inverse(order: list[int]) -> list[int]:
    return [order.index(axis) for axis in range(len(order))]
