"""Shapes of the operators that only move values."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....graph import OPEN, Operator, Shape
from ....graph.operands import axis_in, axis_operand, expect, integers, is_fixed, pairs, shape_of, sizes, with_size
from ....ops.shared.slicing import selected_shape, selection
from .arithmetic import broadcast
from .rules import Rule, shape_rule


def _moves(*kinds: str, source: int = 0) -> Callable[[Rule], Rule]:
    """A shape rule that also checks that the outputs have the type of input `source`."""

    def register(rule: Rule) -> Rule:
        def checked(op: Operator) -> list[Shape]:
            dtype = op.input(source).dtype
            expect(all(output.dtype == dtype for output in op.outputs), f"its result is not {dtype.name}, as its input")
            return rule(op)

        return shape_rule(*kinds)(checked)

    return register


@_moves("RESHAPE")
def _reshape(op: Operator) -> list[Shape]:
    size, declared, operand = op.input(0).size, op.outputs[0], op.optional_input(1)
    if is_fixed(declared) and declared.size == size and (declared.shape or operand is None):
        return [declared.shape]  # as in TFLM, which never looks at the operand
    if operand is None:
        wanted = op.options["new_shape"] or list(declared.shape)
    elif not operand.is_constant and declared.has_shape and declared.shape.count(OPEN) <= 1:
        wanted = list(declared.shape)
    else:
        wanted = integers(op, 1)
    if wanted == [0] and size == 1:
        return [()]  # how old converters wrote a scalar
    known = math.prod(wanted_size for wanted_size in wanted if wanted_size != OPEN)
    shape = tuple(size // max(known, 1) if wanted_size == OPEN else wanted_size for wanted_size in wanted)
    fits = wanted.count(OPEN) <= 1 and math.prod(shape) == size
    expect(fits, f"its input, of shape {list(shape_of(op, 0))}, cannot become {wanted[:16]}")
    return [shape]


@_moves("EXPAND_DIMS")
def _expand(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    axis = axis_operand(op, 1, len(shape) + 1)
    return [(*shape[:axis], 1, *shape[axis:])]


@_moves("SQUEEZE")
def _squeeze(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    ones = {axis for axis, size in enumerate(shape) if size == 1}
    axes = {axis_in(axis, len(shape)) for axis in op.options["squeeze_dims"]} or ones
    expect(axes <= ones, f"it removes a dimension of {list(shape)} that is not 1")
    return [tuple(size for axis, size in enumerate(shape) if axis not in axes)]


def permutation(op: Operator) -> list[int]:
    rank = len(shape_of(op, 0))
    order = [axis_in(axis, rank) for axis in integers(op, 1, rank)]
    expect(len(set(order)) == rank, f"{order} is no permutation")
    return order


@_moves("TRANSPOSE")
def _transpose(op: Operator) -> list[Shape]:
    return [tuple(shape_of(op, 0)[axis] for axis in permutation(op))]


@_moves("REVERSE_V2")
def _reverse(op: Operator) -> list[Shape]:
    for axis in integers(op, 1):
        axis_in(axis, len(shape_of(op, 0)))
    return [shape_of(op, 0)]


@_moves("SLICE", "STRIDED_SLICE")
def _slice(op: Operator) -> list[Shape]:
    return [selected_shape(shape_of(op, 0), selection(op))]


@_moves("DYNAMIC_UPDATE_SLICE")
def _update_slice(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    update = shape_of(op, 1, rank=len(shape))
    expect(all(part <= whole for part, whole in zip(update, shape, strict=True)), "its update is larger than its input")
    expect(op.input(2).size == len(shape), "it has not one start for each dimension")
    return [shape]


@_moves("CONCATENATION")
def _concatenate(op: Operator) -> list[Shape]:
    shapes = _joined_shapes(op)
    if not shapes[0]:
        expect(not any(shapes), "it joins scalars with other tensors")
        return [(len(shapes),)]
    axis = axis_in(op.options["axis"], len(shapes[0]))
    for shape in shapes:
        fits = len(shape) == len(shapes[0]) and with_size(shape, axis) == with_size(shapes[0], axis)
        expect(fits, f"the shapes {list(shapes[0])} and {list(shape)} cannot be joined along axis {axis}")
    return [with_size(shapes[0], axis, sum(shape[axis] for shape in shapes))]


@_moves("PACK")
def _pack(op: Operator) -> list[Shape]:
    shapes = _joined_shapes(op)
    expect(len(set(shapes)) == 1, "its inputs differ in shape")
    axis = axis_in(op.options["axis"], len(shapes[0]) + 1)
    return [(*shapes[0][:axis], len(shapes), *shapes[0][axis:])]


def _joined_shapes(op: Operator) -> list[Shape]:
    operands = [op.input(index) for index in range(len(op.inputs))]
    expect(all(tensor.dtype == operands[0].dtype for tensor in operands), "its inputs differ in type")
    return [tensor.shape for tensor in operands]


@_moves("UNPACK")
def _unpack(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    axis = axis_in(op.options["axis"], len(shape))
    expect(shape[axis] == len(op.outputs), f"it has {len(op.outputs)} outputs for {shape[axis]} parts")
    return [with_size(shape, axis)] * shape[axis]


@_moves("SPLIT", source=1)
def _split_evenly(op: Operator) -> list[Shape]:
    shape, parts = shape_of(op, 1), len(op.outputs)
    axis = axis_operand(op, 0, len(shape))
    expect(parts and shape[axis] % parts == 0, f"{shape[axis]} cannot be split into {parts} equal parts")
    return [with_size(shape, axis, shape[axis] // parts)] * parts


@_moves("SPLIT_V")
def _split(op: Operator) -> list[Shape]:
    shape, wanted = shape_of(op, 0), integers(op, 1)
    axis = axis_operand(op, 2, len(shape))
    rest = shape[axis] - sum(wanted) - 1
    parts = [rest if size == -1 else size for size in wanted]
    expect(wanted.count(-1) <= 1 and sum(parts) == shape[axis], f"{shape[axis]} cannot be split into {wanted[:16]}")
    return [with_size(shape, axis, size) for size in parts]


@_moves("PAD", "PADV2", "MIRROR_PAD")
def _pad(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    value = op.optional_input(2)
    expect(value is None or value.size == 1, "it pads with more than one value")
    result = []
    for size, margins in zip(shape, pairs(op, 1, len(shape)), strict=True):
        if op.kind == "MIRROR_PAD":
            most = size - (op.options["mode"] == "REFLECT")
            expect(max(margins) <= max(most, 0), f"it mirrors {max(margins)} values of a dimension of {size}")
        result.append(size + sum(margins))
    return [tuple(result)]


@_moves("TILE")
def _tile(op: Operator) -> list[Shape]:
    shape = shape_of(op, 0)
    return [tuple(size * times for size, times in zip(shape, sizes(op, 1, len(shape)), strict=True))]


@_moves("BROADCAST_TO")
def _broadcast_to(op: Operator) -> list[Shape]:
    shape = sizes(op, 1)
    expect(broadcast(shape_of(op, 0), shape) == shape, f"{list(shape_of(op, 0))} does not broadcast to {list(shape)}")
    return [shape]


@_moves("GATHER")
def _gather(op: Operator) -> list[Shape]:
    table, indices = shape_of(op, 0), shape_of(op, 1)
    axis = axis_in(op.options["axis"], len(table))
    batch_rank = op.options["batch_dims"] + (len(indices) if op.options["batch_dims"] < 0 else 0)
    fits = 0 <= batch_rank <= min(axis, len(indices)) and table[:batch_rank] == indices[:batch_rank]
    expect(fits, "its batch dimensions do not match")
    return [with_size(table, axis, *indices[batch_rank:])]


@_moves("GATHER_ND")
def _gather_slices(op: Operator) -> list[Shape]:
    table, indices = shape_of(op, 0), shape_of(op, 1)
    expect(indices and indices[-1] <= len(table), "its indices have more parts than its input has dimensions")
    return [(*indices[:-1], *table[indices[-1] :])]


@shape_rule("EMBEDDING_LOOKUP")
def _look_up(op: Operator) -> list[Shape]:
    expect(len(shape_of(op, 1)) >= 2, "its table has no rows")
    return [(*shape_of(op, 0), *shape_of(op, 1)[1:])]


@_moves("SPACE_TO_DEPTH")
def _space_to_depth(op: Operator) -> list[Shape]:
    (batches, height, width, channels), block = shape_of(op, 0, rank=4), op.options["block_size"]
    expect(block > 0 and height % block == width % block == 0, f"blocks of {block} do not tile {height}x{width}")
    return [(batches, height // block, width // block, channels * block**2)]


@_moves("DEPTH_TO_SPACE")
def _depth_to_space(op: Operator) -> list[Shape]:
    (batches, height, width, channels), block = shape_of(op, 0, rank=4), op.options["block_size"]
    expect(block > 0 and channels % block**2 == 0, f"{channels} channels do not fill blocks of {block}x{block}")
    return [(batches, height * block, width * block, channels // block**2)]


@_moves("SPACE_TO_BATCH_ND")
def _space_to_batch(op: Operator) -> list[Shape]:
    shape, blocks = shape_of(op, 0), _blocks(op)
    padded = [size + sum(margins) for size, margins in zip(shape[1:], pairs(op, 2, len(blocks)), strict=False)]
    parts = [divmod(size, block) for size, block in zip(padded, blocks, strict=True)]
    expect(not any(rest for _, rest in parts), f"blocks of {list(blocks)} do not tile {padded}")
    return [(shape[0] * math.prod(blocks), *(size for size, _ in parts), *shape[1 + len(blocks) :])]


@_moves("BATCH_TO_SPACE_ND")
def _batch_to_space(op: Operator) -> list[Shape]:
    shape, blocks = shape_of(op, 0), _blocks(op)
    batches, rest = divmod(shape[0], math.prod(blocks))
    expect(rest == 0, f"a batch of {shape[0]} does not fill blocks of {list(blocks)}")
    axes = zip(shape[1:], blocks, pairs(op, 2, len(blocks)), strict=False)
    return [(batches, *(size * block - sum(crops) for size, block, crops in axes), *shape[1 + len(blocks) :])]


def _blocks(op: Operator) -> Shape:
    blocks = sizes(op, 1)
    expect(all(blocks) and len(blocks) < len(shape_of(op, 0)), f"its block shape is {list(blocks[:16])}")
    return blocks
