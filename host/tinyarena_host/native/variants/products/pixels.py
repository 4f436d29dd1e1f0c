"""The walk over a layer's output pixels and groups of channels. It needs no scratch, and leaves out the padding."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tinyarena.kernels.products import CONVOLUTION, MATRICES, Products, column_pairs, line_pairs
from tinyarena.kernels.subset import Ints, Values

from ....graph import Array
from ....program.steps import Constant, Step
from ...intrinsics import advance, inline, noinline, stack_words
from ..registry import geometry_of, window_fields, without_fields

Routine = Callable[..., Any]

# How the pairs of a line lie.
ADJACENT = 0  # in one run
SPACED = 1  # in a run for each column
SCATTERED = 2  # one in each column

_MOST_PASSES = 3  # over the channels of a depthwise layer; with more outputs for each input, those go side by side
_LEAST_GROUP_PRODUCTS = 32

# Words of a walk. The first four are what `find_pairs` gives for the pixel, but without pairs there are no lines.
FIRST_INPUT = 0
FIRST_WEIGHT = 1
LINES = 2
COLUMNS = 3
_ALIKE = 4  # how many of the next pixels differ only in their first input
_LINE = 5  # and what `line_pairs` gives for it
WALK_WORDS = 9
_WALK_FIELDS = {"input_line", "input_column", "weight_line", "weight_column", "tap_weights"}


class Pixels(Products):
    spacing: int
    is_flat: int  # each output pixel reads just the input pixel in its own place
    is_depthwise: int  # channels are taken `channel_step` apart, and so read adjacent input channels
    channel_step: int
    lanes: int  # channels that go side by side; what they leave over goes singly
    is_grouped: int  # channels are taken a group at a time


@inline
def start_walk(walk: Ints) -> None:
    walk[_ALIKE] = 0
    walk[_LINE] = -1


@inline
def walk_on(step: Pixels, walk: Ints, row: int) -> None:
    """To the row after the last, or to any after `start_walk`."""
    if step.form == CONVOLUTION and walk[_ALIKE]:
        walk[_ALIKE] -= 1
        walk[FIRST_INPUT] += step.stride_x * step.in_channels
    else:
        _find_pairs(step, walk, row)


@noinline
def _find_pairs(step: Pixels, walk: Ints, row: int) -> None:
    line = row // step.out_width
    x = row - line * step.out_width
    if line != walk[_LINE]:
        walk[_LINE] = line
        walk[_LINE + 1], walk[_LINE + 2], walk[_LINE + 3] = line_pairs(step, line)
    first_input, first_weight, columns = column_pairs(step, x)
    walk[FIRST_INPUT], walk[FIRST_WEIGHT] = walk[_LINE + 1] + first_input, walk[_LINE + 2] + first_weight
    walk[LINES], walk[COLUMNS] = max(walk[_LINE + 3], 0) if columns > 0 else 0, columns
    if step.form == CONVOLUTION and columns == step.filter_width:
        beyond = step.in_width - 1 - (x * step.stride_x - step.pad_left + (columns - 1) * step.dilation_x)
        walk[_ALIKE] = min(beyond // step.stride_x, step.out_width - 1 - x)


@inline
def sum_by_pixels(step: Pixels, channels: Routine) -> None:
    """`channels(step, source, weights, target, first, count, lines, columns)` computes some channels of a pixel.

    The arrays start at the first of them, and `first` counts from `channel_start`.
    """
    walk = stack_words(WALK_WORDS)
    start_walk(walk)
    weights = at_channel_start(step, step.weights, step.weights_in_records, step.weight_channel)
    target = advance(step.target, step.row_start * step.out_channels + step.channel_start)
    row = step.row_start
    while True:
        if step.is_flat:
            _pixel(step, advance(step.source, row * step.in_channels), weights, target, 1, 1, channels)
        else:
            walk_on(step, walk, row)
            source, taps = advance(step.source, walk[FIRST_INPUT]), advance(weights, walk[FIRST_WEIGHT])
            _pixel(step, source, taps, target, walk[LINES], walk[COLUMNS], channels)
        target = advance(target, step.out_channels)
        row += 1
        if row == step.row_end:
            break


@inline
def _pixel(
    step: Pixels, source: Values, weights: Values, target: Values, lines: int, columns: int, channels: Routine
) -> None:
    count = step.channel_end - step.channel_start
    if step.is_depthwise:
        for first in range(min(step.channel_step, count) if step.channel_step > 1 else 1):
            inputs = advance(source, (step.channel_start + first) // step.channel_step)
            taps, taken = advance(weights, first * step.weight_channel), (count - first - 1) // step.channel_step + 1
            channels(step, inputs, taps, advance(target, first), first, taken, lines, columns)
    elif step.is_grouped:
        group, first = step.channel_start // step.group_outputs, 0
        while first < count:
            end = min((group + 1) * step.group_outputs - step.channel_start, count)
            inputs, taps = advance(source, group * step.group_inputs), advance(weights, first * step.weight_channel)
            channels(step, inputs, taps, advance(target, first), first, end - first, lines, columns)
            group, first = group + 1, end
    else:
        channels(step, source, weights, target, 0, count, lines, columns)


@inline
def at_channel_start(step: Products, array: Values, is_in_records: int, stride: int) -> Values:
    return array if is_in_records else advance(array, step.channel_start * stride)


def pixel_constants(step: Step, most_lanes: int = 4) -> dict[str, int]:
    """The fields of `Pixels`, and those of `Products` that shape the code."""
    window, depth = geometry_of(step), step.number("group_inputs")
    is_convolution = step.number("form") == CONVOLUTION
    keeps_places = (window.in_height, window.in_width) == (window.out_height, window.out_width)
    is_flat = is_convolution and keeps_places and window.taps == 1 == window.stride_y == window.stride_x
    is_flat = is_flat and not window.pad_top and not window.pad_left
    has_groups = depth < window.in_channels
    is_depthwise = has_groups and depth == 1 and step.number("group_outputs") <= min(window.in_channels, _MOST_PASSES)
    is_adjacent = window.filter_width == 1 or step.number("input_column") == depth == step.number("weight_column")
    spacing = SCATTERED if is_depthwise else ADJACENT if is_adjacent else SCATTERED if depth == 1 else SPACED
    width = window.in_channels if is_depthwise else step.number("group_outputs")
    flags = ("weights_in_records", "biases_in_records", "scaling_in_records")
    return {
        **{name: step.number(name) for name in flags if name in step.arguments},
        "spacing": spacing,
        "is_flat": is_flat,
        "is_depthwise": is_depthwise,
        "channel_step": step.number("group_outputs") if is_depthwise else 1,
        "lanes": most_lanes if is_flat else min(width, most_lanes),
        "is_grouped": has_groups and not is_depthwise,
    }


def has_tiny_groups(step: Step) -> bool:
    """Their calls would take longer than the plain kernel's loops."""
    products = step.number("group_outputs") * step.number("group_inputs") * geometry_of(step).taps
    return bool(pixel_constants(step)["is_grouped"]) and products < _LEAST_GROUP_PRODUCTS


def channel_values(step: Step, name: str, stride: str, count: int) -> Array | None:
    """A row for each channel, with the first `count` values that it has in an array. None unless that is constant."""
    view = step.view(name)
    if not isinstance(view.storage, Constant):
        return None
    strides = step.number(stride) * view.dtype.itemsize, view.dtype.itemsize
    return np.ndarray((step.channels, count), view.dtype, view.storage.data, view.offset, strides)


def record_weights(step: Step) -> Array | None:
    """Each channel's weights, if they lie in records."""
    depth = geometry_of(step).taps * step.number("group_inputs")
    return channel_values(step, "weights", "weight_channel", depth) if step.number("weights_in_records") else None


def without_unused_fields(step: Step, *more: str) -> Step:
    unused = set(more)
    if step.number("form") != MATRICES:
        unused.add("matrices")
    if not step.number("is_grouped"):
        unused.add("group_outputs")
    if step.arguments.get("scaling_after_bias"):
        unused |= {"scaling", "scaling_channel"}
    if step.number("is_flat"):
        unused |= window_fields(step) | _WALK_FIELDS
    return without_fields(step, unused)
