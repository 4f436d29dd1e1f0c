"""Common functions of one float32 value."""

from .float_math import exp_f32, expm1_f32, floor_f32, log_f32, logistic_f32, round_f32, tanh_f32
from .subset import Floats, Step, divide_f32, f32, float32, int32, sqrt_f32

CLAMP = 0  # between the two parameters
LOGISTIC = 1
TANH = 2
LEAKY_RELU = 3  # the first parameter is the slope
HARD_SWISH = 4
ELU = 5
EXP = 6
LOG = 7
SQRT = 8
RSQRT = 9
SQUARE = 10
ABS = 11
NEG = 12
SIGN = 13
FLOOR = 14
CEIL = 15
ROUND = 16


class MapFloats(Step):
    source: Floats
    target: Floats
    operation: int
    first_parameter: float32
    second_parameter: float32


def _round_to_even(value: float32) -> float32:
    away = round_f32(value)
    if abs(f32(away - value)) == 0.5 and int32(away) & 1:
        return f32(f32(value + value) - away)
    return away


def map_floats(step: MapFloats) -> None:
    operation = step.operation
    for row in range(step.row_start, step.row_end):
        value = step.source[row]
        if operation == CLAMP:
            value = min(max(value, step.first_parameter), step.second_parameter)
        elif operation == LOGISTIC:
            value = logistic_f32(value)
        elif operation == TANH:
            value = tanh_f32(value)
        elif operation == LEAKY_RELU:
            value = value if value > 0.0 else f32(value * step.first_parameter)
        elif operation == HARD_SWISH:
            value = divide_f32(f32(value * min(max(f32(value + 3.0), 0.0), 6.0)), 6.0)
        elif operation == ELU:
            value = expm1_f32(value) if value < 0.0 else value
        elif operation == EXP:
            value = exp_f32(value)
        elif operation == LOG:
            value = log_f32(value)
        elif operation == SQRT:
            value = sqrt_f32(value)
        elif operation == RSQRT:
            value = divide_f32(1.0, sqrt_f32(value))
        elif operation == SQUARE:
            value = f32(value * value)
        elif operation == ABS:
            value = abs(value)
        elif operation == NEG:
            value = -value
        elif operation == SIGN:
            value = 1.0 if value > 0.0 else -1.0 if value < 0.0 else 0.0
        elif operation == FLOOR:
            value = floor_f32(value)
        elif operation == CEIL:
            value = -floor_f32(-value)
        else:
            value = _round_to_even(value)
        step.target[row] = value
