"""What the sub-commands share."""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from ..graph.errors import TinyArenaError
from ..inputs.sensors import add_sensor_arguments
from ..project.options import BuildOptions, parse_shape

HOME_NAMES = {"ram": "in RAM", "romfs": "in ROMFS", "file": "streamed"}
_LONGEST_CELL = 48


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .tflite, .circle, .pb, .ms or .arena file")
    group = parser.add_argument_group("shaping the build")
    group.add_argument("--calibrate", metavar="DATA", help="make a float model int8, from these typical inputs")
    group.add_argument("--labels", metavar="FILE", help="class names, one a line")
    group.add_argument("--from-tensor", metavar="NAME", action="append", help="make this tensor an input")
    group.add_argument("--to-tensor", metavar="NAME", action="append", help="make this tensor an output")
    group.add_argument(
        "--shape", metavar="1,24,24,1", action="append", type=_shape, help="fix open dimensions; once for each input"
    )
    group.add_argument("--signature", metavar="NAME", help="which of a TFLite model's signatures to run")
    add_sensor_arguments(parser)


def _shape(text: str) -> tuple[int, ...]:
    try:
        return parse_shape(text)
    except TinyArenaError as error:
        raise argparse.ArgumentTypeError(str(error).removeprefix("--shape ")) from None


def build_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in BuildOptions.keywords() if getattr(arguments, name) is not None}


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)


def printable(text: str) -> str:
    """Names come from the model's file, and must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def short_name(name: str) -> str:
    """A converter joins the names of all the layers that it has fused."""
    first, _, others = name.partition(";")
    return f"{first};..." if others else first


def show_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Numbers stand to the right. Text is shortened, except in the last column."""
    lines = [list(headings), *([*map(_cell, row[:-1]), _cell(row[-1], shorten=False)] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
    numeric = [any(isinstance(row[column], int | float) for row in rows) for column in range(len(headings))]
    for line in lines:
        cells = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, numeric, strict=True)
        )
        print("  ".join(cells).rstrip())


def _cell(value: Any, shorten: bool = True) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    text = "" if value is None else printable(str(value)).replace("\n", " ")
    return text if len(text) <= _LONGEST_CELL or not shorten else text[: _LONGEST_CELL - 3] + "..."
