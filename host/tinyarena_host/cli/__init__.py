"""The `tinyarena` command. Each module here that has `HELP`, `configure` and `execute` is a sub-command."""

from __future__ import annotations

import argparse
import errno
import importlib
import io
import os
import sys
import traceback
from collections.abc import Sequence

_COMMANDS = ("build", "inspect", "run", "deploy", "verify", "bench", "eval", "record", "dataset", "boards")
_INTERNAL_ERROR = 70
_INTERRUPTED = 130
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_OUR_FAULT = "this is a fault in tinyarena, not in your files. Please report it, with the lines above."


def _parser() -> argparse.ArgumentParser:
    from importlib.metadata import version

    # Abbreviated flags would be one more promise to keep whenever a flag is added.
    parser = argparse.ArgumentParser(
        prog="tinyarena", description="Run neural networks on stock MicroPython.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"tinyarena {version('tinyarena')}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in _COMMANDS:
        module = importlib.import_module(f".{name}", __name__)
        command = commands.add_parser(name, help=module.HELP, description=module.HELP, allow_abbrev=False)
        module.configure(command)
        command.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    # This module imports nothing slow at its top, so that Ctrl-C at start-up arrives in here.
    try:
        return _execute(argv)
    except KeyboardInterrupt:
        return _fail("interrupted.", _INTERRUPTED)
    except MemoryError:
        return _fail("this computer ran out of memory. Use a smaller model or fewer samples.")
    except BrokenPipeError:  # as with `| head`
        return 0
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            return _fail(f"cannot write the output: {error.strerror}. Free some space, or send it elsewhere.")
        traceback.print_exc()
        return _fail(_OUR_FAULT, _INTERNAL_ERROR)
    finally:
        _drop_unwritable_output()


def _execute(argv: Sequence[str] | None) -> int:
    from ..graph.errors import TinyArenaError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # names and labels may hold what the terminal cannot show
    try:
        arguments = _parser().parse_args(argv)
        arguments.execute(arguments)
    except TinyArenaError as error:
        return _fail(str(error))
    except SystemExit:  # after --help
        _flush()
        raise
    _flush()
    return 0


def _fail(message: str, status: int = 1) -> int:
    print(f"tinyarena: {message}", file=sys.stderr)
    return status


def _flush() -> None:
    print(end="", flush=True)  # unlike sys.stdout.flush, this copes with a closed output


def _drop_unwritable_output() -> None:
    """Python would try again on its way out, and print an error of its own."""
    try:
        _flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
