"""32-bit RISC-V with multiplication and compressed instructions."""

from __future__ import annotations

import struct
from typing import Any

from ...emulators.loader import EmulatedLoader
from ...emulators.unicorn import Core, UnicornLoader
from ...llvm.machine import Machine
from ...runtime import names
from ...target import CycleRule, LlvmBoardTarget
from .events import EVENTS

_CALL, _CALL_PLT = 18, 19


def _patch_call(code: bytearray, at: int, target: int) -> None:
    """AUIPC takes the upper bits of the distance and JALR the lower twelve, which it reads as signed."""
    distance = target - at
    upper, lower = struct.unpack_from("<II", code, at)
    upper = upper & 0xFFF | distance + 0x800 & 0xFFFFF000
    struct.pack_into("<II", code, at, upper, lower & 0xFFFFF | (distance & 0xFFF) << 20)


def _extra_cycles(name: str, operands: str) -> int:
    """RISC-V cores vary, and get the Cortex-M4's rule."""
    return 6 if name.startswith(("div", "rem")) else name in ("lb", "lbu", "lh", "lhu", "lw", "c.lw", "c.lwsp")


def _core(unicorn: Any) -> Core:
    def registers(*names: str) -> list[int]:
        return [getattr(unicorn.riscv_const, f"UC_RISCV_REG_{name}") for name in names]

    def disassembler(capstone: Any) -> Any:
        return capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)

    uc = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    arguments, preserved = registers("A0", "A1", "A2", "A3"), registers("GP", "TP", *(f"S{n}" for n in range(12)))
    stack, link, counter = registers("SP", "RA", "PC")
    return Core(uc, disassembler, arguments, preserved, stack, link, counter, bytes.fromhex("8280"))


class Rv32(LlvmBoardTarget):
    def loader(self) -> EmulatedLoader:
        return UnicornLoader(self.name, self.arch, _core)


TARGETS = (
    Rv32(
        name="rv32imc",
        arch=11,
        has_unaligned_words=False,
        has_high_multiply=True,
        has_fpu=False,
        cycle_rule=CycleRule(_extra_cycles, taken_branch=2),
        machine=Machine("riscv32-none-elf", "generic-rv32", "+m,+c", "ilp32"),
        overrides=EVENTS,
        library=names.GNU | names.WITH_HIGH_MULTIPLY,
        patches={_CALL: _patch_call, _CALL_PLT: _patch_call},
    ),
)
