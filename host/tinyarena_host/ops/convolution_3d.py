"""CONV_3D as a CONV_2D: the frames under the filter are stacked along the channels of one image."""

from __future__ import annotations

from dataclasses import replace

from ..graph import Operator, Shape, Tensor
from ..graph.operands import expect, new_constant, values_of
from ..graph.window import Slide
from ..program.builder import Builder
from .convolution import DILATIONS, STRIDES
from .lowering import lower_as, lower_operator
from .registry import ACTIVATION, define, lowers
from .shared.rules import check_bias


def _shape(op: Operator) -> Shape:
    (batches, *volume, depth), (*taps, filter_depth, channels) = op.source.shape, op["weights"].shape
    expect(depth == filter_depth, f"its filters take {filter_depth} channels, and its input has {depth}")
    check_bias(op.optional("bias"), channels)
    return (batches, *(Slide.of(op, *axis).outputs for axis in zip("dhw", volume, taps, strict=True)), channels)


_OPTIONS = {"padding": ("SAME", "VALID"), "stride_d": 1, **STRIDES, **ACTIVATION, "dilation_d_factor": 1, **DILATIONS}
define("CONV_3D", operands="source:5 weights:5 bias?", options=_OPTIONS, table=106, shape=_shape)


@lowers("CONV_3D", types="float32", note="Follows LiteRT; TFLM lacks it.")
def lower_convolution_3d(builder: Builder, op: Operator) -> None:
    weights, output = op["weights"], op.output
    batches, _, height, width, channels = op.source.shape
    taps, filter_height, filter_width, _, filters = weights.shape
    images = batches * output.shape[1]
    stacked = builder.reshaped(_stack_frames(builder, op), (images, height, width, taps * channels))
    values = values_of(weights).transpose(4, 1, 2, 0, 3).reshape(filters, filter_height, filter_width, taps * channels)
    operands = [stacked, replace(weights, shape=values.shape, data=values), op.optional("bias")]
    result = builder.reshaped(output, (images, *output.shape[2:]))
    lower_operator(builder, Operator("CONV_2D", operands, [result], op.options))


def _stack_frames(builder: Builder, op: Operator) -> Tensor:
    """For each output frame and pixel, the channels of every input frame that the filter meets."""
    batches, length, height, width, channels = op.source.shape
    slide = Slide.of(op, "d", length, op["weights"].shape[0])

    def apply(kind: str, operands: list[Tensor], length: int, channels: int, **options: int) -> Tensor:
        result = builder.temporary(op.source.dtype, (batches, length, height * width, channels))
        return lower_as(builder, kind, operands, result, **options)

    padded = builder.reshaped(op.source, (batches, length, height * width, channels))
    if any(slide.padding):
        pads = new_constant([(0, 0), slide.padding, (0, 0), (0, 0)])
        padded = apply("PAD", [padded, pads], length + sum(slide.padding), channels)
    parts = []
    for first in range(0, slide.extent, slide.dilation):
        end = first + (slide.outputs - 1) * slide.stride + 1
        bounds = ([0, first, 0, 0], [batches, end, height * width, channels], [1, slide.stride, 1, 1])
        parts.append(apply("STRIDED_SLICE", [padded, *map(new_constant, bounds)], slide.outputs, channels))
    return apply("CONCATENATION", parts, slide.outputs, slide.taps * channels, axis=3)
