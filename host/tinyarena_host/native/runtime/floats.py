"""IEEE 754 single precision on the floats' bits, rounded to nearest even, with subnormal numbers.

A number in the making is a sign, a biased exponent and a significand whose leading bit is bit 30. The seven bits below
the 24 that will be kept decide the rounding, and the lowest of them also records that anything was lost further down.
"""

from __future__ import annotations

from collections.abc import Callable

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
_MOST_PLACES = 26  # by which a term can lie below another, and still change it
_LEAST_PLAIN_EXPONENT = 24  # from which no difference is subnormal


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
    """The smaller number goes straight into the bits of the larger, whose exponent mostly stays."""
    if wrap_u32(left << 1) < wrap_u32(right << 1):
        left, right = right, left
    exponent = right >> 23 & 0xFF
    places = (left >> 23 & 0xFF) - exponent
    if places > _MOST_PLACES:
        return left
    if wrap_u32(exponent - _LEAST_PLAIN_EXPONENT) >= _TOP_EXPONENT - _MOST_PLACES - _LEAST_PLAIN_EXPONENT:
        return _add_extremes(left, right)
    term = wrap_i32(wrap_u32(right << 8 | _SIGN) >> 8)
    if left ^ right < 0:
        term = -term
    total, rest = left + (term >> places), wrap_u32(term << 1 << 31 - places)
    if (total ^ left) >> 23:
        base = left >> 23 << 23
        total = wrap_i32(total - base + _HIDDEN)
        if total >= _HIDDEN:
            total, rest = base + (total >> 1), rest >> 1 | wrap_u32(total << 31)
        elif not total and not rest:
            return 0
        else:
            while total < _HIDDEN:
                total, rest, base = total << 1 | wrap_i32(rest >> 31), wrap_u32(rest << 1), base - _HIDDEN
            total += base - _HIDDEN
    return total + (rest | uint32(total & 1) > 1 << 31)


@noinline
def _add_extremes(left: int, right: int) -> int:
    """`left` is at least as large."""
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


@inline
def product_by_parts(first: uint32, second: uint32) -> uint32:
    """The upper word of a product of two significands that stand at the top of their words. The last bit is sticky."""
    first_low, second_low = first >> 8 & 0xFF, second >> 8 & 0xFF
    lowest = first_low * second_low
    middle = (first >> 16) * second_low + (second >> 16) * first_low + (lowest >> 8)
    return (first >> 16) * (second >> 16) + (middle >> 8) | uint32((middle | lowest) & 0xFF != 0)


@inline
def product_at_once(first: uint32, second: uint32) -> uint32:
    product = uint64(first) * second
    return uint32(product >> 32) | uint32(wrap_u32(product) != 0)


@inline
def _multiply(left: int, right: int, upper_word: Callable[[int, int], int]) -> int:
    sign = (left ^ right) & _SIGN
    exponent, other_exponent = left >> 23 & 0xFF, right >> 23 & 0xFF
    if max(wrap_u32(exponent - 1), wrap_u32(other_exponent - 1)) >= _TOP_EXPONENT:
        larger, smaller = max(left & _MAGNITUDE, right & _MAGNITUDE), min(left & _MAGNITUDE, right & _MAGNITUDE)
        if larger >= _INFINITY:
            return _NAN if larger > _INFINITY or not smaller else sign | _INFINITY
        if not smaller:
            return sign
        exponent, left = _unpack(larger)
        other_exponent, right = _unpack(smaller)
    exponent += other_exponent - _BIAS
    product = upper_word(wrap_u32(left << 8 | _SIGN), wrap_u32(right << 8 | _SIGN))
    if product >> 31:
        product = product >> 1 | product & 1
        exponent += 1
    return sign | _round(exponent, wrap_i32(product))


def multiply(left: int, right: int) -> int:
    return _multiply(left, right, product_by_parts)


def multiply_at_once(left: int, right: int) -> int:
    """For a CPU with a high multiply."""
    return _multiply(left, right, product_at_once)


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
