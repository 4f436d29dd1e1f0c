"""Reading and writing the user's files, with clear errors and nothing half-written."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from .graph.errors import TinyArenaError

PathLike = str | os.PathLike[str]

# The role of each file that the running job has read, by device and inode, so that links and other spellings match.
_SOURCES: ContextVar[dict[tuple[int, int], str]] = ContextVar("sources")


@contextmanager
def sparing_sources() -> Iterator[None]:
    """Within this job, refuse to write over any file that it has read."""
    token = _SOURCES.set({})
    try:
        yield
    finally:
        _SOURCES.reset(token)


def note_source(path: PathLike, what: str) -> None:
    """`read_file` does this itself."""
    if identity := _identity(path):
        _SOURCES.get({}).setdefault(identity, what)


def allow_replacing(path: PathLike) -> None:
    """For a job whose purpose is a new form of this source."""
    if identity := _identity(path):
        _SOURCES.get({}).pop(identity, None)


def _identity(path: PathLike) -> tuple[int, int] | None:
    if not os.path.isfile(path):
        return None
    status = os.stat(path)
    return status.st_dev, status.st_ino


def read_file(path: PathLike, what: str, most_bytes: int | None = None) -> bytes:
    """The contents of a file that must not be empty. `what` names its role in messages, such as "model"."""
    file = Path(path)
    if file.is_dir():
        raise TinyArenaError(f"{path} is a folder. Name the {what} file itself.")
    try:
        with file.open("rb") as stream:
            data = stream.read() if most_bytes is None else stream.read(most_bytes + 1)
    except FileNotFoundError:
        raise TinyArenaError(f"the {what} file {path} does not exist. Check its name and folder.") from None
    except OSError as error:
        raise TinyArenaError(f"cannot read {path}: {error.strerror}. Check its name and permissions.") from None
    if not data:
        raise TinyArenaError(f"the {what} file {path} is empty. Export or copy it again.")
    if most_bytes is not None and len(data) > most_bytes:
        raise TinyArenaError(f"{path} is larger than the limit of {most_bytes:,} bytes. Use a smaller {what}.")
    note_source(file, what)
    return data


def write_file(path: PathLike, data: bytes) -> None:
    """Replace `path` in one step, or leave it as it was."""
    check_spares(path)
    target = Path(os.path.realpath(path))
    staged = target.parent / f".tinyarena-{secrets.token_hex(6)}.tmp"
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # a device or pipe must not be renamed over
            return
        try:
            staged.write_bytes(data)
            staged.replace(target)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise TinyArenaError(f"cannot write {path}: {error.strerror}. Name a file in a writable folder.") from None


def check_writable(path: PathLike) -> None:
    """For a job with several outputs, so that it writes all of them or none."""
    check_spares(path)
    target = Path(path)
    if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
        raise TinyArenaError(f"cannot write {path}. Name a file in a folder that exists and is writable.")


def check_spares(path: PathLike) -> None:
    """Refuse an output that the job has read."""
    identity = _identity(path)
    if identity and (what := _SOURCES.get({}).get(identity)):
        raise TinyArenaError(f"writing {path} would overwrite the {what} file that is being read. Name another file.")
