"""TFLM's fixed-point exponential, for the tables of softmax and its kin."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels.fixed_point import INT32_MAX, multiply_q31, shift_right_rounding

from ...graph import Array
from ...graph.errors import Unsupported
from .quant import REQUANTISE_REMEDY, quantise_multipliers

DIFFERENCE_INTEGER_BITS = 5


def _q31(real: float) -> int:
    return round(real * 2**31)


def exp_of_negative(value: int, integer_bits: int) -> int:
    """exp(value) in Q31, for a fixed-point value of at most zero.

    A Taylor series about -1/8 gives the last quarter, and each further bit of the value is one more factor.
    """
    if value == 0:
        return INT32_MAX
    fraction_bits = 31 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    last_quarter = (value & (quarter - 1)) - quarter
    x = (last_quarter << integer_bits) + (1 << 28)
    square = multiply_q31(x, x)
    higher = shift_right_rounding(multiply_q31(square, square), 2) + multiply_q31(square, x)
    series = x + shift_right_rounding(multiply_q31(higher, _q31(1 / 3)) + square, 1)
    centre = _q31(math.exp(-1 / 8))
    result = centre + multiply_q31(centre, series)
    for exponent in range(-2, min(integer_bits, 5)):
        if (last_quarter - value) >> (fraction_bits + exponent) & 1:
            result = multiply_q31(result, _q31(math.exp(-(2.0**exponent))))
    return 0 if integer_bits > 5 and value < -(32 << fraction_bits) else result


def difference_scaling(scale: float) -> tuple[int, int, int]:
    """The multiplier and shift that make a difference of inputs fixed-point, and the largest distance that fits."""
    fraction_bits = 31 - DIFFERENCE_INTEGER_BITS
    multipliers, shifts = quantise_multipliers(np.array([min(scale * 2**fraction_bits, float(INT32_MAX))]))
    multiplier, shift = int(multipliers[0]), int(shifts[0])
    if shift < 0 or multiplier < 0:
        raise Unsupported("its input scale times beta is too small", REQUANTISE_REMEDY)
    return multiplier, shift, ((2**DIFFERENCE_INTEGER_BITS - 1) << fraction_bits) >> shift


def softmax_exponentials(scale: float) -> Array:
    """exp(-scale * distance) for each 8-bit distance, up to the first that TFLM counts as zero."""
    multiplier, shift, radius = difference_scaling(scale)
    scaled = (multiply_q31(-distance << shift, multiplier) for distance in range(min(radius, 255) + 1))
    return np.array([*(exp_of_negative(value, DIFFERENCE_INTEGER_BITS) for value in scaled), 0][:256], np.int32)
