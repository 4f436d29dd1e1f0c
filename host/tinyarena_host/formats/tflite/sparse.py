"""Expanding a sparse constant.

The tensor is cut into blocks, which adds a dimension for each blocked one. Its dimensions are then stored as levels of
a tree, in a given order. A dense level gives every node all its children; a compressed level lists, for each node,
which children exist. The stored values are the leaves, in order.
"""

from __future__ import annotations

import math

import numpy as np

from ...graph import Array, Shape
from ...graph.limits import Damaged
from ..flatbuffer import Table

_ORDER, _BLOCKED_AXES, _LEVELS = 0, 1, 2  # SparsityParameters
_IS_COMPRESSED, _DENSE_SIZE, _SEGMENTS, _INDICES = 0, 1, 2, 4  # DimensionMetadata
_INDEX_CODES = {1: "i", 2: "H", 3: "B"}


def stored_positions(sparsity: Table, shape: Shape) -> Array:
    """For each stored value, its flat index in the dense tensor."""
    levels = sparsity.tables(_LEVELS)
    positions = np.zeros(1, np.int32)
    for level, (size, stride) in zip(levels, _level_geometry(sparsity, levels, shape), strict=True):
        if level.scalar(_IS_COMPRESSED, "b"):
            segments, children = _index_vector(level, _SEGMENTS), _index_vector(level, _INDICES)
            counts = np.diff(segments)
            _expect(len(segments) == len(positions) + 1 and segments[0] == 0 and segments[-1] == len(children))
            _expect(bool((counts >= 0).all() and ((children >= 0) & (children < size)).all()))
            positions = np.repeat(positions, counts) + children * stride
        else:
            _expect(level.scalar(_DENSE_SIZE, "i") == size and len(positions) * size <= math.prod(shape))
            positions = (positions[:, None] + np.arange(size, dtype=np.int32) * stride).ravel()
    return positions


def _level_geometry(sparsity: Table, levels: list[Table], shape: Shape) -> list[tuple[int, int]]:
    """Each level's number of children, and the distance between them in the dense tensor."""
    order, blocked = sparsity.integers(_ORDER), sparsity.integers(_BLOCKED_AXES)
    rank = len(shape)
    _expect(sorted(order) == list(range(rank + len(blocked))) and len(levels) == len(order))
    _expect(len(set(blocked)) == len(blocked) and all(0 <= axis < rank for axis in blocked))
    geometry = [(size, math.prod(shape[axis + 1 :])) for axis, size in enumerate(shape)]
    for number, axis in enumerate(blocked):
        block = levels[order.index(rank + number)].scalar(_DENSE_SIZE, "i")
        size, stride = geometry[axis]
        _expect(0 < block <= size and size % block == 0)
        geometry[axis] = (size // block, stride * block)
        geometry.append((block, stride))
    return [geometry[dimension] for dimension in order]


def _index_vector(level: Table, type_slot: int) -> Array:
    code = _INDEX_CODES.get(level.scalar(type_slot, "B"))
    vector = level.table(type_slot + 1)
    if code is None or vector is None:
        raise Damaged("a sparse tensor has no indices")
    return vector.array(0, code).astype(np.int64)


def _expect(condition: bool) -> None:
    if not condition:
        raise Damaged("a sparse tensor's indices do not fit its shape")
