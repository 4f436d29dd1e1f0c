"""Levels: logarithms to base 2, with 16 bits after the point. In 32 bits they span more than a float does."""

from .subset import int32, leading_zeros, uint32

ONE = 0x10000
NOTHING = -120 * ONE  # stands for the level of zero
STORED_SHIFT = 7  # an int16 holds a level less this many bits
STORED_NOTHING = -0x8000


def level_of(value: int) -> int:
    """Of a number above zero, to within 0.0001."""
    zeros = leading_zeros(value)
    fraction = uint32(value << zeros - 1 >> 14 & 0xFFFF)
    series = 6431 - (1520 * fraction >> 16)
    series = 13684 - (series * fraction >> 16)
    series = 23254 - (series * fraction >> 16)
    series = 47250 - (series * fraction >> 16)
    return (31 - zeros) * ONE + int32(series * fraction + 0x4000 >> 15)


def mantissa_below(distance: int) -> int:
    """2 to the power of minus the distance's fractional part, from a half to ONE."""
    fraction = uint32(distance & 0xFFFF)
    series = 3498 - (453 * fraction >> 16)
    series = 15699 - (series * fraction >> 16)
    series = 45422 - (series * fraction >> 16)
    return ONE - int32(series * fraction + 0x8000 >> 16)


def share_below(distance: int) -> int:
    """What a number is worth beside one whose level is `distance` higher, and which counts as 4 * ONE."""
    return mantissa_below(distance) << 2 >> (distance >> 16) if distance < 19 * ONE else 0


def level_of_shares(highest: int, shares: int) -> int:
    return highest + level_of(shares + 2) - 18 * ONE
