"""The modules in remote/, as the board gets them."""

from __future__ import annotations

import functools
from pathlib import Path

from ..arena.package.linking import link_script
from ..arena.package.minify import minified


@functools.cache
def script(name: str) -> bytes:
    return minified(link_script((Path(__file__).with_name("remote") / f"{name}.py").read_text("utf-8")))
