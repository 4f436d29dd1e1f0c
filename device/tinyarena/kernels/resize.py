"""Bilinear resizing. A row is a row of output pixels, and a channel is one of its pixels."""

from .subset import Ints, Step, Values, bits_to_float, f32, float32, int32, int64

WEIGHT_BITS = 10

# Words of an entry in the tables of rows and columns
_BEFORE = 0  # the offsets of the two neighbours in the source
_AFTER = 1
_WEIGHT = 2  # of the second neighbour: Q10, or the bits of a float32
_ENTRY_WORDS = 3


class Resize(Step):
    source: Values
    target: Values
    rows: Ints
    columns: Ints
    height: int  # of the target
    width: int
    depth: int
    image_size: int  # of the source


def _neighbouring_rows(step: Resize, row: int) -> tuple[int, int, int]:
    image = row // step.height
    entry = (row - image * step.height) * _ENTRY_WORDS
    start = image * step.image_size
    return start + step.rows[entry + _BEFORE], start + step.rows[entry + _AFTER], step.rows[entry + _WEIGHT]


def resize_integers(step: Resize) -> None:
    source = step.source
    for row in range(step.row_start, step.row_end):
        top, bottom, down = _neighbouring_rows(step, row)
        for column in range(step.channel_start, step.channel_end):
            left = step.columns[column * _ENTRY_WORDS + _BEFORE]
            right = step.columns[column * _ENTRY_WORDS + _AFTER]
            across = step.columns[column * _ENTRY_WORDS + _WEIGHT]
            back = (1 << WEIGHT_BITS) - across
            start = (row * step.width + column) * step.depth
            for at in range(step.depth):
                upper = source[top + left + at] * back + source[top + right + at] * across
                lower = source[bottom + left + at] * back + source[bottom + right + at] * across
                total = (int64(upper) << WEIGHT_BITS) + int64(lower - upper) * down
                # Halves are rounded away from zero.
                halves = int32((total + (total >> 63)) >> (2 * WEIGHT_BITS - 1))
                step.target[start + at] = (halves + 1) >> 1


def _blend(step: Resize, top: int, bottom: int, down: float32, column: int) -> float32:
    """The order of the operations is the reference's, since it decides how bytes are rounded."""
    left = step.columns[column * _ENTRY_WORDS + _BEFORE]
    right = step.columns[column * _ENTRY_WORDS + _AFTER]
    across = bits_to_float(step.columns[column * _ENTRY_WORDS + _WEIGHT])
    up = f32(1.0 - down)
    back = f32(1.0 - across)
    total = f32(f32(f32(step.source[top + left]) * up) * back)
    total = f32(total + f32(f32(f32(step.source[bottom + left]) * down) * back))
    total = f32(total + f32(f32(f32(step.source[top + right]) * up) * across))
    return f32(total + f32(f32(f32(step.source[bottom + right]) * down) * across))


def resize_floats(step: Resize) -> None:
    for row in range(step.row_start, step.row_end):
        top, bottom, down = _neighbouring_rows(step, row)
        for column in range(step.channel_start, step.channel_end):
            start = (row * step.width + column) * step.depth
            for at in range(step.depth):
                step.target[start + at] = _blend(step, top + at, bottom + at, bits_to_float(down), column)


def resize_bytes(step: Resize) -> None:
    """Legacy uint8, which LiteRT blends as floats."""
    for row in range(step.row_start, step.row_end):
        top, bottom, down = _neighbouring_rows(step, row)
        for column in range(step.channel_start, step.channel_end):
            start = (row * step.width + column) * step.depth
            for at in range(step.depth):
                value = _blend(step, top + at, bottom + at, bits_to_float(down), column)
                step.target[start + at] = int32(f32(value + 0.5))
