"""Convolutions. They run on channels-last tensors, and the simplifier cancels the transposes between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ....graph import Tensor
from ....graph.limits import check_shape
from ....graph.operands import expect, values_of
from ....graph.window import Slide
from ...translate.layers import Window, convolve, convolve_transposed
from ...translate.movement import reverse, split
from ...translate.volumes import convolve_transposed_3d
from ..context import Context
from .functions import real
from .registry import Ints, imports, not_supported
from .windows import ONE_ROW, channels_first, channels_last, padded, slides_of, window_of


@imports("Conv", ranks="3+ 3+")
def _convolution(
    e: Context,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    image, filters = channels_last(e, real(x)), channels_last(e, real(weights))
    expect(x.shape[1] == group * weights.shape[1], f"it takes {group * weights.shape[1]} channels, not {x.shape[1]}")
    slides = slides_of(x.shape[2:], weights.shape[2:], strides, dilations, pads, auto_pad)
    if len(slides) > 3:
        raise not_supported("a convolution in more than three dimensions")
    if len(slides) == 3 or any(max(slide.padding) >= slide.extent for slide in slides):
        image, slides = padded(e, image, slides)  # kernels assume that every window touches the image
    if len(slides) == 3:
        result = _by_groups(e, partial(_in_a_volume, e, slides), group, image, filters, 0, bias)
    else:
        result = convolve(e, _as_image(e, image), _as_image(e, filters), bias, window_of(*[ONE_ROW, *slides][-2:]))
    return channels_first(e, e.reshape(result, (x.shape[0], *(slide.outputs for slide in slides), weights.shape[0])))


def _as_image(e: Context, x: Tensor) -> Tensor:
    return x if len(x.shape) == 4 else e.reshape(x, (x.shape[0], 1, *x.shape[1:]))


def _in_a_volume(e: Context, slides: list[Slide], x: Tensor, filters: Tensor, bias: Tensor | None) -> Tensor:
    options: dict[str, int] = {}
    for axis, slide in zip("dhw", slides, strict=True):
        options |= {f"stride_{axis}": slide.stride, f"dilation_{axis}_factor": slide.dilation}
    return e.op("CONV_3D", x, e.transpose(filters, (1, 2, 3, 4, 0)), bias, dtype=None, padding="VALID", **options)


def _by_groups(
    e: Context, layer: Callable[..., Tensor], groups: int, x: Tensor, filters: Tensor, axis: int, bias: Tensor | None
) -> Tensor:
    """For a layer that has no groups of its own. `axis` is the filters' that the groups divide."""
    inputs = split(e, x, -1, groups)
    parts = zip(
        inputs, split(e, filters, axis, groups), split(e, bias, 0, groups) if bias else [None] * groups, strict=True
    )
    return e.concatenate([layer(*operands) for operands in parts], -1)


@imports("ConvTranspose", ranks="3+ 3+")
def _transposed_convolution(
    e: Context,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    image, rank = channels_last(e, real(x)), len(x.shape) - 2
    if rank > 3:
        raise not_supported("a transposed convolution in more than three dimensions")
    slides = slides_of(x.shape[2:], weights.shape[2:], strides, dilations, pads, auto_pad)
    sizes = []
    for axis, (slide, extra) in enumerate(zip(slides, output_padding or [0] * rank, strict=True)):
        whole = (slide.size - 1) * slide.stride + slide.extent + extra
        if output_shape or auto_pad.startswith("SAME"):
            sizes.append(output_shape[axis - rank] if output_shape else slide.size * slide.stride)
            spare = max(whole - sizes[-1], 0)
            slides[axis] = replace(slide, padding=(spare // 2 if auto_pad == "SAME_UPPER" else spare - spare // 2, 0))
        else:
            sizes.append(whole - sum(slide.padding))
    expect(min(sizes) > 0, f"its result would have the size {sizes}")
    if all(slide.stride == 1 for slide in slides) and (group > 1 or max(dilations, default=1) > 1):
        before = [slide.extent - 1 - slide.padding[0] for slide in slides]
        after = [size - slide.size + slide.padding[0] for size, slide in zip(sizes, slides, strict=True)]
        if min(*before, *after) >= 0:  # an ordinary convolution, which has groups and dilation of its own
            return _convolution(
                e, x, _mirrored(e, weights, group), bias, dilations=dilations, group=group, pads=before + after
            )
    layer = partial(_transposed_in_a_volume if rank == 3 else _transposed_in_an_image, e, slides, sizes)
    filters = e.transpose(_dilated(e, real(weights), slides), [1, *range(2, rank + 2), 0])
    return channels_first(e, _by_groups(e, layer, group, image, filters, -1, bias))


def _transposed_in_an_image(
    e: Context, slides: list[Slide], sizes: list[int], x: Tensor, filters: Tensor, bias: Tensor | None
) -> Tensor:
    (down, across), size = [ONE_ROW, *slides][-2:], [1, *sizes][-2:]
    window = _transposed_window(down, across, size)
    result = convolve_transposed(e, _as_image(e, x), _as_image(e, filters), bias, window, size)
    return e.reshape(result, (x.shape[0], *sizes, filters.shape[0]))


def _transposed_in_a_volume(
    e: Context, slides: list[Slide], sizes: list[int], x: Tensor, filters: Tensor, bias: Tensor | None
) -> Tensor:
    steps = [Slide(size, each.extent, each.stride, 1, each.padding) for size, each in zip(sizes, slides, strict=True)]
    result = convolve_transposed_3d(e, x, e.transpose(filters, (1, 2, 3, 0, 4)), steps)
    return e.op("ADD", result, bias) if bias else result


def _mirrored(e: Context, weights: Tensor, groups: int) -> Tensor:
    """Back to front, and with inputs and outputs exchanged within each group."""
    inputs, outputs, *taps = weights.shape
    expect(groups > 0 and inputs % groups == 0, f"its {inputs} channels make no {groups} groups")
    by_group = reverse(e, e.reshape(weights, (groups, inputs // groups, outputs, -1)), [3])
    return e.reshape(e.transpose(by_group, (0, 2, 1, 3)), (groups * outputs, inputs // groups, *taps))


def _transposed_window(down: Slide, across: Slide, size: Ints) -> Window:
    """SAME needs no cropping afterwards."""
    backwards = [
        Slide(length, x.extent, x.stride, 1, (0, 0)).padded_same()
        for length, x in zip(size, (down, across), strict=True)
    ]
    is_same = [(x.outputs, x.padding[0]) for x in backwards] == [(x.size, x.padding[0]) for x in (down, across)]
    return Window((down.stride, across.stride), "SAME" if is_same else (down.padding[0], 0, across.padding[0], 0))


def _dilated(e: Context, weights: Tensor, slides: list[Slide]) -> Tensor:
    if all(slide.extent == slide.taps for slide in slides):
        return weights
    shape = (*weights.shape[:2], *(slide.extent for slide in slides))
    check_shape(shape, weights.name)
    spread = np.zeros(shape, weights.dtype)
    spread[tuple(slice(None, None, step) for step in (1, 1, *(slide.dilation for slide in slides)))] = values_of(
        weights
    )
    return e.constant(spread)
