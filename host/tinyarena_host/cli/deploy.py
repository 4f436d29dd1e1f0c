"""`tinyarena deploy`."""

from __future__ import annotations

import argparse

from ..api.deploy import deploy
from .board_progress import board_progress
from .common import printable, show_notes
from .options import add_model_arguments
from .running import add_running_arguments, running_keywords

HELP = "install a model on a board, once it has passed a self-test there"


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--name", help="install it as NAME.arena (default: the model file's name)")
    parser.add_argument("--romfs", action="store_true", help="put it in ROMFS, where its weights take no RAM")
    parser.add_argument("--in-place", action="store_true", help="delete the old files first if flash cannot hold both")
    parser.add_argument("--main", metavar="FILE", help="install this program as main.py, and start it")
    add_running_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    own = {name: getattr(arguments, name) for name in ("name", "romfs", "in_place", "main")}
    with board_progress() as progress:
        result = deploy(arguments.model, progress=progress, **own, **running_keywords(arguments))
    show_notes(result.notes)
    for path in result.rebuilt:
        print(printable(f"Rebuilt {path} for the new package."))
    engine = f"native engine ({result.arch})" if result.arch else "python engine"
    sent = f"{result.sent_bytes:,} bytes of files sent" if result.sent_bytes else "the board had every file already"
    print(f"Installed {result.path} on {result.port} for the {engine}: self-test passed, {sent}. On the board:")
    choice = "" if result.arch else ', engine="python"'
    print(f'    from tinyarena import Model\n    model = Model("{result.path}"{choice})')
