"""What a model fetches from its file only when asked."""

from .arena_file import ArenaError
from .model import Model, _tidy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def load_helper(model: Model, name: str) -> "Callable[..., int]":
    if model._run is None:
        raise ValueError("the model is closed")
    file = model._file
    section = file.native_section(name, model._loader) if model._loader else None
    if section:
        file.verify()  # the file may have changed since it was opened, and damaged code would crash the board
        _tidy()
        linked: Callable[..., int] = file.link(section, model._loader)
        return linked
    try:
        from .python_engine import helper

        return helper(name)
    except ImportError:
        raise ArenaError("the arena has no code for %s: deploy the model again with the options for it" % name)


def load_nested(model: Model, name: str) -> Model:
    span = model._file.attachment_span("nested/" + name)
    if not span:
        raise ArenaError("the arena has no %s: deploy the model with --%s" % (name, name))
    return Model(model._file.stream, "auto", model.engine, model._loader, span[0])


def reopen(path: str) -> "Any":
    """Open a file that was not there, after finishing an update that a power cut may have interrupted."""
    from .updating import recover

    recover(path)
    try:
        return open(path, "rb")
    except OSError as error:
        raise OSError(error.errno, "cannot open %s: put it on the board with `tinyarena deploy`" % path)
