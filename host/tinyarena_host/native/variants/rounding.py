"""Requantisation specialised on what the host knows of a layer's shifts, sums and limits."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.convolution import Convolution
from tinyarena.kernels.fixed_point import clamp, requantise, scale_q31
from tinyarena.kernels.subset import Ints, int32, int64, wrap_i32

from ...graph import Array
from ...program.steps import Constant, Step
from ..intrinsics import inline, noinline

# How a layer's sums become outputs.
GENERAL = 0  # by the plain kernel's arithmetic
SIGNED = 1  # every channel shifts right by two places or more, and no sum comes near 2**31
RECTIFIED = 2  # likewise, and what is below zero is clamped, so it does not matter how it is rounded

USUAL_SHIFT = -2  # or less
_LARGEST_SUM = 2**31 - 2**16


def _records(step: Step) -> Array:
    constant = step.view("words").storage
    assert isinstance(constant, Constant)
    return np.frombuffer(constant.data, np.int32).reshape(step.channels, -1)


def has_odd_shifts(step: Step) -> bool:
    return bool(_records(step)[:, -1].max() > USUAL_SHIFT)


def rounding_of(step: Step) -> int:
    """For a convolution's channels, leaving aside any with odd shifts."""
    records = _records(step)
    reach = np.abs(records[:, 0].astype(np.int64)) + 128 * 128 * 4 * (records.shape[1] - 3)
    is_usual = records[:, -2].min() >= 2**30 and reach.max() < _LARGEST_SUM and step.view("target").dtype == np.int8
    return usual_rounding(step) if is_usual else GENERAL


def usual_rounding(step: Step) -> int:
    return RECTIFIED if step.number("low") >= step.number("output_zero_point") else SIGNED


@inline
def scale_by_high_word(total: int, multiplier: int) -> int:
    """`scale_q31` for a multiplier of at least 2**30, whose double is negative as an int32. This is one SMMLAR."""
    return wrap_i32(total + int32((int64(total) * wrap_i32(multiplier << 1) + 0x80000000) >> 32))


@inline
def usual_output(total: int, multiplier: int, shift: int, zero_point: int, rounding: int, narrow_cpu: int) -> int:
    """Not yet clamped. `narrow_cpu` has no high multiply."""
    scaled = scale_q31(total, multiplier) if narrow_cpu else scale_by_high_word(total, multiplier)
    if rounding == SIGNED:
        scaled += scaled >> 31
    return ((scaled >> ~shift) + (2 * zero_point + 1)) >> 1


@noinline
def general_output(step: Convolution, total: int, record_end: Ints) -> int:
    """`record_end` points at the channel's multiplier and shift."""
    value = wrap_i32(requantise(total, record_end[0], record_end[1]) + step.output_zero_point)
    return clamp(value, step.low, step.high)
