"""Convolution in int8. Dense and depthwise layers are special cases of it."""

from .fixed_point import clamp, requantise
from .subset import Ints, wrap_i32
from .window import Window, window_corner


class Convolution(Window):
    """Each output channel has a record: an int32 bias, its weights padded to whole words, a multiplier and a shift.

    The bias holds the input's zero point times the sum of the weights, so the padding reads as that zero point.
    """

    weights: Ints  # the records as bytes
    words: Ints  # the same records as int32
    record_words: int
    group_inputs: int  # the input channels that each output channel reads: all of them, or 1 in a depthwise layer
    group_outputs: int  # the output channels that read the same ones
    input_zero_point: int
    output_zero_point: int
    low: int
    high: int


def _weighted_sum(step: Convolution, first_input: int, top: int, left: int, weight: int) -> int:
    source = step.source
    weights = step.weights
    depth = step.group_inputs
    total = 0
    for y in range(top, top + step.filter_height * step.dilation_y, step.dilation_y):
        for x in range(left, left + step.filter_width * step.dilation_x, step.dilation_x):
            if 0 <= y < step.in_height and 0 <= x < step.in_width:
                to_input = first_input + (y * step.in_width + x) * step.in_channels - weight
                for at in range(weight, weight + depth):
                    total += source[at + to_input] * weights[at]
            else:
                for at in range(weight, weight + depth):
                    total += step.input_zero_point * weights[at]
            weight += depth
    return total


def convolve(step: Convolution) -> None:
    words = step.words
    for row in range(step.row_start, step.row_end):
        image, top, left = window_corner(step, row)
        record = 0
        for channel in range(step.channel_start, step.channel_end):
            first_input = image * step.in_channels + channel // step.group_outputs * step.group_inputs
            total = wrap_i32(words[record] + _weighted_sum(step, first_input, top, left, 4 * record + 4))
            record += step.record_words
            value = wrap_i32(requantise(total, words[record - 2], words[record - 1]) + step.output_zero_point)
            step.target[row * step.out_channels + channel] = clamp(value, step.low, step.high)
