"""Arithmetic on two broadcast quantised values."""

from ..protocol import DIVISION_BY_ZERO, GO_ON
from .binary import COMPARE, EQUAL, GREATER, LESS, Binary
from .fixed_point import clamp, requantise, scale_q31, shift_right_rounding
from .softmax import reciprocal
from .subset import leading_zeros, wrap_i32
from .walk import locate


class Quantised(Binary):
    left_zero_point: int
    right_zero_point: int
    multiplier: int
    shift: int
    output_zero_point: int
    low: int
    high: int


class Product(Quantised):
    shifts_right: int  # whether `shift` is negative, as it nearly always is


class Sum(Product):
    """Both values come to twice the larger of their scales. `left` has that scale, so it needs no rounding."""

    left_factor: int
    headroom: int
    right_multiplier: int
    right_shift: int
    right_sign: int


class Aligned(Quantised):
    """A squared difference or a comparison, which first brings both values to one scale."""

    operation: int
    orders: int
    headroom: int
    left_multiplier: int
    left_shift: int
    right_multiplier: int
    right_shift: int


class Prelu(Quantised):
    positive_multiplier: int
    positive_shift: int


def _finish(step: Quantised, value: int) -> int:
    return clamp(wrap_i32(value + step.output_zero_point), step.low, step.high)


def _scale_and_finish(step: Product, value: int) -> int:
    if not step.shifts_right:
        return _finish(step, requantise(value, step.multiplier, step.shift))
    scaled = scale_q31(value, step.multiplier)
    value = (((scaled + (scaled >> 31)) >> ~step.shift) + 1) >> 1
    return clamp(value + step.output_zero_point, step.low, step.high)


def add_broadcast(step: Sum) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            right = scale_q31((step.right[right_at] - step.right_zero_point) << step.headroom, step.right_multiplier)
            if step.right_shift < 0:
                right = (((right + (right >> 31)) >> ~step.right_shift) + 1) >> 1
            total = (step.left[left_at] - step.left_zero_point) * step.left_factor + right * step.right_sign
            step.target[at] = _scale_and_finish(step, total)
            left_at += step.first4
            right_at += step.second4


def combine_aligned(step: Aligned) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            left = (step.left[left_at] - step.left_zero_point) << step.headroom
            left = requantise(left, step.left_multiplier, step.left_shift)
            right = (step.right[right_at] - step.right_zero_point) << step.headroom
            right = requantise(right, step.right_multiplier, step.right_shift)
            if step.operation == COMPARE:
                order = LESS if left < right else GREATER if left > right else EQUAL
                step.target[at] = 1 if order & step.orders else 0
            else:
                square = wrap_i32((left - right) * (left - right))
                step.target[at] = _finish(step, requantise(square, step.multiplier, step.shift))
            left_at += step.first4
            right_at += step.second4


def multiply(step: Product) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            product = (step.left[left_at] - step.left_zero_point) * (step.right[right_at] - step.right_zero_point)
            step.target[at] = _scale_and_finish(step, product)
            left_at += step.first4
            right_at += step.second4


def prelu(step: Prelu) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            value = step.left[left_at] - step.left_zero_point
            if value >= 0:
                value = requantise(value, step.positive_multiplier, step.positive_shift)
            else:
                value = requantise(value * (step.right[right_at] - step.right_zero_point), step.multiplier, step.shift)
            step.target[at] = _finish(step, value)
            left_at += step.first4
            right_at += step.second4


def _quotient(step: Quantised, dividend: int, divisor: int) -> int:
    """For a positive divisor. Both values are normalised, so that their product keeps all the bits it can."""
    fraction, _ = reciprocal(divisor)
    headroom = leading_zeros(dividend ^ (dividend >> 31)) - 1
    shift = step.shift - headroom - (31 - leading_zeros(divisor))
    value = scale_q31(scale_q31(dividend << headroom, fraction), step.multiplier)
    if shift < -31:
        # The references shift by more than a word here. This is what their x86-64 builds make of that.
        return (value >> (-shift & 31)) + (1 if value >= 0 else 0)
    return shift_right_rounding(value, -shift) if shift <= 0 else clamp(value, -1, 1) << 17


def divide(step: Quantised) -> int:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            left = step.left[left_at] - step.left_zero_point
            right = step.right[right_at] - step.right_zero_point
            if right == 0:
                return DIVISION_BY_ZERO
            step.target[at] = _finish(step, _quotient(step, left if right > 0 else -left, abs(right)))
            left_at += step.first4
            right_at += step.second4
    return GO_ON
