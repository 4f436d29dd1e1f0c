"""What a model fetches from its file only when asked. The model drops this module again after each use."""

from .arena_file import ArenaFile, damaged
from .errors import ArenaError
from .model import _ON_BOARD, Model, _tidy
from .native import board_loader
from .protocol import BAD_INDEX, BAD_WINDOW, DIVISION_BY_ZERO
from .reopening import stream_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

IS_TRANSIENT = True


def parse(model: Model) -> ArenaFile:
    return ArenaFile(stream_of(model), model._base, model.checksum)


def parse_new(stream: "Any") -> ArenaFile:
    """A file that no model has loaded."""
    return ArenaFile(stream)


def own_loader() -> "Any":
    """None if no machine code can run here."""
    return board_loader() if _ON_BOARD else None


def loader_of(model: Model) -> "Any":
    return model._loader or own_loader()


def load_helper(model: Model, name: str) -> "Callable[..., int]":
    if model._run is None:
        raise ValueError("the model is closed")
    file, loader = parse(model), loader_of(model)
    section = file.native_section(name, loader) if loader and model.engine == "native" else None
    if section:
        file.verify()  # the file may have changed since it was opened, and damaged code would crash the board
        _tidy()
        linked: Callable[..., int] = file.link(section, loader)
        return linked
    try:
        from .python_engine import helper

        return helper(name)
    except ImportError:
        raise ArenaError("the arena has no code for %s: deploy the model again with the options for it" % name)


def fault(status: int, step: int) -> Exception:
    if status == BAD_WINDOW:
        return damaged("no longer what was loaded")
    if status == BAD_INDEX:
        return IndexError("step %d was given an index outside its tensor: check the model's input" % step)
    if status == DIVISION_BY_ZERO:
        return ZeroDivisionError("step %d divided by zero: check the model's input" % step)
    return ArenaError("step %d failed with status %d" % (step, status))


def find_nested(model: Model, name: str) -> int:
    span = parse(model).attachment_span("nested/" + name)
    if not span:
        raise ArenaError("the arena has no %s: deploy the model with --%s" % (name, name))
    return span[0]
