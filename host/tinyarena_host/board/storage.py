"""The board's files, seen from the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tinyarena.updating import TESTED

from ..graph.errors import TinyArenaError
from .session import STAGING, Session

ARENA = ".arena"
ROM = "/rom"
SWITCHING = "/switching"  # in the staging folder, once a switch-over may have begun
_SEARCH_DEPTH = 4
_MOST_TRIES = 2


def staging_folder(root: str) -> str:
    """Where new files wait, on the filesystem at this root. It outlasts a command only if that was cut short."""
    return root + STAGING


def is_in_rom(path: str) -> bool:
    return (path + "/").startswith(ROM + "/")


class Storage:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.sent_bytes = 0
        self.arenas: dict[str, int] = {}  # the size of each that `settle` found, by its path

    def call(self, function: str, *arguments: Any, data: bytes | None = None) -> Any:
        self.session.link.need("files")
        return self.session.link.call(function, *arguments, data=data)

    def summary_of(self, data: bytes) -> tuple[int, int]:
        return len(data), self.session.link.checksum(data)

    def holds(self, path: str, data: bytes) -> bool:
        return bool(self.call("summary", path) == self.summary_of(data))

    def find_arena(self, data: bytes) -> str | None:
        """An installed one with these bytes, outside ROMFS."""
        alike = (path for path, size in self.arenas.items() if size == len(data) and not is_in_rom(path))
        return next((path for path in alike if self.holds(path, data)), None)

    def upload(self, path: str, data: bytes, tell: Callable[[int], None]) -> None:
        """Write a file, and check it by reading it back from flash."""
        for _ in range(_MOST_TRIES):
            for at, chunk in self.session.link.chunks(data) if data else [(0, b"")]:
                self.call(*(("append",) if at else ("create", path)), data=chunk)
                tell(at + len(chunk))
            if self.call("close", path) == self.summary_of(data):
                self.sent_bytes += len(data)
                return
        raise TinyArenaError(f"{path} reads back wrongly: the board's flash is worn or damaged. Format it again.")

    def download(self, path: str) -> bytes:
        summary = self.call("summary", path)
        size = summary[0] if summary else 0

        def tell(done: int) -> None:
            self.session.progress(f"Reading {path}", done, size)

        data = self.session.link.fetch("read", path, size=size, tell=tell)
        if self.summary_of(data) != summary:
            raise TinyArenaError(f"{path} changed on the board while it was being read. Try again.")
        return data

    def settle(self) -> None:
        """Complete or clear away what an interrupted command left, and find the board's arenas."""
        self.clear_staging()
        found = {
            "/" + path: size for path, size in self.call("walk", "", (ARENA, ARENA + TESTED), _SEARCH_DEPTH).items()
        }
        for path, size in found.items():
            name = path.removesuffix(TESTED)
            if path != name and name in found:
                self.call("remove", path)
                continue
            if path != name:
                self.call("move", path, name)
            if "/." not in name:  # hidden, like a computer's rubbish bin on the board's USB drive
                self.arenas[name] = size

    def clear_staging(self) -> None:
        folders = [
            folder for root in self.session.filesystems() if self.call("is_folder", folder := staging_folder(root))
        ]
        if any(self.call("is_folder", folder + SWITCHING) is not None for folder in folders):
            self.call("import_once", self.session.path)  # a switch-over that has begun still needs its files
        for folder in folders:
            self.call("remove", folder)
