"""The angle of a point, from two broadcast float32 values."""

from .binary import Binary
from .float_math import multiply_add
from .subset import bits_to_float, divide_f32, f32, float32, float_to_bits
from .walk import locate

_PI = bits_to_float(0x40490FDB)
_TAN_SIXTEENTH_TURN = bits_to_float(0x3ED413CD)


class Angles(Binary):
    pass


def _angle(y: float32, x: float32) -> float32:
    """C's atan2. Symmetry brings the angle within a sixteenth of a turn, where Taylor's series is short."""
    if y != y or x != x:
        return f32(y + x)
    near = min(abs(y), abs(x))
    far = max(abs(y), abs(x))
    ratio = divide_f32(near, far) if near < far else f32(1.0 if far > 0.0 else 0.0)
    angle = f32(0.0)
    if ratio > _TAN_SIXTEENTH_TURN:
        ratio = divide_f32(f32(ratio - 1.0), f32(ratio + 1.0))
        angle = f32(_PI * 0.25)
    square = -f32(ratio * ratio)
    series = f32(0.0)
    power = 15
    while power > 0:
        series = multiply_add(series, square, divide_f32(1.0, f32(power)))
        power -= 2
    angle = multiply_add(series, ratio, angle)
    if abs(y) > abs(x):
        angle = f32(f32(_PI * 0.5) - angle)
    if float_to_bits(x) < 0:
        angle = f32(_PI - angle)
    return -angle if float_to_bits(y) < 0 else angle


def find_angles(step: Angles) -> None:
    for row in range(step.row_start, step.row_end):
        left_at, right_at = locate(step, row)
        for at in range(row * step.size4 + step.channel_start, row * step.size4 + step.channel_end):
            step.target[at] = _angle(step.left[left_at], step.right[right_at])
            left_at += step.first4
            right_at += step.second4
