"""Files that are on the board only until the session ends."""

from __future__ import annotations

import itertools

from .session import Session
from .staging import Staging
from .storage import ARENA, Storage


class Workspace:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.keys = itertools.count()  # of the models that are open on the board
        self._storage = Storage(session)
        self._storage.settle()
        self.staging = Staging(self._storage)
        self._paths: dict[bytes, str] = {}
        self._in_use: set[str] = set()

    def put(self, data: bytes, suffix: str = ARENA) -> str:
        """The path of a file with these bytes, which may be an installed one. Also writes what else is staged."""
        path = self._paths.get(data) or self._storage.find_arena(data)
        is_new = path is None
        path = path or self.staging.add_temporary(suffix, data)
        if self.staging.shortage():
            self._remove_unused(keep=path)
        if shortage := self.staging.shortage():
            if is_new:
                self.staging.withdraw_last()
            raise shortage
        self.write()
        self._paths[data] = path
        self._in_use.add(path)
        return path

    def write(self) -> None:
        if self.staging.write():
            self.staging.filesystems = self.session.filesystems()

    def remove(self, path: str) -> None:
        self._storage.call("remove", path)
        self._paths = {data: other for data, other in self._paths.items() if other != path}
        self.staging.filesystems = self.session.filesystems()

    def release(self) -> None:
        """Let the files put so far give way to later ones, should the flash run short."""
        self._in_use.clear()

    def _remove_unused(self, keep: str) -> None:
        for path in set(self._paths.values()) - {keep, *self._in_use, *self._storage.arenas}:
            self.remove(path)
