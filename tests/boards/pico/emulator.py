"""The Node process that is the Pico. main.cjs is its side of this conversation."""

import base64
import contextlib
import json
import os
import subprocess
from pathlib import Path

from ..emulator import Emulator
from ..specs import CHANGES_OFFSET, SPECS
from . import build

_FLASH_START = 0x10000000


class Pico(Emulator):
    def __init__(self, image: Path) -> None:
        folder = build.emulator()
        super().__init__()
        os.set_blocking(self._master, False)
        arguments = [folder / "bootrom.bin", str(self._master), str(SPECS["pico"].flash_base + CHANGES_OFFSET)]
        self._process = subprocess.Popen(
            ["node", Path(__file__).with_name("main.cjs"), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            pass_fds=[self._master],
            env=os.environ | {"NODE_PATH": str(folder / "node_modules")},
        )
        self.write(_FLASH_START, image.read_bytes())

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def start(self) -> None:
        self._drop_bytes_in_transit()
        self._ask("start")

    def stop(self) -> None:
        self._ask("stop")
        self._drop_bytes_in_transit()

    def interleave(self, seed: int) -> None:
        """Choose how the two cores take turns from now on. 0, the seed at the start, is for measuring."""
        self._ask("interleave", seed)

    def read(self, address: int, size: int) -> bytes:
        return base64.b64decode(self._ask("read", address, size))

    def write(self, address: int, data: bytes) -> None:
        self._ask("write", address, base64.b64encode(data).decode())

    def fill(self, address: int, size: int, byte: int) -> None:
        self._ask("fill", address, size, byte)

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError), self._process:
            self._process.kill()
        super().close()

    def _ask(self, *command: str | int) -> str:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(command), file=self._process.stdin, flush=True)
        if not (reply := self._process.stdout.readline()):
            raise RuntimeError(f"the Pico's emulator has exited with status {self._process.wait()}")
        return reply
