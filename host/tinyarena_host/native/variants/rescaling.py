"""`requantise` and a zero point in fewer instructions, for a normal multiplier and a value well within a word."""

from __future__ import annotations

from tinyarena.kernels.fixed_point import scale_q31
from tinyarena.kernels.subset import wrap_i32

from ..intrinsics import inline
from .rounding import scale_by_high_word


def is_normal(multiplier: int) -> bool:
    return multiplier >= 2**30


@inline
def _scale(value: int, multiplier: int, narrow_cpu: int) -> int:
    return scale_q31(value, multiplier) if narrow_cpu else scale_by_high_word(value, multiplier)


@inline
def rescale_right(value: int, multiplier: int, shift: int, zero_point: int, is_rectified: int, narrow_cpu: int) -> int:
    """For a shift below zero. If `is_rectified`, it does not matter how a value below zero is rounded."""
    scaled = _scale(value, multiplier, narrow_cpu)
    if not is_rectified:
        scaled += scaled >> 31
    return (scaled >> ~shift) + (2 * zero_point + 1) >> 1


@inline
def rescale_any(value: int, multiplier: int, shift: int, zero_point: int, narrow_cpu: int) -> int:
    if shift < 0:
        return rescale_right(value, multiplier, shift, zero_point, 0, narrow_cpu)
    return _scale(wrap_i32(value << shift), multiplier, narrow_cpu) + zero_point
