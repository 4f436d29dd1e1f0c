"""The options that shape a build. Every command that reads a model takes them."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from ..files import PathLike
from ..graph.errors import TinyArenaError
from ..inputs.sensors import SensorOptions


@dataclass(frozen=True)
class BuildOptions:
    calibrate: PathLike | None = None
    labels: PathLike | None = None
    from_tensor: tuple[str, ...] = ()
    to_tensor: tuple[str, ...] = ()
    shape: tuple[tuple[int, ...], ...] = ()  # one for each input, in order
    signature: str | None = None
    sensors: SensorOptions = field(default_factory=SensorOptions)

    @staticmethod
    def keywords() -> list[str]:
        """The names that the public functions take, which are also those of the command line's flags."""
        own = [option.name for option in dataclasses.fields(BuildOptions) if option.name != "sensors"]
        return own + [option.name for option in dataclasses.fields(SensorOptions)]

    @classmethod
    def of(cls, **keywords: Any) -> BuildOptions:
        if unknown := sorted(keywords.keys() - cls.keywords()):
            raise TypeError(f"unexpected keyword argument '{unknown[0]}'")
        return cls(
            calibrate=keywords.pop("calibrate", None),
            labels=keywords.pop("labels", None),
            from_tensor=_names(keywords.pop("from_tensor", None)),
            to_tensor=_names(keywords.pop("to_tensor", None)),
            shape=_shapes(keywords.pop("shape", None)),
            signature=keywords.pop("signature", None),
            sensors=SensorOptions(**keywords),
        )


def parse_shape(shape: str | Sequence[int]) -> tuple[int, ...]:
    try:
        if isinstance(shape, str):
            sizes = tuple(int(size) for size in shape.strip("[](), ").lower().replace("x", ",").split(","))
        else:
            sizes = tuple(map(operator.index, shape))
        if min(sizes) >= 1:
            return sizes
    except (TypeError, ValueError):
        pass
    raise TinyArenaError(
        f"--shape takes sizes of at least 1 with commas between them, such as 1,24,24,1, not {shape!r}."
    )


def _names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names or ())


def _shapes(shapes: Any) -> tuple[tuple[int, ...], ...]:
    """One shape, or one for each input."""
    if shapes is None or not len(shapes):
        return ()
    return tuple(map(parse_shape, [shapes] if isinstance(shapes, str) or isinstance(shapes[0], Integral) else shapes))
