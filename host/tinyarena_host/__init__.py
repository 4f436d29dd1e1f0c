"""Host side of tinyarena: build, simulate and deploy models. docs/api.md describes these names; all else is private."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .errors import TinyArenaError

if TYPE_CHECKING:
    from .commands.bench import bench
    from .commands.boards import boards
    from .commands.build import build
    from .commands.deploy import deploy
    from .commands.eval import eval
    from .commands.inspect import inspect
    from .commands.load import load
    from .commands.run import run
    from .commands.verify import verify

__all__ = ["TinyArenaError", "bench", "boards", "build", "deploy", "eval", "inspect", "load", "run", "verify"]


def __getattr__(name: str) -> Any:
    # pytest imports this package for its plugin in every project, so nothing heavy may load before it is used.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".commands.{name}", __name__), name)
