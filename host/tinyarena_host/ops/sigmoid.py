"""The quantised logistic function and tanh.

TFLM's arithmetic assumes an output scale that spans the function's range. With any other, and for uint8, the real
function is sampled, as in LiteRT.
"""

from __future__ import annotations

import math
from functools import cache

import numpy as np

from tinyarena.kernels.fixed_point import INT32_MAX, INT32_MIN, requantise, shift_left_saturating, shift_right_rounding
from tinyarena.kernels.sigmoid import sigmoid
from tinyarena.kernels.softmax import reciprocal

from ..graph import Array, Operator, Tensor
from ..program.builder import Builder
from .functions import exp, tanh
from .int8.grids import FRACTIONS, SIGNED_FRACTIONS
from .registry import QUANTISED, lowers
from .shared.curves import emit_curve
from .shared.elementwise import Fields, emit_byte_function, emit_unary
from .shared.exponential import exp_of_negative
from .shared.quant import quantise_multipliers, quantised_ends, require_scale, require_symmetric

_USUAL_OUTPUTS: dict[tuple[str, str], tuple[float, int]] = {
    ("LOGISTIC", "int8"): FRACTIONS,
    ("TANH", "int8"): SIGNED_FRACTIONS,
    ("LOGISTIC", "int16"): (2.0**-15, 0),
    ("TANH", "int16"): (2.0**-15, 0),
}
_INTEGER_BITS = 4  # of the argument in TFLM's int8 kernels
_TABLE_UNITS = 3 * 4096  # in an argument of one, in the int16 kernel
_COST_PER_ELEMENT = 35


@cache
def sigmoid_table() -> Array:
    """logistic(i / 24) in unsigned Q16, raised by half of what a straight line misses midway to the next entry."""
    here, midway, following = (65536 / (1 + np.exp(-(np.arange(256) + part) / 24)) for part in (0, 0.5, 1))
    table = np.round(here + (midway - (here + following) / 2) / 2).astype(np.uint16)
    table[-1] = 0xFFFF
    return np.asarray(table)


def sigmoid_input_scaling(scale: float, is_tanh: bool) -> tuple[int, int]:
    """The multiplier and right shift that turn an int16 value into an argument of `logistic_i16` or `tanh_i16`."""
    exponent = round(math.log2(scale))
    if abs(math.log2(scale) - exponent) < 1e-3 and exponent in ((-12, -11) if is_tanh else (-12,)):
        return 3 << (exponent + 12), 0
    factor, places = scale * _TABLE_UNITS, 0
    while factor <= 32767 / 2 and places <= 30:
        factor, places = 2 * factor, places + 1
    return int(factor), places


def _one_over_one_plus_exp(value: int, integer_bits: int) -> int:
    """1 / (1 + exp(-|value|)) in Q31."""
    fraction, _ = reciprocal(INT32_MIN + exp_of_negative(-abs(value), integer_bits))
    return fraction


def _logistic_steps(value: int) -> int:
    upper = _one_over_one_plus_exp(value, _INTEGER_BITS) if value else 1 << 30
    return shift_right_rounding(upper if value >= 0 else INT32_MAX - upper, 23)


def _tanh_steps(value: int) -> int:
    # With one more integer bit, the same bits stand for twice the value.
    upper = shift_left_saturating(_one_over_one_plus_exp(value, _INTEGER_BITS + 1) - (1 << 30), 1) if value else 0
    return shift_right_rounding(upper if value >= 0 else -upper, 24)


def _lower_int8(builder: Builder, source: Tensor, output: Tensor, is_tanh: bool) -> None:
    fraction_bits = 31 - _INTEGER_BITS
    multipliers, shifts = quantise_multipliers(np.array([source.scale * 2**fraction_bits]))
    multiplier, shift = int(multipliers[0]), int(shifts[0])
    radius = math.floor(math.ldexp(2**_INTEGER_BITS - 1, fraction_bits - shift))

    def steps(value: int) -> int:
        if abs(value) >= radius:
            return 256 if value > 0 else -256
        argument = requantise(value, multiplier, shift)
        return _tanh_steps(argument) if is_tanh else _logistic_steps(argument)

    emit_byte_function(builder, source, output, steps)


@lowers(
    "LOGISTIC",
    "TANH",
    types=QUANTISED,
    note="With an unusual output scale, which TFLM ignores or refuses, the real function is sampled as in LiteRT.",
)
def lower_sigmoid(builder: Builder, op: Operator) -> None:
    (source, output), is_tanh = quantised_ends(op), op.kind == "TANH"
    require_symmetric(source, output)
    require_scale(source)
    scale, zero_point = _USUAL_OUTPUTS.get((op.kind, output.dtype.name), (0.0, 0))
    is_usual = output.zero_point == zero_point and math.isclose(output.scale, scale, rel_tol=0.01)
    multiplier, places = sigmoid_input_scaling(source.scale, is_tanh)
    if is_usual and output.dtype == np.int8:
        _lower_int8(builder, source, output, is_tanh)
    elif is_usual and multiplier < 2**16:
        table = builder.table(sigmoid_table())
        fields: Fields = {"table": table, "multiplier": multiplier, "places": places, "is_tanh": int(is_tanh)}
        emit_unary(builder, sigmoid, source, output, fields, _COST_PER_ELEMENT)
    else:
        emit_curve(builder, op, tanh if is_tanh else lambda values: 1 / (1 + exp(-values)))
