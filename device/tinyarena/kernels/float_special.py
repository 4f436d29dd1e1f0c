"""Rarer functions of one float32 value, kept apart so that other models need not load them."""

from .float_math import INFINITY, NAN, exp_f32, logistic_f32, multiply_add
from .subset import (
    Floats,
    Step,
    bits_to_float,
    divide_f32,
    f32,
    float32,
    float_to_bits,
    int32,
    int64,
    wrap_i32,
    wrap_i64,
)

SIN = 0
COS = 1
GELU = 2
GELU_BY_TANH = 3

_Q24_UNIT = bits_to_float(0x33800000)  # 2**-24
_QUARTER_TURN_UNIT = bits_to_float(0x33C90FDB)  # pi / 2 * 2**-24
_DAMPING = bits_to_float(0x3E6D3389)  # 0.2316419
_TAIL_TERM1 = bits_to_float(0x3EA385FA)  # 0.319381530
_TAIL_TERM2 = -bits_to_float(0x3EB68F87)  # -0.356563782
_TAIL_TERM3 = bits_to_float(0x3FE40778)  # 1.781477937
_TAIL_TERM4 = -bits_to_float(0x3FE91EEA)  # -1.821255978
_TAIL_TERM5 = bits_to_float(0x3FAA466F)  # 1.330274429
_PEAK_DENSITY = bits_to_float(0x3ECC422A)  # 1 / sqrt(2 pi)
_GELU_LINEAR = bits_to_float(0x3FCC422A)  # sqrt(8 / pi)
_GELU_CUBIC = bits_to_float(0x3D922279)  # 0.044715 times that


class MapSpecial(Step):
    source: Floats
    target: Floats
    operation: int


def _turn_bits(index: int) -> int64:
    """Sixteen bits of 1 / (2 pi). Index 0 is the first group after the binary point."""
    if index < 0:
        return 0
    group = int64(0x28BE60DB9391) if index < 3 else int64(0x054A7F09D5F4)
    if index >= 6:
        group = int64(0x7D4D377036D8) if index < 9 else int64(0xA5664F10E410)
    return (group >> (32 - 16 * (index % 3))) & 0xFFFF


def _turns(angle: float32) -> int64:
    """The fraction of angle / (2 pi) in Q64, for a positive angle of any size: Payne and Hanek's reduction."""
    bits = float_to_bits(angle)
    exponent = (bits >> 23) - 150
    # The bits of 1 / (2 pi) before this window only add whole turns.
    first = exponent >> 4
    window = int64(0)
    for index in range(first, first + 4):
        window = wrap_i64(window << 16) | _turn_bits(index)
    window = wrap_i64(window << (exponent & 15)) | (_turn_bits(first + 4) >> (16 - (exponent & 15)))
    return wrap_i64(window * ((bits & 0x7FFFFF) | 0x800000))


def _sine(angle: float32, quarters: int) -> float32:
    """sin(angle + quarters * pi / 2) for an angle of at least zero."""
    if not angle < INFINITY:
        return NAN
    if angle > 0.75:
        turns = _turns(angle)
        quarters += (int32(turns >> 61) + 1) >> 1
        rest = wrap_i64(turns << 2)
        fraction = multiply_add(f32(wrap_i32(rest >> 16) & 0xFFFFFF), _Q24_UNIT, f32(int32(rest >> 40)))
        angle = f32(fraction * _QUARTER_TURN_UNIT)
    # Taylor's series by Horner's rule: the even powers for a cosine, else the odd ones.
    square = f32(angle * angle)
    series = f32(1.0)
    power = 10 if quarters & 1 else 9
    while power > 1:
        series = f32(1.0 - divide_f32(f32(square * series), f32(power * (power - 1))))
        power -= 2
    if not quarters & 1:
        series = f32(series * angle)
    return -series if quarters & 2 else series


def _normal_distribution(value: float32) -> float32:
    """Within 3e-7, by Zelen and Severo's approximation."""
    damped = divide_f32(1.0, multiply_add(abs(value), _DAMPING, 1.0))
    series = multiply_add(damped, _TAIL_TERM5, _TAIL_TERM4)
    series = multiply_add(damped, series, _TAIL_TERM3)
    series = multiply_add(damped, series, _TAIL_TERM2)
    series = multiply_add(damped, series, _TAIL_TERM1)
    density = f32(exp_f32(f32(f32(value * value) * -0.5)) * _PEAK_DENSITY)
    tail = f32(f32(series * damped) * density)
    return tail if value < 0.0 else f32(1.0 - tail)


def map_special(step: MapSpecial) -> None:
    for row in range(step.row_start, step.row_end):
        value = step.source[row]
        if step.operation == SIN:
            value = _sine(abs(value), 2 if value < 0.0 else 0)
        elif step.operation == COS:
            value = _sine(abs(value), 1)
        elif step.operation == GELU:
            value = f32(value * _normal_distribution(value))
        else:
            # (1 + tanh(y)) / 2 is logistic(2 y), which loses no digits for negative values.
            factor = multiply_add(f32(value * value), _GELU_CUBIC, _GELU_LINEAR)
            value = f32(value * logistic_f32(f32(value * factor)))
        step.target[row] = value
