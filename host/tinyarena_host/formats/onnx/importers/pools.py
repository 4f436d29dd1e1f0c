"""Pools in any number of dimensions. All are separable, so they go two axes at a time."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce as fold_left

import numpy as np

from ....graph import Tensor
from ....graph.operands import expect
from ....graph.window import Slide
from ...translate.activations import power
from ...translate.layers import per_channel, pool, reduce
from ...translate.movement import along, pad, part_count
from ..context import Context
from .functions import real
from .registry import Ints, Takes, imports, not_supported
from .windows import ONE_ROW, channels_first, channels_last, padded, slides_of, window_of

_MAX, _AVERAGE = "MAX_POOL_2D", "AVERAGE_POOL_2D"


@imports("MaxPool", takes=Takes.MOVED)
def _max_pool(
    e: Context,
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: int = 0,
    strides: Ints = (),
) -> Tensor:
    image, slides = channels_last(e, x), slides_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    return channels_first(e, _pooled(e, _MAX, image, _rounded_up(slides, slides) if ceil_mode else slides))


@imports("AveragePool")
def _average_pool(
    e: Context,
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    image, stated = channels_last(e, real(x)), slides_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    if count_include_pad and ceil_mode and _rounded_up(stated, stated) != stated and max(dilations, default=1) > 1:
        raise not_supported("counting the padding of a dilated window that overhangs, on which runtimes differ,")
    image, slides = padded(e, image, stated) if count_include_pad else (image, stated)
    return channels_first(e, _pooled(e, _AVERAGE, image, _rounded_up(slides, stated) if ceil_mode else slides))


@imports("LpPool")
def _lp_pool(
    e: Context,
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Tensor:
    expect(p > 0, f"its p is {p}")
    powers = power(e, e.op("ABS", channels_last(e, real(x))), p)
    slides = slides_of(x.shape[2:], kernel_shape, strides, dilations, pads, auto_pad)
    means = _pooled(e, _AVERAGE, *padded(e, powers, _rounded_up(slides, slides) if ceil_mode else slides))
    return channels_first(e, power(e, e.op("MUL", means, math.prod(kernel_shape)), 1 / p))


def _rounded_up(slides: list[Slide], stated: list[Slide]) -> list[Slide]:
    """With padding for one more window, if the last one leaves values out and the next would start within the input."""
    result = []
    for slide, own in zip(slides, stated, strict=True):
        room = own.size + sum(own.padding) - own.extent
        extra = -room % own.stride if room + -room % own.stride < own.size + own.padding[0] else 0
        result.append(replace(slide, padding=(slide.padding[0], slide.padding[1] + extra)))
    return result


def _pooled(e: Context, kind: str, x: Tensor, slides: list[Slide]) -> Tensor:
    """`x` has its channels last. Padding does not count."""
    if any(slide.extent > slide.taps or max(slide.padding) >= slide.taps for slide in slides):
        for axis, slide in enumerate(slides, 1):
            x = _tap_by_tap(e, kind, x, axis, slide)
        return x
    result = (x.shape[0], *(slide.outputs for slide in slides), x.shape[-1])
    for end in range(len(slides), 0, -2):
        down, across = [ONE_ROW, *slides[:end]][-2:]
        image = e.reshape(x, (-1, down.size, across.size, math.prod(result[end + 1 :])))
        x = pool(e, kind, image, (down.taps, across.taps), window_of(down, across))
    return e.reshape(x, result)


def _tap_by_tap(e: Context, kind: str, x: Tensor, axis: int, slide: Slide) -> Tensor:
    amounts = [amount for place in range(len(x.shape)) for amount in (slide.padding if place == axis else (0, 0))]
    lowest = -math.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min
    whole = pad(e, x, amounts, value=lowest if kind == _MAX else 0)
    firsts = [tap * slide.dilation for tap in range(part_count(slide.taps))]
    taps = [slice(first, first + (slide.outputs - 1) * slide.stride + 1, slide.stride) for first in firsts]
    parts = [e.slice(whole, along(whole, axis, tap)) for tap in taps]
    total = fold_left(lambda a, b: e.op("MAXIMUM" if kind == _MAX else "ADD", a, b), parts)
    if kind == _MAX:
        return total
    is_inside = np.pad(np.ones(slide.size, np.float32), slide.padding)
    return e.op("DIV", total, per_channel(e, e.constant(sum(is_inside[tap] for tap in taps)), total, axis))


def _over_the_image(e: Context, kind: str, x: Tensor) -> Tensor:
    expect(len(x.shape) > 1, "its input has no channels")
    return reduce(e, kind, x, range(2, len(x.shape)), keep=True)


@imports("GlobalAveragePool")
def _global_average(e: Context, x: Tensor) -> Tensor:
    return _over_the_image(e, "MEAN", real(x))


@imports("GlobalMaxPool", takes=Takes.MOVED)
def _global_maximum(e: Context, x: Tensor) -> Tensor:
    return _over_the_image(e, "REDUCE_MAX", x)


@imports("GlobalLpPool")
def _global_norm(e: Context, x: Tensor, *, p: int = 2) -> Tensor:
    expect(p > 0, f"its p is {p}")
    return power(e, _over_the_image(e, "SUM", power(e, e.op("ABS", real(x)), p)), 1 / p)
