"""32-bit RISC-V with multiplication and compressed instructions."""

from __future__ import annotations

import struct

from ..llvm.machine import Machine
from ..runtime import names
from .base import LlvmBoardTarget

_CALL, _CALL_PLT = 18, 19


def _patch_call(code: bytearray, at: int, target: int) -> None:
    """AUIPC takes the upper bits of the distance and JALR the lower twelve, which it reads as signed."""
    distance = target - at
    upper, lower = struct.unpack_from("<II", code, at)
    upper = upper & 0xFFF | distance + 0x800 & 0xFFFFF000
    struct.pack_into("<II", code, at, upper, lower & 0xFFFFF | (distance & 0xFFF) << 20)


TARGETS = (
    LlvmBoardTarget(
        name="rv32imc",
        arch=11,
        family="rv32",
        machine=Machine("riscv32-none-elf", "generic-rv32", "+m,+c", "ilp32"),
        library=names.GNU,
        patches={_CALL: _patch_call, _CALL_PLT: _patch_call},
    ),
)
