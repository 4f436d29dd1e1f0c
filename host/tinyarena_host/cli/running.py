"""What `run` and `eval` share."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..api.running import Progress
from ..board.ports import add_port_arguments, port_keywords
from ..compiler.build import ENGINES
from .options import build_keywords

_QUIET_SECONDS = 1.0  # a short job shows no progress
_LOG_SECONDS = 5.0


def add_running_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=ENGINES, default="auto", help="machine code, or plain Python")
    add_port_arguments(parser)


def running_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"engine": arguments.engine, "port": arguments.port} | port_keywords(arguments) | build_keywords(arguments)


@contextmanager
def sample_progress() -> Iterator[Progress]:
    """A counter on standard error: rewritten in place on a terminal, and a line now and then in a log."""
    is_terminal = sys.stderr.isatty()
    due: float | None = None
    shown = ""

    def show(done: int, total: int) -> None:
        nonlocal due, shown
        if due is None:
            due = time.monotonic() + _QUIET_SECONDS
        elif time.monotonic() >= due:
            shown = f"{done:,} of {total:,} samples ({done / total:.0%})"
            print(shown, end="\r" if is_terminal else "\n", file=sys.stderr, flush=True)
            due = time.monotonic() + (0.1 if is_terminal else _LOG_SECONDS)

    try:
        yield show
    finally:
        if is_terminal and shown:
            print(" " * len(shown), end="\r", file=sys.stderr, flush=True)
