"""The logistic function and tanh of int16 values, both from one table of logistic(i / 24) in unsigned Q16.

The argument of each is in units of 1 / (3 * 4096), and the result is Q15.
"""

from .subset import Ints, Step

_LAST_ENTRY = 255


def _interpolate(table: Ints, magnitude: int, fraction_bits: int) -> int:
    at = magnitude >> fraction_bits
    return (table[at] << fraction_bits) + (magnitude - (at << fraction_bits)) * (table[at + 1] - table[at])


def logistic_i16(value: int, table: Ints) -> int:
    magnitude = abs(value)
    upper = _interpolate(table, magnitude, 9) if magnitude >> 9 < _LAST_ENTRY else 0x7FFF << 10
    return (upper + 512 if value >= 0 else (1 << 25) - upper + 511) >> 10


def tanh_i16(value: int, table: Ints) -> int:
    magnitude = abs(value)
    upper = _interpolate(table, magnitude, 8) if magnitude >> 8 < _LAST_ENTRY else 0xFFFF << 8
    return (upper - (1 << 23) + 128 if value >= 0 else (1 << 23) - upper + 127) >> 8


class Sigmoid(Step):
    source: Ints
    table: Ints
    target: Ints
    multiplier: int
    places: int
    is_tanh: int


def sigmoid(step: Sigmoid) -> None:
    half = (1 << step.places) >> 1
    for row in range(step.row_start, step.row_end):
        value = (step.source[row] * step.multiplier + half) >> step.places
        step.target[row] = tanh_i16(value, step.table) if step.is_tanh else logistic_i16(value, step.table)
