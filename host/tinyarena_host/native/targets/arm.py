"""Cortex-M."""

from __future__ import annotations

import struct

from tinyarena.kernels.fixed_point import scale_q31

from ..llvm.machine import Machine
from ..runtime import integers, names
from .base import LlvmBoardTarget

_THM_CALL, _THM_JUMP24 = 10, 30


def _patch_branch(code: bytearray, at: int, target: int) -> None:
    """BL and B.W spread their distance over two halfwords."""
    distance = target - at - 4
    sign = distance >> 24 & 1
    j1, j2 = (~(distance >> bit) & 1 ^ sign for bit in (23, 22))
    first, second = struct.unpack_from("<HH", code, at)
    first = first & 0xF800 | sign << 10 | distance >> 12 & 0x3FF
    second = second & 0xD000 | j1 << 13 | j2 << 11 | distance >> 1 & 0x7FF
    struct.pack_into("<HH", code, at, first, second)


def _target(name: str, arch: int, family: str, machine: Machine) -> LlvmBoardTarget:
    return LlvmBoardTarget(
        name=name,
        arch=arch,
        family=family,
        machine=machine,
        library=names.GNU | names.ARM,  # which of the two it uses depends on the version of LLVM
        patches={_THM_CALL: _patch_branch, _THM_JUMP24: _patch_branch},
        overrides={scale_q31: integers.scale_q31_by_halves} if family == "thumb1" else {},
    )


# The subset has no doubles, and the M7 and M33 run all that the M4F does. Floats are passed in integer
# registers, as the runtime's functions expect them.
_M4F = Machine("thumbv7em-none-eabi", "cortex-m4")

TARGETS = (
    _target("armv6m", 4, "thumb1", Machine("thumbv6m-none-eabi", "cortex-m0plus", "+strict-align")),
    _target("armv7m", 5, "thumb2", Machine("thumbv7m-none-eabi", "cortex-m3")),
    _target("armv7em", 6, "dsp", Machine("thumbv7em-none-eabi", "cortex-m4", "+soft-float,-fpregs")),
    _target("armv7emsp", 7, "dsp", _M4F),
    _target("armv7emdp", 8, "dsp", _M4F),
)
