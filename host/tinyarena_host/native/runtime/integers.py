"""Division, and 64-bit arithmetic from 32-bit operations. Two results travel in two registers, as one int64 does."""

from __future__ import annotations

from tinyarena.kernels.subset import int64, uint32, uint64, wrap_i32, wrap_i64, wrap_u32, wrap_u64

from ..intrinsics import inline, noinline, unrolled


@inline
def scale_q31_by_halves(value: int, multiplier: int) -> int:
    """`scale_q31` for a CPU whose multiplication gives only the low word."""
    low, high = value & 0xFFFF, value >> 16
    factor_low, factor_high = multiplier & 0xFFFF, multiplier >> 16
    cross = high * factor_low + wrap_i32(uint32(low) * factor_low >> 16)
    middle = (cross & 0xFFFF) + low * factor_high + 0x4000
    return wrap_i32((high * factor_high + (cross >> 16) << 1) + (middle >> 15))


def multiply_64(left_low: uint32, left_high: int, right_low: uint32, right_high: int) -> tuple[uint32, int]:
    """The low words are multiplied as signed ones and then corrected: LLVM would see through the unsigned form, and
    replace it with a call of this very function."""
    left, right = wrap_i32(left_low), wrap_i32(right_low)
    cross = (left >> 16) * (right & 0xFFFF) + wrap_i32((left_low & 0xFFFF) * (right_low & 0xFFFF) >> 16)
    middle = (cross & 0xFFFF) + (left & 0xFFFF) * (right >> 16)
    high = (left >> 16) * (right >> 16) + (cross >> 16) + (middle >> 16)
    high = wrap_i32(high + left * (right_high - (right >> 31)) + right * (left_high - (left >> 31)))
    return wrap_u32(left * right), high


def shift_left_64(low: uint32, high: uint32, places: int) -> tuple[uint32, uint32]:
    if places >= 32:
        return 0, wrap_u32(low << places - 32)
    return wrap_u32(low << places), wrap_u32(high << places) | low >> 1 >> 31 - places


def shift_right_u64(low: uint32, high: uint32, places: int) -> tuple[uint32, uint32]:
    if places >= 32:
        return high >> places - 32, 0
    return low >> places | wrap_u32(high << 1 << 31 - places), high >> places


def shift_right_i64(low: uint32, high: int, places: int) -> tuple[uint32, int]:
    if places >= 32:
        return wrap_u32(high >> places - 32), high >> 31
    return low >> places | wrap_u32(high << 1 << 31 - places), high >> places


@noinline
def count_leading_zeros(value: uint32) -> int:
    count = 32
    for level in unrolled(4, -1, -1):
        if value >> (1 << level):
            value >>= 1 << level
            count -= 1 << level
    return count - wrap_i32(value)


@noinline
def divide_u32(dividend: uint32, divisor: uint32) -> tuple[uint32, uint32]:
    """The quotient and the remainder, in a time that grows with the quotient's length."""
    quotient: uint32 = 0
    bit: uint32 = 1
    while divisor <= dividend >> 4 and bit < 1 << 28:
        divisor <<= 4
        bit <<= 4
    while divisor <= dividend >> 1 and bit < 1 << 31:
        divisor <<= 1
        bit <<= 1
    while bit:
        if dividend >= divisor:
            dividend -= divisor
            quotient |= bit
        divisor >>= 1
        bit >>= 1
    return quotient, dividend


def divide_i32(dividend: int, divisor: int) -> tuple[int, int]:
    sign, other_sign = dividend >> 31, divisor >> 31
    quotient, rest = divide_u32(wrap_u32((dividend ^ sign) - sign), wrap_u32((divisor ^ other_sign) - other_sign))
    other_sign ^= sign
    return wrap_i32((quotient ^ other_sign) - other_sign), wrap_i32((rest ^ sign) - sign)


def remainder_u32(dividend: uint32, divisor: uint32) -> uint32:
    _, rest = divide_u32(dividend, divisor)
    return rest


def remainder_i32(dividend: int, divisor: int) -> int:
    _, rest = divide_i32(dividend, divisor)
    return rest


@noinline
def quotient_u64(dividend: uint64, divisor: uint64) -> uint64:
    quotient: uint64 = 0
    places = 0
    while divisor <= dividend >> 8 and places < 56:
        divisor <<= 8
        places += 8
    while divisor <= dividend >> 1 and places < 63:
        divisor <<= 1
        places += 1
    for _ in range(places + 1):
        quotient <<= 1
        if dividend >= divisor:
            dividend -= divisor
            quotient |= 1
        divisor >>= 1
    return quotient


@noinline
def quotient_i64(dividend: int64, divisor: int64) -> int64:
    sign, other_sign = dividend >> 63, divisor >> 63
    quotient = quotient_u64(wrap_u64((dividend ^ sign) - sign), wrap_u64((divisor ^ other_sign) - other_sign))
    return wrap_i64(-quotient if sign != other_sign else quotient)


def divide_u64(dividend: uint64, divisor: uint64) -> tuple[uint64, uint64]:
    quotient = quotient_u64(dividend, divisor)
    return quotient, dividend - quotient * divisor


def divide_i64(dividend: int64, divisor: int64) -> tuple[int64, int64]:
    quotient = quotient_i64(dividend, divisor)
    return quotient, dividend - quotient * divisor


def remainder_u64(dividend: uint64, divisor: uint64) -> uint64:
    return dividend - quotient_u64(dividend, divisor) * divisor


def remainder_i64(dividend: int64, divisor: int64) -> int64:
    return dividend - quotient_i64(dividend, divisor) * divisor
