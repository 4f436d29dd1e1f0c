"""The options that shape a build. Every command that reads a model takes them."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ..inputs.declaring import PATH, SHARE, SWITCH, Kind, one_of, option, require
from ..inputs.sensors.objects import DETECTORS
from ..inputs.sensors.options import SensorOptions
from ..inputs.sensors.tasks import TASKS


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


def _pairs(pairs: str | Sequence[str] | Mapping[str, str]) -> tuple[str, ...]:
    spelt = _names([f"{output}={state}" for output, state in pairs.items()] if isinstance(pairs, Mapping) else pairs)
    require(all(isinstance(pair, str) and "=" in pair for pair in spelt))
    return spelt


def _byte_count(count: str | int) -> int:
    if not isinstance(count, str):
        require(operator.index(count) >= 0)
        return operator.index(count)
    match = re.fullmatch(r"(\d[\d_,]*) ?(?:([km])i?)?b?", count.lower())
    if not match:
        raise ValueError
    return int(re.sub("[_,]", "", match[1])) << {None: 0, "k": 10, "m": 20}[match[2]]


def _cores(count: str | int) -> int:
    require(str(count) in ("1", "2"))
    return int(count)


BYTES = Kind(_byte_count, "a number of bytes such as 98304, 96k or 2m")
_SHAPES = Kind(_shapes, "sizes of at least 1 with commas between them, such as 1,24,24,1")
_TENSORS = Kind(_names, "the names of tensors")
_PAIRS = Kind(_pairs, "the names of an output and an input, such as h_out=h_in")


@dataclass(frozen=True)
class BuildOptions(SensorOptions):
    calibrate: str | None = option(PATH, "DATA", "make a float model int8, from these typical inputs")
    labels: str | None = option(PATH, "FILE", "class names: one a line, or JSON or YAML")
    from_tensor: Sequence[str] | None = option(_TENSORS, "NAME", "make this tensor an input", repeated=True)
    to_tensor: Sequence[str] | None = option(_TENSORS, "NAME", "make this tensor an output", repeated=True)
    shape: Sequence[Sequence[int]] | None = option(
        _SHAPES, "1,24,24,1", "fix open dimensions; once for each input", repeated=True
    )
    signature: str | None = option(Kind(str, "a name"), "NAME", "which of a TFLite model's signatures to run")
    pick: str | None = option(Kind(str, "a name"), "NAME", "which of the models in a zip or in C source to take")
    integer_io: bool | None = option(SWITCH, None, "drop the QUANTIZE and DEQUANTIZE around an integer model")
    stateless: bool | None = option(SWITCH, None, "reset the model's state before every inference", kept=True)
    feed_back: Sequence[str] | None = option(
        _PAIRS, "OUT=IN", "that output becomes that input in the next inference", repeated=True
    )
    softmax: bool | None = option(SWITCH, None, "turn the logits into probabilities")
    detector: str | None = option(one_of(*DETECTORS), "|".join(DETECTORS), "how the outputs become objects", kept=True)
    task: str | None = option(
        one_of(*TASKS), "|".join(TASKS), "what the outputs mean; anomaly gives the reconstruction error", kept=True
    )
    normal: str | None = option(PATH, "DATA", "set the threshold of an autoencoder's alarm from these normal inputs")
    false_alarms: float | None = option(SHARE, "SHARE", "how much of that data may raise the alarm (default: 0.01)")
    max_ram: int | None = option(BYTES, "N", "the fastest plan whose whole heap fits in N, such as 96k", kept=True)
    least_ram: bool | None = option(SWITCH, None, "the plan with the least heap, weights streamed", kept=True)
    stream_input: bool | None = option(SWITCH, None, "keep only a few rows of the first input in RAM", kept=True)
    cores: int | None = option(Kind(_cores, "1 or 2"), "2", "use the second core of an RP2040 or RP2350", kept=True)
