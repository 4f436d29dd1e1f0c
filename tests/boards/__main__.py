"""Start an emulated board and print its port, or build the firmware."""

import argparse
import contextlib
import sys
import time
from pathlib import Path

from . import SPECS, Board, BoardFailure, firmware


def prepare():
    """A board that this machine cannot run is no error here: its tests skip, or fail under CI."""
    failures = []
    for name in SPECS:
        if reason := firmware.missing(name):
            print(f"Skipping the {name} board: {reason}")
            continue
        try:
            firmware.image(name)
        except RuntimeError as error:
            failures.append(f"Cannot build the {name} board: {error}")
    return "\n".join(failures) or None


def serve(board):
    print(board.port, flush=True)
    print("The board runs until Ctrl-C.", file=sys.stderr)
    with contextlib.suppress(KeyboardInterrupt):
        while board.emulator.alive:
            time.sleep(0.5)
        return "The board's emulator has ended."
    return None


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.boards", description=__doc__)
    parser.add_argument("board", nargs="?", default="m4", choices=list(SPECS))
    parser.add_argument("heap_kib", nargs="?", type=int, help="192 unless given; the Pico's is fixed")
    parser.add_argument("--fat", action="store_true", help="FAT at /flash, in place of littlefs at /")
    parser.add_argument("--flash-kib", type=int, help="the filesystem's size, 2048 unless given")
    parser.add_argument("--firmware", type=Path, help="another build for the same chip, such as a .bin for the Pico")
    parser.add_argument("--prepare", action="store_true", help="build all the firmware, and start nothing")
    arguments = parser.parse_args()
    if arguments.prepare:
        return prepare()
    if reason := firmware.missing(arguments.board):
        return reason
    settings = {"fat": arguments.fat, "flash_kib": arguments.flash_kib, "image": arguments.firmware}
    with Board(arguments.board, arguments.heap_kib, **settings) as board:
        return serve(board)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BoardFailure, OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))
