"""Rules that make padding, activations and constant scaling a part of the layer next to them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ....graph import Array, Operator, Shape, Tensor
from ....graph.arithmetic import ACTIVATION_LIMITS
from ....graph.operands import present, same_encoding, values_of
from ....graph.window import padding_options, slides
from ....ops.padding import Margins, margins_of
from ....ops.registry import ACTIVATION, Trait, definition_of, has
from .editor import Editor, like, reshape

_ACTIVATION = "fused_activation_function"


def fuse_padding(editor: Editor, op: Operator) -> list[Operator] | None:
    """A convolution skips what lies outside its input, which is the same as reading real zeros there."""
    if not has(op, Trait.CONVOLVES):
        return None
    padded = op.source
    pad = editor.producer(editor.behind_reshape(padded), "PAD", "PADV2")
    margins = _image_margins(pad, padded.shape) if pad and _pads_with_zero(pad) else None
    if pad is None or margins is None:
        return None
    down, across = (
        replace(own, size=own.size - before - after, padding=(own.padding[0] + before, own.padding[1] + after))
        for own, (before, after) in zip(slides(op, padded.shape, op["weights"].shape[1:3]), margins, strict=True)
    )
    if any(max(slide.padding) >= slide.extent for slide in (down, across)):
        return None  # kernels may assume that every window touches the image
    image = like(pad.source, (padded.shape[0], down.size, across.size, padded.shape[3]))
    options = op.options | padding_options(down, across)
    return [reshape(pad.source, image), replace(op.replacing(source=image), options=options)]


def _pads_with_zero(pad: Operator) -> bool:
    source, value = pad.source, pad.optional("value")
    if not pad["margins"].is_constant or not source.size or not same_encoding(source, pad.output):
        return False
    if source.dtype.itemsize > 1 and source.zero_point:
        return False
    return value is None or (value.is_constant and values_of(value).item() == source.zero_point)


def _image_margins(pad: Operator, image: Shape) -> Margins | None:
    """Those of the rows and the columns, if the padded tensor is the NHWC `image` but for dimensions of 1."""
    shape = pad.output.shape
    axes, image_axes = ([axis for axis, size in enumerate(sizes) if size != 1] for sizes in (shape, image))
    if [shape[axis] for axis in axes] != [image[axis] for axis in image_axes]:
        return None
    margins = margins_of(pad)
    by_image_axis = {image_axis: margins[axis] for axis, image_axis in zip(axes, image_axes, strict=True)}
    batch, rows, columns, channel = (by_image_axis.get(axis, (0, 0)) for axis in range(4))
    return [rows, columns] if batch == channel == (0, 0) else None


def fuse_activation(editor: Editor, op: Operator) -> list[Operator] | None:
    """Only an activation that does not rescale: two roundings differ from one."""
    if not definition_of(op).lowerings or op.kind not in ACTIVATION_LIMITS.keys() & ACTIVATION[_ACTIVATION]:
        return None
    source, output = op.source, op.output
    is_real = source.dtype == np.float32 or (source.quantisation and source.dtype.itemsize <= 2)
    layer = _layer_before(editor, source)
    if layer is None or not is_real or not same_encoding(source, output):
        return None
    layer.options[_ACTIVATION] = op.kind
    return [reshape(source, output)]


def fold_scale_and_shift(editor: Editor, op: Operator) -> list[Operator] | None:
    """Float arithmetic with a constant for each channel, as in batch normalisation, goes into the weights and bias."""
    if op.kind not in ("ADD", "SUB", "MUL", "DIV") or op.activation not in ACTIVATION_LIMITS:
        return None
    source, constant = sorted(present(op), key=lambda tensor: tensor.is_constant)
    output = op.output
    layer = _layer_before(editor, source)
    axis = definition_of(layer).channel_axis if layer else None
    if layer is None or axis is None or not constant.is_constant or source.size != output.size or not source.size:
        return None
    weights, bias = layer["weights"], layer.optional("bias")
    if any(tensor.dtype != np.float32 for tensor in (*present(layer), source, constant, output)):
        return None
    is_shuffled = layer.kind == "FULLY_CONNECTED" and layer.options["weights_format"] != "DEFAULT"
    if not weights.is_constant or (bias and not bias.is_constant) or is_shuffled:
        return None
    channels = weights.shape[axis]
    if constant.size != 1 and not (constant.size,) == constant.shape[-1:] == source.shape[-1:] == (channels,):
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
    editor.set_inputs(layer, layer.replacing(weights=weights, bias=new_bias).inputs)
    layer.options[_ACTIVATION] = op.activation
    return [reshape(source, output)]


def _as_line(op: Operator, constant: Tensor, channels: int) -> tuple[Array, Array] | None:
    """The operator as x * factors + terms."""
    values = np.broadcast_to(values_of(constant).ravel(), channels)
    ones, zeros = np.ones(channels, np.float32), np.zeros(channels, np.float32)
    is_first = op["left"] is constant
    if not np.isfinite(values).all():
        return None
    if op.kind == "DIV":
        return None if is_first or (np.abs(values) < np.finfo(np.float32).tiny).any() else (1 / values, zeros)
    if op.kind == "SUB":
        return (-ones, values) if is_first else (ones, -values)
    return (ones, values) if op.kind == "ADD" else (values, zeros)


def _layer_before(editor: Editor, tensor: Tensor) -> Operator | None:
    """The layer that makes these values for one reader alone, if it has no activation yet."""
    layer = editor.sole_producer(editor.behind_reshape(tensor), Trait.CLAMPS)
    return layer if layer and layer.activation == "NONE" else None
