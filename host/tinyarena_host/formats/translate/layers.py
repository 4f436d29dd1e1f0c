"""Convolutions, pools, matrix products and normalisations, on NHWC tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph import Tensor
from ...graph.errors import CUT_IT_OFF, Unsupported
from ...graph.operands import axis_of, check_rank, expect
from .activations import power
from .expander import Expander
from .movement import part_count

TO_NHWC = (0, 2, 3, 1)
TO_NCHW = (0, 3, 1, 2)
_MOST_LRN_CHANNELS = 2048


@dataclass(frozen=True)
class Window:
    """How a filter moves. Each pair is (height, width)."""

    strides: Sequence[int]
    padding: str | Sequence[int]  # "SAME", "VALID", or (top, bottom, left, right)
    dilations: Sequence[int] = (1, 1)

    def __post_init__(self) -> None:
        fits = len(self.strides) == len(self.dilations) == 2 and min(self.strides) > 0
        expect(fits, f"its strides {list(self.strides)} or dilations {list(self.dilations)} do not fit an image")
        fits = isinstance(self.padding, str) or (len(self.padding) == 4 and min(self.padding) >= 0)
        expect(fits, f"its padding is {self.padding}")

    def options(self) -> dict[str, Any]:
        stride_h, stride_w = self.strides
        options: dict[str, Any] = {"stride_h": stride_h, "stride_w": stride_w}
        if isinstance(self.padding, str):
            return options | {"padding": self.padding}
        if not any(self.padding):
            return options | {"padding": "VALID"}
        return options | {"padding": "EXPLICIT", "pads": list(self.padding)}


def convolve(
    e: Expander, x: Tensor, filters: Tensor, bias: Tensor | None, window: Window, activation: str = "NONE"
) -> Tensor:
    """`filters` is [outputs, height, width, inputs of one group]."""
    dilation_h, dilation_w = window.dilations
    options = window.options() | {"dilation_h_factor": dilation_h, "dilation_w_factor": dilation_w}
    options["fused_activation_function"] = activation
    if filters.shape[3] == 1 and x.shape[3] > 1:
        multiplier = filters.shape[0] // x.shape[3]
        by_channel = e.transpose(filters, (3, 1, 2, 0))
        return e.op("DEPTHWISE_CONV_2D", x, by_channel, bias, depth_multiplier=multiplier, **options)
    return e.op("CONV_2D", x, filters, bias, **options)


def convolve_transposed(
    e: Expander, x: Tensor, filters: Tensor, bias: Tensor | None, window: Window, size: Sequence[int]
) -> Tensor:
    """`filters` is [outputs, height, width, inputs], and `size` the result's height and width."""
    if set(window.dilations) != {1}:
        raise Unsupported("a transposed convolution with dilation is not supported", CUT_IT_OFF)
    expect(len(size) == 2, f"it cannot make the size {list(size)}")
    height, width = size
    top = left = 0
    full = [height, width]
    if not isinstance(window.padding, str):  # TRANSPOSE_CONV has no explicit padding: compute all, and crop
        top, _, left, _ = window.padding
        reach = [(x.shape[axis] - 1) * window.strides[axis - 1] + filters.shape[axis] for axis in (1, 2)]
        full = [max(reach[0], top + height), max(reach[1], left + width)]
        window = Window(window.strides, "VALID")
    inputs = [e.constant([x.shape[0], *full, filters.shape[0]], np.int32), filters, x, *([bias] if bias else [])]
    result = e.emit("TRANSPOSE_CONV", inputs, x.dtype, e.quantisation, window.options())[0]
    return e.slice(result, [slice(None), slice(top, top + height), slice(left, left + width)])


def pool(e: Expander, kind: str, x: Tensor, size: Sequence[int], window: Window) -> Tensor:
    expect(len(size) == 2, f"its window is {list(size)}")
    height, width = size
    return e.move(kind, x, filter_height=height, filter_width=width, **window.options())


def dense(e: Expander, x: Tensor, weights: Tensor, bias: Tensor | None = None, activation: str = "NONE") -> Tensor:
    """`weights` is [outputs, inputs], and applies along the last axis of `x`."""
    check_rank(x, "1+")
    check_rank(weights, "2")
    if x.shape[-1] != weights.shape[1]:
        raise Unsupported(
            f"it takes {weights.shape[1]} values, but gets {x.shape[-1]}",
            "Check the input's shape, or give it with --shape",
        )
    keep = len(x.shape) != 2
    return e.op("FULLY_CONNECTED", x, weights, bias, keep_num_dims=keep, fused_activation_function=activation)


def matrix_product(e: Expander, a: Tensor, b: Tensor, transpose_a: bool = False, transpose_b: bool = False) -> Tensor:
    if b.data is None or len(b.shape) != 2:
        return e.op("BATCH_MATMUL", a, b, adj_x=transpose_a, adj_y=transpose_b)
    if transpose_a:
        a = e.transpose(a, [*range(len(a.shape) - 2), -1, -2])
    return dense(e, a, b if transpose_b else e.transpose(b, (1, 0)))


def per_channel(e: Expander, values: Tensor, x: Tensor, axis: int) -> Tensor:
    """`values`, shaped to broadcast against `x` from `axis` on."""
    missing = len(x.shape) - axis_of(x, axis) - len(values.shape)
    return e.reshape(values, (*values.shape, *[1] * missing))


def normalise(
    e: Expander, x: Tensor, moments: tuple[Tensor, Tensor], epsilon: float, scale: Tensor | None, offset: Tensor | None
) -> Tensor:
    """(x - mean) / deviation * scale + offset. With constant moments it is one product and one sum, which fold."""
    mean, variance = moments
    factor = e.op("RSQRT", e.op("ADD", variance, epsilon))
    if mean.data is None:
        result = e.op("MUL", e.op("SUB", x, mean), factor)
        result = e.op("MUL", result, scale) if scale else result
        return e.op("ADD", result, offset) if offset else result
    factor = e.op("MUL", factor, scale) if scale else factor
    return e.op("ADD", e.op("MUL", x, factor), e.op("SUB", offset or 0.0, e.op("MUL", mean, factor)))


def moments_of(e: Expander, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    mean = reduce(e, "MEAN", x, axes, keep=True)
    return mean, reduce(e, "MEAN", e.op("SQUARED_DIFFERENCE", x, mean), axes, keep=True)


def reduce(e: Expander, kind: str, x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    return e.op(kind, x, sorted({axis_of(x, axis) for axis in axes}), keep_dims=keep) if axes else x


def softmax(e: Expander, x: Tensor, axis: int, kind: str = "SOFTMAX") -> Tensor:
    order = list(range(len(x.shape)))
    at = axis_of(x, axis)
    order[at], order[-1] = order[-1], order[at]
    return e.transpose(e.op(kind, e.transpose(x, order)), order)


def resize(e: Expander, kind: str, x: Tensor, size: Sequence[int], corners: bool, centres: bool) -> Tensor:
    return e.move(kind, x, list(size), align_corners=corners, half_pixel_centers=centres)


def local_response(
    e: Expander, x: Tensor, radius: int, bias: float, alpha: float, beta: float, short_by: int = 0
) -> Tensor:
    """The sum over neighbouring channels is a dense layer with a banded matrix. `short_by` trims the window's end."""
    channels = np.arange(part_count(x.shape[-1]))
    if len(channels) > _MOST_LRN_CHANNELS:
        raise Unsupported(f"it normalises over more than {_MOST_LRN_CHANNELS} channels", CUT_IT_OFF)
    offsets = channels - channels[:, None]
    band = e.constant(alpha * ((offsets >= -radius) & (offsets <= radius - short_by)), np.float32)
    energy = dense(e, e.op("SQUARE", x), band, e.constant(np.full(len(channels), bias), np.float32))
    return e.op("MUL", x, power(e, energy, -beta))
