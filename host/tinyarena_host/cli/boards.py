"""`tinyarena boards`."""

from __future__ import annotations

import argparse

from ..api.boards import BoardInfo, boards
from ..board import add_port_arguments, port_keywords
from .common import printable

HELP = "list the boards that are plugged in, and what each can run"


def configure(parser: argparse.ArgumentParser) -> None:
    add_port_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    found = boards(port=arguments.port, **port_keywords(arguments))
    if not found:
        print("No board is plugged in. A port that is not USB needs --port.")
    for board in found:
        print(board.port)
        for heading, text in _rows(board).items():
            print(printable(f"  {heading:9} {text}"))


def _rows(board: BoardInfo) -> dict[str, str]:
    if board.problem:
        return {"problem": board.problem}
    return {
        "firmware": board.firmware,
        "CPU": board.machine,
        "engine": f"native ({board.arch})" if board.arch else "python (no native code of ours runs on this firmware)",
        "RAM": f"{board.ram_free:,} bytes free, {board.largest_block:,} in one block",
        "flash": f"{board.flash_free:,} of {board.flash_size:,} bytes free",
        "ROMFS": f"{board.romfs_size:,} bytes" if board.romfs_size else "none",
    }
