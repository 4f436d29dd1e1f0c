"""Turns frames of band levels into a detector's input, as a library would turn a clip of that length.

Some features depend on the whole window: decibels within a range of its peak, or samples divided by theirs. The levels
are then kept, and a frame is finished again only if a change of those peaks alters it.
"""

from .fixed_point import clamp, scale_q31, shift_left_saturating
from .levels import NOTHING, ONE, STORED_NOTHING, STORED_SHIFT, level_of, level_of_shares, mantissa_below, share_below
from .listening import FEATURES, FRAMES, OLDEST_FRAME, count_frame, deliver_frames
from .subset import Ints, bits_to_float, f32, float_to_bits, int32, int64, leading_zeros

ATTACHMENT = "features 1"
MATRIX_ATTACHMENT = "features 1/matrix"  # int16, features by bands

# Words of the settings.
LEVELS_BYTES = 0
MEMORY_BYTES = 1
BANDS = 2
KEEPS_LEVELS = 3
PEAK_POWER = 4  # if the samples are divided by their peak: the spectrum's exponent, in 128ths
FLOOR = 5  # this and the next two are levels
ADDEND = 6
RANGE = 7
IS_RELATIVE = 8  # to the window's highest level
FORM = 9
LOWEST = 10  # of an element; both are 0 for floats
HIGHEST = 11
MAP_STRIDE = 12  # 0 if all features share one map
MAPS = 13  # from here on

# Forms, and how many bits after the point their values have.
LINEAR = 0
LOGARITHMS = 1
MATRIX = 2
VALUE_BITS = 22
MATRIX_VALUE_BITS = 14

# Words of a map, which makes an element of a value. For floats, the multiplier and the bias are a float's bits.
MULTIPLIER = 0
SHIFT = 1
BIAS = 2
ROW_SUM = 3  # of the matrix
MAP_WORDS = 4
STEP_BITS = 12  # after the point, in a step of the input
MOST_STEPS = 1 << 29

# The memory has a word for each band, and then these for each frame.
TOP = 0  # its highest stored level
BOTTOM = 1
GAIN = 2  # it was last finished with this and the next two
CUT = 3
REFERENCE = 4
FRAME_WORDS = 5


def _level(settings: Ints, stored: int, gain: int) -> int:
    level = max(NOTHING if stored == STORED_NOTHING else (stored << STORED_SHIFT) + gain, settings[FLOOR])
    addend = settings[ADDEND]
    distance = abs(level - addend)
    if addend == NOTHING or distance >= 16 * ONE:
        return max(level, addend)
    return level_of_shares(max(level, addend), 4 * ONE + share_below(distance))


def _element(settings: Ints, at: int, value: int, places: int) -> int:
    """For value / 2**places."""
    if settings[LOWEST] == settings[HIGHEST]:
        real = f32(f32(value) * bits_to_float(127 - places << 23))
        scaled = f32(real * bits_to_float(settings[at + MULTIPLIER]))
        return float_to_bits(f32(scaled + bits_to_float(settings[at + BIAS])))
    steps = scale_q31(value, settings[at + MULTIPLIER])
    places += settings[at + SHIFT]
    steps = steps >> min(places, 31) if places >= 0 else shift_left_saturating(steps, min(-places, 30))
    steps = clamp(steps, -2 * MOST_STEPS, 2 * MOST_STEPS) + settings[at + BIAS]
    return clamp(steps + (1 << STEP_BITS - 1) >> STEP_BITS, settings[LOWEST], settings[HIGHEST])


def _multiply(settings: Ints, matrix: Ints, values: Ints, ring: Ints, first: int, features: int) -> None:
    """The values less their least are cut to 16 bits, so that the products need only 32."""
    bands = settings[BANDS]
    least = values[0]
    most = least
    for band in range(bands):
        least = min(least, values[band])
        most = max(most, values[band])
    excess = max(16 - leading_zeros(most - least), 0)
    for band in range(bands):
        values[band] = values[band] - least >> excess
    for feature in range(features):
        at = MAPS + feature * settings[MAP_STRIDE]
        total = 0
        for band in range(bands):
            total += values[band] * matrix[feature * bands + band] >> 9
        whole = int64(total) * (512 << excess) + int64(least) * settings[at + ROW_SUM]
        ring[first + feature] = _element(settings, at, int32(whole >> 31 - MATRIX_VALUE_BITS), MATRIX_VALUE_BITS)


def _finish(settings: Ints, matrix: Ints, values: Ints, ring: Ints, first: int, features: int) -> None:
    if settings[FORM] == MATRIX:
        _multiply(settings, matrix, values, ring, first, features)
        return
    for feature in range(features):
        level = values[feature]
        value, places = level << VALUE_BITS - 16, VALUE_BITS
        if settings[FORM] == LINEAR:
            value, places = mantissa_below(-level) << 13, 29 + (-level >> 16)
            if places > 126:
                value, places = 0, 0
        ring[first + feature] = _element(settings, MAPS + feature * settings[MAP_STRIDE], value, places)


def _refresh(state: Ints, settings: Ints, matrix: Ints, levels: Ints, memory: Ints, ring: Ints) -> None:
    bands = settings[BANDS]
    top = STORED_NOTHING
    peak = 1
    for slot in range(state[FRAMES]):
        top = max(top, memory[bands + slot * FRAME_WORDS + TOP])
        peak = max(peak, levels[slot * (bands + 1) + bands])
    gain = (15 * ONE - level_of(peak)) * settings[PEAK_POWER] >> 7
    top = _level(settings, top, gain)
    reference = top if settings[IS_RELATIVE] else 0
    for slot in range(state[FRAMES]):
        at = bands + slot * FRAME_WORDS
        cut = max(top - settings[RANGE], _level(settings, memory[at + BOTTOM], gain) - 1)
        if memory[at + GAIN] != gain or memory[at + CUT] != cut or memory[at + REFERENCE] != reference:
            memory[at + GAIN] = gain
            memory[at + CUT] = cut
            memory[at + REFERENCE] = reference
            for band in range(bands):
                memory[band] = max(_level(settings, levels[slot * (bands + 1) + band], gain), cut) - reference
            _finish(settings, matrix, memory, ring, slot * state[FEATURES], state[FEATURES])


def add_levels(
    state: Ints, settings: Ints, matrix: Ints, frame: Ints, levels: Ints, memory: Ints, ring: Ints, target: Ints
) -> int:
    """As `listening.add_frame`, for a frame of stored levels that ends with its samples' peak."""
    bands = settings[BANDS]
    slot = state[OLDEST_FRAME]
    if settings[KEEPS_LEVELS]:
        top = frame[0]
        bottom = top
        for band in range(bands):
            top = max(top, frame[band])
            bottom = min(bottom, frame[band])
        for band in range(bands + 1):
            levels[slot * (bands + 1) + band] = frame[band]
        at = bands + slot * FRAME_WORDS
        memory[at + TOP] = top
        memory[at + BOTTOM] = bottom
        memory[at + GAIN] = -1  # which no window has
    else:
        for band in range(bands):
            memory[band] = _level(settings, frame[band], 0)
        _finish(settings, matrix, memory, ring, slot * state[FEATURES], state[FEATURES])
    if not count_frame(state):
        return 0
    if settings[KEEPS_LEVELS]:
        _refresh(state, settings, matrix, levels, memory, ring)
    deliver_frames(state, ring, target)
    return 1
