"""Reading an operator's operands. A fault of the model raises `BadOperands`, with a short cause."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import OPEN, Array, Operator, Quantisation, Shape, Tensor
from .errors import BadOperands, Unsupported


class NotConstant(Unsupported):
    def __init__(self, tensor: Tensor) -> None:
        super().__init__(
            f"tensor '{tensor.name}' must be a constant, but depends on the input",
            "Export the model with this operand fixed, or cut the graph with --to-tensor or --from-tensor",
        )
        self.tensor = tensor


def expect(condition: object, cause: str) -> None:
    if not condition:
        raise BadOperands(cause)


def is_fixed(tensor: Tensor) -> bool:
    return tensor.has_shape and OPEN not in tensor.shape


def present(op: Operator) -> list[Tensor]:
    return [tensor for tensor in op.inputs if tensor]


def check_rank(tensor: Tensor, rank: str) -> None:
    """`rank` is a number such as "4", or a least one such as "2+"."""
    fits = len(tensor.shape) >= int(rank[0]) if "+" in rank else len(tensor.shape) == int(rank)
    expect(fits, f"'{tensor.name}' has shape {list(tensor.shape)}, not {rank.replace('+', ' or more')} dimensions")


def values_of(tensor: Tensor) -> Array:
    if tensor.data is None or tensor.is_variable:
        raise NotConstant(tensor)
    return np.asarray(tensor.data)


def number(tensor: Tensor) -> Any:
    expect(tensor.size == 1 and tensor.dtype.kind in "biuf", f"'{tensor.name}' is not one number")
    return values_of(tensor).item()


def integers(tensor: Tensor, count: int | None = None) -> list[int]:
    """A constant operand of sizes, axes or positions, flattened."""
    expect(tensor.dtype.kind in "iu" or not tensor.size, f"'{tensor.name}' holds {tensor.dtype.name}, not integers")
    expect(count in (None, tensor.size), f"'{tensor.name}' has {tensor.size} values, not {count}")
    expect(tensor.size <= 1 << 16, f"'{tensor.name}' is too long for a list of sizes or axes")
    return list(values_of(tensor).ravel().tolist())


def integer(tensor: Tensor) -> int:
    return integers(tensor, 1)[0]


def sizes(tensor: Tensor, count: int | None = None) -> Shape:
    values = integers(tensor, count)
    expect(min(values, default=0) >= 0, f"'{tensor.name}' holds a negative size")
    return tuple(values)


def pairs(tensor: Tensor, count: int) -> list[tuple[int, int]]:
    """Paddings or crops: (before, after) for each of `count` axes."""
    values = sizes(tensor, 2 * count)
    return list(zip(values[::2], values[1::2], strict=True))


def axis_in(axis: int, rank: int) -> int:
    expect(-rank <= axis < rank, f"axis {axis} is outside {rank} dimensions")
    return axis % rank


def axis_of(tensor: Tensor, axis: int, extra: int = 0) -> int:
    """An axis counted from the front, once the tensor has `extra` more dimensions."""
    return axis_in(axis, len(tensor.shape) + extra)


def named_axes(op: Operator) -> tuple[int, ...]:
    return tuple(sorted({axis_of(op.source, axis) for axis in integers(op["axes"])})) if op.source.shape else ()


def permutation(order: Sequence[int], rank: int) -> list[int]:
    axes = [axis_in(axis, rank) for axis in order]
    expect(sorted(axes) == list(range(rank)), f"{axes[:16]} is no permutation of {rank} axes")
    return axes


def with_size(shape: Shape, axis: int, *replacement: int) -> Shape:
    """`shape` with one dimension replaced by any number of others."""
    return (*shape[:axis], *replacement, *shape[axis + 1 :])


def without_ones(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]


def around_axis(shape: Shape, axis: int) -> tuple[int, int, int]:
    """The sizes before, of and after an axis."""
    axis = axis_in(axis, len(shape))
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def reshaped(shape: Shape, wanted: Sequence[int]) -> Shape:
    """`wanted`, of which one size may be -1 for all that is left."""
    rest = math.prod(shape) // max(math.prod(size for size in wanted if size != OPEN), 1)
    result = tuple(rest if size == OPEN else size for size in wanted)
    fits = wanted.count(OPEN) <= 1 and math.prod(result) == math.prod(shape) and min(result, default=0) >= 0
    expect(fits, f"it cannot reshape {list(shape)} to {list(wanted[:16])}")
    return result


def split_lengths(whole: int, wanted: Sequence[int]) -> list[int]:
    """Of the parts of an axis. One may be given as -1, for the rest."""
    rest = whole - sum(wanted) - 1
    lengths = [rest if length == -1 else length for length in wanted]
    fits = wanted.count(-1) <= 1 and sum(lengths) == whole and min(lengths, default=-1) >= 0
    expect(fits, f"{whole} cannot be split into {list(wanted[:16])}")
    return lengths


def broadcast(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    result = []
    for column in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
        stretched = set(column) - {1}
        expect(len(stretched) <= 1, f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} do not broadcast")
        result.append(stretched.pop() if stretched else 1)
    return tuple(result)


def same_encoding(first: Tensor, *others: Tensor) -> bool:
    """Whether a stored value means the same in all these tensors, wherever it stands."""
    if first.quantisation and first.quantisation.is_per_axis:
        return False
    return all(_encoding(other) == _encoding(first) for other in others)


def _encoding(tensor: Tensor) -> tuple[object, ...]:
    return tensor.dtype, tensor.scale, tensor.zero_point, bool(tensor.quantisation and tensor.quantisation.is_per_axis)


def new_constant(values: Any, dtype: Any = np.int32, quantisation: Quantisation | None = None) -> Tensor:
    data = np.asarray(values, dtype)
    return Tensor("constant", data.dtype, data.shape, quantisation, data)
