"""The geometry of a step that walks through two arrays at once, each with its own strides."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..graph.limits import MOST_DIMENSIONS
from .steps import Argument, Step


class Axis(NamedTuple):
    """An axis along which two arrays are walked together."""

    size: int
    first: int
    second: int


def walk_fields(axes: Sequence[Axis]) -> tuple[dict[str, Argument], int, int]:
    """The fields of a `Walk` record, its rows and its channels."""
    assert len(axes) <= MOST_DIMENSIONS
    fields: dict[str, Argument] = {}
    for index, axis in enumerate([*[Axis(1, 0, 0)] * (MOST_DIMENSIONS - len(axes)), *axes]):
        fields |= {f"size{index}": axis.size, f"first{index}": axis.first, f"second{index}": axis.second}
    del fields["size0"]
    return fields, math.prod(axis.size for axis in axes[:-1]), axes[-1].size


def axes_of(step: Step) -> list[Axis]:
    """What `walk_fields` was given, without outer axes of size one."""
    sizes = [step.number(f"size{index}") for index in range(1, MOST_DIMENSIONS)]
    sizes.insert(0, step.rows // math.prod(sizes[:-1]))
    axes = [Axis(size, step.number(f"first{at}"), step.number(f"second{at}")) for at, size in enumerate(sizes)]
    return [axis for axis in axes[:-1] if axis.size > 1] + axes[-1:]
