"""IEEE 754 single precision on the floats' bits, rounded to nearest even, with subnormal numbers.

A number in the making is a sign, a biased exponent and a significand whose leading bit is bit 30. The seven bits below
the 24 that will be kept decide the rounding, and the lowest of them also records that anything was lost further down.
"""

from __future__ import annotations

from tinyarena.kernels.subset import int64, leading_zeros, uint32, uint64, wrap_i32, wrap_i64, wrap_u32, wrap_u64

from ..intrinsics import inline, noinline

_SIGN = -0x80000000
_MAGNITUDE = 0x7FFFFFFF
_INFINITY = 0x7F800000
_NAN = 0x7FC00000
_HIDDEN = 0x800000
_FRACTION = 0x7FFFFF
_BIAS = 127
_TOP_EXPONENT = 254


@inline
def _shift_sticky(significand: int, places: int) -> int:
    if places > 30:
        return int(significand != 0)
    kept = significand >> places
    return kept | (kept << places != significand)


@inline
def _round_normal(exponent: int, significand: int) -> int:
    """The leading bit adds one to the exponent's field, and so does a carry out of the rounding."""
    return (exponent - 1 << 23) + wrap_i32(uint32(significand) + 0x3F + (significand >> 7 & 1) >> 7)


@noinline
def _round_extreme(exponent: int, significand: int) -> int:
    return _INFINITY if exponent > 0 else _round_normal(1, _shift_sticky(significand, 1 - exponent))


@inline
def _round(exponent: int, significand: int) -> int:
    if wrap_u32(exponent - 1) < _TOP_EXPONENT:
        return _round_normal(exponent, significand)
    return _round_extreme(exponent, significand)


@inline
def _unpack(magnitude: int) -> tuple[int, int]:
    """The exponent and the 24-bit significand of a finite number above zero."""
    exponent = magnitude >> 23
    if exponent:
        return exponent, magnitude & _FRACTION | _HIDDEN
    exponent = 1
    while magnitude < _HIDDEN:
        magnitude <<= 1
        exponent -= 1
    return exponent, magnitude


@noinline
def add(left: int, right: int) -> int:
    if left & _MAGNITUDE < right & _MAGNITUDE:
        left, right = right, left
    larger, smaller = left & _MAGNITUDE, right & _MAGNITUDE
    if larger >= _INFINITY:
        return _NAN if larger > _INFINITY or left ^ right == _SIGN else left
    if not smaller:
        return left if larger else left & right
    exponent, total = _unpack(larger)
    other_exponent, other = _unpack(smaller)
    other = _shift_sticky(other << 6, exponent - other_exponent)
    total = (total << 6) + (other if left ^ right >= 0 else -other)
    if not total:
        return 0
    exponent += 1
    while total < 1 << 30:
        total <<= 1
        exponent -= 1
    return left & _SIGN | _round(exponent, total)


def subtract(left: int, right: int) -> int:
    return add(left, right ^ _SIGN)


def multiply(left: int, right: int) -> int:
    sign = (left ^ right) & _SIGN
    larger, smaller = max(left & _MAGNITUDE, right & _MAGNITUDE), min(left & _MAGNITUDE, right & _MAGNITUDE)
    if larger >= _INFINITY:
        return _NAN if larger > _INFINITY or not smaller else sign | _INFINITY
    if not smaller:
        return sign
    exponent, first = _unpack(larger)
    other_exponent, second = _unpack(smaller)
    exponent += other_exponent - _BIAS + 1
    # The 48-bit product without its low 16 bits, from parts that each fit a word.
    lowest = (first & 0xFF) * (second & 0xFF)
    middle = (first >> 8) * (second & 0xFF) + (first & 0xFF) * (second >> 8) + (lowest >> 8)
    product = uint32(first >> 8) * (second >> 8) + (middle >> 8)
    lost = wrap_u32(middle | lowest) & 0xFF
    if product >> 31:
        lost |= product & 1
        product >>= 1
    else:
        exponent -= 1
    return sign | _round(exponent, wrap_i32(product) | (lost != 0))


def divide(left: int, right: int) -> int:
    sign = (left ^ right) & _SIGN
    left &= _MAGNITUDE
    right &= _MAGNITUDE
    if max(left, right) > _INFINITY or (left == right and left in (0, _INFINITY)):
        return _NAN
    if left == _INFINITY or not right:
        return sign | _INFINITY
    if right == _INFINITY or not left:
        return sign
    exponent, rest = _unpack(left)
    other_exponent, divisor = _unpack(right)
    exponent += _BIAS - other_exponent
    if rest < divisor:
        rest <<= 1
        exponent -= 1
    quotient = 0
    while quotient < 1 << 24:
        quotient <<= 1
        if rest >= divisor:
            rest -= divisor
            quotient += 1
        rest <<= 1
    return sign | _round(exponent, quotient << 6 | (rest != 0))


def square_root(value: int) -> int:
    if not value & _MAGNITUDE or value == _INFINITY:
        return value
    if value < 0 or value > _INFINITY:
        return _NAN
    exponent, rest = _unpack(value)
    exponent += _BIAS
    rest <<= 1 + (exponent & 1)
    root = 0
    bit = 1 << 24
    while bit:
        if rest >= 2 * root + bit:
            rest -= 2 * root + bit
            root += bit
        rest <<= 1
        bit >>= 1
    return _round_normal(exponent >> 1, root << 6 | (rest != 0))


@inline
def is_unordered(left: int, right: int) -> bool:
    return left & _MAGNITUDE > _INFINITY or right & _MAGNITUDE > _INFINITY


@inline
def _rank(value: int) -> int:
    """An integer in the order of the floats, and the same for both zeros."""
    return value if value >= 0 else _SIGN - value


def is_equal(left: int, right: int) -> bool:
    return not is_unordered(left, right) and _rank(left) == _rank(right)


@noinline
def is_less(left: int, right: int) -> bool:
    return not is_unordered(left, right) and _rank(left) < _rank(right)


@noinline
def is_at_most(left: int, right: int) -> bool:
    return not is_unordered(left, right) and _rank(left) <= _rank(right)


def is_greater(left: int, right: int) -> bool:
    return is_less(right, left)


def is_at_least(left: int, right: int) -> bool:
    return is_at_most(right, left)


@noinline
def order_or_above(left: int, right: int) -> int:
    """-1, 0 or 1 as `left` is less, equal or greater; 1 for a NaN."""
    if is_unordered(left, right) or _rank(left) > _rank(right):
        return 1
    return -(_rank(left) < _rank(right))


def order_or_below(left: int, right: int) -> int:
    return -order_or_above(right, left)


def to_32(value: int) -> int:
    """Truncated, for a result that fits int32 or uint32."""
    places = _BIAS + 31 - (value >> 23 & 0xFF)
    if not 0 <= places < 32:
        return 0
    magnitude = wrap_u32(value << 8 | _SIGN) >> places
    return wrap_i32(-magnitude if value < 0 else magnitude)


def to_64(value: int) -> int64:
    places = _BIAS + 63 - (value >> 23 & 0xFF)
    if not 0 <= places < 64:
        return 0
    magnitude = uint64(wrap_u32(value << 8 | _SIGN)) << 32 >> places
    return wrap_i64(-magnitude if value < 0 else magnitude)


@noinline
def from_u32(value: uint32) -> int:
    if not value:
        return 0
    zeros = leading_zeros(value)
    value <<= zeros
    return _round_normal(_BIAS + 31 - zeros, wrap_i32(value >> 1 | value & 1))


def from_i32(value: int) -> int:
    return value & _SIGN | from_u32(wrap_u32(-value if value < 0 else value))


@noinline
def from_u64(value: uint64) -> int:
    places = 0
    while value >> 32:
        value = value >> 4 | (value & 15 != 0)
        places += 4
    return from_u32(uint32(value)) + (places << 23)


def from_i64(value: int64) -> int:
    return (_SIGN if value < 0 else 0) | from_u64(wrap_u64(-value if value < 0 else value))
