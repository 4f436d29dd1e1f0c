"""Rearrangements that both foreign formats spell alike."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ...graph import Operator, Tensor
from ...graph.arithmetic import to_integers
from ...graph.operands import axis_of, broadcast, expect, integer, new_constant, split_lengths
from ...ops.shared.slicing import MASKS, selected_shape, selection
from .expander import Expander

_MOST_PARTS = 65_536


def along(x: Tensor, axis: int, part: slice) -> list[slice]:
    return [*[slice(None)] * axis_of(x, axis), part]


def squeeze(e: Expander, x: Tensor, axes: Sequence[int]) -> Tensor:
    """Drop the given axes or, if there are none, all those of size one."""
    dropped = {axis_of(x, axis) for axis in axes} or {axis for axis, size in enumerate(x.shape) if size == 1}
    return e.reshape(x, [size for axis, size in enumerate(x.shape) if axis not in dropped])


def expand(e: Expander, x: Tensor, axis: int) -> Tensor:
    at = axis_of(x, axis, extra=1)
    return e.reshape(x, (*x.shape[:at], 1, *x.shape[at:]))


def pick(e: Expander, x: Tensor, index: int, axis: int = 0) -> Tensor:
    """One index along an axis, which is dropped."""
    expect(0 <= index < x.shape[axis_of(x, axis)], f"index {index} is outside axis {axis} of {list(x.shape)}")
    return squeeze(e, e.slice(x, along(x, axis, slice(index, index + 1))), [axis])


def stack(e: Expander, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    return e.concatenate([expand(e, part, axis) for part in parts], axis)


def unstack(e: Expander, x: Tensor, axis: int = 0) -> list[Tensor]:
    return [pick(e, x, index, axis) for index in range(part_count(x.shape[axis_of(x, axis)]))]


def part_count(count: int) -> int:
    expect(0 <= count <= _MOST_PARTS, f"it has {count:,} parts, and the limit is {_MOST_PARTS:,}")
    return count


def split(e: Expander, x: Tensor, axis: int, sizes: Sequence[int] | int) -> list[Tensor]:
    """Split into parts of the given sizes, of which one may be -1, or into a number of equal parts."""
    total = x.shape[axis_of(x, axis)]
    wanted = [total // max(sizes, 1)] * part_count(sizes) if isinstance(sizes, int) else sizes
    lengths = split_lengths(total, wanted)
    ends = np.cumsum(lengths).tolist()
    return [e.slice(x, along(x, axis, slice(end - size, end))) for end, size in zip(ends, lengths, strict=True)]


def box(e: Expander, x: Tensor, starts: Sequence[int], sizes: Sequence[int]) -> Tensor:
    """A block by its corner and sizes, where -1 means all that is left."""
    return _select(e, "SLICE", x, [starts, sizes], {})


def strided_slice(e: Expander, x: Tensor, bounds: Sequence[Sequence[int]], mask: Callable[[str], int]) -> Tensor:
    """Python's indexing, from the begins, ends and strides in `bounds` and the five masks that go with them."""
    masks = {name: mask(name) for name in MASKS} | {"begin_mask": mask("begin_mask") & ~mask("shrink_axis_mask")}
    return _select(e, "STRIDED_SLICE", x, bounds, masks)


def _select(e: Expander, kind: str, x: Tensor, bounds: Sequence[Sequence[int]], options: dict[str, int]) -> Tensor:
    op = Operator(kind, [x, *(new_constant(each, np.int64) for each in bounds)], [], options)
    parts = [slice(part, part + 1) if isinstance(part, int) else part for part in selection(op) if part is not None]
    return e.reshape(e.slice(x, parts), selected_shape(op))


def reverse(e: Expander, x: Tensor, axes: Sequence[int]) -> Tensor:
    reversed_axes = {axis_of(x, axis) for axis in axes}
    return e.slice(x, [slice(None, None, -1 if axis in reversed_axes else 1) for axis in range(len(x.shape))])


def gather(e: Expander, x: Tensor, indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    if indices.data is not None and not indices.shape:
        return pick(e, x, integer(indices), axis)
    return e.move("GATHER", x, narrow(e, indices), axis=axis_of(x, axis), batch_dims=batch_dims)


def narrow(e: Expander, indices: Tensor) -> Tensor:
    """Constant indices as int32, which is all that some kernels take."""
    return indices if indices.data is None or indices.dtype.kind not in "iu" else e.constant(indices.data, np.int32)


def pairs(values: Sequence[int]) -> list[list[int]]:
    expect(len(values) % 2 == 0, "its padding is not in pairs")
    return [[before, after] for before, after in zip(values[::2], values[1::2], strict=True)]


def pad(e: Expander, x: Tensor, amounts: Sequence[int], mode: str = "CONSTANT", value: float = 0) -> Tensor:
    """`amounts` holds two numbers for each axis. `value` is real, also for a quantised tensor."""
    if not any(amounts):
        return x
    if mode != "CONSTANT":
        return e.move("MIRROR_PAD", x, pairs(amounts), mode=mode)
    if not value:
        return e.move("PAD", x, pairs(amounts))
    if x.quantisation:
        value = int(to_integers(value, x.scale, x.zero_point, x.dtype))
    filler = Tensor(f"{e.name}/value", x.dtype, (), x.quantisation, e.constant(value, x.dtype).data)
    return e.move("PADV2", x, pairs(amounts), filler)


def tile(e: Expander, x: Tensor, repeats: Sequence[int]) -> Tensor:
    widened = e.reshape(x, (*[1] * (len(repeats) - len(x.shape)), *x.shape))
    return widened if set(repeats) <= {1} else e.move("TILE", widened, list(repeats))


def fill(e: Expander, shape: Sequence[int], value: Tensor) -> Tensor:
    return e.emit("FILL", [e.constant(shape, np.int32), e.reshape(value, ())], value.dtype, value.quantisation, {})[0]


def select(e: Expander, condition: Tensor, if_true: Tensor, if_false: Tensor) -> Tensor:
    """Elementwise choice, with numpy's broadcasting."""
    if condition.data is not None:
        shape = broadcast(condition.shape, if_true.shape, if_false.shape)
        for chosen, mask in ((if_true, condition.data), (if_false, condition.data == 0)):
            if mask.all() and chosen.shape == shape:
                return chosen
    return e.emit("SELECT_V2", [condition, if_true, if_false], if_true.dtype, if_true.quantisation, {})[0]


def one_hot(e: Expander, indices: Tensor, depth: int, on: Tensor, off: Tensor, axis: int) -> Tensor:
    at = axis_of(indices, axis, extra=1)
    classes = e.constant(np.arange(part_count(depth)).reshape(depth, *[1] * (len(indices.shape) - at)), indices.dtype)
    return select(e, e.op("EQUAL", expand(e, indices, at), classes, dtype=bool), on, off)
