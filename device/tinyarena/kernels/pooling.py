"""Pooling of integers. Taps in the padding do not count."""

from .fixed_point import clamp
from .window import Window, window_corner


class Pool(Window):
    low: int
    high: int


def covered_taps(step: Window, row: int) -> tuple[int, int, int]:
    """The index of the first input element under the filter, and the height and width of its part inside the image."""
    image, top, left = window_corner(step, row)
    height = min(top + step.filter_height, step.in_height) - max(top, 0)
    width = min(left + step.filter_width, step.in_width) - max(left, 0)
    return (image + max(top, 0) * step.in_width + max(left, 0)) * step.in_channels, height, width


def max_pool_pixel(step: Pool, row: int) -> None:
    source = step.source
    depth = step.in_channels
    line = step.in_width * depth
    first, height, width = covered_taps(step, row)
    for channel in range(step.channel_start, step.channel_end):
        largest = step.low
        for start in range(first + channel, first + channel + height * line, line):
            for at in range(start, start + width * depth, depth):
                largest = max(largest, source[at])
        step.target[row * depth + channel] = min(largest, step.high)


def max_pool(step: Pool) -> None:
    for row in range(step.row_start, step.row_end):
        max_pool_pixel(step, row)


def average_pool(step: Pool) -> None:
    source = step.source
    depth = step.in_channels
    line = step.in_width * depth
    for row in range(step.row_start, step.row_end):
        first, height, width = covered_taps(step, row)
        count = max(height * width, 1)
        for channel in range(step.channel_start, step.channel_end):
            total = 0
            for start in range(first + channel, first + channel + height * line, line):
                for at in range(start, start + width * depth, depth):
                    total += source[at]
            magnitude = (abs(total) + (count >> 1)) // count
            step.target[row * depth + channel] = clamp(magnitude if total > 0 else -magnitude, step.low, step.high)
