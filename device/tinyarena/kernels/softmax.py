"""Softmax of 8-bit values, with the exponentials in a table."""

from .fixed_point import INT32_MAX, scale_q31, shift_left_saturating, shift_right_rounding
from .subset import Ints, Step, int32, int64, leading_zeros, wrap_i32

SUM_INTEGER_BITS = 12
_ONE_Q29 = 1 << 29
_48_17THS_Q29 = 1515870810
_MINUS_32_17THS_Q29 = -1010580540


class Softmax(Step):
    source: Ints
    exponentials: Ints  # Q31, by a value's distance below the largest of its row; the last entry stands for all beyond
    target: Ints
    last_entry: int
    depth: int
    output_bits: int
    low: int


def reciprocal(value: int) -> tuple[int, int]:
    """1 / value for a positive Q19 value, as a Q31 fraction and the places by which to shift it right."""
    zeros = leading_zeros(value)
    above_one = wrap_i32(value << zeros) & INT32_MAX
    half = int32((int64(above_one) + INT32_MAX + 1) >> 1)
    estimate = _48_17THS_Q29 + scale_q31(half, _MINUS_32_17THS_Q29)
    for _ in range(3):  # Newton-Raphson
        estimate += shift_left_saturating(scale_q31(estimate, _ONE_Q29 - scale_q31(half, estimate)), 2)
    return shift_left_saturating(estimate, 1), SUM_INTEGER_BITS - zeros


def softmax(step: Softmax) -> None:
    source = step.source
    for row in range(step.row_start, step.row_end):
        start = row * step.depth
        end = start + step.depth
        largest = source[start]
        for at in range(start, end):
            largest = max(largest, source[at])
        total = 0
        for at in range(start, end):
            term = shift_right_rounding(step.exponentials[min(largest - source[at], step.last_entry)], SUM_INTEGER_BITS)
            total = min(total, INT32_MAX - term) + term
        fraction, places = reciprocal(total)
        places += 31 - step.output_bits
        for at in range(start, end):
            share = scale_q31(fraction, step.exponentials[min(largest - source[at], step.last_entry)])
            share = shift_right_rounding(share, places) if places < 32 else 0
            step.target[at] = min(share, (1 << step.output_bits) - 1) + step.low
