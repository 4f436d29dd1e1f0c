"""Helper functions that convert between real numbers and a tensor's own type.

A source buffer is passed once for each type that it may have, and `kind` says which is meant.
"""

from .fixed_point import clamp
from .subset import Floats, Ints, bits_to_float, divide_f32, f32, float32, int32

# Words of the settings.
SCALE = 0
ZERO_POINT = 1
LOW = 2
HIGH = 3

COPY_HELPER = "convert.copy_bytes:B-B--"

_LARGEST = 2147483520.0  # the last float32 that int32 holds


def _source_value(floats: Floats, unsigned: Ints, signed: Ints, shorts: Ints, kind: int, index: int) -> float32:
    if kind == 0:
        return floats[index]
    return f32(unsigned[index] if kind == 1 else signed[index] if kind == 2 else shorts[index])


def _nearest(value: float32) -> int:
    """Halves go away from zero, and a NaN to zero."""
    if value != value:
        return 0
    value = min(max(value, -_LARGEST), _LARGEST)
    whole = int32(value)
    rest = f32(value - f32(whole))
    return whole + 1 if rest >= 0.5 else whole - 1 if rest <= -0.5 else whole


def to_integers(
    floats: Floats,
    unsigned: Ints,
    signed: Ints,
    shorts: Ints,
    kind: int,
    count: int,
    target: Ints,
    start: int,
    settings: Ints,
) -> None:
    scale = bits_to_float(settings[SCALE])
    zero_point = settings[ZERO_POINT]
    for index in range(count):
        steps = _nearest(divide_f32(_source_value(floats, unsigned, signed, shorts, kind, index), scale))
        target[start + index] = clamp(steps, settings[LOW] - zero_point, settings[HIGH] - zero_point) + zero_point


def to_floats(
    floats: Floats,
    unsigned: Ints,
    signed: Ints,
    shorts: Ints,
    kind: int,
    count: int,
    target: Floats,
    start: int,
    settings: Ints,
) -> None:
    for index in range(count):
        target[start + index] = _source_value(floats, unsigned, signed, shorts, kind, index)


def from_integers(source: Ints, target: Floats, count: int, settings: Ints) -> None:
    scale = bits_to_float(settings[SCALE])
    for index in range(count):
        target[index] = f32(f32(source[index] - settings[ZERO_POINT]) * scale)


def copy_bytes(source: Ints, start: int, target: Ints, at: int, count: int) -> None:
    """Python would allocate slices for this. It goes upwards, so it can also move bytes down within one buffer."""
    for index in range(count):
        target[at + index] = source[start + index]
