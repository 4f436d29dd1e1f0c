"""The modules in remote/, as the board gets them."""

from __future__ import annotations

import functools
from pathlib import Path

from ..arena.package.minify import minified, runtime_tree


@functools.cache
def script(name: str) -> bytes:
    return minified(runtime_tree((Path(__file__).with_name("remote") / f"{name}.py").read_text("utf-8")))
