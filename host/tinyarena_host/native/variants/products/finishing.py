"""From bare sums to outputs, by the shortest arithmetic that the host can prove to be exact for the layer."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.integer_products import ONCE_HALVES_UP, TWICE, IntegerProducts, rescale_sum
from tinyarena.kernels.subset import Ints, int32, int64, wrap_i32, wrap_i64, wrap_u32

from ....program.steps import Step
from ...intrinsics import advance, as_int32, inline, noinline, unrolled
from ...target import Target
from ..limits import integer_limits
from ..registry import geometry_of
from ..rescaling import rescale_any, rescale_right
from .pixels import Pixels, at_channel_start, channel_values, record_weights

# Ways to rescale.
_PLAINLY = 0
_ANY_SHIFT = 1  # rounded twice, and twice the shifted sum fits a word
_RIGHT_SHIFT = 2  # likewise, and every channel shifts right
_RECTIFIED = 3  # likewise, and what is below zero is clamped, so it does not matter how it is rounded
_UPPER_BITS = 4  # rounded once, the sum fits a word, and the lowest 16 bits of its product do not count

_UPPER_SHIFTS = range(17, 49)


class Finishing(Pixels, IntegerProducts):
    scaling_after_bias: int  # in words, if the two share a record
    shares_scaling: int  # all channels have the same
    rescaling: int
    narrow_cpu: int  # it has no high multiply


@inline
def finish_integers(step: Finishing, sums: Ints, target: Ints, first: int, count: int, block: int, pixels: int) -> None:
    """Each of `count` channels has `block` sums, of which the first `pixels` are wanted. A long sum is two words."""
    biases = at_channel_start(step, step.biases, step.biases_in_records, step.bias_channel)
    biases = advance(biases, first * step.bias_channel)
    if step.scaling_after_bias:
        scaling = advance(as_int32(biases), step.scaling_after_bias)
    else:
        scaling = at_channel_start(step, step.scaling, step.scaling_in_records, step.scaling_channel)
        scaling = advance(scaling, first * step.scaling_channel)
    multiplier, shift = scaling[0], scaling[1]
    end = count * step.channel_step
    at = 0
    while True:
        bias = biases[0]
        if not step.shares_scaling:
            if step.scaling_after_bias:
                scaling = advance(as_int32(biases), step.scaling_after_bias)
            multiplier, shift = scaling[0], scaling[1]
        # A sum that is not wanted lands on the last one that is, before that is written.
        for pixel in unrolled(block - 1, -1, -1):
            if step.rescaling != _PLAINLY:
                value = _rescale(step, sums[pixel], wrap_i32(bias), multiplier, shift)
            else:
                total = int64(sums[1]) << 32 | wrap_u32(sums[0]) if step.is_long else int64(sums[pixel])
                value = _rescale_plainly(wrap_i64(total + bias), multiplier, shift, step)
            target[at + (min(pixel, pixels - 1) * step.out_channels if pixel else 0)] = clamp(
                value, step.low, step.high
            )
        if not step.scaling_after_bias:
            scaling = advance(scaling, step.channel_step * step.scaling_channel)
        biases, sums = advance(biases, step.channel_step * step.bias_channel), advance(sums, block << step.is_long)
        at += step.channel_step
        if at == end:
            break


@noinline
def _rescale_plainly(total: int64, multiplier: int, shift: int, step: Finishing) -> int:
    return wrap_i32(rescale_sum(total, multiplier, shift, step.rounding) + step.output_zero_point)


@inline
def _rescale(step: Finishing, total: int, bias: int, multiplier: int, shift: int) -> int:
    total, zero_point = wrap_i32(total + bias), step.output_zero_point
    if step.rescaling == _ANY_SHIFT:
        return rescale_any(total, multiplier, shift, zero_point, step.narrow_cpu)
    if step.rescaling != _UPPER_BITS:
        return rescale_right(total, multiplier, shift, zero_point, step.rescaling == _RECTIFIED, step.narrow_cpu)
    if step.narrow_cpu:
        upper = (total >> 16) * multiplier + ((total & 0xFFFF) * multiplier >> 16)
    else:
        upper = int32(int64(total) * (multiplier << 16) >> 32)
    return (upper >> shift - 17) + (2 * zero_point + 1) >> 1


def finishing_constants(step: Step, cpu: Target) -> dict[str, int]:
    biases, scaling = step.view("biases"), step.view("scaling")
    rows = channel_values(step, "scaling", "scaling_channel", 2)
    return {
        "shares_scaling": rows is not None and bool((rows == rows[0]).all()),
        "scaling_after_bias": (scaling.offset - biases.offset) // 4 if scaling.storage is biases.storage else 0,
        "rescaling": _rescaling(step),
        "narrow_cpu": not cpu.has_high_multiply,
        **integer_limits(step),
    }


def _rescaling(step: Step) -> int:
    scaling = channel_values(step, "scaling", "scaling_channel", 2)
    biases = channel_values(step, "biases", "bias_channel", 1)
    if scaling is None or biases is None or step.number("is_long"):
        return _PLAINLY
    shifts, rounding = scaling[:, 1], step.number("rounding")
    reach = _largest_sums(step) + abs(biases[:, 0].astype(np.float64))
    if rounding == ONCE_HALVES_UP and reach.max() < 2**31 and all(shift in _UPPER_SHIFTS for shift in set(shifts)):
        return _UPPER_BITS
    # Below 2**30, a multiplier of zero with the longest shift gives zero, though it is not normal.
    if rounding != TWICE or (reach * 2.0 ** np.maximum(shifts, 0)).max() >= 2**30:
        return _PLAINLY
    if shifts.max() >= 0:
        return _ANY_SHIFT
    return _RECTIFIED if step.number("low") >= step.number("output_zero_point") else _RIGHT_SHIFT


def weight_zero_points(step: Step) -> np.ndarray | None:
    """Of each channel. None if the host cannot see them."""
    if not step.number("has_zero_points"):
        return np.zeros(step.channels, np.int64)
    scaling = channel_values(step, "scaling", "scaling_channel", 3)
    return None if scaling is None else scaling[:, 2].astype(np.int64)


def _largest_sums(step: Step) -> np.ndarray:
    def reach(name: str, zero_points: np.ndarray | int) -> np.ndarray:
        limits = np.iinfo(step.view(name).dtype)
        return np.asarray(np.maximum(abs(limits.min - zero_points), abs(limits.max - zero_points)), np.float64)

    zero_points, weights = weight_zero_points(step), record_weights(step)
    assert zero_points is not None
    if weights is None:
        totals = reach("weights", zero_points) * geometry_of(step).taps * step.number("group_inputs")
    else:
        totals = abs(weights - zero_points[:, None]).sum(axis=1)
    return np.asarray(totals * reach("source", step.number("input_zero_point")))
