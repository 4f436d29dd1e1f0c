"""Convolution, depthwise convolution and dense layers in int8: three shapes of one kernel."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.convolution import convolve

from ...errors import Unsupported
from ...graph import Operator
from ..builder import Builder
from ..filters import channel_rows, channel_scales, pack_filters
from ..program import Argument, View
from ..quant import (
    REQUANTISE_REMEDY,
    activation_range,
    constant_values,
    quantisation_of,
    require_per_tensor,
    require_type,
    rescaling,
)
from ..registry import lowers
from ..window import Geometry

# Tuned variants work on this many output pixels at a time, which the overlap distance must allow for.
_CONVOLUTION_BLOCK = 4
_DEPTHWISE_BLOCK_OF_ONE_LINE = 16
_COST_PER_OUTPUT = 30


@lowers("CONV_2D", types="int8")
def lower_convolution(builder: Builder, op: Operator) -> None:
    _, filter_height, filter_width, group_inputs = op.input(1).shape
    _emit(builder, op, Geometry.of(op, filter_height, filter_width), channel_axis=0, group_inputs=group_inputs)


@lowers("DEPTHWISE_CONV_2D", types="int8")
def lower_depthwise(builder: Builder, op: Operator) -> None:
    _, filter_height, filter_width, _ = op.input(1).shape
    _emit(builder, op, Geometry.of(op, filter_height, filter_width), channel_axis=3, group_inputs=1)


@lowers("FULLY_CONNECTED", types="int8")
def lower_dense(builder: Builder, op: Operator) -> None:
    _emit(builder, op, dense_geometry(op), channel_axis=0, group_inputs=op.input(1).shape[1])


def dense_geometry(op: Operator) -> Geometry:
    if op.options.get("weights_format", "DEFAULT") != "DEFAULT":
        raise Unsupported("its weights are shuffled for another runtime", "Export it with the default weight format")
    outputs, inputs = op.input(1).shape
    batches = op.input(0).size // inputs
    if (batches * inputs, batches * outputs) != (op.input(0).size, op.outputs[0].size):
        raise ValueError("its input, weights and output do not match")
    return Geometry.dense(batches, inputs, outputs)


def _emit(builder: Builder, op: Operator, geometry: Geometry, channel_axis: int, group_inputs: int) -> None:
    source, weights, output = op.input(0), op.input(1), op.outputs[0]
    require_type(output, np.int8)
    require_per_tensor(source, output)
    groups, channels = geometry.in_channels // group_inputs, geometry.out_channels
    depth = geometry.taps * group_inputs
    if groups * group_inputs != geometry.in_channels or channels % groups or weights.size != channels * depth:
        raise ValueError("its input, filter and output channels do not match")

    filters = _pack(op, channel_axis)
    low, high = activation_range(op, output)
    arguments: dict[str, Argument] = {
        **geometry.fields(),
        "source": builder.read(source),
        "target": builder.write(output),
        "weights": filters,
        "words": filters.as_type(np.int32),
        "record_words": (depth + 3) // 4 + 3,
        "group_inputs": group_inputs,
        "group_outputs": channels // groups,
        "input_zero_point": source.zero_point,
        "output_zero_point": output.zero_point,
        "low": low,
        "high": high,
    }
    block = _CONVOLUTION_BLOCK if groups == 1 else _depthwise_block(geometry)
    macs = output.size * depth
    builder.emit(
        convolve,
        arguments,
        rows=geometry.rows,
        channels=channels,
        macs=macs,
        cost=macs * (2 if groups == 1 else 5) + output.size * _COST_PER_OUTPUT,
        row_block=block,
        sweeps={"source": geometry.sweep(block)},
    )


def _depthwise_block(geometry: Geometry) -> int:
    return geometry.out_width if geometry.in_height > 1 else min(geometry.out_width, _DEPTHWISE_BLOCK_OF_ONE_LINE)


def _pack(op: Operator, channel_axis: int) -> View:
    source, weights, bias = op.input(0), op.input(1), op.optional_input(2)
    require_type(weights, np.int8)
    if quantisation_of(weights).zero_points.any():
        raise Unsupported(f"the int8 weights '{weights.name}' have a zero point other than 0", REQUANTISE_REMEDY)
    biases = -source.zero_point * channel_rows(weights, channel_axis).sum(axis=1, dtype=np.int64)
    if bias is not None and bias.size:
        require_type(bias, np.int32)
        biases += constant_values(bias).reshape(len(biases))
    multipliers, shifts = rescaling(source.scale * channel_scales(weights, channel_axis) / op.outputs[0].scale)
    return pack_filters(weights, channel_axis, [biases.astype(np.int32)], [multipliers, shifts])
