"""Rewrites a board's ROMFS, keeping the files that are not replaced."""

from __future__ import annotations

from collections.abc import Mapping

from ..graph.errors import TinyArenaError
from .romfs import make_image
from .storage import ROM, Storage

_ANY_DEPTH = 32
_ERASE_SECONDS = 120
_PAGE = 4096


class Rom:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.size = storage.session.rom_bytes()
        if not self.size:
            raise TinyArenaError(
                "this firmware has no ROMFS partition. Leave out --romfs: weights can come from a file."
            )
        self._sizes = {f"{ROM}/{path}": size for path, size in storage.call("walk", ROM, ("",), _ANY_DEPTH).items()}
        self._kept: dict[str, bytes] = {}

    def has(self, path: str) -> bool:
        return path in self._sizes

    def check_room(self, new: Mapping[str, bytes]) -> None:
        needed = len(_image({path: bytes(size) for path, size in self._sizes.items()} | dict(new)))
        if needed > self.size - self.size % _PAGE:
            raise TinyArenaError(
                f"ROMFS would need {needed:,} bytes, and has {self.size:,}: {needed - self.size:,} too few. "
                "Leave out --romfs, or remove other files from it."
            )

    def read_others(self, new: Mapping[str, bytes]) -> None:
        self._kept = {path: self._storage.download(path) for path in self._sizes if path not in new}

    def write(self, new: Mapping[str, bytes], copies: Mapping[str, str]) -> None:
        """`copies` says where on the board a new file's bytes already are. Ends with a soft reset, which mounts it."""
        session, files = self._storage.session, self._kept | dict(new)
        image = _image(files)
        session.restart()  # nothing may go on using code or data in the old image
        session.link.need("files", "rom")
        session.link.call("rom_erase", len(image) - len(image) % -_PAGE, extra_seconds=_ERASE_SECONDS)
        done = 0
        for start, path in [*sorted((image.index(new[path]), path) for path in copies), (len(image), "")]:
            if start < done:  # the same bytes as another new file's, so they are sent with the rest
                continue
            for at, chunk in session.link.chunks(image[done:start]):
                session.link.call("rom_add", data=chunk)
                session.progress("Writing ROMFS", done + at + len(chunk), len(image))
            if path:
                session.link.call("rom_add_file", copies[path])
                done = start + len(new[path])
        session.link.call("rom_finish")
        session.restart()
        if damaged := [path for path, data in files.items() if not self._storage.holds(path, data)]:
            raise TinyArenaError(f"{damaged[0]} reads back wrongly from ROMFS. Deploy again, or leave out --romfs.")


def _image(files: Mapping[str, bytes]) -> bytes:
    return make_image({path.removeprefix(ROM + "/"): data for path, data in files.items()})
