"""What convolutions, transposed convolutions and matrix products share, in every scheme but plain int8.

Each output is a sum of products over lines x columns x depth pairs of an input and a weight. `find_pairs` finds those
of a row, leaving out the padding. `float_products.py` and `integer_products.py` do the arithmetic.
"""

from .subset import Ints, Values
from .window import Window

# Forms.
CONVOLUTION = 0
TRANSPOSED = 1
MATRICES = 2  # an image is a matrix, and a line is one of its rows


class Products(Window):
    """`weights` and `biases` are usually views of one constant with a record for each channel."""

    weights: Values
    biases: Values
    matrices: Ints  # for MATRICES: where each image's input and weights start
    form: int
    group_inputs: int  # the depth
    is_scattered: int  # whether no two pairs are adjacent, as in a depthwise layer
    group_outputs: int  # the output channels that read the same input channels
    # How far the next line, column, tap or channel is, in elements.
    input_line: int
    input_column: int
    weight_line: int
    weight_column: int
    tap_weights: int
    weight_channel: int
    bias_channel: int
    # 1 if the array starts at `channel_start`, and 0 if at the first channel.
    weights_in_records: int
    biases_in_records: int


def _taps(start: int, size: int, taps: int, dilation: int) -> tuple[int, int, int]:
    """Along one axis: the first input under the filter, the tap that meets it, and how many such pairs there are."""
    first_tap = 0 if start >= 0 else (dilation - 1 - start) // dilation
    end = taps
    if start + (taps - 1) * dilation >= size:
        end = max(size - start + dilation - 1, 0) // dilation
    return start + first_tap * dilation, first_tap, end - first_tap


def _transposed_taps(reach: int, size: int, taps: int, stride: int) -> tuple[int, int, int]:
    """Likewise for the inputs whose spread-out filters cover an output. Each next one meets an earlier tap."""
    first = max(reach - taps + stride, 0) // stride
    return first, reach - first * stride, min(reach // stride + 1, size) - first


def adjacent_runs(step: Products, columns: int) -> tuple[int, int]:
    """Into how many runs of adjacent pairs a line falls, and their length."""
    depth = step.group_inputs
    if not step.is_scattered and step.input_column == depth and step.weight_column == depth:
        return 1, max(columns, 0) * depth
    return columns, depth


def line_pairs(step: Products, line: int) -> tuple[int, int, int]:
    """For a line of outputs: where its first line of inputs and of weights starts, and how many lines it has."""
    image = line // step.out_height
    y = line - image * step.out_height
    if step.form == MATRICES:
        return step.matrices[2 * image] + y * step.input_line, step.matrices[2 * image + 1], 1
    if step.form == TRANSPOSED:
        top, tap, lines = _transposed_taps(y + step.pad_top, step.in_height, step.filter_height, step.stride_y)
    else:
        top, tap, lines = _taps(y * step.stride_y - step.pad_top, step.in_height, step.filter_height, step.dilation_y)
    first_input = (image * step.in_height + top) * step.in_width * step.in_channels
    return first_input, tap * step.filter_width * step.tap_weights, lines


def column_pairs(step: Products, x: int) -> tuple[int, int, int]:
    """Likewise within those lines, for one output of the line."""
    if step.form == MATRICES:
        return 0, 0, step.filter_width
    if step.form == TRANSPOSED:
        left, tap, columns = _transposed_taps(x + step.pad_left, step.in_width, step.filter_width, step.stride_x)
    else:
        left, tap, columns = _taps(x * step.stride_x - step.pad_left, step.in_width, step.filter_width, step.dilation_x)
    return left * step.in_channels, tap * step.tap_weights, columns


def find_pairs(step: Products, row: int) -> tuple[int, int, int, int]:
    """The indices of the row's first input and first weight for channel 0, and its numbers of lines and columns."""
    line = row // step.out_width
    line_input, line_weight, lines = line_pairs(step, line)
    first_input, first_weight, columns = column_pairs(step, row - line * step.out_width)
    return line_input + first_input, line_weight + first_weight, lines, columns
