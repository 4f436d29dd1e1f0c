# mypy: disable-error-code="import-not-found"
"""Writes the ROMFS partition."""

import vfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .agent import beat
    from .files import blocks


class Rom:
    """Holds the first page back to the end, so that a half-written image is never mounted."""

    def __init__(self, size: int) -> None:
        self.device = device = vfs.rom_ioctl(2, 0)
        try:  # noqa: SIM105 (MicroPython has no contextlib)
            vfs.umount("/rom")
        except OSError:
            pass
        self.block = device.ioctl(5, 0) if hasattr(device, "ioctl") else 0
        if self.block:
            self.page = min(self.block, 1024)
            for at in range(0, size, self.block):
                beat()
                device.ioctl(6, at // self.block)
        else:
            self.page = max(self.checked(vfs.rom_ioctl(3, 0, size)), 1024)
        self.first = self.pending = b""
        self.at = 0

    def checked(self, result: "Any") -> "Any":
        if result and result < 0:
            raise OSError(-result)
        return result

    def write(self, at: int, data: bytes) -> None:
        if self.block:
            self.checked(self.device.writeblocks(at // self.block, data, at % self.block))
        else:
            self.checked(vfs.rom_ioctl(4, 0, at, data))

    def add(self, data: bytes) -> None:
        self.pending += data
        while len(self.pending) >= self.page:
            page, self.pending = self.pending[: self.page], self.pending[self.page :]
            if self.at:
                self.write(self.at, page)
            else:
                self.first = page
            self.at += self.page

    def finish(self) -> None:
        self.add(bytes(-len(self.pending) % self.page))
        self.write(0, self.first)
        if not self.block:
            vfs.rom_ioctl(5, 0)


roms: list[Rom] = []


def rom_erase(size: int) -> None:
    roms[:] = [Rom(size)]


def rom_add(data: bytes) -> None:
    roms[0].add(data)


def rom_add_file(path: str) -> None:
    for block in blocks(path):
        roms[0].add(block)


def rom_finish() -> None:
    roms.pop().finish()
