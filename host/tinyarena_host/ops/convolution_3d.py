"""CONV_3D as a CONV_2D: the frames under the filter are stacked along the channels of one image."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..graph import Operator, Tensor
from ..program.builder import Builder
from .registry import lowers
from .shared.operands import new_constant
from .shared.quant import constant_values

_NO_MASKS = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "offset"], 0)


@lowers("CONV_3D", types="float32", note="Follows LiteRT; TFLM lacks it.")
def lower_convolution_3d(builder: Builder, op: Operator) -> None:
    source, weights, output = op.input(0), op.input(1), op.outputs[0]
    batches, _, height, width, channels = source.shape
    taps, filter_height, filter_width, _, filters = weights.shape
    _check_output(op)
    images = batches * output.shape[1]
    stacked = builder.reshaped(_stack_frames(builder, op), (images, height, width, taps * channels))
    values = constant_values(weights).transpose(4, 1, 2, 0, 3).reshape(filters, filter_height, filter_width, -1)
    operands = [stacked, replace(weights, shape=values.shape, data=values), op.optional_input(2)]
    builder.lower(Operator("CONV_2D", operands, [builder.reshaped(output, (images, *output.shape[2:]))], op.options))


def _check_output(op: Operator) -> None:
    source, weights = op.input(0), op.input(1)
    sizes = []
    for axis, size, taps in zip("dhw", source.shape[1:4], weights.shape[:3], strict=True):
        stride, dilation = op.options[f"stride_{axis}"], op.options[f"dilation_{axis}_factor"]
        if min(stride, dilation) < 1:
            raise ValueError("a stride or dilation is less than 1")
        lost = 0 if op.options["padding"] == "SAME" else (taps - 1) * dilation
        sizes.append((size - lost - 1) // stride + 1)
    if op.outputs[0].shape != (source.shape[0], *sizes, weights.shape[4]) or source.shape[4] != weights.shape[3]:
        raise ValueError("its input, filter and output do not match")


def _stack_frames(builder: Builder, op: Operator) -> Tensor:
    """For each output frame and pixel, the channels of every input frame that the filter meets."""
    source, taps, frames = op.input(0), op.input(1).shape[0], op.outputs[0].shape[1]
    batches, length, height, width, channels = source.shape
    stride, dilation = op.options["stride_d"], op.options["dilation_d_factor"]
    reach = (frames - 1) * stride + 1
    padding = max(reach + (taps - 1) * dilation - length, 0)

    def apply(kind: str, operands: list[Tensor], length: int, channels: int, **options: int) -> Tensor:
        result = builder.temporary(source.dtype, (batches, length, height * width, channels))
        builder.lower(Operator(kind, list(operands), [result], dict(options)))
        return result

    padded = builder.reshaped(source, (batches, length, height * width, channels))
    if padding:
        pads = new_constant([[0, 0], [padding // 2, padding - padding // 2], [0, 0], [0, 0]], np.int32)
        padded = apply("PAD", [padded, pads], length + padding, channels)
    parts = []
    for first in range(0, taps * dilation, dilation):
        bounds = ([0, first, 0, 0], [batches, first + reach, height * width, channels], [1, stride, 1, 1])
        parts.append(
            apply(
                "STRIDED_SLICE",
                [padded, *(new_constant(row, np.int32) for row in bounds)],
                frames,
                channels,
                **_NO_MASKS,
            )
        )
    return apply("CONCATENATION", parts, frames, taps * channels, axis=3)
