"""Conversions between the element types of tensors."""

from .fixed_point import clamp
from .subset import Floats, Ints, Step, divide_f32, f32, float32, float_to_bits, int32, int64, wrap_i64

_BEYOND_INT16 = 131072.0
_SLACK_BELOW = 128  # for the rounding of a float32 quotient
_SLACK_ABOVE = 0x14000 + _SLACK_BELOW  # and for the bits that each factor has lost
_INT64_MAX = 0x7FFFFFFFFFFFFFFF


class Quantise(Step):
    source: Floats
    target: Ints
    scale: float32
    zero_point: int
    low: int
    high: int
    reciprocal: int  # 2**bits / scale, rounded down, for the number of bits that makes it 14 bits long
    exponent: int  # that number plus 141; or 0, to divide every value


def _divide_rounding(value: float32, scale: float32) -> int:
    steps = divide_f32(value, scale)
    if not abs(steps) < _BEYOND_INT16:
        return 1 << 17 if steps > 0.0 else -1 << 17 if steps < 0.0 else 0
    halves = int32(f32(steps + steps))
    return (halves + 1 + (halves >> 31)) >> 1


def quantise(step: Quantise) -> None:
    """Rounds halves away from zero, and saturates. NaN becomes the zero point.

    Without an FPU, dividing takes hundreds of instructions. So an integer product bounds the quotient from both sides,
    and only where the bounds round differently is the division done.
    """
    for row in range(step.row_start, step.row_end):
        bits = float_to_bits(step.source[row])
        product = ((bits >> 8) & 0x7FFF | 0x8000) * step.reciprocal
        places = min(max(step.exponent - ((bits >> 23) & 0xFF), 0), 31)
        value = (((product - _SLACK_BELOW) >> places) + 1) >> 1
        if value != (((product + _SLACK_ABOVE) >> places) + 1) >> 1:
            value = _divide_rounding(step.source[row], step.scale)
        elif bits < 0:
            value = -value
        step.target[row] = clamp(value + step.zero_point, step.low, step.high)


class Dequantise(Step):
    source: Ints
    target: Floats
    scale: float32
    zero_point: int


def dequantise(step: Dequantise) -> None:
    for row in range(step.row_start, step.row_end):
        step.target[row] = f32(f32(step.source[row] - step.zero_point) * step.scale)


class Wrap(Step):
    source: Ints
    target: Ints  # seen as signed
    spare_bits: int  # by which the target's type is narrower than 64 bits


def wrap_integers(step: Wrap) -> None:
    for row in range(step.row_start, step.row_end):
        step.target[row] = wrap_i64(int64(step.source[row]) << step.spare_bits) >> step.spare_bits


class Truncate(Step):
    source: Floats
    target: Ints
    spare_bits: int  # by which the target's largest value is narrower than that of int64
    is_signed: int


def truncate_floats(step: Truncate) -> None:
    """Rounds towards zero, and saturates. Working on the bits needs none of the 64-bit float routines."""
    highest = int64(_INT64_MAX) >> step.spare_bits
    for row in range(step.row_start, step.row_end):
        bits = float_to_bits(step.source[row])
        exponent = ((bits >> 23) & 0xFF) - 150
        mantissa = int64((bits & 0x7FFFFF) | 0x800000)
        value = mantissa >> min(-exponent, 24) if exponent < 0 else mantissa << min(exponent, 39)
        if value > highest or exponent > 39:
            value = ~highest if bits < 0 else highest
        elif bits < 0:
            value = -value
        step.target[row] = value if step.is_signed else max(value, 0)
