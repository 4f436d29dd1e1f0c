"""The steps before and after the transform, for the spectra of a window of readings."""

from .levels import STORED_NOTHING
from .subset import Floats, Ints, Step, bits_to_float, divide_f32, f32, float32, float_to_bits, int32, sqrt_f32

FULL_SCALE_BITS = 29
_LOG10_OF_STEP = bits_to_float(0x3A1A209B)  # of a stored level: log10(2) / 512


class Centring(Step):
    """A row is one channel."""

    source: Floats
    samples: Ints
    exponents: Ints
    deviations: Floats
    length: int


class Powers(Step):
    """A row is one channel."""

    levels: Ints
    exponents: Ints
    deviations: Floats
    target: Floats
    bands: int
    floor: float32


def centre(step: Centring) -> None:
    """Take the mean away, and make integers of what is left. A channel with no finite size becomes silence."""
    source = step.source
    for row in range(step.row_start, step.row_end):
        first = row * step.length
        origin = source[first]  # without it, gravity would swamp a faint vibration in the sum's rounding
        total = 0.0
        for at in range(first, first + step.length):
            total = f32(total + f32(source[at] - origin))
        mean = divide_f32(total, f32(step.length))
        squares = 0.0
        for at in range(first, first + step.length):
            value = f32(f32(source[at] - origin) - mean)
            squares = f32(squares + f32(value * value))
        step.deviations[row] = sqrt_f32(divide_f32(squares, f32(step.length)))
        exponent = (float_to_bits(squares) >> 23 & 0xFF) - 125 >> 1  # no value reaches 2 to this power
        step.exponents[row] = exponent
        scale = bits_to_float(127 + FULL_SCALE_BITS - exponent << 23)
        for at in range(first, first + step.length):
            step.samples[at] = int32(f32(f32(f32(source[at] - origin) - mean) * scale)) if exponent < 65 else 0


def log_powers(step: Powers) -> None:
    for row in range(step.row_start, step.row_end):
        first = row * (step.bands + 1)
        step.target[first] = step.deviations[row]
        for band in range(step.bands):
            level = step.levels[first + band]
            power = f32(f32(level + 1024 * step.exponents[row]) * _LOG10_OF_STEP)
            step.target[first + 1 + band] = step.floor if level == STORED_NOTHING else max(power, step.floor)
