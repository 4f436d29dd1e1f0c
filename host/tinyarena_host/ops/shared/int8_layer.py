"""Layers with constant, symmetric int8 weights are shapes of one kernel, which has tuned variants."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.convolution import convolve
from tinyarena.kernels.products import CONVOLUTION

from ...graph.operands import values_of
from ...graph.window import Geometry
from ...program.builder import Builder
from ...program.steps import Argument, Constant, Sweep, View
from .filters import channel_rows, pack_filters
from .layer import ByChannel, Layer, emit_products
from .quant import activation_range, quantisation_of, rescaling

# Tuned variants work on this many output pixels at a time, which the overlap distance must allow for.
_CONVOLUTION_BLOCK = 4
_DEPTHWISE_BLOCK_OF_ONE_LINE = 16
_COST_PER_OUTPUT = 30
_MOST_DEPTH_TO_SHIFT_OUT = 2**16
# An unrolled recurrent layer uses its weights once for each time step, under other scales each time.
_MOST_COPIES = 2
_LEAST_DEPTH_TO_SHARE = 32


def emit_layer(builder: Builder, layer: Layer) -> None:
    layer.check()
    if not _is_plain_int8(layer):
        emit_products(builder, layer)
        return
    filters = _pack(layer)
    copies = builder.shared.setdefault(("filters", layer.weights, layer.channel_axis), {})
    assert isinstance(filters.storage, Constant)
    if filters.storage.data in copies or len(copies) < _MOST_COPIES or layer.depth < _LEAST_DEPTH_TO_SHARE:
        copies[filters.storage.data] = filters
        _emit_int8(builder, layer, filters)
    else:
        emit_products(builder, layer, borrowed=ByChannel.in_records(next(iter(copies.values())), 4, filters.dtype))


def _is_plain_int8(layer: Layer) -> bool:
    if layer.source.dtype != np.int8 or layer.form != CONVOLUTION or quantisation_of(layer.weights).zero_points.any():
        return False
    if layer.groups > 1 and layer.group_inputs > 1:
        return False
    return layer.weights.is_constant and (layer.bias is None or layer.bias.is_constant)


def _emit_int8(builder: Builder, layer: Layer, filters: View) -> None:
    source, output, geometry = layer.source, layer.output, layer.geometry
    low, high = activation_range(layer.op, output)
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "target": builder.write(output),
        "weights": filters,
        "words": filters.as_type(np.int32),
        "record_words": (layer.depth + 3) // 4 + 3,
        "group_inputs": layer.group_inputs,
        "group_outputs": geometry.out_channels // layer.groups,
        "input_zero_point": source.zero_point,
        "output_zero_point": output.zero_point,
        "low": low,
        "high": high,
    }
    block = _CONVOLUTION_BLOCK if layer.groups == 1 else _depthwise_block(geometry)
    macs = output.size * layer.depth
    builder.emit(
        convolve,
        arguments,
        geometry=geometry,
        macs=macs,
        cost=macs * (2 if layer.groups == 1 else 5) + output.size * _COST_PER_OUTPUT,
        row_block=block,
        sweeps={"source": Sweep.of_window(geometry, block, 1, output.dtype.itemsize)},
    )


def _depthwise_block(geometry: Geometry) -> int:
    return geometry.out_width if geometry.in_height > 1 else min(geometry.out_width, _DEPTHWISE_BLOCK_OF_ONE_LINE)


def _pack(layer: Layer) -> View:
    biases = -layer.source.zero_point * channel_rows(layer.weights, layer.channel_axis).sum(axis=1, dtype=np.int64)
    if layer.bias is not None:
        biases += values_of(layer.bias).reshape(len(biases))
    multipliers, shifts = rescaling(layer.real_scales())
    # A channel whose scale vanishes gives zero. So does the longest shift, which needs no case of its own in kernels.
    vanishing = (multipliers == 0) & (layer.depth < _MOST_DEPTH_TO_SHIFT_OUT)
    biases[vanishing], multipliers[vanishing], shifts[vanishing] = 0, 2**30, -31
    return pack_filters(layer.weights, layer.channel_axis, [biases.astype(np.int32)], [multipliers, shifts])
