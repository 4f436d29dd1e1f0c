"""The `tinyarena` command. Each module here that has `HELP`, `configure` and `execute` is a sub-command."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
import traceback
from collections.abc import Sequence
from importlib.metadata import version

from ..graph.errors import TinyArenaError

_COMMANDS = ("build", "inspect", "run", "deploy", "verify", "bench", "eval", "record", "dataset", "boards")
_INTERNAL_ERROR = 70
_INTERRUPTED = 130
_OUR_FAULT = "tinyarena: this is a fault in tinyarena, not in your files. Please report it, with the lines above."


def _parser() -> argparse.ArgumentParser:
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
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # names and labels may hold what the terminal cannot show
    arguments = _parser().parse_args(argv)
    try:
        arguments.execute(arguments)
        sys.stdout.flush()
    except TinyArenaError as error:
        print(f"tinyarena: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("tinyarena: this computer ran out of memory. Use a smaller model or fewer samples.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("tinyarena: interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception:
        traceback.print_exc()
        print(_OUR_FAULT, file=sys.stderr)
        return _INTERNAL_ERROR
    return 0
