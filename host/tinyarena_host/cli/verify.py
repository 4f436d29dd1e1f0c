"""`tinyarena verify`."""

from __future__ import annotations

import argparse

from ..api.verify import verify
from .board_progress import board_progress
from .common import show_notes
from .options import add_model_arguments
from .running import add_running_arguments, running_keywords

HELP = "compare each step's output on a board with the simulator's"


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_running_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    with board_progress() as progress:
        result = verify(arguments.model, progress=progress, **running_keywords(arguments))
    show_notes(result.notes)
    compared = f"{result.steps:,} steps, {result.checked_bytes:,} bytes"
    print(f"The board's {result.engine} engine matches the simulator: {compared}.")
