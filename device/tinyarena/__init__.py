"""Run neural networks from arena files."""

from .errors import ArenaError
from .model import Model

__all__ = ("ArenaError", "Model", "install")


def install(path: str, name: str, *, compatible: bool = False) -> None:
    """Self-test the arena at `path`, and only if it passes, move it to `name`.arena in one step.

    With `compatible`, it must also suit this CPU, and a program that was written for the model that it replaces.
    """
    from . import updating

    updating.install(path, name, compatible)
