"""Start an emulated board and print its port, or build the firmware."""

import argparse
import contextlib
import sys

from . import Board, firmware


def prepare():
    """A board that this machine cannot run is no error here: its tests skip, or fail under CI."""
    for name in firmware.SPECS:
        if reason := firmware.missing(name):
            print(f"Skipping the {name} board: {reason}")
        else:
            firmware.image(name)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.boards", description=__doc__)
    parser.add_argument("board", nargs="?", default="m4", choices=list(firmware.SPECS))
    parser.add_argument("heap_kib", nargs="?", type=int, default=192)
    parser.add_argument("--fat", action="store_true", help="FAT at /flash, in place of littlefs at /")
    parser.add_argument("--flash-kib", type=int, default=2048)
    parser.add_argument("--prepare", action="store_true", help="build all the firmware, and start nothing")
    arguments = parser.parse_args()
    if arguments.prepare:
        return prepare()
    if not 16 <= arguments.heap_kib <= firmware.MOST_HEAP_KIB:
        parser.error(f"the heap must have 16 to {firmware.MOST_HEAP_KIB} KiB")
    if reason := firmware.missing(arguments.board):
        return reason
    with Board(arguments.board, arguments.heap_kib, fat=arguments.fat, flash_kib=arguments.flash_kib) as board:
        print(board.port, flush=True)
        print("The board runs until Ctrl-C.", file=sys.stderr)
        with contextlib.suppress(KeyboardInterrupt):
            board.qemu.wait()
    return None


if __name__ == "__main__":
    try:
        sys.exit(main())
    except RuntimeError as error:
        sys.exit(str(error))
