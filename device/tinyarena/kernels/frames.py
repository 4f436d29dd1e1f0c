"""Crops, resizes and quantises a camera's frame in one pass, in integers.

Each output pixel is a weighted mean of a block of the frame. The weights of each axis come from a table of taps.
"""

from .subset import Ints

ATTACHMENT = "frames 1"

# Words of the settings that describe the model's input. The arena holds them, followed by the pixel tables.
HEIGHT = 0
WIDTH = 1
CHANNELS = 2
PIXEL_STRIDE = 3
CHANNEL_STRIDE = 4
TABLE_STRIDE = 5  # 0 if all channels share one table
BLUE_FIRST = 6
MODEL_WORDS = 7

# Words that describe the frame.
FORMAT = 7
ROW_BYTES = 8
TAP_WORDS = 9
SETTINGS_WORDS = 10

GREY = 0
RGB565_LITTLE = 1
RGB565_BIG = 2
RGB888 = 3

# The taps hold a record of TAP_WORDS for each output column, then one for each output row.
FIRST = 0
COUNT = 1
WEIGHTS = 2
WEIGHT_BITS = 11  # a record's weights sum to 2**11, so that two axes times 255 fit 31 bits

_HALF = 1 << 21
_SHIFT = 22


def _sum_row(frame: Ints, start: int, taps: Ints, column: int, form: int) -> tuple[int, int, int]:
    """Red, green and blue of one output column's pixels in the row at `start`, weighted. Grey counts as green."""
    red = 0
    green = 0
    blue = 0
    first = column + WEIGHTS
    end = first + taps[column + COUNT]
    if form == GREY:
        at = start + taps[column + FIRST]
        for tap in range(first, end):
            green += taps[tap] * frame[at]
            at += 1
    elif form == RGB888:
        at = start + 3 * taps[column + FIRST]
        for tap in range(first, end):
            weight = taps[tap]
            red += weight * frame[at]
            green += weight * frame[at + 1]
            blue += weight * frame[at + 2]
            at += 3
    else:
        at = start + 2 * taps[column + FIRST] + (1 if form == RGB565_LITTLE else 0)
        for tap in range(first, end):
            weight = taps[tap]
            high = frame[at]
            low = frame[at ^ 1]
            # Repeating a field's top bits below it makes its largest value 255.
            red += weight * (high & 0xF8 | high >> 5)
            green += weight * ((((high & 7) << 3 | low >> 5) * 65) >> 4)
            blue += weight * (((low & 31) * 33) >> 2)
            at += 2
    return red, green, blue


def _mean_colour(settings: Ints, frame: Ints, taps: Ints, row: int, column: int) -> tuple[int, int, int]:
    red = _HALF
    green = _HALF
    blue = _HALF
    form = settings[FORMAT]
    row_bytes = settings[ROW_BYTES]
    start = taps[row + FIRST] * row_bytes
    for tap in range(row + WEIGHTS, row + WEIGHTS + taps[row + COUNT]):
        row_red, row_green, row_blue = _sum_row(frame, start, taps, column, form)
        red += taps[tap] * row_red
        green += taps[tap] * row_green
        blue += taps[tap] * row_blue
        start += row_bytes
    if form == GREY:
        return green >> _SHIFT, green >> _SHIFT, green >> _SHIFT
    return red >> _SHIFT, green >> _SHIFT, blue >> _SHIFT


def convert_frame(settings: Ints, taps: Ints, frame: Ints, tables: Ints, target: Ints) -> None:
    tap_words = settings[TAP_WORDS]
    columns_end = settings[WIDTH] * tap_words
    at = 0
    for row in range(columns_end, columns_end + settings[HEIGHT] * tap_words, tap_words):
        for column in range(0, columns_end, tap_words):
            red, green, blue = _mean_colour(settings, frame, taps, row, column)
            if settings[CHANNELS] == 1:
                target[at] = tables[(19595 * red + 38470 * green + 7471 * blue + 0x8000) >> 16]  # BT.601 luma
            else:
                if settings[BLUE_FIRST]:
                    red, blue = blue, red
                target[at] = tables[red]
                target[at + settings[CHANNEL_STRIDE]] = tables[settings[TABLE_STRIDE] + green]
                target[at + 2 * settings[CHANNEL_STRIDE]] = tables[2 * settings[TABLE_STRIDE] + blue]
            at += settings[PIXEL_STRIDE]
