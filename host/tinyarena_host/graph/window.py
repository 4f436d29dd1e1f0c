"""The geometry of a sliding filter."""

from __future__ import annotations

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from . import SIGNATURES, Operator, Shape
from .operands import expect

_MOST_STEP = 1 << 15  # of a stride, dilation, padding or filter: beyond it, positions could overflow


def same_padding(size: int, extent: int, stride: int) -> tuple[int, int]:
    total = max((size - 1) // stride * stride + extent - size, 0)
    return total // 2, total - total // 2


@dataclass(frozen=True)
class Slide:
    """How a filter moves along one axis, whichever way the operator states its padding."""

    size: int
    taps: int
    stride: int
    dilation: int
    padding: tuple[int, int]

    @classmethod
    def of(cls, op: Operator, axis: str, size: int, taps: int) -> Slide:
        """`axis` is "d", "h" or "w"."""
        stride, factor = op.options[f"stride_{axis}"], f"dilation_{axis}_factor"
        dilation = op.options[factor] if factor in SIGNATURES[op.kind].defaults else 1
        fits = all(1 <= step <= _MOST_STEP for step in (taps, stride, dilation))
        expect(fits, f"a filter size, stride or dilation is not 1 to {_MOST_STEP}")
        slide = cls(size, taps, stride, dilation, (0, 0))
        if op.options["padding"] == "EXPLICIT":
            pads = op.options["pads"]
            expect(len(pads) == 4 and all(0 <= pad <= _MOST_STEP for pad in pads), f"its padding is {pads}")
            return replace(slide, padding=tuple(pads[2:] if axis == "w" else pads[:2]))
        return slide.padded_same() if op.options["padding"] == "SAME" else slide

    @property
    def extent(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        room = self.size + sum(self.padding) - self.extent
        expect(room >= 0, f"its window is larger than its input: {self.extent} against {self.size}")
        return room // self.stride + 1

    def padded_same(self) -> Slide:
        return replace(self, padding=same_padding(self.size, self.extent, self.stride))


def slides(op: Operator, image: Shape, taps: Shape) -> tuple[Slide, Slide]:
    """Down and across an NHWC image."""
    return Slide.of(op, "h", image[1], taps[0]), Slide.of(op, "w", image[2], taps[1])


def padding_options(down: Slide, across: Slide) -> dict[str, Any]:
    is_same = (down, across) == (down.padded_same(), across.padded_same())
    return {"padding": "SAME" if is_same else "EXPLICIT", "pads": [] if is_same else [*down.padding, *across.padding]}


@dataclass(frozen=True)
class Geometry:
    """The fields of the kernels' `Window` record, and the batch size."""

    batches: int
    in_height: int
    in_width: int
    in_channels: int
    out_height: int
    out_width: int
    out_channels: int
    filter_height: int = 1
    filter_width: int = 1
    stride_y: int = 1
    stride_x: int = 1
    dilation_y: int = 1
    dilation_x: int = 1
    pad_top: int = 0
    pad_left: int = 0

    @classmethod
    def between(cls, image: Shape, output: Shape, y: Slide, x: Slide) -> Geometry:
        filtering = (y.taps, x.taps, y.stride, x.stride, y.dilation, x.dilation, y.padding[0], x.padding[0])
        sizes: Shape = (*image, *output[1:], *filtering)
        return cls(*sizes)

    @classmethod
    def of(cls, op: Operator, taps: Shape) -> Geometry:
        """Of a convolution or pool."""
        image, output = op.source.shape, op.output.shape
        y, x = slides(op, image, taps)
        reach = math.prod((slide.outputs - 1) * slide.stride + slide.extent + slide.size for slide in (y, x))
        fits = op.source.size and output[:-1] == (image[0], y.outputs, x.outputs) and reach * image[3] < 2**31
        expect(fits, "its input, filter and output do not match")
        return cls.between(image, output, y, x)._with_long_lines()

    @classmethod
    def dense(cls, batches: int, inputs: int, outputs: int) -> Geometry:
        """A dense layer is a 1x1 convolution over one line of pixels."""
        return cls(1, 1, batches, inputs, 1, batches, outputs)

    def _with_long_lines(self) -> Geometry:
        """An image one pixel wide has the same bytes as its transpose, along which kernels run faster."""
        if (self.in_width, self.out_width, self.filter_width, self.pad_left) != (1, 1, 1, 0):
            return self
        flat = replace(self, in_height=1, out_height=1, filter_height=1, stride_y=1, dilation_y=1, pad_top=0)
        wide = replace(flat, in_width=self.in_height, out_width=self.out_height, filter_width=self.filter_height)
        return replace(wide, stride_x=self.stride_y, dilation_x=self.dilation_y, pad_left=self.pad_top)

    @property
    def rows(self) -> int:
        return self.batches * self.out_height * self.out_width

    @property
    def taps(self) -> int:
        return self.filter_height * self.filter_width

    def fields(self) -> dict[str, int]:
        return {name: value for name, value in asdict(self).items() if name != "batches"}
