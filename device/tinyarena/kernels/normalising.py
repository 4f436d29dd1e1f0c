"""Softmax of int16, and log-softmax and L2 normalisation of bytes."""

from .fixed_point import (
    INT32_MAX,
    INT32_MIN,
    clamp,
    multiply_q31,
    requantise,
    scale_q31,
    shift_left_saturating,
    shift_right_rounding,
)
from .softmax import SUM_INTEGER_BITS, reciprocal
from .subset import Ints, int32, int64, leading_zeros, wrap_i32
from .unary import interpolate
from .vectors import Vectors, find_largest

# In Q31.
_SQRT_HALF = 1518500250
_FOURTH_ROOT_HALF = 1805811301
_LN_2 = 1488522236
# The coefficients of TFLM's rational approximation of the logarithm.
_NUMERATOR_CUBIC = 117049297
_DENOMINATOR_CONSTANT = 1057819769
_DENOMINATOR_SQUARE = 127690142
_DENOMINATOR_LINEAR = 638450708


class WideSoftmax(Vectors):
    exponentials: Ints  # exp(x) from -10 to 0
    reciprocals: Ints  # 1 / (1 + x) from 0 to 1
    multiplier: int
    shift: int


class LogSoftmax(Vectors):
    exponentials: Ints  # as in softmax
    last_entry: int
    multiplier: int  # from a difference of inputs to Q26
    shift: int
    inverse_multiplier: int
    inverse_shift: int
    radius: int  # a value that is further below the largest counts as minus infinity
    high: int


class Normalise(Vectors):
    input_zero_point: int
    output_zero_point: int


def softmax_i16(step: WideSoftmax) -> None:
    for start in range(step.row_start * step.depth, step.row_end * step.depth, step.depth):
        end = start + step.depth
        largest = step.source[find_largest(step.source, start, end)]
        total = 0
        for at in range(start, end):
            below = requantise(step.source[at] - largest, step.multiplier, step.shift)
            term = interpolate(step.exponentials, clamp(below, -0xFFFF, 0) + 0x7FFF)
            step.target[at] = term
            total += term
        zeros = leading_zeros(total)
        mantissa = ((total << (zeros - 1) >> 13) + 1) >> 1
        inverse = interpolate(step.reciprocals, min(mantissa - 0x18000, 0x7FFF))
        for at in range(start, end):
            step.target[at] = clamp(((step.target[at] * inverse >> (30 - zeros)) + 1) >> 1, 0, 0x7FFF)


def _logarithm(value: int) -> int:
    """ln(value) in Q26, for a Q19 value of at least 1: a power of sqrt(2) is split off, and the rest approximated."""
    room = leading_zeros(value) - 1
    scaled_room = leading_zeros(scale_q31(value, _SQRT_HALF)) - 1
    rest = min(
        shift_left_saturating(scale_q31(value << room, _SQRT_HALF), 1), shift_left_saturating(value, scaled_room)
    )
    quarters = max(4 * (SUM_INTEGER_BITS - room) - 3, 4 * (SUM_INTEGER_BITS - scaled_room) - 1)
    mean = int32((int64(rest) + _FOURTH_ROOT_HALF + 1) >> 1)
    gap = 2 * (rest - _FOURTH_ROOT_HALF)
    square = scale_q31(gap, gap)
    numerator = scale_q31(gap, rest) + scale_q31(scale_q31(gap, square), _NUMERATOR_CUBIC)
    above_one = scale_q31(mean, _DENOMINATOR_CONSTANT + gap + scale_q31(square, _DENOMINATOR_SQUARE))
    inverse, _ = reciprocal(INT32_MIN + above_one + scale_q31(gap, _DENOMINATOR_LINEAR))
    return 2 * (scale_q31(quarters << 23, _LN_2) + scale_q31(shift_right_rounding(numerator, 6), inverse))


def log_softmax(step: LogSoftmax) -> None:
    for start in range(step.row_start * step.depth, step.row_end * step.depth, step.depth):
        end = start + step.depth
        largest = step.source[find_largest(step.source, start, end)]
        total = 0
        halvings = 0  # of a sum of 4,096 or more, at which TFLM's overflows
        for at in range(start, end):
            term = step.exponentials[min(largest - step.source[at], step.last_entry)]
            term = shift_right_rounding(term, SUM_INTEGER_BITS) >> halvings
            if total > INT32_MAX - term:
                total >>= 1
                term >>= 1
                halvings += 1
            total += term
        logarithm = _logarithm(total) + halvings * (_LN_2 >> 5)
        cut_off = max(-step.radius - 1, requantise(logarithm + INT32_MIN, step.inverse_multiplier, step.inverse_shift))
        for at in range(start, end):
            difference = step.source[at] - largest
            steps = -255
            if difference > cut_off:
                scaled = wrap_i32(requantise(difference, step.multiplier, step.shift) - logarithm)
                steps = clamp(shift_right_rounding(scaled, 22), -255, 0)
            step.target[at] = step.high + steps


def inverse_square_root(value: int) -> tuple[int, int]:
    """1 / sqrt(value), as a multiplier and a shift for `requantise`."""
    if value <= 1:
        return INT32_MAX, 0
    pairs = ((leading_zeros(value) - 1) >> 1) - 1
    half = shift_right_rounding((value << 2 * pairs if pairs >= 0 else value >> 2) >> 1, 1)
    estimate = 1 << 28
    for _ in range(5):  # Newton-Raphson in Q28
        cube = shift_left_saturating(multiply_q31(multiply_q31(estimate, estimate), estimate), 6)
        estimate = shift_left_saturating(multiply_q31(3 << 27, estimate) - multiply_q31(half, cube), 3)
    estimate = multiply_q31(estimate, _SQRT_HALF)
    return wrap_i32(estimate << max(pairs - 11, 0)), min(pairs - 11, 0)


def normalise(step: Normalise) -> None:
    for start in range(step.row_start * step.depth, step.row_end * step.depth, step.depth):
        total = 0
        for at in range(start, start + step.depth):
            value = step.source[at] - step.input_zero_point
            total += value * value
        multiplier, shift = inverse_square_root(total)
        # The legacy uint8 kernel scales by 128 before it rounds, and the int8 one as a part of the shift.
        early = 7 if step.output_zero_point != 0 else 0
        for at in range(start, start + step.depth):
            value = requantise((step.source[at] - step.input_zero_point) << early, multiplier, shift + 7 - early)
            step.target[at] = clamp(value, -128, 127) + step.output_zero_point
