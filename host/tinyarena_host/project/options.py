"""The options that shape a build. Every command that reads a model takes them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..inputs.declaring import PATH, Kind, option, require
from ..inputs.sensors.options import SensorOptions


def _shape(shape: str | Sequence[int]) -> tuple[int, ...]:
    if isinstance(shape, str):
        sizes = tuple(int(size) for size in shape.strip("[](), ").lower().replace("x", ",").split(","))
    else:
        sizes = tuple(map(operator.index, shape))
    require(min(sizes) >= 1)
    return sizes


def _shapes(shapes: Any) -> tuple[tuple[int, ...], ...]:
    """One shape, or one for each input."""
    is_one = len(shapes) and (isinstance(shapes, str) or isinstance(shapes[0], Integral))
    return tuple(map(_shape, [shapes] if is_one else shapes))


def _names(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


_SHAPES = Kind(_shapes, "sizes of at least 1 with commas between them, such as 1,24,24,1")
_TENSORS = Kind(_names, "the names of tensors")


@dataclass(frozen=True)
class BuildOptions(SensorOptions):
    calibrate: str | None = option(PATH, "DATA", "make a float model int8, from these typical inputs")
    labels: str | None = option(PATH, "FILE", "class names, one a line")
    from_tensor: Sequence[str] | None = option(_TENSORS, "NAME", "make this tensor an input", repeated=True)
    to_tensor: Sequence[str] | None = option(_TENSORS, "NAME", "make this tensor an output", repeated=True)
    shape: Sequence[Sequence[int]] | None = option(
        _SHAPES, "1,24,24,1", "fix open dimensions; once for each input", repeated=True
    )
    signature: str | None = option(Kind(str, "a name"), "NAME", "which of a TFLite model's signatures to run")
