"""Rules that make padding, activations and constant scaling a part of the layer next to them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....graph import Array, Operator, Shape, Tensor
from ....graph.operands import pairs, present, same_encoding, values_of
from ..shapes.layers import explicit_pads, filter_extents, same_pads
from .editor import Editor, like, reshape

CONVOLUTIONS = ("CONV_2D", "DEPTHWISE_CONV_2D")
_WEIGHTED = (*CONVOLUTIONS, "FULLY_CONNECTED")
_TAKE_ACTIVATIONS = (*_WEIGHTED, "ADD", "SUB", "MUL", "AVERAGE_POOL_2D", "MAX_POOL_2D")
_ACTIVATION = "fused_activation_function"


def fuse_padding(editor: Editor, op: Operator) -> list[Operator] | None:
    """A convolution skips what lies outside its input, which is the same as reading real zeros there."""
    if op.kind not in CONVOLUTIONS:
        return None
    padded = op.input(0)
    pad = editor.producer(editor.behind_reshape(padded), "PAD", "PADV2")
    margins = _image_margins(pad, padded.shape) if pad and _pads_with_zero(pad) else None
    if pad is None or margins is None:
        return None
    extents = filter_extents(op, *op.input(1).shape[1:3])
    pads = [own + added for own, added in zip(explicit_pads(op, padded.shape, extents), margins, strict=True)]
    if max(pads[:2]) >= extents[0] or max(pads[2:]) >= extents[1]:
        return None  # kernels may assume that every window touches the image
    batches, height, width, channels = padded.shape
    image = like(pad.input(0), (batches, height - sum(margins[:2]), width - sum(margins[2:]), channels))
    options = {name: value for name, value in op.options.items() if name != "pads"}
    options |= (
        {"padding": "SAME"} if pads == same_pads(op, image.shape, extents) else {"padding": "EXPLICIT", "pads": pads}
    )
    return [reshape(pad.input(0), image), replace(op, inputs=[image, *op.inputs[1:]], options=options)]


def _pads_with_zero(pad: Operator) -> bool:
    source, value = pad.input(0), pad.optional_input(2)
    if not pad.input(1).is_constant or not source.size or not same_encoding(source, pad.outputs[0]):
        return False
    if source.dtype.itemsize > 1 and source.zero_point:
        return False
    return value is None or (value.is_constant and values_of(value).item() == source.zero_point)


def _image_margins(pad: Operator, image: Shape) -> list[int] | None:
    """[top, bottom, left, right], if the padded tensor is the NHWC `image` but for dimensions of 1."""
    shape = pad.outputs[0].shape
    axes, image_axes = ([axis for axis, size in enumerate(sizes) if size != 1] for sizes in (shape, image))
    if [shape[axis] for axis in axes] != [image[axis] for axis in image_axes]:
        return None
    margins = pairs(pad, 1, len(shape))
    by_image_axis = {image_axis: margins[axis] for axis, image_axis in zip(axes, image_axes, strict=True)}
    batch, rows, columns, channel = (by_image_axis.get(axis, (0, 0)) for axis in range(4))
    return [*rows, *columns] if batch == channel == (0, 0) else None


def fuse_activation(editor: Editor, op: Operator) -> list[Operator] | None:
    """Only an activation that does not rescale: two roundings differ from one."""
    if op.kind not in ("RELU", "RELU6", "RELU_N1_TO_1"):
        return None
    source, output = op.input(0), op.outputs[0]
    is_real = source.dtype == np.float32 or (source.quantisation and source.dtype.itemsize <= 2)
    layer = _layer_before(editor, source, _TAKE_ACTIVATIONS)
    if layer is None or not is_real or not same_encoding(source, output):
        return None
    layer.options[_ACTIVATION] = op.kind
    return [reshape(source, output)]


def fold_scale_and_shift(editor: Editor, op: Operator) -> list[Operator] | None:
    """Float arithmetic with a constant for each channel, as in batch normalisation, goes into the weights and bias."""
    if op.kind not in ("ADD", "SUB", "MUL", "DIV") or op.options[_ACTIVATION] in ("TANH", "SIGN_BIT"):
        return None
    source, constant = sorted(present(op), key=lambda tensor: tensor.is_constant)
    output = op.outputs[0]
    layer = _layer_before(editor, source, _WEIGHTED)
    if layer is None or not constant.is_constant or source.size != output.size or not source.size:
        return None
    weights, bias = layer.input(1), layer.optional_input(2)
    if any(tensor.dtype != np.float32 for tensor in (*present(layer), source, constant, output)):
        return None
    if (
        not weights.is_constant
        or (bias and not bias.is_constant)
        or layer.options.get("weights_format", "DEFAULT") != "DEFAULT"
    ):
        return None
    axis = 3 if layer.kind == "DEPTHWISE_CONV_2D" else 0
    channels = weights.shape[axis]
    if constant.size != 1 and not (
        constant.size == constant.shape[-1] == channels and source.shape[-1:] == (channels,)
    ):
        return None
    line = _as_line(op, constant, channels)
    if line is None:
        return None
    factors, terms = line
    is_scaled = bool((factors != 1).any())
    if is_scaled and not editor.has_one_use(weights):
        return None  # the model would store the weights twice

    with np.errstate(all="ignore"):
        biases = (values_of(bias).ravel() if bias and bias.size else 0) * factors + terms
        new_bias = Tensor(bias.name if bias else constant.name, output.dtype, (channels,), data=biases)
        if is_scaled:
            editor.work.spend(weights.byte_size)
            along_axis = [channels if index == axis else 1 for index in range(len(weights.shape))]
            weights = replace(weights, data=values_of(weights) * factors.reshape(along_axis))
    editor.set_inputs(layer, [layer.input(0), weights, new_bias])
    layer.options[_ACTIVATION] = op.options[_ACTIVATION]
    return [reshape(source, output)]


def _as_line(op: Operator, constant: Tensor, channels: int) -> tuple[Array, Array] | None:
    """The operator as x * factors + terms."""
    values = np.broadcast_to(values_of(constant).ravel(), channels)
    ones, zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
    is_first = op.input(0) is constant
    if not np.isfinite(values).all():
        return None
    if op.kind == "DIV":
        return None if is_first or (np.abs(values) < np.finfo(np.float32).tiny).any() else (1 / values, zeros)
    if op.kind == "SUB":
        return (-ones, values) if is_first else (ones, -values)
    return (ones, values) if op.kind == "ADD" else (values, zeros)


def _layer_before(editor: Editor, tensor: Tensor, kinds: tuple[str, ...]) -> Operator | None:
    """The layer that makes these values for one reader alone, if it has no activation yet."""
    layer = editor.sole_producer(editor.behind_reshape(tensor), *kinds)
    return layer if layer and layer.options[_ACTIVATION] == "NONE" else None
