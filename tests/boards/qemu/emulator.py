"""A QEMU process with a serial port, a reset button and direct access to its memory."""

import base64
import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

from ..emulator import Emulator

_MEMORY_CHUNK = 1 << 15


class Qemu(Emulator):
    def __init__(self, machine: str, image: Path) -> None:
        super().__init__()
        ours, theirs = socket.socketpair()
        command = machine.split()
        command += ["-kernel", str(image), "-S", "-display", "none", "-semihosting", "-accel", "tcg"]
        command += ["-icount", "shift=0", "-add-fd", f"fd={self._master},set=1", "-serial", "pipe:/dev/fdset/1"]
        command += ["-qmp", "stdio", "-chardev", f"socket,id=memory,fd={theirs.fileno()}"]
        command += ["-object", "qtest,id=memory,chardev=memory,log=none"]
        with ours, theirs:
            self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[self._master, theirs.fileno()]
            )
            self._memory = ours.makefile("rwb")
        # Its read ends when this process does, even by SIGKILL.
        self._reaper = subprocess.Popen(
            ["sh", "-c", f"read _; kill -9 {self._process.pid}"], stdin=subprocess.PIPE, start_new_session=True
        )
        try:
            self._ask("qmp_capabilities")
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._ask("stop")
        self._drop_bytes_in_transit()
        self._ask("system_reset", event="RESET")

    def start(self) -> None:
        self._drop_bytes_in_transit()
        self._ask("cont")

    def _ask(self, command: str, event: str | None = None) -> None:
        """Send QEMU a command, and wait for its reply and for the event if one is named."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), json.dumps({"execute": command}).encode())
        awaited = {"return", event} - {None}
        for line in self._process.stdout:
            message = json.loads(line)
            if "error" in message:
                raise RuntimeError(f"QEMU refused {command}: {message['error']}")
            awaited -= {"return"} & message.keys()
            if not message.get("data", {}).get("guest"):  # not an earlier machine.reset()
                awaited.discard(message.get("event"))
            if not awaited:
                return
        raise RuntimeError(f"QEMU has exited with status {self._process.wait()}")

    def _access(self, request: str) -> bytes:
        self._memory.write(request.encode() + b"\n")
        self._memory.flush()
        reply = self._memory.readline()
        if not reply.startswith(b"OK"):
            raise RuntimeError(f"QEMU refused a memory access: {reply!r}")
        return reply[2:].strip()

    def read(self, address: int, size: int) -> bytes:
        return base64.b64decode(self._access(f"b64read {address} {size}")) if size else b""

    def write(self, address: int, data: bytes) -> None:
        for at in range(0, len(data), _MEMORY_CHUNK):
            chunk = data[at : at + _MEMORY_CHUNK]
            self._access(f"b64write {address + at} {len(chunk)} {base64.b64encode(chunk).decode()}")

    def fill(self, address: int, size: int, byte: int) -> None:
        self._access(f"memset {address} {size} {byte}")

    def close(self) -> None:
        for process in (self._reaper, self._process):
            with process:
                process.kill()
        with contextlib.suppress(OSError):
            self._memory.close()
        super().close()
