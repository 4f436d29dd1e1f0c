"""Conversions between the element types of tensors."""

from .fixed_point import clamp
from .subset import Floats, Ints, Step, divide_f32, f32, float32, float_to_bits, int32, int64, wrap_i64

_BEYOND_INT16 = 131072.0
_INT64_MAX = 0x7FFFFFFFFFFFFFFF


class Quantise(Step):
    source: Floats
    target: Ints
    scale: float32
    zero_point: int
    low: int
    high: int


def quantise(step: Quantise) -> None:
    """Rounds halves away from zero, and saturates. NaN becomes the zero point."""
    for row in range(step.row_start, step.row_end):
        steps = divide_f32(step.source[row], step.scale)
        if abs(steps) < _BEYOND_INT16:
            halves = int32(f32(steps + steps))
            value = (halves + 1 + (halves >> 31)) >> 1
        else:
            value = 1 << 17 if steps > 0.0 else -1 << 17 if steps < 0.0 else 0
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
