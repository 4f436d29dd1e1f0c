"""Convolutions, dense layers and matrix products of 8-bit or 16-bit integers, with any zero points."""

from .fixed_point import clamp, requantise
from .products import Products, adjacent_runs, find_pairs
from .subset import Ints, int64, wrap_i32, wrap_i64

# Roundings. Rounding once keeps all 64 bits of the sum, and the shift is then the whole shift to the right.
TWICE = 0
ONCE_HALVES_UP = 1
ONCE_HALVES_AWAY = 2


class IntegerProducts(Products):
    scaling: Ints  # each channel's multiplier, shift and weight zero point
    scaling_channel: int
    scaling_in_records: int
    rounding: int
    is_long: int  # whether the products may add up to more than 32 bits that all count
    has_zero_points: int  # of the input or the weights
    input_zero_point: int
    output_zero_point: int
    low: int
    high: int


def _sum(step: IntegerProducts, first_input: int, first_weight: int, lines: int, columns: int, zero: int) -> int:
    source = step.source
    weights = step.weights
    runs, length = adjacent_runs(step, columns)
    input_zero = step.input_zero_point if step.has_zero_points else 0
    total = 0
    for line in range(lines):
        at = first_input + line * step.input_line
        weight = first_weight + line * step.weight_line
        for _ in range(runs):
            if step.is_scattered:
                total = wrap_i32(total + (source[at] - input_zero) * (weights[weight] - zero))
            else:
                for index in range(0, length - 3, 4):
                    total = wrap_i32(
                        total
                        + (source[at + index] - input_zero) * (weights[weight + index] - zero)
                        + (source[at + index + 1] - input_zero) * (weights[weight + index + 1] - zero)
                        + (source[at + index + 2] - input_zero) * (weights[weight + index + 2] - zero)
                        + (source[at + index + 3] - input_zero) * (weights[weight + index + 3] - zero)
                    )
                for index in range(length & ~3, length):
                    total = wrap_i32(total + (source[at + index] - input_zero) * (weights[weight + index] - zero))
            at += step.input_column
            weight += step.weight_column
    return total


def _long_sum(step: IntegerProducts, first_input: int, first_weight: int, lines: int, columns: int, zero: int) -> int64:
    total: int64 = 0
    for line in range(lines):
        for column in range(columns):
            at = first_input + line * step.input_line + column * step.input_column
            weight = first_weight + line * step.weight_line + column * step.weight_column
            for index in range(step.group_inputs):
                total += (step.source[at + index] - step.input_zero_point) * (step.weights[weight + index] - zero)
    return total


def rescale_sum(total: int64, multiplier: int, shift: int, rounding: int) -> int:
    if rounding == TWICE:
        return requantise(wrap_i32(total), multiplier, shift)
    product = wrap_i64(total * multiplier)
    if rounding == ONCE_HALVES_AWAY:
        product = wrap_i64(product + (product >> 63))
    halves = product >> (shift - 1)
    return wrap_i32((halves >> 1) + (halves & 1))


def sum_integer_products(step: IntegerProducts) -> None:
    scaling = step.scaling
    weights_start = step.channel_start * step.weights_in_records
    biases_start = step.channel_start * step.biases_in_records
    scaling_start = step.channel_start * step.scaling_in_records
    for row in range(step.row_start, step.row_end):
        first_input, first_weight, lines, columns = find_pairs(step, row)
        for channel in range(step.channel_start, step.channel_end):
            entry = (channel - scaling_start) * step.scaling_channel
            at = first_input + channel // step.group_outputs * step.group_inputs
            weight = first_weight + (channel - weights_start) * step.weight_channel
            zero = scaling[entry + 2] if step.has_zero_points else 0
            if step.is_long:
                total = _long_sum(step, at, weight, lines, columns, zero)
            else:
                total = int64(_sum(step, at, weight, lines, columns, zero))
            total = wrap_i64(total + step.biases[(channel - biases_start) * step.bias_channel])
            value = wrap_i32(
                rescale_sum(total, scaling[entry], scaling[entry + 1], step.rounding) + step.output_zero_point
            )
            step.target[row * step.out_channels + channel] = clamp(value, step.low, step.high)
