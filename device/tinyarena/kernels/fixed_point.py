"""Fixed-point arithmetic, rounded exactly as TensorFlow Lite Micro's reference kernels round it."""

from .subset import int64, wrap_i32

INT32_MIN = -0x80000000
INT32_MAX = 0x7FFFFFFF


def clamp(value: int, low: int, high: int) -> int:
    return min(max(value, low), high)


def scale_q31(value: int, multiplier: int) -> int:
    """value * multiplier / 2**31, halves rounded up. The two must not both be INT32_MIN."""
    return wrap_i32((int64(value) * multiplier + 0x40000000) >> 31)


def multiply_q31(left: int, right: int) -> int:
    """scale_q31 for any two values: the one product that overflows saturates."""
    if left == INT32_MIN and right == INT32_MIN:
        return INT32_MAX
    return scale_q31(left, right)


def shift_right_rounding(value: int, places: int) -> int:
    """value / 2**places for 0 to 31 places, halves rounded away from zero."""
    if places == 0:
        return value
    # Shifting in two parts leaves the rounding bit at the bottom, and nothing can overflow.
    halves = (value + (value >> 31) if value != INT32_MIN else value) >> (places - 1)
    return (halves >> 1) + (halves & 1)


def shift_left_saturating(value: int, places: int) -> int:
    limit = INT32_MAX >> places
    if value > limit:
        return INT32_MAX
    if value < -limit:
        return INT32_MIN
    return value << places


def requantise(value: int, multiplier: int, shift: int) -> int:
    """value * multiplier * 2**(shift - 31) for a multiplier of at least zero, rounded twice."""
    if shift > 0:
        return scale_q31(wrap_i32(value << shift), multiplier)
    return shift_right_rounding(scale_q31(value, multiplier), -shift)
