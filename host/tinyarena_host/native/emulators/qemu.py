"""Runs machine code in QEMU. Each call becomes a small program that prints its memory."""

from __future__ import annotations

import shutil
import struct
import subprocess
import tempfile
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path

from ...graph.errors import TinyArenaError
from ...program.steps import align
from .loader import EmulatedLoader, EmulationFault
from .qemu_log import count_runs

_PAGE = 0x1000
_READ_EXECUTE, _READ_WRITE = 5, 6


@dataclass(frozen=True)
class Qemu:
    program: str
    package: str  # Debian's, which brings the program
    arguments: tuple[str, ...]  # those that come just before the ELF file
    elf_machine: int
    listing: str = "in_asm"  # the item of QEMU's log that shows a block's instructions

    def command(
        self, folder: Path, start: int, segments: list[tuple[int, bytes, int]], options: list[str]
    ) -> list[str]:
        """Write an ELF program of (address, bytes, permissions) into `folder`, and return the command that runs it."""
        qemu = shutil.which(self.program)
        if qemu is None:
            raise TinyArenaError(
                f"emulating this CPU needs {self.program}. On Debian or Ubuntu, install {self.package}."
            )
        executable, header_bytes, segment_bytes, loadable = 2, 52, 32, 1
        sizes = (header_bytes, segment_bytes, len(segments), 0, 0, 0)
        fields = (executable, self.elf_machine, 1, start, header_bytes, 0, 0, *sizes)
        head = struct.pack("<16sHH5I6H", b"\x7fELF\1\1\1", *fields)
        body = b""
        for address, data, permissions in segments:
            body += bytes(-len(body) % _PAGE + address % _PAGE)
            place = (_PAGE + len(body), address, address, len(data), len(data))
            head += struct.pack("<8I", loadable, *place, permissions, _PAGE)
            body += data
        program = folder / "program"
        program.write_bytes(head.ljust(_PAGE, b"\0") + body)
        program.chmod(0o700)
        return [qemu, *options, *self.arguments, str(program)]


class QemuLoader(EmulatedLoader):
    firmware_address: int
    code_address: int
    start_address: int
    canaries: list[int]  # for the registers that the code must preserve

    def __init__(self, name: str, arch: int, qemu: Qemu) -> None:
        super().__init__(name, arch)
        self.qemu = qemu
        self._codes: list[bytes] = []

    @abstractmethod
    def firmware(self, argument_count: int, report: int, end: int) -> bytes:
        """Calls the code, stores the canaries and the result at `report` in the data, and prints that up to `end`."""

    def load(self, code: bytes) -> int:
        self._codes.append(code)
        return len(self._codes) - 1

    def execute(self, address: int, data: bytes, argument_count: int) -> tuple[int, bytes]:
        report = align(len(data))
        words = struct.Struct(f"<{len(self.canaries) + 1}I")
        firmware = self.firmware(argument_count, report, report + words.size)
        segments = [
            (self.firmware_address, firmware, _READ_EXECUTE),
            (self.code_address, self._codes[address], _READ_EXECUTE),
            (self.data_address, data.ljust(report + words.size, b"\0"), _READ_WRITE),
        ]
        with tempfile.TemporaryDirectory() as folder:
            output = Path(folder, "output")
            log = [] if self.runs is None else ["-d", f"{self.qemu.listing},exec,nochain"]
            command = self.qemu.command(Path(folder), self.start_address, segments, log)
            with (
                output.open("wb") as sink,
                subprocess.Popen(command, stdout=sink, stderr=subprocess.PIPE, cwd=folder) as qemu,
            ):
                assert qemu.stderr is not None
                try:
                    message = (
                        qemu.stderr.read()
                        if self.runs is None
                        else count_runs(qemu.stderr, self.code_address, self.runs)
                    )
                except BaseException:
                    qemu.kill()
                    raise
            memory = output.read_bytes()
        if qemu.returncode or len(memory) != report + words.size:
            cause = message.decode(errors="replace").strip() if qemu.returncode else "the CPU faulted"
            raise EmulationFault(f"the {self.arch_name} code crashed: {cause}.")
        *canaries, result = words.unpack_from(memory, report)
        if canaries != self.canaries:
            raise EmulationFault(f"the {self.arch_name} code did not restore its caller's registers.")
        return result, memory[: len(data)]
