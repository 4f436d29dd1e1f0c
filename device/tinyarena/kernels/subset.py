"""The types and primitives of the kernel subset.

The python engine runs these definitions. The translator knows each by name and emits the machine's own operation.
"""

import math
import struct
from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import MutableSequence
    from typing import Any

    Ints = MutableSequence[int]
    Floats = MutableSequence[float]
    Values = MutableSequence[Any]
else:
    Ints = Floats = Values = object

# As calls, these convert a value that is known to fit; a float is truncated towards zero.
int32 = int
uint32 = int
int64 = int
uint64 = int
float32 = float

_cell = array("f", [0.0])


class Step:
    """What every kernel's record holds: the part of the output to compute, ends excluded."""

    row_start: int
    row_end: int
    channel_start: int
    channel_end: int


def wrap_i32(value: int) -> int32:
    return ((value + 0x80000000) & 0xFFFFFFFF) - 0x80000000


def wrap_u32(value: int) -> uint32:
    return value & 0xFFFFFFFF


def wrap_i64(value: int) -> int64:
    return ((value + 0x8000000000000000) & 0xFFFFFFFFFFFFFFFF) - 0x8000000000000000


def wrap_u64(value: int) -> uint64:
    return value & 0xFFFFFFFFFFFFFFFF


def wrap_i16(value: int) -> int:
    return ((value + 0x8000) & 0xFFFF) - 0x8000


def wrap_i8(value: int) -> int:
    return ((value + 0x80) & 0xFF) - 0x80


def divide_truncating(dividend: int, divisor: int) -> int:
    """C's division, which rounds towards zero."""
    quotient = abs(dividend) // abs(divisor)
    return -quotient if (dividend < 0) != (divisor < 0) else quotient


def leading_zeros(value: int) -> int:
    """Of the value's low 32 bits; 32 for zero."""
    value &= 0xFFFFFFFF
    count = 32
    while value:
        value >>= 1
        count -= 1
    return count


def f32(value: float) -> float32:
    """Round to float32. Goes around every float operation, and converts an integer."""
    _cell[0] = value
    return _cell[0]


def divide_f32(dividend: float, divisor: float) -> float32:
    """IEEE division: where Python raises, this gives an infinity or a NaN."""
    if divisor == 0:
        return dividend * math.copysign(float("inf"), divisor)
    return f32(dividend / divisor)


def sqrt_f32(value: float) -> float32:
    return f32(math.sqrt(value)) if value >= 0 else float("nan")


def float_to_bits(value: float) -> int32:
    return int(struct.unpack("<i", struct.pack("<f", value))[0])


def bits_to_float(bits: int) -> float32:
    return float(struct.unpack("<f", struct.pack("<i", bits))[0])
