"""A qemu-xtensa process for each time that power comes on. Flash is a file in memory, which outlives them."""

import os
import subprocess
from pathlib import Path

from ..emulator import Emulator
from ..specs import MAILBOX_BYTES, MAILBOX_OFFSET, SPECS

_BASE = SPECS["xtensa"].flash_base


class Xtensa(Emulator):
    def __init__(self, image: Path) -> None:
        super().__init__()
        self._command = ["qemu-xtensa", "-cpu", "de233_fpu", str(image)]
        self._process: subprocess.Popen[bytes] | None = None
        self._flash = os.memfd_create("flash")
        os.ftruncate(self._flash, MAILBOX_OFFSET + MAILBOX_BYTES)

    @property
    def alive(self) -> bool:
        return self._process is None or self._process.poll() is None

    def start(self) -> None:
        self._drop_bytes_in_transit()
        self._process = subprocess.Popen(self._command, stdin=self._master, stdout=self._flash)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
        self._drop_bytes_in_transit()

    def read(self, address: int, size: int) -> bytes:
        return os.pread(self._flash, size, address - _BASE)

    def write(self, address: int, data: bytes) -> None:
        os.pwrite(self._flash, data, address - _BASE)

    def close(self) -> None:
        self.stop()
        os.close(self._flash)
        super().close()
