"""Pools and transposed convolutions over NDHWC tensors, from those over images."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...graph import Tensor
from ...graph.limits import check_shape
from ...graph.operands import check_rank, expect, values_of
from ...graph.window import Slide
from .expander import Expander
from .layers import Window, convolve_transposed, pool
from .movement import gather, pad


def pool_3d(e: Expander, kind: str, x: Tensor, size: Sequence[int], strides: Sequence[int], padding: str) -> Tensor:
    """Over each frame, and then along the frames. Means of means are right, as each inner one has the same count."""
    batches, frames, height, width, channels = x.shape
    images = pool(
        e, kind, e.reshape(x, (batches * frames, height, width, channels)), size[1:], Window(strides[1:], padding)
    )
    lines = e.reshape(images, (batches, frames, images.shape[1] * images.shape[2], channels))
    pooled = pool(e, kind, lines, (size[0], 1), Window((strides[0], 1), padding))
    return e.reshape(pooled, (batches, pooled.shape[1], *images.shape[1:]))


def convolve_transposed_3d(e: Expander, x: Tensor, filters: Tensor, steps: Sequence[Slide]) -> Tensor:
    """`filters` is [depth, height, width, outputs, inputs]. `steps` lead from the result back to the input.

    The input frames that reach a frame of the result are stacked along the channels of one image.
    """
    check_rank(x, "5")
    (batches, frames, height, width, channels), (deep, down, across) = x.shape, steps
    expect(filters.shape[4] == channels, f"its filters take {filters.shape[4]} channels, and its input has {channels}")
    check_shape((deep.size, deep.taps), e.name)
    check_shape((*filters.shape[3:], deep.taps, down.extent, across.extent), e.name)
    reached = np.arange(deep.size)[:, None] + deep.padding[0] - np.arange(deep.taps) * deep.dilation
    sources, is_between = np.divmod(reached, deep.stride)
    picks = np.where((is_between == 0) & (sources >= 0) & (sources < frames), sources, frames)
    with_blank = pad(e, e.reshape(x, (batches, frames, height * width, channels)), [0, 0, 0, 1, 0, 0, 0, 0])
    stacked = e.transpose(gather(e, with_blank, e.constant(picks, np.int32), 1), (0, 1, 3, 2, 4))
    images = e.reshape(stacked, (batches * deep.size, height, width, deep.taps * channels))

    spread = np.zeros((filters.shape[3], down.extent, across.extent, deep.taps, channels), filters.dtype)
    spread[:, :: down.dilation, :: across.dilation] = values_of(filters).transpose(3, 1, 2, 0, 4)
    flat = e.constant(spread.reshape(*spread.shape[:3], deep.taps * channels))
    window = Window((down.stride, across.stride), (*down.padding, *across.padding))
    result = convolve_transposed(e, images, flat, None, window, (down.size, across.size))
    return e.reshape(result, (batches, deep.size, *result.shape[1:]))
