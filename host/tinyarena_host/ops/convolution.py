"""Convolutions, transposed convolutions and dense layers."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tinyarena.kernels.products import TRANSPOSED

from ..graph import Operator, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import expect, new_constant, sizes
from ..graph.window import Geometry, padding_options, slides
from ..program.builder import Builder
from .int8.rules import Rescaling
from .int8.scope import Scope
from .int8.weights import are_finite_constants
from .registry import ACTIVATION, ASYMMETRIC, TYPE, Options, Trait, define, definition_of, lowers
from .shared.int8_layer import emit_layer
from .shared.layer import Layer
from .shared.quant import require_size
from .shared.rules import check_bias, part_like

LAYER_TYPES = "int8 uint8 int16 float32"
_NOTE = "uint8 follows LiteRT. Zero points count also where TFLM assumes them to be 0."


PADDING: Options = {"padding": ("SAME", "VALID", "EXPLICIT")}
STRIDES = {"stride_w": 1, "stride_h": 1}
DILATIONS = {"dilation_w_factor": 1, "dilation_h_factor": 1}
PADS: Options = {"pads": []}  # top, bottom, left and right, if the padding is EXPLICIT
_BIAS_TYPE = {"quantized_bias_type": TYPE}


class _Int8Layer(Rescaling):
    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        weights, bias, axis = op["weights"], op.optional("bias"), _channel_axis(op)
        if not are_finite_constants(weights, bias) or not weights.size:
            return None
        source, output = scope.as_int8(op.source), scope.result(op.output)
        # Each output of a transposed convolution meets only some of the weights, so their mean error says little.
        means = scope.calibration.means.get(op.source) if op.kind != "TRANSPOSE_CONV" else None
        weights, bias = scope.weights.quantise(weights, axis, _bias(op), (source.scale, output.scale), means)
        return op.replacing([output], source=source, weights=weights, bias=bias)


def _channel_axis(op: Operator) -> int:
    return definition_of(op).channel_axis or 0


def _bias(op: Operator) -> Tensor | None:
    bias = op.optional("bias")
    return bias if bias is not None and bias.size else None


def _emit(builder: Builder, op: Operator, geometry: Geometry, group_inputs: int, **fields: Any) -> None:
    operands = op.source, op["weights"], _bias(op), op.output
    emit_layer(builder, Layer(op, *operands, geometry, _channel_axis(op), group_inputs, **fields))


def _convolved_shape(op: Operator) -> Shape:
    image, filters = op.source.shape, op["weights"].shape
    channels, depth = filters[_channel_axis(op)], filters[3 - _channel_axis(op)]
    fits = 0 < depth <= image[3] and image[3] % depth == 0 and channels % (image[3] // depth) == 0
    expect(
        fits and (op.kind == "CONV_2D" or depth == 1),
        f"its filters take {depth} channels each for {channels} results, and its input has {image[3]}",
    )
    check_bias(op.optional("bias"), channels)
    down, across = slides(op, image, filters[1:3])
    return image[0], down.outputs, across.outputs, channels


def _export_padding(op: Operator) -> list[Operator]:
    """TFLite has no explicit padding."""
    if op.options["padding"] != "EXPLICIT":
        return [op]
    down, across = slides(op, op.source.shape, op["weights"].shape[1:3])
    if padding_options(down, across)["padding"] == "SAME":
        return [replace(op, options=op.options | {"padding": "SAME"})]
    margins = np.array([(0, 0), down.padding, across.padding, (0, 0)])
    padded = part_like(op.source, (margins.sum(axis=1) + op.source.shape).tolist())
    valid = replace(op.replacing(source=padded), options=op.options | {"padding": "VALID"})
    return [Operator("PAD", [op.source, new_constant(margins)], [padded]), valid]


_define_convolution = partial(
    define,
    operands="source:4 weights:4 bias?",
    traits=Trait.CONVOLVES | Trait.CLAMPS | Trait.HYBRID,
    shape=_convolved_shape,
    int8=_Int8Layer(),
    export=_export_padding,
)
_define_convolution(
    "CONV_2D", options=PADDING | STRIDES | ACTIVATION | DILATIONS | _BIAS_TYPE | PADS, table=1, channel_axis=0
)
_DEPTHWISE_OPTIONS = PADDING | STRIDES | {"depth_multiplier": 0} | ACTIVATION | DILATIONS | PADS
_define_convolution("DEPTHWISE_CONV_2D", options=_DEPTHWISE_OPTIONS, table=2, channel_axis=3)


@lowers("CONV_2D", types=LAYER_TYPES, note=_NOTE)
def lower_convolution(builder: Builder, op: Operator) -> None:
    filters = op["weights"].shape
    _emit(builder, op, Geometry.of(op, filters[1:3]), filters[3], bias_type=op.options["quantized_bias_type"])


@lowers("DEPTHWISE_CONV_2D", types=LAYER_TYPES, note=f"{_NOTE} TFLM misreads an int32 bias of the int16 form.")
def lower_depthwise(builder: Builder, op: Operator) -> None:
    _emit(builder, op, Geometry.of(op, op["weights"].shape[1:3]), group_inputs=1)


def _dense_shape(op: Operator) -> Shape:
    source, (units, depth), keeps_rank = op.source, op["weights"].shape, op.options["keep_num_dims"]
    fits = depth > 0 and source.size % depth == 0 and (not keeps_rank or source.shape[-1:] == (depth,))
    expect(fits, f"its weights take {depth} values, and its input has shape {list(source.shape)}")
    check_bias(op.optional("bias"), units)
    return (*source.shape[:-1], units) if keeps_rank else (source.size // depth, units)


_DENSE_OPTIONS = {"weights_format": ("DEFAULT", "SHUFFLED4x16INT8", "SHUFFLED16x1FLOAT32"), "keep_num_dims": False}
define(
    "FULLY_CONNECTED",
    operands="source weights:2 bias?",
    options=ACTIVATION | _DENSE_OPTIONS | ASYMMETRIC | _BIAS_TYPE,
    table=8,
    traits=Trait.CLAMPS | Trait.HYBRID | Trait.FLAT,
    channel_axis=0,
    shape=_dense_shape,
    int8=_Int8Layer(),
)


@lowers("FULLY_CONNECTED", types=LAYER_TYPES, note=_NOTE)
def lower_dense(builder: Builder, op: Operator) -> None:
    if op.options["weights_format"] != "DEFAULT":
        raise Unsupported("its weights are shuffled for another runtime", "Export it with the default weight format")
    require_size(op.output, math.prod(_dense_shape(op)))
    units, depth = op["weights"].shape
    geometry = Geometry.dense(op.source.size // depth, depth, units)
    _emit(builder, op, geometry, depth, bias_type=op.options["quantized_bias_type"])


def _transposed_shape(op: Operator) -> Shape:
    image, (channels, _, _, depth), declared = op.source.shape, op["weights"].shape, op.output.shape
    expect(depth == image[3], f"its filters take {depth} channels, and its input has {image[3]}")
    check_bias(op.optional("bias"), channels)
    # Like TFLM, trust the declared shape when the wanted one arrives only at run time.
    result = declared if not op["shape"].is_constant and min(declared, default=-1) > 0 else sizes(op["shape"], 4)
    expect(len(result) == 4 and result[3] == channels, f"it cannot make the shape {list(result)}")
    return (image[0], *result[1:])


define(
    "TRANSPOSE_CONV",
    operands="shape weights:4 source:4 bias?",
    options={"padding": ("SAME", "VALID")} | STRIDES | ACTIVATION | _BIAS_TYPE,
    table=49,
    traits=Trait.HYBRID,
    channel_axis=0,
    shape=_transposed_shape,
    int8=_Int8Layer(),
)


@lowers(
    "TRANSPOSE_CONV",
    types=LAYER_TYPES,
    note="The output has the shape that the file declares. uint8, and int16 with an int32 bias, follow LiteRT.",
)
def lower_transposed(builder: Builder, op: Operator) -> None:
    """The padding is that of the convolution that leads from the output back to the input."""
    image, output = op.source.shape, op.output.shape
    expect(op.source.size and len(output) == 4 and image[0] == output[0], "its input and output do not match")
    geometry = Geometry.between(image, output, *slides(op, output, op["weights"].shape[1:3]))
    _emit(builder, op, geometry, image[3], form=TRANSPOSED)
