"""Stands in as the package's __init__.py while several files are replaced as one.

MicroPython prefers it to __init__.mpy. So from the moment that it has this name, whoever next imports the package
completes the switch-over first, however often the power fails.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def switch(itself: str, removals: list[str], moves: "list[Any]") -> None:
    def exists(path: str) -> bool:
        try:
            return bool(os.stat(path))
        except OSError:
            return False

    # Each change can take seconds on FAT, so give signs of life if a host is waiting.
    beat = getattr(__import__("__main__"), "_tinyarena", {}).get("beat", len)
    for source, target in moves:
        beat(source)
        if exists(source):
            os.rename(source, target)
    for path in removals + [itself]:
        beat(path)
        if exists(path):
            os.remove(path)
    del sys.modules["tinyarena"]
    globals().update(__import__("tinyarena").__dict__)
