"""Runs Xtensa machine code in `qemu-xtensa`. Each call becomes a small Linux program that prints its memory."""

from __future__ import annotations

import shutil
import struct
import subprocess
import tempfile
from pathlib import Path

from ....graph.errors import TinyArenaError
from ....program.steps import align
from ...emulators.loader import ARGUMENTS, FUNCTION_OBJECT, EmulatedLoader, EmulationFault
from ...emulators.qemu_log import LOG_OPTIONS, count_runs
from ...link import link
from .assembler import SP, Assembler
from .backend.emission import SAVE_AREA

_FIRMWARE, _CODE, _DATA = 0x400000, 0x500004, 0x10000000
_START = 8  # of the program within the firmware
_PAGE = 0x1000
_WRITE, _EXIT, _STANDARD_OUTPUT = 13, 118, 1
_CANARIES = {register: 0x5A5A0000 + register for register in range(2, 8)}
_REPORT = struct.Struct(f"<{len(_CANARIES)}II")  # the caller's registers after the call, and the result
_READ_EXECUTE, _READ_WRITE = 5, 6


class QemuLoader(EmulatedLoader):
    data_address = _DATA
    identity_address = _FIRMWARE

    def __init__(self, name: str, arch: int, core: str) -> None:
        super().__init__(name, arch)
        self._core = core
        self._codes: list[bytes] = []

    def load(self, code: bytes) -> int:
        self._codes.append(code)
        return len(self._codes) - 1

    def execute(self, address: int, data: bytes, argument_count: int) -> tuple[int, bytes]:
        report = align(len(data))
        firmware = _firmware(argument_count, report)
        segments = [
            (_FIRMWARE, firmware, _READ_EXECUTE),
            (_CODE, self._codes[address], _READ_EXECUTE),
            (_DATA, data.ljust(report + _REPORT.size, b"\0"), _READ_WRITE),
        ]
        with tempfile.TemporaryDirectory() as folder:
            output, log = Path(folder, "output"), LOG_OPTIONS * (self.runs is not None)
            command = qemu_command(Path(folder), self._core, _FIRMWARE + _START, segments, log)
            with (
                output.open("wb") as sink,
                subprocess.Popen(command, stdout=sink, stderr=subprocess.PIPE, cwd=folder) as qemu,
            ):
                assert qemu.stderr is not None
                try:
                    message = qemu.stderr.read() if self.runs is None else count_runs(qemu.stderr, _CODE, self.runs)
                except BaseException:
                    qemu.kill()
                    raise
            memory = output.read_bytes()
        if qemu.returncode or len(memory) != report + _REPORT.size:
            raise EmulationFault(f"the {self.arch_name} code crashed: {message.decode(errors='replace').strip()}.")
        *canaries, result = _REPORT.unpack_from(memory, report)
        if canaries != list(_CANARIES.values()):
            raise EmulationFault(f"the {self.arch_name} code did not restore its caller's registers.")
        return result, memory[: len(data)]


def qemu_command(
    folder: Path, core: str, start: int, segments: list[tuple[int, bytes, int]], options: list[str]
) -> list[str]:
    """Write an ELF program of (address, bytes, permissions) into `folder`, and return the command that runs it."""
    qemu = shutil.which("qemu-xtensa")
    if qemu is None:
        raise TinyArenaError("emulating an Xtensa core needs qemu-xtensa. On Debian or Ubuntu, install qemu-user.")
    executable, xtensa, header_bytes, segment_bytes, loadable = 2, 94, 52, 32, 1
    sizes = (header_bytes, segment_bytes, len(segments), 0, 0, 0)
    head = struct.pack("<16sHH5I6H", b"\x7fELF\1\1\1", executable, xtensa, 1, start, header_bytes, 0, 0, *sizes)
    body = b""
    for address, data, permissions in segments:
        body += bytes(-len(body) % _PAGE + address % _PAGE)
        head += struct.pack(
            "<8I", loadable, _PAGE + len(body), address, address, len(data), len(data), permissions, _PAGE
        )
        body += data
    program = folder / "program"
    program.write_bytes(head.ljust(_PAGE, b"\0") + body)
    program.chmod(0o700)
    return [qemu, "-cpu", core, *options, str(program)]


def _firmware(argument_count: int, report: int) -> bytes:
    """The function that stands for the firmware's conversions, and then the program."""
    identity, start, main = Assembler(()), Assembler(()), Assembler(())
    identity("entry", SP, SAVE_AREA)
    identity("retw.n")
    start.call("main", "call4")  # a frame can use CALL8 only if it has a caller
    main("entry", SP, SAVE_AREA)
    arguments = {10: _DATA + FUNCTION_OBJECT, 11: argument_count, 12: 0, 13: _DATA + ARGUMENTS}
    for register, value in (_CANARIES | arguments | {8: _CODE}).items():
        main.constant(register, value)
    main("callx8", 8)
    main.constant(8, _DATA + report)
    for index, register in enumerate([*_CANARIES, 10]):
        main("s32i", register, 8, 4 * index)
    for registers in ({2: _WRITE, 6: _STANDARD_OUTPUT, 3: _DATA, 4: report + _REPORT.size}, {2: _EXIT, 6: 0}):
        for register, value in registers.items():
            main.constant(register, value)
        main("syscall")
    first = identity.routine().ljust(_START, b"\0")
    return first + link(start.finish("start"), {"main": main.finish("main")}.get)[0]
