"""Functions of one integer value."""

from .fixed_point import clamp, requantise
from .subset import Ints, Step, wrap_i16, wrap_i32


class LookUp(Step):
    source: Ints
    table: Ints
    target: Ints


def look_up(step: LookUp) -> None:
    """Any function of a byte."""
    source = step.source
    table = step.table
    target = step.target
    for row in range(step.row_start, step.row_end):
        target[row] = table[source[row]]


def interpolate(table: Ints, value: int) -> int:
    """A smooth function of an int16, from 513 evenly spaced values."""
    at = 256 + (value >> 7)
    base = table[at]
    return wrap_i16(base + (((table[at + 1] - base) * (value & 127) + 64) >> 7))


def look_up_between(step: LookUp) -> None:
    for row in range(step.row_start, step.row_end):
        step.target[row] = interpolate(step.table, step.source[row])


class Rescale(Step):
    """A change of scale, with a slope of its own below the zero point: also ReLU, leaky ReLU and the absolute value."""

    source: Ints
    target: Ints
    input_zero_point: int
    multiplier: int
    shift: int
    negative_multiplier: int
    negative_shift: int
    negative_sign: int  # applied after rounding
    output_zero_point: int
    low: int
    high: int


def rescale(step: Rescale) -> None:
    for row in range(step.row_start, step.row_end):
        value = wrap_i32(step.source[row] - step.input_zero_point)
        if value >= 0:
            value = requantise(value, step.multiplier, step.shift)
        else:
            value = wrap_i32(requantise(value, step.negative_multiplier, step.negative_shift) * step.negative_sign)
        step.target[row] = clamp(wrap_i32(value + step.output_zero_point), step.low, step.high)
