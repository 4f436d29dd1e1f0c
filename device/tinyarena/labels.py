"""A model's labels, read a little at a time: a thousand of them would not fit a small heap."""

from .errors import ArenaError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .model import Model

_CHUNK = 128


def each_label(model: "Model") -> "Iterator[bytes]":
    if not model._labels:
        return
    at, size, checksum_at, checksum = model._labels
    stream, rest = model._stream, b""
    stream.seek(checksum_at)
    if stream.read(4) != checksum:
        raise ArenaError("the arena file was replaced: load the model again")
    for done in range(0, size, _CHUNK):
        stream.seek(at + done)
        lines = (rest + stream.read(min(size - done, _CHUNK))).split(b"\n")
        rest = lines.pop()
        yield from lines
    yield rest
