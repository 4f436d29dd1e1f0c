"""The geometry that convolutions and pools share."""

from .subset import Step, Values


class Window(Step):
    """A filter that slides over NHWC images. A row is one output pixel, counted through the whole batch."""

    source: Values
    target: Values
    in_height: int
    in_width: int
    in_channels: int
    out_height: int
    out_width: int
    out_channels: int
    filter_height: int
    filter_width: int
    stride_y: int
    stride_x: int
    dilation_y: int
    dilation_x: int
    pad_top: int
    pad_left: int


def window_corner(step: Window, row: int) -> tuple[int, int, int]:
    """The first pixel of the row's image, and the y and x of its first tap, which may lie in the padding."""
    line = row // step.out_width
    image = line // step.out_height
    top = (line - image * step.out_height) * step.stride_y - step.pad_top
    left = (row - line * step.out_width) * step.stride_x - step.pad_left
    return image * step.in_height * step.in_width, top, left
