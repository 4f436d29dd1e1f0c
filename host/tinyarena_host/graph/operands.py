"""Reading an operator's operands. A fault of the model raises ValueError or LookupError, with a short cause."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from . import OPEN, Array, Operator, Shape, Tensor
from .errors import Unsupported


class DependsOnData(Unsupported):
    """An operand that decides a shape is no constant."""

    def __init__(self, tensor: Tensor) -> None:
        super().__init__(
            f"the shape of its result depends on '{tensor.name}', which is known only while the model runs",
            "Export the model with a fixed batch size and sequence length, or cut the graph there with --to-tensor",
        )


def expect(condition: object, cause: str) -> None:
    if not condition:
        raise ValueError(cause)


def is_fixed(tensor: Tensor) -> bool:
    return tensor.has_shape and OPEN not in tensor.shape


def present(op: Operator) -> list[Tensor]:
    return [tensor for tensor in op.inputs if tensor]


def shape_of(op: Operator, index: int, rank: int | None = None) -> Shape:
    tensor = op.input(index)
    expect(rank in (None, len(tensor.shape)), f"'{tensor.name}' has shape {list(tensor.shape)}, not {rank} dimensions")
    return tensor.shape


def values_of(tensor: Tensor) -> Array:
    if tensor.data is None or tensor.is_variable:
        raise DependsOnData(tensor)
    return np.asarray(tensor.data)


def integers(op: Operator, index: int, count: int | None = None) -> list[int]:
    """A constant operand of sizes, axes or positions, flattened."""
    tensor = op.input(index)
    expect(tensor.dtype.kind in "iu", f"'{tensor.name}' holds {tensor.dtype.name}, not integers")
    expect(count in (None, tensor.size), f"'{tensor.name}' has {tensor.size} values, not {count}")
    expect(tensor.size <= 1 << 16, f"'{tensor.name}' is too long for a list of sizes or axes")
    return list(values_of(tensor).ravel().tolist())


def sizes(op: Operator, index: int, count: int | None = None) -> Shape:
    values = integers(op, index, count)
    expect(min(values, default=0) >= 0, f"'{op.input(index).name}' holds a negative size")
    return tuple(values)


def pairs(op: Operator, index: int, count: int) -> list[tuple[int, int]]:
    """Paddings or crops: (before, after) for each of `count` axes."""
    values = sizes(op, index, 2 * count)
    return list(zip(values[::2], values[1::2], strict=True))


def axis_in(axis: int, rank: int) -> int:
    expect(-rank <= axis < rank, f"axis {axis} is outside {rank} dimensions")
    return axis % rank


def axis_operand(op: Operator, index: int, rank: int) -> int:
    return axis_in(integers(op, index, 1)[0], rank)


def reduced_axes(op: Operator) -> tuple[int, ...]:
    rank = len(op.input(0).shape)
    return tuple(sorted({axis_in(axis, rank) for axis in integers(op, 1)})) if rank else ()


def with_size(shape: Shape, axis: int, *replacement: int) -> Shape:
    """`shape` with one dimension replaced by any number of others."""
    return (*shape[:axis], *replacement, *shape[axis + 1 :])


def same_encoding(first: Tensor, *others: Tensor) -> bool:
    """Whether a stored value means the same in all these tensors, wherever it stands."""
    if first.quantisation and first.quantisation.is_per_axis:
        return False
    return all(_encoding(other) == _encoding(first) for other in others)


def _encoding(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tensor.scale, tensor.zero_point, bool(tensor.quantisation and tensor.quantisation.is_per_axis)


def integer_constant(name: str, values: Iterable[object]) -> Tensor:
    data = np.array(list(values), np.int32)
    return Tensor(name, data.dtype, data.shape, data=data)
