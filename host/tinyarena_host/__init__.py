"""Host side of tinyarena: build, simulate and deploy models. docs/api.md describes these names; all else is private."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api.bench import bench
    from .api.boards import boards
    from .api.build import build
    from .api.dataset import dataset
    from .api.deploy import deploy
    from .api.eval import eval
    from .api.inspect import inspect
    from .api.load import load
    from .api.record import record
    from .api.run import run
    from .api.verify import verify
    from .graph.errors import TinyArenaError

__all__ = [
    "TinyArenaError",
    "bench",
    "boards",
    "build",
    "dataset",
    "deploy",
    "eval",
    "inspect",
    "load",
    "record",
    "run",
    "verify",
]


def __getattr__(name: str) -> Any:
    # pytest imports this package for its plugin in every project, so nothing heavy may load before it is used.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = ".graph.errors" if name == "TinyArenaError" else f".api.{name}"
    return getattr(importlib.import_module(module, __name__), name)
