"""Normalises readings into a ring, and copies windows out of it.

Only `add_readings` changes ADDED, and only `load_window` changes DUE, so a timer's callback may add a reading at any
moment, on either engine.
"""

from .subset import Floats, Ints, bits_to_float, divide_f32, f32, float32, float_to_bits, int32, wrap_i16, wrap_i32

ATTACHMENT = "motion 1"
SPECTRA = "spectra"  # the nested model, if any, that stands between a window and the input

# Words of the settings, which the arena holds. A float is held as its bits.
LENGTH = 0  # readings in a window
WIDTH = 1  # values in a reading
HOP = 2
TIME_STRIDE = 3  # in the input tensor
CHANNEL_STRIDE = 4
SCALE = 5  # 0 for a float input
ZERO_POINT = 6
LOWEST = 7
HIGHEST = 8
NORM_STRIDE = 9  # 0 if all channels share one pair
NORMS = 10  # from here on, pairs of mean and standard deviation

# Words of the state. Readings are counted modulo PERIOD, a multiple of CAPACITY.
CAPACITY = 0  # of the ring, in readings
PERIOD = 1
ADDED = 2
DUE = 3  # the count at which the next window is complete
MISSED = 4
STATE_WORDS = 5

# Encodings of the source.
FLOAT32 = 0
INT16_LITTLE = 1
INT16_BIG = 2


def _decode(source: Ints, index: int, encoding: int, unit: float32) -> float32:
    """Byte by byte, since a driver's buffer may lie at any address."""
    if encoding == FLOAT32:
        at = index * 4
        return bits_to_float(source[at] | source[at + 1] << 8 | source[at + 2] << 16 | wrap_i32(source[at + 3] << 24))
    high = index * 2 + (1 if encoding == INT16_LITTLE else 0)
    return f32(f32(wrap_i16(source[high] << 8 | source[high ^ 1])) * unit)


def _element(settings: Ints, value: float32, channel: int) -> int:
    at = NORMS + channel * settings[NORM_STRIDE]
    normal = divide_f32(f32(value - bits_to_float(settings[at])), bits_to_float(settings[at + 1]))
    if settings[SCALE] == 0:
        return float_to_bits(normal)
    steps = divide_f32(normal, bits_to_float(settings[SCALE]))
    if steps != steps:
        return settings[ZERO_POINT]
    halves = int32(f32(min(max(steps, -131072.0), 131072.0) * 2.0))
    rounded = (halves + 1) >> 1 if halves > 0 else halves >> 1
    return min(max(rounded + settings[ZERO_POINT], settings[LOWEST]), settings[HIGHEST])


def add_readings(
    settings: Ints, state: Ints, units: Floats, source: Ints, ring: Ints, count: int, encoding: int
) -> None:
    """Append `count` readings. `units` says what one step of an int16 is worth, for each channel."""
    width = settings[WIDTH]
    for reading in range(count):
        slot = state[ADDED] % state[CAPACITY] * width
        for channel in range(width):
            value = _decode(source, reading * width + channel, encoding, units[channel])
            ring[slot + channel] = _element(settings, value, channel)
        state[ADDED] = (state[ADDED] + 1) % state[PERIOD]


def load_window(settings: Ints, state: Ints, ring: Ints, target: Ints) -> int:
    """Copy the oldest window that is complete and still whole, and return 1; or return 0 if there is none."""
    period = state[PERIOD]
    capacity = state[CAPACITY]
    hop = settings[HOP]
    waiting = (state[ADDED] + period - state[DUE]) % period
    if waiting >= period - hop - capacity:  # DUE lies ahead
        return 0
    overwritten = waiting + settings[LENGTH] - capacity
    if overwritten > 0:
        skipped = (overwritten + hop - 1) // hop
        state[MISSED] = (state[MISSED] + skipped) & 0x3FFFFFFF
        state[DUE] = (state[DUE] + skipped * hop) % period
        if skipped * hop > waiting:
            return 0
    slot = (state[DUE] + period - settings[LENGTH]) % capacity
    width = settings[WIDTH]
    for reading in range(settings[LENGTH]):
        at = reading * settings[TIME_STRIDE]
        for channel in range(width):
            target[at + channel * settings[CHANNEL_STRIDE]] = ring[slot * width + channel]
        slot = slot + 1 if slot + 1 < capacity else 0
    state[DUE] = (state[DUE] + hop) % period
    return 1


def copy_spectra(spectra: Ints, target: Ints, size: int) -> None:
    """Assigning to a slice would allocate."""
    for index in range(size):
        target[index] = spectra[index]
