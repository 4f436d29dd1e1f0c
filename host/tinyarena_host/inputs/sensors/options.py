"""The options that say how sensor data becomes a model's input."""

from __future__ import annotations

import argparse
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from ...files import PathLike
from ...graph.errors import TinyArenaError

CHANNEL_ORDERS = ("rgb", "bgr")
_LARGEST_COUNT = 1_000_000
_LARGEST_FLOAT32 = 3.4e38


@dataclass(frozen=True)
class SensorOptions:
    """Each field is named after its flag, and is None where the user said nothing.

    A list may be given as a sequence, as one value or as text with commas; it is held as a tuple.
    """

    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    hop: int | None = None
    columns: Sequence[str] | None = None
    pixel_range: Sequence[float] | None = None
    channel_order: str | None = None
    threshold: float | None = None
    smoothing: int | None = None
    score_every: int | None = None
    frontend: PathLike | None = None
    wake_word: PathLike | None = None
    sample_rate: int | None = None

    def __post_init__(self) -> None:
        for name in _PARSERS:
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _parse(name, getattr(self, name)))


def add_sensor_arguments(parser: argparse.ArgumentParser) -> None:
    # Before Python 3.14, argparse takes the value in `--pixel-range -1,1` for an option. This is 3.14's rule.
    parser._negative_number_matcher = re.compile(r"-\.?\d")
    group = parser.add_argument_group("sensor data (stored in the arena)")

    def add(name: str, metavar: str, text: str) -> None:
        group.add_argument(_flag(name), metavar=metavar, type=_argument_type(name), help=text)

    add("mean", "M[,M...]", "subtract this from readings or pixels: one value, or one for each channel")
    add("std", "S[,S...]", "then divide by this")
    add("hop", "N", "readings or audio samples from one window to the next (default: a whole window; audio: 320)")
    add("columns", "A,B,...", "the CSV columns that the model takes, by name or by number from 1")
    add("pixel_range", "LOW,HIGH", "the real values of pixels 0 and 255 (default: the input's whole range; float: 0,1)")
    add("channel_order", "rgb|bgr", "the order of colours that the model takes (default: rgb)")
    add("threshold", "SCORE", "the score at which a detector fires")
    add("smoothing", "N", "how many scores a detector averages")
    add("score_every", "FRAMES", "a listener runs a model without state once in this many frames")
    add("frontend", "speech|waveform|MODEL", "put a feature model before the main one; `speech` is built in")
    add("wake_word", "JSON", "a microWakeWord file that gives the label, hop, threshold and smoothing")
    add("sample_rate", "HZ", "of the audio that the model takes (default: 16000)")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _parse(name: str, value: Any) -> Any:
    convert, wanted = _PARSERS[name]
    try:
        return convert(value)
    except (TypeError, ValueError, OverflowError):
        raise TinyArenaError(f"{_flag(name)} takes {wanted}, not {value!r}.") from None


def _argument_type(name: str) -> Callable[[str], Any]:
    def convert(text: str) -> Any:
        try:
            return _parse(name, text) if name in _PARSERS else text
        except TinyArenaError as error:
            raise argparse.ArgumentTypeError(str(error).removeprefix(_flag(name) + " ")) from None

    return convert


def _check(condition: bool) -> None:
    if not condition:
        raise ValueError


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):
        return value.split(",")
    items = list(value) if isinstance(value, Iterable) else [value]
    _check(bool(items))
    return items


def _number(value: Any) -> float:
    _check(isinstance(value, str | Real))
    number = float(value)
    _check(math.isfinite(number) and abs(number) < _LARGEST_FLOAT32)
    return number


def _numbers(value: Any) -> tuple[float, ...]:
    return tuple(_number(item) for item in _items(value))


def _divisors(value: Any) -> tuple[float, ...]:
    numbers = _numbers(value)
    _check(min(numbers) > 1 / _LARGEST_FLOAT32)
    return numbers


def _range(value: Any) -> tuple[float, ...]:
    numbers = _numbers(value)
    _check(len(numbers) == 2 and numbers[0] != numbers[1])
    return numbers


def _count(value: Any) -> int:
    _check(isinstance(value, str | Integral) and 1 <= int(value) <= _LARGEST_COUNT)
    return int(value)


def _names(value: Any) -> tuple[str, ...]:
    names = tuple(str(item).strip() for item in _items(value))
    _check(all(names))
    return names


def _channel_order(value: Any) -> str:
    order = str(value).lower()
    _check(order in CHANNEL_ORDERS)
    return order


_A_COUNT = (_count, f"a whole number from 1 to {_LARGEST_COUNT}")
_PARSERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "mean": (_numbers, "numbers with commas between them, such as 0,0,9.8"),
    "std": (_divisors, "numbers above zero with commas between them, such as 2,2,4.5"),
    "hop": _A_COUNT,
    "columns": (_names, "names or numbers with commas between them, such as ax,ay,az or 2,3,4"),
    "pixel_range": (_range, "two different numbers, such as -1,1"),
    "channel_order": (_channel_order, "rgb or bgr"),
    "threshold": (_number, "a number, such as 0.8"),
    "smoothing": _A_COUNT,
    "score_every": _A_COUNT,
    "sample_rate": _A_COUNT,
}
