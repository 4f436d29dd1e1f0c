"""32-bit RISC-V with multiplication and compressed instructions."""

from __future__ import annotations

import struct

from ..llvm.machine import Machine
from ..runtime import floats, integers
from .base import LlvmBoardTarget, Python

_CALL, _CALL_PLT = 18, 19
_LIBRARY: dict[str, Python] = {
    "__divdi3": integers.quotient_i64,
    "__moddi3": integers.remainder_i64,
    "__udivdi3": integers.quotient_u64,
    "__umoddi3": integers.remainder_u64,
    "__ashldi3": integers.shift_left_64,
    "__lshrdi3": integers.shift_right_u64,
    "__ashrdi3": integers.shift_right_i64,
    "__clzsi2": integers.count_leading_zeros,
    "__addsf3": floats.add,
    "__subsf3": floats.subtract,
    "__mulsf3": floats.multiply,
    "__divsf3": floats.divide,
    "sqrtf": floats.square_root,
    **dict.fromkeys(("__eqsf2", "__nesf2", "__ltsf2", "__lesf2"), floats.order_or_above),
    **dict.fromkeys(("__gtsf2", "__gesf2"), floats.order_or_below),
    "__unordsf2": floats.is_unordered,
    **dict.fromkeys(("__fixsfsi", "__fixunssfsi"), floats.to_32),
    **dict.fromkeys(("__fixsfdi", "__fixunssfdi"), floats.to_64),
    "__floatsisf": floats.from_i32,
    "__floatunsisf": floats.from_u32,
    "__floatdisf": floats.from_i64,
    "__floatundisf": floats.from_u64,
}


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
        library=_LIBRARY,
        patches={_CALL: _patch_call, _CALL_PLT: _patch_call},
    ),
)
