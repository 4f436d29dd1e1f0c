"""Layers on every CPU, from sums in lanes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from tinyarena.kernels.float_products import sum_float_products
from tinyarena.kernels.integer_products import sum_integer_products
from tinyarena.kernels.products import MATRICES
from tinyarena.kernels.subset import Ints, Values, bits_to_float, f32

from ....program.steps import Step
from ...intrinsics import advance, inline, noinline, stack_words
from ...target import Target
from ..boards import board_variant
from ..limits import float_limits, limit_float
from ..registry import specialise
from .finishing import finish_integers, finishing_constants, weight_zero_points
from .lane_sums import (
    FLOAT_BITS,
    FLOATS,
    LONG_WORDS,
    NO_ZERO_POINTS,
    ONE_ZERO_POINT,
    OWN_ZERO_POINTS,
    WORDS,
    Lanes,
    sum_channels,
)
from .pixels import (
    SCATTERED,
    Routine,
    at_channel_start,
    has_tiny_groups,
    pixel_constants,
    record_weights,
    sum_by_pixels,
)

_CHUNK = 32  # channels whose sums are finished together
_MOST_SMALL_PRODUCTS = 100  # in a row of a matrix product
_SOFT_FLOAT_COST = 4  # for each instruction of an FPU, so that slices stay short


@inline
def _finish_inline(step: Lanes, sums: Ints, target: Values, first: int, count: int) -> None:
    if step.arithmetic < FLOATS:
        finish_integers(step, sums, target, first, count, 1, 1)
        return
    biases = at_channel_start(step, step.biases, step.biases_in_records, step.bias_channel)
    for at in range(count):
        value = f32(bits_to_float(sums[at]) + biases[(first + at * step.channel_step) * step.bias_channel])
        target[at * step.channel_step] = limit_float(value, step.limits, step.low, step.high)


@noinline
def _sum_channels(
    step: Lanes, source: Values, weights: Values, sums: Ints, channel: int, count: int, lines: int, columns: int
) -> None:
    sum_channels(step, source, weights, sums, channel, count, lines, columns)


@noinline
def _finish(step: Lanes, sums: Ints, target: Values, first: int, count: int) -> None:
    _finish_inline(step, sums, target, first, count)


@inline
def sum_in_chunks(
    step: Lanes,
    source: Values,
    weights: Values,
    target: Values,
    first: int,
    count: int,
    lines: int,
    columns: int,
    sum_chunk: Routine,
) -> None:
    """`sum_chunk` is like `sum_channels`."""
    sums = stack_words(2 * _CHUNK if step.arithmetic == LONG_WORDS else _CHUNK)
    done = 0
    while True:
        size, at = min(count - done, _CHUNK), done * step.channel_step
        inputs, taps = advance(source, done * step.is_depthwise), advance(weights, at * step.weight_channel)
        sum_chunk(step, inputs, taps, sums, first + at, size, lines, columns)
        _finish(step, sums, advance(target, at), first + at, size)
        done += _CHUNK
        if done >= count:
            break


@inline
def _channels(
    step: Lanes, source: Values, weights: Values, target: Values, first: int, count: int, lines: int, columns: int
) -> None:
    sum_in_chunks(step, source, weights, target, first, count, lines, columns, _sum_channels)


def sum_in_lanes(step: Lanes) -> None:
    sum_by_pixels(step, _channels)


def multiply_small_matrices(step: Lanes) -> None:
    """A row has so few products that calls and a search for its pairs would take longer."""
    sums = stack_words(2 * _CHUNK)
    image, count = step.row_start // step.out_height, step.channel_end - step.channel_start
    y = step.row_start - image * step.out_height
    for row in range(step.row_start, step.row_end):
        source = advance(step.source, step.matrices[2 * image] + y * step.input_line)
        weights = advance(step.weights, step.matrices[2 * image + 1] + step.channel_start * step.weight_channel)
        sum_channels(step, source, weights, sums, 0, count, 1, step.filter_width)
        _finish_inline(step, sums, advance(step.target, row * step.out_channels + step.channel_start), 0, count)
        y += 1
        if y == step.out_height:
            image, y = image + 1, 0


def has_small_matrices(step: Step) -> bool:
    is_small = step.channels <= _CHUNK and step.channels * step.number("filter_width") <= _MOST_SMALL_PRODUCTS
    return step.number("form") == MATRICES and is_small


def _in_lanes(step: Step, lanes: int, unrolling: int, constants: dict[str, int], **fields: Any) -> Step | None:
    if has_tiny_groups(step):
        return None
    constants |= pixel_constants(step, lanes) | {"unrolling": unrolling}
    if constants["spacing"] == SCATTERED:
        # Few registers are left, and these strides vary little from layer to layer.
        names = ("weight_channel", "weight_column")
        constants |= {name: step.number(name) for name in names if constants["is_depthwise"] or step.number(name) == 1}
    if has_small_matrices(step):
        strides = {
            name: step.number(name) for name in ("input_column", "weight_column", "weight_channel", "bias_channel")
        }
        return specialise(step, multiply_small_matrices, constants | strides | {"spacing": SCATTERED}, **fields)
    return specialise(step, sum_in_lanes, constants, **fields)


@board_variant(sum_float_products)
def _floats_in_lanes(step: Step, cpu: Target, room: int) -> Step | None:
    constants = {"has_input_zero_point": 0, "zero_points": NO_ZERO_POINTS}
    if cpu.has_fpu:
        return _in_lanes(step, 4, 4, constants | {"arithmetic": FLOATS}, limits=float_limits(step))
    weights = record_weights(step)
    constants |= {
        "arithmetic": FLOAT_BITS,
        "narrow_cpu": not cpu.has_high_multiply,
        "skips_zeros": weights is not None and bool(np.isfinite(weights).all()),
    }
    bits = {name: step.view(name).as_type(np.int32) for name in ("source", "weights")}
    return _in_lanes(
        replace(step, cost=_SOFT_FLOAT_COST * step.cost), 1, 1, constants, limits=float_limits(step), **bits
    )


@board_variant(sum_integer_products)
def integers_in_lanes(step: Step, cpu: Target, room: int) -> Step | None:
    zeros, is_long = weight_zero_points(step), step.number("is_long")
    constants = {
        **finishing_constants(step, cpu),
        "arithmetic": LONG_WORDS if is_long else WORDS,
        "has_input_zero_point": step.number("input_zero_point") != 0,
        "zero_points": OWN_ZERO_POINTS
        if zeros is None or np.ptp(zeros)
        else ONE_ZERO_POINT
        if zeros.any()
        else NO_ZERO_POINTS,
    }
    lanes = (4 if cpu.has_high_multiply else 2) >> is_long
    return _in_lanes(step, lanes, 4 if is_long else max(2 * lanes, 8), constants)
