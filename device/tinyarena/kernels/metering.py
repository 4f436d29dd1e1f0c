"""Measures the sound that a listener hears. Totals are kept for the second under way, and for the one before it."""

from .subset import Ints, int32, int64

ATTACHMENT = "meter 1"

# Words of the meter.
SPENT = 0  # microseconds
HEARD = 1  # samples, with any between two windows
MEASURED = 2
CLIPPED = 3
LOWEST = 4
HIGHEST = 5
SQUARES_LOW = 6
SQUARES_HIGH = 7
TOTALS = 8  # the words so far come again, for the second before
RATE = 16
WINDOW = 17
HOP = 18
WORDS = 19

LOW_BITS = 24
FULL_SCALE = 32768


def measure(meter: Ints, window: Ints) -> None:
    """Count the samples that are new in this window."""
    if meter[HEARD] >= meter[RATE]:
        for at in range(TOTALS):
            meter[TOTALS + at] = meter[at]
            meter[at] = 0
    end = meter[WINDOW]
    count = min(meter[HOP], end)
    lowest = meter[LOWEST] if meter[HEARD] else FULL_SCALE
    highest = meter[HIGHEST] if meter[HEARD] else -FULL_SCALE
    squares = int64(meter[SQUARES_LOW])
    for at in range(end - count, end):
        sample = window[at]
        lowest = min(lowest, sample)
        highest = max(highest, sample)
        square = sample * sample
        squares += square
        if square >= (FULL_SCALE - 1) * (FULL_SCALE - 1):
            meter[CLIPPED] += 1
    meter[HEARD] += meter[HOP]
    meter[MEASURED] += count
    meter[LOWEST] = lowest
    meter[HIGHEST] = highest
    meter[SQUARES_LOW] = int32(squares & (1 << LOW_BITS) - 1)
    meter[SQUARES_HIGH] += int32(squares >> LOW_BITS)
