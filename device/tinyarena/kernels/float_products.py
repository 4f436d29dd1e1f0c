"""Convolutions, dense layers and matrix products in float32."""

from .products import Products, adjacent_runs, find_pairs
from .subset import f32, float32


class FloatProducts(Products):
    low: float32
    high: float32


def _sum(step: FloatProducts, first_input: int, first_weight: int, lines: int, columns: int) -> float32:
    """In TFLM's order, so that the roundings are the same."""
    source = step.source
    weights = step.weights
    runs, length = adjacent_runs(step, columns)
    total: float32 = 0.0
    for line in range(lines):
        at = first_input + line * step.input_line
        weight = first_weight + line * step.weight_line
        for _ in range(runs):
            if step.is_scattered:
                total = f32(total + f32(source[at] * weights[weight]))
            else:
                for index in range(0, length - 3, 4):
                    total = f32(total + f32(source[at + index] * weights[weight + index]))
                    total = f32(total + f32(source[at + index + 1] * weights[weight + index + 1]))
                    total = f32(total + f32(source[at + index + 2] * weights[weight + index + 2]))
                    total = f32(total + f32(source[at + index + 3] * weights[weight + index + 3]))
                for index in range(length & ~3, length):
                    total = f32(total + f32(source[at + index] * weights[weight + index]))
            at += step.input_column
            weight += step.weight_column
    return total


def sum_float_products(step: FloatProducts) -> None:
    weights_start = step.channel_start * step.weights_in_records
    biases_start = step.channel_start * step.biases_in_records
    for row in range(step.row_start, step.row_end):
        first_input, first_weight, lines, columns = find_pairs(step, row)
        for channel in range(step.channel_start, step.channel_end):
            at = first_input + channel // step.group_outputs * step.group_inputs
            total = _sum(step, at, first_weight + (channel - weights_start) * step.weight_channel, lines, columns)
            total = f32(total + step.biases[(channel - biases_start) * step.bias_channel])
            step.target[row * step.out_channels + channel] = min(max(total, step.low), step.high)
