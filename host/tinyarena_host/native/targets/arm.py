"""Cortex-M."""

from __future__ import annotations

import struct

from tinyarena.kernels.fixed_point import scale_q31

from ..llvm.machine import Machine
from ..runtime import floats, integers
from .base import LlvmBoardTarget, Python

_THM_CALL, _THM_JUMP24 = 10, 30
_LIBRARY: dict[str, Python] = {
    "__aeabi_idiv": integers.divide_i32,
    "__aeabi_idivmod": integers.divide_i32,
    "__aeabi_uidiv": integers.divide_u32,
    "__aeabi_uidivmod": integers.divide_u32,
    "__aeabi_ldivmod": integers.divide_i64,
    "__aeabi_uldivmod": integers.divide_u64,
    "__aeabi_lmul": integers.multiply_64,
    "__aeabi_llsl": integers.shift_left_64,
    "__aeabi_llsr": integers.shift_right_u64,
    "__aeabi_lasr": integers.shift_right_i64,
    "__clzsi2": integers.count_leading_zeros,
    "__aeabi_fadd": floats.add,
    "__aeabi_fsub": floats.subtract,
    "__aeabi_fmul": floats.multiply,
    "__aeabi_fdiv": floats.divide,
    "sqrtf": floats.square_root,
    "__aeabi_fcmpeq": floats.is_equal,
    "__aeabi_fcmplt": floats.is_less,
    "__aeabi_fcmple": floats.is_at_most,
    "__aeabi_fcmpgt": floats.is_greater,
    "__aeabi_fcmpge": floats.is_at_least,
    "__aeabi_fcmpun": floats.is_unordered,
    "__aeabi_f2iz": floats.to_32,
    "__aeabi_f2uiz": floats.to_32,
    "__aeabi_f2lz": floats.to_64,
    "__aeabi_f2ulz": floats.to_64,
    "__aeabi_i2f": floats.from_i32,
    "__aeabi_ui2f": floats.from_u32,
    "__aeabi_l2f": floats.from_i64,
    "__aeabi_ul2f": floats.from_u64,
}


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
        library=_LIBRARY,
        patches={_THM_CALL: _patch_branch, _THM_JUMP24: _patch_branch},
        overrides={scale_q31: integers.scale_q31_by_halves} if family == "thumb1" else {},
    )


# The subset has no doubles, and the M7 and M33 run all that the M4F does.
_M4F = Machine("thumbv7em-none-eabihf", "cortex-m4")

TARGETS = (
    _target("armv6m", 4, "thumb1", Machine("thumbv6m-none-eabi", "cortex-m0plus", "+strict-align")),
    _target("armv7m", 5, "thumb2", Machine("thumbv7m-none-eabi", "cortex-m3")),
    _target("armv7em", 6, "dsp", Machine("thumbv7em-none-eabi", "cortex-m4", "+soft-float,-fpregs")),
    _target("armv7emsp", 7, "dsp", _M4F),
    _target("armv7emdp", 8, "dsp", _M4F),
)
