"""The geometry of a sliding filter."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace

from . import Operator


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
    def of(cls, op: Operator, filter_height: int, filter_width: int) -> Geometry:
        batches, in_height, in_width, in_channels = op.input(0).shape
        out_batches, out_height, out_width, out_channels = op.outputs[0].shape
        options = op.options
        stride_y, stride_x = options.get("stride_h", 1), options.get("stride_w", 1)
        dilation_y, dilation_x = options.get("dilation_h_factor", 1), options.get("dilation_w_factor", 1)
        if min(filter_height, filter_width, stride_y, stride_x, dilation_y, dilation_x, op.input(0).size) < 1:
            raise ValueError("a size, stride or dilation is less than 1")
        reach_y = (out_height - 1) * stride_y + (filter_height - 1) * dilation_y + 1
        reach_x = (out_width - 1) * stride_x + (filter_width - 1) * dilation_x + 1
        if out_batches != batches or (reach_y + in_height) * (reach_x + in_width) * in_channels >= 2**31:
            raise ValueError("its input, filter and output do not match")
        if options.get("padding") == "EXPLICIT":
            pad_top, _, pad_left, _ = options["pads"]
        else:
            pad_top, pad_left = max(reach_y - in_height, 0) // 2, max(reach_x - in_width, 0) // 2
        sizes = (batches, in_height, in_width, in_channels, out_height, out_width, out_channels)
        filtering = (filter_height, filter_width, stride_y, stride_x, dilation_y, dilation_x, pad_top, pad_left)
        return cls(*sizes, *filtering)._with_long_lines()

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
