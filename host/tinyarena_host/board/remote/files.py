# mypy: disable-error-code="attr-defined"
"""Works on the board's files."""

import binascii
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .agent import beat, digest

opened: "list[Any]" = []


def is_folder(path: str) -> bool | None:
    """None if nothing is there."""
    try:
        return os.stat(path)[0] & 0x4000 > 0
    except OSError:
        return None


def blocks(path: str) -> "Iterator[bytes]":
    with open(path, "rb") as file:
        while block := file.read(512):
            beat()
            yield block


def summary(path: str) -> tuple[int, int] | None:
    """The size and checksum."""
    if is_folder(path) is not False:
        return None
    total = digest(b"")
    for block in blocks(path):
        total = digest(block, total)
    return os.stat(path)[6], total


def walk(folder: str, endings: "Any", depth: int) -> "Any":
    """The size of each file with one of these endings, by its path within the folder."""
    found = {}
    for entry in os.ilistdir(folder or "/") if is_folder(folder or "/") else ():
        beat()
        name = entry[0]
        if entry[1] != 0x4000:
            if any(name.endswith(ending) for ending in endings):
                found[name] = os.stat(folder + "/" + name)[6]
        elif depth:
            for path, size in walk(folder + "/" + name, endings, depth - 1).items():
                found[name + "/" + path] = size
    return found


def summaries(folder: str) -> "Any":
    return {path: summary(folder + "/" + path) for path in walk(folder, ("py",), 1)}


def make_folders(path: str) -> None:
    """Those that lead to this file."""
    folder = path[: path.rfind("/")]
    if folder and not is_folder(folder):
        make_folders(folder)
        os.mkdir(folder)


def create(path: str, data: bytes) -> None:
    close()
    make_folders(path)
    opened.append(open(path, "wb"))  # noqa: SIM115 (it stays open between requests)
    append(data)


def append(data: bytes) -> None:
    if opened[0].write(data) != len(data):
        raise OSError(28)


def close(path: str = "") -> "Any":
    while opened:
        opened.pop().close()
    return path and summary(path)


def copy(source: str, path: str) -> "Any":
    create(path, b"")
    for block in blocks(source):
        append(block)
    return close(path)


def read(path: str, at: int, size: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(at)
        return binascii.b2a_base64(file.read(size))


def move(source: str, path: str) -> None:
    make_folders(path)
    os.rename(source, path)


def remove(path: str) -> None:
    """A file, or a folder with all that it holds."""
    beat()
    if is_folder(path):
        for name in os.listdir(path):
            remove(path + "/" + name)
        os.rmdir(path)
    elif is_folder(path) is False:
        os.remove(path)


def forget() -> None:
    """Drop the device package from RAM."""
    for name in list(sys.modules):
        if name.split(".")[0] == "tinyarena":
            del sys.modules[name]


def import_once(path: "list[str] | None") -> bool:
    """Whether the package can be imported from there. An import also completes an interrupted switch-over."""
    modules, usual = dict(sys.modules), sys.path[:]
    forget()
    sys.path[:] = path or usual
    try:
        return bool(__import__("tinyarena"))
    except (MemoryError, OSError):
        raise
    except Exception:
        return False
    finally:
        sys.path[:] = usual
        forget()
        sys.modules.update(modules)
