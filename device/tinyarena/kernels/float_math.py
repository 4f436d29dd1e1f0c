"""Functions of float32 values, good to a few units in the last place, with C's results for infinities and NaN.

They use nothing but float32 and integer operations, so that every engine and CPU gives the same bits.
"""

from .subset import bits_to_float, divide_f32, f32, float32, float_to_bits, int32

INFINITY = float("inf")
NAN = float("nan")
WHOLE_FROM = 8388608.0  # no float32 of this size or more has a fraction

# MicroPython may be one bit out when it parses a long decimal, so constants are given as bits or as ratios.
_SMALLEST_NORMAL = bits_to_float(0x00800000)
_LOG2_E = bits_to_float(0x3FB8AA3B)
# ln 2 in two parts. The first is so short that its product with an exponent is exact.
_LN2_HIGH = bits_to_float(0x3F317200)
_LN2_LOW = bits_to_float(0x35BFBE8E)
_EXP_TERM3 = divide_f32(1, 6)
_EXP_TERM4 = divide_f32(1, 24)
_EXP_TERM5 = divide_f32(1, 120)
_EXP_TERM6 = divide_f32(1, 720)
_EXP_TERM7 = divide_f32(1, 5040)
_LOG_TERM3 = divide_f32(2, 3)
_LOG_TERM5 = divide_f32(2, 5)
_LOG_TERM7 = divide_f32(2, 7)
_LOG_TERM9 = divide_f32(2, 9)


def multiply_add(left: float32, right: float32, addend: float32) -> float32:
    return f32(f32(left * right) + addend)


def truncate_f32(value: float32) -> float32:
    return f32(int32(value)) if abs(value) < WHOLE_FROM else value


def floor_f32(value: float32) -> float32:
    whole = truncate_f32(value)
    return f32(whole - 1.0) if whole > value else whole


def round_f32(value: float32) -> float32:
    """To the nearest whole number, halves away from zero."""
    whole = truncate_f32(value)
    if abs(f32(value - whole)) >= 0.5:
        return f32(whole + (1.0 if value > 0.0 else -1.0))
    return whole


def _power_of_two(exponent: int) -> float32:
    return bits_to_float((exponent + 127) << 23)


def _expm1_near_zero(value: float32) -> float32:
    """Taylor's series, for values within ln(2) / 2 of zero."""
    series = multiply_add(value, _EXP_TERM7, _EXP_TERM6)
    series = multiply_add(value, series, _EXP_TERM5)
    series = multiply_add(value, series, _EXP_TERM4)
    series = multiply_add(value, series, _EXP_TERM3)
    series = multiply_add(value, series, 0.5)
    return multiply_add(f32(value * value), series, value)


def exp_f32(value: float32) -> float32:
    if value < -104.0:
        return 0.0
    if not value < 89.0:
        return f32(value + INFINITY)
    exponent = int32(multiply_add(value, _LOG2_E, 160.5)) - 160
    doublings = f32(-exponent)
    rest = multiply_add(doublings, _LN2_LOW, multiply_add(doublings, _LN2_HIGH, value))
    # Two factors, since one power of two cannot reach the largest and the smallest results.
    half = exponent >> 1
    return f32(f32(f32(_expm1_near_zero(rest) + 1.0) * _power_of_two(half)) * _power_of_two(exponent - half))


def expm1_f32(value: float32) -> float32:
    return _expm1_near_zero(value) if abs(value) < 0.375 else f32(exp_f32(value) - 1.0)


def log_f32(value: float32) -> float32:
    if not value > 0.0:
        return -INFINITY if value == 0.0 else NAN
    if value == INFINITY:
        return value
    exponent = 0
    if value < _SMALLEST_NORMAL:
        value = f32(value * WHOLE_FROM)
        exponent = -23
    # Take out the power of two that leaves a mantissa between the roots of a half and of two.
    bits = float_to_bits(value)
    doublings = (bits - 0x3F3504F3) >> 23
    mantissa = bits_to_float(bits - (doublings << 23))
    ratio = divide_f32(f32(mantissa - 1.0), f32(mantissa + 1.0))
    square = f32(ratio * ratio)
    series = multiply_add(square, _LOG_TERM9, _LOG_TERM7)
    series = multiply_add(square, series, _LOG_TERM5)
    series = multiply_add(square, series, _LOG_TERM3)
    series = multiply_add(f32(square * ratio), series, f32(ratio + ratio))
    count = f32(exponent + doublings)
    return multiply_add(count, _LN2_HIGH, multiply_add(count, _LN2_LOW, series))


def tanh_f32(value: float32) -> float32:
    fall = expm1_f32(f32(abs(value) * -2.0))
    negative = divide_f32(fall, f32(fall + 2.0))
    return negative if value < 0.0 else abs(negative)


def logistic_f32(value: float32) -> float32:
    small = exp_f32(-abs(value))
    return divide_f32(small if value < 0.0 else 1.0, f32(small + 1.0))
