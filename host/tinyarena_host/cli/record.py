"""`tinyarena record`."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..api.record import record
from ..board.ports import add_port_arguments, port_keywords
from ..board.sensing import Level
from .common import printable, show_notes

HELP = "record labelled readings, sound or frames from a board"

_LOG_SECONDS = 2.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sensor", metavar="SENSOR.py", help="MicroPython with a function read()")
    parser.add_argument("--label", required=True, help="what is happening; it names the folder")
    parser.add_argument("-o", "--output", metavar="DIR", default="data", help="where the labels' folders go (data)")
    add_sampling_arguments(parser)
    add_port_arguments(parser)


def add_sampling_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("sampling (without a length, until Ctrl-C)")
    group.add_argument("--rate", metavar="HZ", type=float, help="readings or frames a second (default: as they come)")
    group.add_argument("--seconds", metavar="S", type=float, help="how long")
    group.add_argument("--count", metavar="N", type=int, help="or how many readings, frames or samples")


def sampling_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("rate", "seconds", "count")}


def execute(arguments: argparse.Namespace) -> None:
    keywords = sampling_keywords(arguments) | port_keywords(arguments)
    with _level_meter() as show:
        result = record(
            arguments.sensor, arguments.label, arguments.output, port=arguments.port, progress=show, **keywords
        )
    show_notes(result.notes)
    what = f"{result.samples:,} {'samples of sound' if result.kind == 'sound' else result.kind}"
    rate = "" if result.rate is None else f" at {result.rate:,.1f} a second"
    files = result.files[0] if len(result.files) == 1 else f"{result.files[0]} to {result.files[-1].name}"
    print(printable(f"Wrote {files}: {what}{rate}, {f'{result.lost:,}' if result.lost else 'none'} lost."))


@contextmanager
def _level_meter() -> Iterator[Level]:
    """On standard error: rewritten in place on a terminal, and a line now and then in a log."""
    is_terminal, due = sys.stderr.isatty(), 0.0

    def show(share: float | None, level: str) -> None:
        nonlocal due
        if is_terminal or time.monotonic() >= due:
            done = "until Ctrl-C" if share is None else f"{share:4.0%}"
            print(f"Recording {done}  {level}", end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            due = time.monotonic() + _LOG_SECONDS

    try:
        yield show
    finally:
        if is_terminal and due:
            print(file=sys.stderr)
