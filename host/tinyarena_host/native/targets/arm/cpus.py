"""The Cortex-M cores, their emulator and their cycles."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from functools import partial
from typing import Any

from tinyarena.kernels.fixed_point import scale_q31

from ...emulators.loader import EmulatedLoader
from ...emulators.unicorn import Core, UnicornLoader
from ...link import LinkError
from ...llvm.machine import Machine
from ...runtime import integers, names
from ...target import CycleRule, LlvmBoardTarget
from ...variants.products.soft_floats import multiply_add_by_parts
from .events import EVENTS
from .soft_floats_m0 import multiply_add_on_m0

_THM_CALL, _THM_JUMP24, _THM_JUMP19 = 10, 30, 51


def _patch_branch(code: bytearray, at: int, target: int) -> None:
    """BL and B.W spread their distance over two halfwords."""
    distance = target - at - 4
    sign = distance >> 24 & 1
    j1, j2 = (~(distance >> bit) & 1 ^ sign for bit in (23, 22))
    first, second = struct.unpack_from("<HH", code, at)
    first = first & 0xF800 | sign << 10 | distance >> 12 & 0x3FF
    second = second & 0xD000 | j1 << 13 | j2 << 11 | distance >> 1 & 0x7FF
    struct.pack_into("<HH", code, at, first, second)


def _patch_conditional_branch(code: bytearray, at: int, target: int) -> None:
    distance = target - at - 4
    if not -(1 << 20) <= distance < 1 << 20:
        raise LinkError("a conditional branch would span more than 1 MiB")
    sign, j2, j1 = (distance >> bit & 1 for bit in (20, 19, 18))
    first, second = struct.unpack_from("<HH", code, at)
    first = first & 0xFBC0 | sign << 10 | distance >> 12 & 0x3F
    second = second & 0xD000 | j1 << 13 | j2 << 11 | distance >> 1 & 0x7FF
    struct.pack_into("<HH", code, at, first, second)


def _extra_cycles(name: str, operands: str, store: int) -> int:
    if name.startswith(("ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop")):
        return operands.partition("{")[2].count(",") + 1
    if name.startswith(("ldrd", "strd")):
        return 2
    if name.startswith(("str", "vstr")):
        return store
    return {"ldr": 1, "vld": 1, "sdi": 6, "udi": 6, "vdi": 13, "vsq": 13}.get(name[:3], 0)


# The rules by which the peer's cycles were estimated.
M0_CYCLES = CycleRule(partial(_extra_cycles, store=1), taken_branch=1)
M4_CYCLES = CycleRule(partial(_extra_cycles, store=0), taken_branch=2)


def _core(model: str, unicorn: Any) -> Core:
    def disassembler(capstone: Any) -> Any:
        return capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)

    arm = unicorn.arm_const
    # Unicorn's flag for M-class CPUs would replace the model with an M33.
    uc = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    uc.ctl_set_cpu_model(getattr(arm, f"UC_CPU_ARM_CORTEX_{model}"))
    registers = [getattr(arm, f"UC_ARM_REG_R{index}") for index in range(12)]
    special = arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR, arm.UC_ARM_REG_PC
    return Core(uc, disassembler, registers[:4], registers[4:], *special, bytes.fromhex("7047"), mode_bit=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class CortexM(LlvmBoardTarget):
    core: str  # such as "M4"

    def loader(self) -> EmulatedLoader:
        return UnicornLoader(self.name, self.arch, partial(_core, self.core))


class CortexM0(CortexM):
    """ARMv6-M."""


class Dsp(CortexM):
    """With the DSP instructions of the M4, M7 and M33."""


COMMON: dict[str, Any] = {
    "library": names.GNU | names.ARM,  # which of the two it uses depends on the version of LLVM
    "patches": {_THM_CALL: _patch_branch, _THM_JUMP24: _patch_branch, _THM_JUMP19: _patch_conditional_branch},
}
_THUMB2: dict[str, Any] = COMMON | {
    "library": COMMON["library"] | names.WITH_HIGH_MULTIPLY,
    "has_unaligned_words": True,
    "has_high_multiply": True,
    "cycle_rule": M4_CYCLES,
    "overrides": EVENTS,
}
_M3 = Machine("thumbv7m-none-eabi", "cortex-m3")
_M4 = Machine("thumbv7em-none-eabi", "cortex-m4", "+soft-float,-fpregs")
# The subset has no doubles, and the M7 and M33 run all that the M4F does. Floats are passed in integer
# registers, as the runtime's functions expect them.
_M4F = Machine("thumbv7em-none-eabi", "cortex-m4")

TARGETS = (
    CortexM0(
        name="armv6m",
        arch=4,
        core="M0",
        machine=Machine("thumbv6m-none-eabi", "cortex-m0plus", "+strict-align"),
        has_unaligned_words=False,
        has_high_multiply=False,
        has_fpu=False,
        cycle_rule=M0_CYCLES,
        overrides={scale_q31: integers.scale_q31_by_halves, multiply_add_by_parts: multiply_add_on_m0, **EVENTS},
        **COMMON,
    ),
    CortexM(name="armv7m", arch=5, core="M3", machine=_M3, has_fpu=False, **_THUMB2),
    Dsp(name="armv7em", arch=6, core="M4", machine=_M4, has_fpu=False, **_THUMB2),
    Dsp(name="armv7emsp", arch=7, core="M4", machine=_M4F, has_fpu=True, **_THUMB2),
    Dsp(name="armv7emdp", arch=8, core="M7", machine=_M4F, has_fpu=True, **_THUMB2),
)
