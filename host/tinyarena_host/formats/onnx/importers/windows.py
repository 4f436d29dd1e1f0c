"""What convolutions and pools share: the geometry of their attributes, and the way to channels-last and back."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....graph import Tensor
from ....graph.operands import expect
from ....graph.window import Slide
from ...translate.layers import Window
from ...translate.movement import pad
from ..context import Context
from .registry import Ints, choice


def channels_last(e: Context, x: Tensor) -> Tensor:
    expect(len(x.shape) > 2, f"'{x.name}' has the shape {list(x.shape)}, not a batch, channels and more")
    return e.transpose(x, [0, *range(2, len(x.shape)), 1])


def channels_first(e: Context, x: Tensor) -> Tensor:
    return e.transpose(x, [0, len(x.shape) - 1, *range(1, len(x.shape) - 1)])


def slides_of(sizes: Ints, taps: Ints, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str) -> list[Slide]:
    choice("auto_pad", auto_pad, "NOTSET", "", "VALID", "SAME_UPPER", "SAME_LOWER")
    rank = len(sizes)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pads = pads if pads and auto_pad in ("NOTSET", "") else [0] * 2 * rank
    fits = len(taps) == len(strides) == len(dilations) == rank == len(pads) / 2
    expect(fits, f"its window does not have the {rank} dimensions of its input")
    expect(min(*taps, *strides, *dilations) > 0 and min(pads) >= 0, "a size of its window is not positive")
    margins = zip(pads[:rank], pads[rank:], strict=True)
    slides = [Slide(*axis) for axis in zip(sizes, taps, strides, dilations, margins, strict=True)]
    if not auto_pad.startswith("SAME"):
        return slides
    slides = [slide.padded_same() for slide in slides]
    return slides if auto_pad == "SAME_UPPER" else [replace(x, padding=x.padding[::-1]) for x in slides]


def padded(e: Context, x: Tensor, slides: Sequence[Slide]) -> tuple[Tensor, list[Slide]]:
    """A channels-last tensor with its padding of zeros made real, and the slides over that."""
    amounts = [0, 0, *(amount for slide in slides for amount in slide.padding), 0, 0]
    return pad(e, x, amounts), [replace(each, size=each.size + sum(each.padding), padding=(0, 0)) for each in slides]


def window_of(down: Slide, across: Slide) -> Window:
    is_same = any((*down.padding, *across.padding)) and (down, across) == (down.padded_same(), across.padded_same())
    padding = "SAME" if is_same else (*down.padding, *across.padding)
    return Window((down.stride, across.stride), padding, (down.dilation, across.dilation))


ONE_ROW = Slide(1, 1, 1, 1, (0, 0))  # a sequence is an image of one row
