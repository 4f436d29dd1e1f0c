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

# Words that choose a part: which of the input's rows to make, and the rows with which the two buffers begin.
FIRST_ROW = 10
ROW_END = 11
FRAME_TOP = 12
TARGET_TOP = 13
SETTINGS_WORDS = 14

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


def _pixel(frame: Ints, at: int, form: int) -> tuple[int, int, int]:
    """Red, green and blue of the colour pixel at byte `at`."""
    if form == RGB888:
        return frame[at], frame[at + 1], frame[at + 2]
    high = frame[at + 1 if form == RGB565_LITTLE else at]
    low = frame[at if form == RGB565_LITTLE else at + 1]
    # Repeating a field's top bits below it makes its largest value 255.
    return high & 0xF8 | high >> 5, (((high & 7) << 3 | low >> 5) * 65) >> 4, ((low & 31) * 33) >> 2


def _mean_grey(frame: Ints, start: int, row_bytes: int, taps: Ints, row: int, column: int) -> int:
    total = _HALF
    across = taps[column + COUNT]
    for down in range(taps[row + COUNT]):
        line = 0
        for tap in range(across):
            line += taps[column + WEIGHTS + tap] * frame[start + tap]
        total += taps[row + WEIGHTS + down] * line
        start += row_bytes
    return total >> _SHIFT


def _mean_colour(
    frame: Ints, start: int, row_bytes: int, taps: Ints, row: int, column: int, form: int
) -> tuple[int, int, int]:
    red = _HALF
    green = _HALF
    blue = _HALF
    across = taps[column + COUNT]
    for down in range(taps[row + COUNT]):
        row_weight = taps[row + WEIGHTS + down]
        at = start
        for tap in range(across):
            weight = row_weight * taps[column + WEIGHTS + tap]
            pixel_red, pixel_green, pixel_blue = _pixel(frame, at, form)
            red += weight * pixel_red
            green += weight * pixel_green
            blue += weight * pixel_blue
            at += 3 if form == RGB888 else 2
        start += row_bytes
    return red >> _SHIFT, green >> _SHIFT, blue >> _SHIFT


def _store_colour(settings: Ints, tables: Ints, target: Ints, at: int, red: int, green: int, blue: int) -> None:
    if settings[BLUE_FIRST]:
        red, blue = blue, red
    target[at] = tables[red]
    target[at + settings[CHANNEL_STRIDE]] = tables[settings[TABLE_STRIDE] + green]
    target[at + 2 * settings[CHANNEL_STRIDE]] = tables[2 * settings[TABLE_STRIDE] + blue]


def _convert_grey_row(settings: Ints, taps: Ints, frame: Ints, tables: Ints, target: Ints, at: int, row: int) -> None:
    row_bytes = settings[ROW_BYTES]
    row_start = (taps[row + FIRST] - settings[FRAME_TOP]) * row_bytes
    tap_words = settings[TAP_WORDS]
    is_grey = settings[CHANNELS] == 1
    is_one_row = taps[row + COUNT] == 1
    for column in range(0, settings[WIDTH] * tap_words, tap_words):
        start = row_start + taps[column + FIRST]
        if is_one_row and taps[column + COUNT] == 1:
            grey = frame[start]
        else:
            grey = _mean_grey(frame, start, row_bytes, taps, row, column)
        if is_grey:
            target[at] = tables[grey]
            at += 1
        else:
            _store_colour(settings, tables, target, at, grey, grey, grey)
            at += settings[PIXEL_STRIDE]


def _convert_colour_row(settings: Ints, taps: Ints, frame: Ints, tables: Ints, target: Ints, at: int, row: int) -> None:
    form = settings[FORMAT]
    row_bytes = settings[ROW_BYTES]
    row_start = (taps[row + FIRST] - settings[FRAME_TOP]) * row_bytes
    tap_words = settings[TAP_WORDS]
    for column in range(0, settings[WIDTH] * tap_words, tap_words):
        start = row_start + taps[column + FIRST] * (3 if form == RGB888 else 2)
        if taps[row + COUNT] == 1 and taps[column + COUNT] == 1:
            red, green, blue = _pixel(frame, start, form)
        else:
            red, green, blue = _mean_colour(frame, start, row_bytes, taps, row, column, form)
        if settings[CHANNELS] == 1:
            target[at] = tables[(19595 * red + 38470 * green + 7471 * blue + 0x8000) >> 16]  # BT.601 luma
        else:
            _store_colour(settings, tables, target, at, red, green, blue)
        at += settings[PIXEL_STRIDE]


def convert_frame(settings: Ints, taps: Ints, frame: Ints, tables: Ints, target: Ints) -> None:
    for index in range(settings[FIRST_ROW], settings[ROW_END]):
        at = (index - settings[TARGET_TOP]) * settings[WIDTH] * settings[PIXEL_STRIDE]
        row = (settings[WIDTH] + index) * settings[TAP_WORDS]
        if settings[FORMAT] == GREY:
            _convert_grey_row(settings, taps, frame, tables, target, at, row)
        else:
            _convert_colour_row(settings, taps, frame, tables, target, at, row)
