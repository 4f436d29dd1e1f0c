"""A model whose weights are in RAM keeps only its file's path, since an open file takes a kilobyte."""

from .errors import ArenaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .model import Model


def replaced() -> ArenaError:
    return ArenaError("the arena file was replaced or removed: load the model again")


def stream_of(model: "Model") -> "Any":
    """If it had to be opened, the garbage collector closes it."""
    try:
        return open(model._stream, "rb") if isinstance(model._stream, str) else model._stream
    except OSError:
        raise replaced()
