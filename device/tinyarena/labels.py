"""A model's labels. Many are read a little at a time: a thousand of them would not fit a small heap."""

from .reopening import replaced, stream_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .model import Model

_CHUNK = 256


def each_label(model: "Model") -> "Iterator[bytes]":
    if isinstance(model._labels, bytes):
        yield from model._labels.split(b"\n")
    elif model._labels:
        at, size, checksum_at, checksum = model._labels
        stream, rest = stream_of(model), b""
        stream.seek(checksum_at)
        if stream.read(4) != checksum:
            raise replaced()
        for done in range(0, size, _CHUNK):
            stream.seek(at + done)
            text = rest + stream.read(min(size - done, _CHUNK))
            if size <= _CHUNK:
                model._labels = text  # few enough to keep
            lines = text.split(b"\n")
            rest = lines.pop()
            yield from lines
        yield rest
