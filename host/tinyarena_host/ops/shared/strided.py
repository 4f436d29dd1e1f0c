"""Strided views of tensors, and the copies between them that make up every operator that only moves values."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tinyarena.kernels.movement import move, move_displaced

from ...graph import Shape, Tensor
from ...graph.errors import BadOperands, Unsupported
from ...graph.limits import MOST_DIMENSIONS
from ...graph.operands import broadcast, expect, permutation, with_size
from ...program.builder import Builder
from ...program.steps import ALIGNMENT, Argument, Sweep, View
from ...program.walk import Axis, walk_fields

COST_PER_ROW = 40
_COST_PER_ELEMENT = 7
_SHORT_RUN = 8
_MOST_STAGES = 1 << 16  # keeps the host's memory small for tensors that no board could hold


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True)
class Strided:
    """Some of a tensor's elements in some order, like a numpy view. No method leads outside the tensor."""

    tensor: Tensor
    shape: Shape
    strides: Shape  # in elements
    offset: int = 0

    @classmethod
    def of(cls, tensor: Tensor, shape: Sequence[int] | None = None) -> Strided:
        """The whole tensor, if need be under another shape."""
        seen = tensor.shape if shape is None else tuple(int(size) for size in shape)
        if math.prod(seen) != tensor.size or min(seen, default=0) < 0:
            raise BadOperands(f"'{tensor.name}' has the shape {tensor.shape}, where {seen} is called for")
        return cls(tensor, seen, dense_strides(seen))

    def cut(self, axis: int, part: slice) -> Strided:
        kept = range(self.shape[axis])[part]
        return replace(
            self,
            shape=with_size(self.shape, axis, len(kept)),
            strides=with_size(self.strides, axis, self.strides[axis] * kept.step),
            offset=self.offset + self.strides[axis] * kept.start,
        )

    def window(self, starts: Sequence[int], sizes: Sequence[int]) -> Strided:
        offset = self.offset
        expect(len(sizes) == len(self.shape), f"a box of {len(sizes)} dimensions does not fit {len(self.shape)}")
        for start, size, limit, stride in zip(starts, sizes, self.shape, self.strides, strict=True):
            if not 0 <= start <= start + size <= limit:
                raise BadOperands(f"{size} elements from {start} on do not lie within an axis of {limit}")
            offset += start * stride
        return replace(self, shape=tuple(sizes), offset=offset)

    def transposed(self, order: Sequence[int]) -> Strided:
        axes = permutation(order, len(self.shape))
        return replace(self, shape=tuple(self.shape[a] for a in axes), strides=tuple(self.strides[a] for a in axes))

    def broadcast(self, shape: Shape) -> Strided:
        added = len(shape) - len(self.shape)
        expect(broadcast(self.shape, shape) == shape, f"the shape {self.shape} does not broadcast to {shape}")
        strides = (0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return replace(self, shape=shape, strides=(0,) * added + tuple(strides))


def merge_axes(first: Strided, second: Strided) -> list[Axis]:
    """The fewest axes, but at least one, that visit the same pairs of elements in the same order."""
    expect(first.shape == second.shape, f"the shapes {first.shape} and {second.shape} differ")
    axes: list[Axis] = []
    for axis in map(Axis, first.shape, first.strides, second.strides):
        if axis.size == 1:
            continue
        if axes and axes[-1][1:] == (axis.first * axis.size, axis.second * axis.size):
            axis = axis._replace(size=axes.pop().size * axis.size)
        axes.append(axis)
    return axes or [Axis(1, 1, 1)]


def require_few_axes(count: int) -> None:
    if count > MOST_DIMENSIONS:
        raise Unsupported(
            f"it needs {count} dimensions even after merging neighbours, and {MOST_DIMENSIONS} is the most",
            "Reshape its tensors to fewer dimensions, or split the operation in two",
        )


@dataclass(frozen=True)
class _Transfer:
    """A copy, counted in units of `unit` bytes."""

    axes: list[Axis]
    source_offset: int
    target_offset: int
    unit: int

    def in_words(self) -> _Transfer:
        """Whole words at a time, if everything is aligned."""
        factor = max(ALIGNMENT // self.unit, 1)
        *outer, run = self.axes
        counts = [run.size, self.source_offset, self.target_offset, *(n for axis in outer for n in axis[1:])]
        if run[1:] != (1, 1) or any(count % factor for count in counts):
            return self
        axes = [Axis(size, first // factor, second // factor) for size, first, second in outer]
        axes.append(Axis(run.size // factor, 1, 1))
        return _Transfer(axes, self.source_offset // factor, self.target_offset // factor, self.unit * factor)

    def with_long_runs(self) -> _Transfer:
        """Boards have no data cache to please, but each row has its price. The first axis stays, for `sweep`."""
        axes = list(self.axes)
        if len(axes) > 1 and axes[-1].size < _SHORT_RUN:
            movable = range(len(axes) > 2, len(axes))
            axes.append(axes.pop(max(reversed(movable), key=lambda index: axes[index].size)))
        return replace(self, axes=axes)

    def sweep(self) -> Sweep:
        """A stage for each index along the first axis."""
        outer, *inner = self.axes
        stages = np.arange(outer.size, dtype=np.int64)
        reads = self.source_offset + stages * outer.first + sum(min(a.first, 0) * (a.size - 1) for a in inner)
        writes = self.target_offset + stages * outer.second + sum(max(a.second, 0) * (a.size - 1) for a in inner)
        lowest_reads = np.minimum.accumulate(reads[::-1])[::-1]
        return Sweep(lowest_reads * self.unit, (np.maximum.accumulate(writes) + 1) * self.unit)

    def emit(self, builder: Builder, source: View, target: View, displacement: dict[str, Argument]) -> None:
        require_few_axes(len(self.axes))
        arguments, rows, channels = walk_fields(self.axes)
        arguments |= {
            "source": source.as_type(f"i{self.unit}"),
            "target": target.as_type(f"i{self.unit}"),
            "source_offset": self.source_offset,
            "target_offset": self.target_offset,
        }
        may_overlap = not displacement and source.storage is not target.storage and self.axes[0].size <= _MOST_STAGES
        builder.emit(
            move_displaced if displacement else move,
            arguments | displacement,
            rows=rows,
            channels=channels,
            cost=rows * (COST_PER_ROW + _COST_PER_ELEMENT * channels),
            sweeps={"source": self.sweep()} if may_overlap else {},
        )


def _transfer(source: Strided, target: Strided) -> _Transfer:
    if source.tensor.dtype != target.tensor.dtype:
        kinds = f"{source.tensor.dtype.name} to {target.tensor.dtype.name}"
        raise BadOperands(f"it would have to convert '{source.tensor.name}' from {kinds}")
    return _Transfer(merge_axes(source, target), source.offset, target.offset, source.tensor.dtype.itemsize)


def copy_strided(builder: Builder, source: Strided, target: Strided) -> None:
    transfer = _transfer(source, target)
    if 0 in source.shape:
        return
    reading, writing = builder.read(source.tensor), builder.write(target.tensor)
    (size, *strides), *others = transfer.axes
    if not others and strides == [1, 1] and reading.storage is not writing.storage:
        unit = transfer.unit
        builder.copy(reading, writing, size * unit, source.offset * unit, target.offset * unit)
    else:
        transfer.in_words().with_long_runs().emit(builder, reading, writing, {})


def copy_out(builder: Builder, source: Strided, output: Tensor) -> None:
    """Make the source's elements, in their order, the whole of `output`."""
    copy_strided(builder, source, Strided.of(output, source.shape))


def copy_displaced(builder: Builder, source: Strided, target: Strided, offset: Tensor, *, of_target: bool) -> None:
    """`copy_strided` with one of the two moved on by a run-time number of elements, which the caller keeps in range."""
    displacement: dict[str, Argument] = {"displacement": builder.read(offset), "displaces_target": int(of_target)}
    transfer = _transfer(source, target).with_long_runs()
    transfer.emit(builder, builder.read(source.tensor), builder.write(target.tensor), displacement)


def fill_strided(builder: Builder, value: Tensor, target: Strided) -> None:
    """Set every element to the one element of `value`."""
    source = Strided.of(value, ()).broadcast(target.shape)
    if value.data is None or not value.is_constant or value.dtype != target.tensor.dtype or 0 in target.shape:
        copy_strided(builder, source, target)
        return
    # A word of the value repeated lets the copy go by words.
    transfer = _transfer(target, target).in_words().with_long_runs()
    transfer = replace(transfer, axes=[axis._replace(first=0) for axis in transfer.axes], source_offset=0)
    pattern = np.full(max(ALIGNMENT // value.dtype.itemsize, 1), value.data.ravel()[0], value.dtype)
    transfer.emit(builder, builder.table(pattern), builder.write(target.tensor), {})
