"""Pooling in float32. Taps in the padding do not count."""

from .pooling import covered_taps
from .subset import divide_f32, f32, float32, sqrt_f32
from .window import Window

LARGEST = 0
MEAN = 1
ROOT_MEAN_SQUARE = 2


class FloatPool(Window):
    measure: int
    low: float32
    high: float32


def pool_floats(step: FloatPool) -> None:
    depth = step.in_channels
    line = step.in_width * depth
    for row in range(step.row_start, step.row_end):
        first, height, width = covered_taps(step, row)
        for channel in range(step.channel_start, step.channel_end):
            result: float32 = step.low if step.measure == LARGEST else 0.0
            for start in range(first + channel, first + channel + height * line, line):
                for at in range(start, start + width * depth, depth):
                    value = step.source[at]
                    if step.measure == LARGEST:
                        result = max(result, value)
                    else:
                        result = f32(result + (value if step.measure == MEAN else f32(value * value)))
            if step.measure != LARGEST:
                result = divide_f32(result, f32(max(height * width, 1)))
            if step.measure == ROOT_MEAN_SQUARE:
                result = sqrt_f32(result)
            step.target[row * depth + channel] = min(max(result, step.low), step.high)
