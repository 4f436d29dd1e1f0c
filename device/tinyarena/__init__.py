"""Run neural networks from arena files."""

from .arena_file import ArenaError
from .model import Model

__all__ = ("ArenaError", "Model", "install")


def install(path: str, name: str) -> None:
    """Self-test the arena at `path`, and only if it passes, move it to `name`.arena in one step."""
    from . import updating

    updating.install(path, name)
