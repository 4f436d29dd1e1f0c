"""Keeps compiled code on disk, by the content that it was compiled from."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from ..files import write_file
from ..graph.errors import TinyArenaError

_FORMAT = "1"  # to be changed with anything that shapes the code but is not in the key, such as LLVM's passes
_DIGEST_BYTES = 32
_MOST_FILES_PER_FOLDER = 64  # in each of 256


def cache_folder() -> Path:
    return Path(os.environ.get("TINYARENA_CACHE") or user_cache_path("tinyarena", appauthor=False)) / "code"


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """A file appears in one rename and carries a digest. If it is damaged or cannot be written, only time is lost."""
    name = hashlib.sha256(f"{_FORMAT}\n{key}".encode()).hexdigest()
    path = cache_folder() / name[:2] / name[2:]
    with suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_BYTES] == _digest(name, stored[_DIGEST_BYTES:]):
            return stored[_DIGEST_BYTES:]
    data = make()
    with suppress(OSError, TinyArenaError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, _digest(name, data) + data)
        for oldest in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_MOST_FILES_PER_FOLDER]:
            oldest.unlink()
    return data


def _digest(name: str, data: bytes) -> bytes:
    return hashlib.sha256(name.encode() + data).digest()
