"""Shapes of convolutions, pools, dense and recurrent layers, resizing and detection."""

from __future__ import annotations

from ....graph import Operator, Shape
from ....graph.operands import expect, shape_of, sizes
from .arithmetic import broadcast
from .rules import shape_rule

_MOST_STEP = 1 << 15  # of a stride, dilation, padding or pool window: beyond it, positions could overflow


def filter_extents(op: Operator, height: int, width: int) -> tuple[int, int]:
    """How many input rows and columns a dilated filter spans."""
    dilation_y, dilation_x = op.options.get("dilation_h_factor", 1), op.options.get("dilation_w_factor", 1)
    steps = (height, width, dilation_y, dilation_x, op.options["stride_h"], op.options["stride_w"])
    expect(
        all(1 <= step <= _MOST_STEP for step in steps), f"a filter size, stride or dilation is not 1 to {_MOST_STEP}"
    )
    return (height - 1) * dilation_y + 1, (width - 1) * dilation_x + 1


def same_pads(op: Operator, image: Shape, extents: tuple[int, int]) -> list[int]:
    """[top, bottom, left, right] of SAME padding, for an NHWC image."""
    pads = []
    for size, extent, stride in zip(image[1:3], extents, _strides(op), strict=True):
        total = max((size - 1) // stride * stride + extent - size, 0)
        pads += [total // 2, total - total // 2]
    return pads


def explicit_pads(op: Operator, image: Shape, extents: tuple[int, int]) -> list[int]:
    """[top, bottom, left, right], whichever way the operator states its padding."""
    if op.options["padding"] == "SAME":
        return same_pads(op, image, extents)
    pads = list(op.options["pads"]) if op.options["padding"] == "EXPLICIT" else [0] * 4
    expect(len(pads) == 4 and all(0 <= pad <= _MOST_STEP for pad in pads), f"its padding is {pads}")
    return pads


def _strides(op: Operator) -> tuple[int, int]:
    return op.options["stride_h"], op.options["stride_w"]


def _slide(op: Operator, image: Shape, filter_height: int, filter_width: int, channels: int) -> Shape:
    extents = filter_extents(op, filter_height, filter_width)
    top, bottom, left, right = explicit_pads(op, image, extents)
    room_y, room_x = image[1] + top + bottom - extents[0], image[2] + left + right - extents[1]
    cause = f"its {extents[0]}x{extents[1]} window is larger than its {image[1]}x{image[2]} input"
    expect(min(room_y, room_x) >= 0, cause)
    stride_y, stride_x = _strides(op)
    return image[0], room_y // stride_y + 1, room_x // stride_x + 1, channels


def _check_bias(op: Operator, index: int, channels: int) -> None:
    bias = op.optional_input(index)
    if bias is not None:
        expect(bias.size in (0, channels), f"it has {bias.size} biases for {channels} channels")


@shape_rule("CONV_2D")
def _convolution(op: Operator) -> list[Shape]:
    image = shape_of(op, 0, rank=4)
    channels, height, width, depth = shape_of(op, 1, rank=4)
    fits = 0 < depth <= image[3] and image[3] % depth == 0 and channels % (image[3] // depth) == 0
    expect(fits, f"its filters take {depth} channels, and its input has {image[3]}")
    _check_bias(op, 2, channels)
    return [_slide(op, image, height, width, channels)]


@shape_rule("DEPTHWISE_CONV_2D")
def _depthwise(op: Operator) -> list[Shape]:
    image = shape_of(op, 0, rank=4)
    one, height, width, channels = shape_of(op, 1, rank=4)
    fits = one == 1 and image[3] > 0 and channels % image[3] == 0
    expect(fits, f"its filters, of shape {list(shape_of(op, 1))}, do not fit {image[3]} input channels")
    _check_bias(op, 2, channels)
    return [_slide(op, image, height, width, channels)]


@shape_rule("CONV_3D")
def _volume_convolution(op: Operator) -> list[Shape]:
    batches, frames, *image = shape_of(op, 0, rank=5)
    taps, height, width, depth, channels = shape_of(op, 1, rank=5)
    expect(depth == image[2], f"its filters take {depth} channels, and its input has {image[2]}")
    _check_bias(op, 2, channels)
    stride, dilation = op.options["stride_d"], op.options["dilation_d_factor"]
    expect(all(1 <= step <= _MOST_STEP for step in (taps, stride, dilation)), "its steps along depth are out of range")
    room = frames - 1 - (0 if op.options["padding"] == "SAME" else (taps - 1) * dilation)
    expect(room >= 0, f"its window is deeper than its input's {frames}")
    return [(batches, room // stride + 1, *_slide(op, (batches, *image), height, width, channels)[1:])]


@shape_rule("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _pool(op: Operator) -> list[Shape]:
    image = shape_of(op, 0, rank=4)
    return [_slide(op, image, op.options["filter_height"], op.options["filter_width"], image[3])]


@shape_rule("TRANSPOSE_CONV")
def _transposed_convolution(op: Operator) -> list[Shape]:
    channels, height, width, depth = shape_of(op, 1, rank=4)
    image = shape_of(op, 2, rank=4)
    expect(depth == image[3], f"its filters take {depth} channels, and its input has {image[3]}")
    _check_bias(op, 3, channels)
    filter_extents(op, height, width)
    # Like TFLM, trust the declared shape when the wanted one arrives only at run time.
    declared = op.outputs[0].shape
    result = declared if not op.input(0).is_constant and min(declared, default=-1) > 0 else sizes(op, 0, 4)
    expect(len(result) == 4 and result[3] == channels, f"it cannot make the shape {list(result)}")
    return [(image[0], *result[1:])]


@shape_rule("FULLY_CONNECTED")
def _dense(op: Operator) -> list[Shape]:
    source = op.input(0)
    units, depth = shape_of(op, 1, rank=2)
    keeps_rank = op.options["keep_num_dims"]
    fits = depth > 0 and source.size % depth == 0 and (not keeps_rank or source.shape[-1:] == (depth,))
    expect(fits, f"its weights take {depth} values, and its input has shape {list(source.shape)}")
    _check_bias(op, 2, units)
    return [(*source.shape[:-1], units) if keeps_rank else (source.size // depth, units)]


@shape_rule("BATCH_MATMUL")
def _matrix_product(op: Operator) -> list[Shape]:
    left, right = shape_of(op, 0), shape_of(op, 1)
    expect(min(len(left), len(right)) >= 2, "an input is no matrix")
    rows, left_depth = left[-2:][:: -1 if op.options["adj_x"] else 1]
    right_depth, columns = right[-2:][:: -1 if op.options["adj_y"] else 1]
    expect(left_depth == right_depth, f"matrices of shapes {list(left)} and {list(right)} cannot be multiplied")
    return [(*broadcast(left[:-2], right[:-2]), rows, columns)]


@shape_rule("SVDF")
def _svdf(op: Operator) -> list[Shape]:
    batches, depth = shape_of(op, 0, rank=2)
    filters, filter_depth = shape_of(op, 1, rank=2)
    time_filters, memory = shape_of(op, 2, rank=2)
    rank = op.options["rank"]
    expect(rank > 0 and filters % rank == 0, f"its rank {rank} does not divide its {filters} filters")
    expect((filter_depth, time_filters) == (depth, filters), "its weights do not fit its input")
    expect(op.input(4).size == batches * filters * memory, "its state does not fit its weights and batch size")
    _check_bias(op, 3, filters // rank)
    return [(batches, filters // rank)]


@shape_rule("UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(op: Operator) -> list[Shape]:
    sequence = shape_of(op, 0, rank=3)
    cells, units = shape_of(op, 8, rank=2)
    batches = sequence[1 if op.options["time_major"] else 0]
    for gate in range(4):
        for index, shape in ((1 + gate, (cells, sequence[2])), (5 + gate, (cells, units))):
            weights = op.optional_input(index)
            expect(weights is None or weights.shape == shape, f"input {index} does not have the shape {list(shape)}")
        _check_bias(op, 12 + gate, cells)
    fits = (op.input(18).size, op.input(19).size) == (batches * units, batches * cells)
    expect(fits, "its state does not fit its weights and batch size")
    return [(*sequence[:2], units)]


@shape_rule("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(op: Operator) -> list[Shape]:
    batches, height, width, channels = shape_of(op, 0, rank=4)
    new_size = sizes(op, 1, 2)
    expect(min(height, width, *new_size) > 0, "it resizes from or to an empty image")
    return [(batches, *new_size, channels)]


@shape_rule("TFLite_Detection_PostProcess")
def _detections(op: Operator) -> list[Shape]:
    count = int(op.options["max_detections"]) * int(op.options["max_classes_per_detection"])
    for output in op.outputs:
        output.has_shape = False  # converters write none, or a wrong one
    return [(1, count, 4), (1, count), (1, count), (1,)]
