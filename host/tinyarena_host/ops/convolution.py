"""Convolutions, transposed convolutions and dense layers.

With constant, symmetric int8 weights all but the transposed are shapes of one kernel, which has tuned variants. The
other schemes are in `layer.py`.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tinyarena.kernels.convolution import convolve
from tinyarena.kernels.products import CONVOLUTION, TRANSPOSED

from ..graph import Operator, Tensor
from ..graph.errors import Unsupported
from ..graph.window import Geometry
from ..program.builder import Builder
from ..program.steps import Argument, Constant, Sweep, View
from .registry import lowers
from .shared.filters import channel_rows, pack_filters
from .shared.layer import ByChannel, Layer, emit_products
from .shared.quant import activation_range, constant_values, quantisation_of, rescaling

LAYER_TYPES = "int8 uint8 int16 float32"
_NOTE = "uint8 follows LiteRT. Zero points count also where TFLM assumes them to be 0."

# Tuned variants work on this many output pixels at a time, which the overlap distance must allow for.
_CONVOLUTION_BLOCK = 4
_DEPTHWISE_BLOCK_OF_ONE_LINE = 16
_COST_PER_OUTPUT = 30
_MOST_DEPTH_TO_SHIFT_OUT = 2**16
# An unrolled recurrent layer uses its weights once for each time step, under other scales each time.
_MOST_COPIES = 2
_LEAST_DEPTH_TO_SHARE = 32


@lowers("CONV_2D", types=LAYER_TYPES, note=_NOTE)
def lower_convolution(builder: Builder, op: Operator) -> None:
    _, filter_height, filter_width, group_inputs = op.input(1).shape
    emit_layer(builder, _layer(op, Geometry.of(op, filter_height, filter_width), 0, group_inputs))


@lowers("DEPTHWISE_CONV_2D", types=LAYER_TYPES, note=f"{_NOTE} TFLM misreads an int32 bias of the int16 form.")
def lower_depthwise(builder: Builder, op: Operator) -> None:
    _, filter_height, filter_width, _ = op.input(1).shape
    emit_layer(builder, _layer(op, Geometry.of(op, filter_height, filter_width), channel_axis=3, group_inputs=1))


@lowers("FULLY_CONNECTED", types=LAYER_TYPES, note=_NOTE)
def lower_dense(builder: Builder, op: Operator) -> None:
    emit_layer(builder, _layer(op, dense_geometry(op), channel_axis=0, group_inputs=op.input(1).shape[1]))


@lowers(
    "TRANSPOSE_CONV",
    types=LAYER_TYPES,
    typed_by=2,
    note="The output has the shape that the file declares. uint8, and int16 with an int32 bias, follow LiteRT.",
)
def lower_transposed(builder: Builder, op: Operator) -> None:
    weights, source, output = op.input(1), op.input(2), op.outputs[0]
    geometry = _transposed_geometry(op)
    emit_layer(builder, Layer(op, source, weights, _bias(op, 3), output, geometry, 0, source.shape[3], TRANSPOSED))


def dense_geometry(op: Operator) -> Geometry:
    if op.options.get("weights_format", "DEFAULT") != "DEFAULT":
        raise Unsupported("its weights are shuffled for another runtime", "Export it with the default weight format")
    outputs, inputs = op.input(1).shape
    batches = op.input(0).size // inputs
    if (batches * inputs, batches * outputs) != (op.input(0).size, op.outputs[0].size):
        raise ValueError("its input, weights and output do not match")
    return Geometry.dense(batches, inputs, outputs)


def _transposed_geometry(op: Operator) -> Geometry:
    """The padding is that of the convolution that leads from the output back to the input."""
    source, output = op.input(2), op.outputs[0]
    filters = op.input(1).shape[1:3]
    strides = op.options.get("stride_h", 1), op.options.get("stride_w", 1)
    if min(*filters, *strides, source.size) < 1 or source.shape[0] != output.shape[0]:
        raise ValueError("its input, filter, strides and output do not match")
    if op.options.get("dilation_h_factor", 1) != 1 or op.options.get("dilation_w_factor", 1) != 1:
        raise Unsupported("it is dilated", "Export the transposed convolution with a dilation of 1")
    padding = op.options.get("padding", "SAME")
    pads = [
        max((size - 1) // stride * stride + taps - size, 0) // 2 if padding == "SAME" else 0
        for size, taps, stride in zip(output.shape[1:3], filters, strides, strict=True)
    ]
    if padding == "EXPLICIT":
        pads = op.options["pads"][0::2]
    sizes = (*source.shape, *output.shape[1:], *filters, *strides)
    return replace(Geometry(*sizes), pad_top=pads[0], pad_left=pads[1])


def _bias(op: Operator, index: int) -> Tensor | None:
    bias = op.optional_input(index)
    return bias if bias is not None and bias.size else None


def _layer(op: Operator, geometry: Geometry, channel_axis: int, group_inputs: int) -> Layer:
    return Layer(op, op.input(0), op.input(1), _bias(op, 2), op.outputs[0], geometry, channel_axis, group_inputs)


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
        biases += constant_values(layer.bias).reshape(len(biases))
    multipliers, shifts = rescaling(layer.real_scales())
    # A channel whose scale vanishes gives zero. So does the longest shift, which needs no case of its own in kernels.
    vanishing = (multipliers == 0) & (layer.depth < _MOST_DEPTH_TO_SHIFT_OUT)
    biases[vanishing], multipliers[vanishing], shifts[vanishing] = 0, 2**30, -31
    return pack_filters(layer.weights, layer.channel_axis, [biases.astype(np.int32)], [multipliers, shifts])
