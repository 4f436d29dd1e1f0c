"""Sums of products for every CPU: several channels side by side, so that an input is loaded once for all of them.

Each channel's sum keeps its order, so floats keep their bits. Without an FPU they are handled as those bits.
"""

from __future__ import annotations

from typing import Any

from tinyarena.kernels.float_products import FloatProducts
from tinyarena.kernels.subset import Ints, Values, f32, float_to_bits, int64, wrap_i32

from ...intrinsics import advance, inline, unrolled
from .finishing import Finishing
from .pixels import ADJACENT, SCATTERED, at_channel_start
from .soft_floats import multiply_add_at_once, multiply_add_by_parts

# Kinds of arithmetic.
WORDS = 0
LONG_WORDS = 1
FLOATS = 2
FLOAT_BITS = 3

# Weight zero points.
NO_ZERO_POINTS = 0
ONE_ZERO_POINT = 1
OWN_ZERO_POINTS = 2


class Lanes(Finishing, FloatProducts):  # type: ignore[misc]
    """Only the fields of the step's own kernel are there."""

    arithmetic: int
    unrolling: int  # the products in a round of the innermost loop, over all lanes
    has_input_zero_point: int
    zero_points: int
    skips_zeros: int  # all weights are finite, so an input of zero changes no sum
    limits: int  # of floats: none, the lower, or both


@inline
def _nothing(step: Lanes) -> Any:
    if step.arithmetic == FLOATS:
        return f32(0.0)
    if step.arithmetic == LONG_WORDS:
        return int64(0)
    return 0


@inline
def _input(step: Lanes, source: Values, at: int) -> Any:
    return source[at] - step.input_zero_point if step.has_input_zero_point else source[at]


@inline
def _add_product(step: Lanes, total: Any, value: Any, weight: Any, zero_point: int) -> Any:
    if step.arithmetic == FLOATS:
        return f32(total + f32(value * weight))
    if step.arithmetic == FLOAT_BITS:
        if step.skips_zeros and not value:
            return total
        if step.narrow_cpu:
            return multiply_add_by_parts(total, value, weight)
        return multiply_add_at_once(total, value, weight)
    if step.arithmetic == LONG_WORDS:
        return total + (value * (weight - zero_point) if step.narrow_cpu else int64(value) * (weight - zero_point))
    return wrap_i32(total + value * (weight - zero_point))


@inline
def _add_pairs(
    step: Lanes,
    source: Values,
    weights: Values,
    scaling: Any,
    lanes: int,
    first: Any,
    second: Any,
    third: Any,
    fourth: Any,
) -> tuple[Any, Any, Any, Any]:
    """One product for each lane."""
    value = _input(step, source, 0)
    first = _add_product(step, first, value, weights[0], zero_point_of(step, scaling, 0))
    if lanes > 1:
        second = _add_lane(step, second, value, source, weights, scaling, 1)
    if lanes > 2:
        third = _add_lane(step, third, value, source, weights, scaling, 2)
    if lanes > 3:
        fourth = _add_lane(step, fourth, value, source, weights, scaling, 3)
    return first, second, third, fourth


@inline
def _add_lane(step: Lanes, total: Any, value: Any, source: Values, weights: Values, scaling: Any, lane: int) -> Any:
    own = _input(step, source, lane) if step.is_depthwise else value
    return _add_product(
        step, total, own, weights[lane * step.channel_step * step.weight_channel], zero_point_of(step, scaling, lane)
    )


@inline
def zero_point_of(step: Lanes, scaling: Any, lane: int) -> int:
    """`scaling` is the first lane's, or the zero point that all share."""
    if step.zero_points == OWN_ZERO_POINTS:
        return int(scaling[lane * step.channel_step * step.scaling_channel + 2])
    return int(scaling)


@inline
def scaling_of(step: Lanes, channel: int) -> Any:
    if step.zero_points == NO_ZERO_POINTS:
        return 0
    if step.zero_points == ONE_ZERO_POINT:
        return step.scaling[2]
    start = at_channel_start(step, step.scaling, step.scaling_in_records, step.scaling_channel)
    return advance(start, channel * step.scaling_channel)


@inline
def _keep(step: Lanes, sums: Ints, lane: int, total: Any) -> None:
    if step.arithmetic == LONG_WORDS:
        sums[2 * lane], sums[2 * lane + 1] = wrap_i32(total), wrap_i32(total >> 32)
    else:
        sums[lane] = float_to_bits(total) if step.arithmetic == FLOATS else total


@inline
def _sum_lanes(
    step: Lanes, source: Values, weights: Values, sums: Ints, channel: int, lines: int, columns: int, lanes: int
) -> None:
    scaling = scaling_of(step, channel)
    a = b = c = d = _nothing(step)
    while lines:
        inputs, taps, runs = source, weights, columns if step.spacing != ADJACENT else 1
        while True:
            values, factors, length = inputs, taps, 1
            if step.spacing != SCATTERED:
                length = step.group_inputs * (columns if step.spacing == ADJACENT else 1)
                while step.unrolling >= 2 * lanes and length >= step.unrolling // lanes:
                    for _ in unrolled(step.unrolling // lanes):
                        a, b, c, d = _add_pairs(step, values, factors, scaling, lanes, a, b, c, d)
                        values, factors, length = advance(values, 1), advance(factors, 1), length - 1
            while length:
                a, b, c, d = _add_pairs(step, values, factors, scaling, lanes, a, b, c, d)
                values, factors, length = advance(values, 1), advance(factors, 1), length - 1
            if step.is_flat or step.spacing == ADJACENT:
                break
            inputs, taps, runs = advance(inputs, step.input_column), advance(taps, step.weight_column), runs - 1
            if not runs:
                break
        if step.is_flat:
            break
        source, weights, lines = advance(source, step.input_line), advance(weights, step.weight_line), lines - 1
    _keep(step, sums, 0, a)
    if lanes > 1:
        _keep(step, sums, 1, b)
    if lanes > 2:
        _keep(step, sums, 2, c)
    if lanes > 3:
        _keep(step, sums, 3, d)


@inline
def sum_channels(
    step: Lanes, source: Values, weights: Values, sums: Ints, channel: int, count: int, lines: int, columns: int
) -> None:
    if step.is_flat:
        lines = columns = 1
    for narrow in unrolled(2 if step.lanes > 1 else 1):
        lanes = 1 if narrow else step.lanes
        while count >= lanes:
            _sum_lanes(step, source, weights, sums, channel, lines, columns, lanes)
            source = advance(source, lanes * step.is_depthwise)
            weights = advance(weights, lanes * step.channel_step * step.weight_channel)
            sums = advance(sums, 2 * lanes if step.arithmetic == LONG_WORDS else lanes)
            channel += lanes * step.channel_step
            count -= lanes
