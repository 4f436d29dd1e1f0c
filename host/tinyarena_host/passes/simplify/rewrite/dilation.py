"""TensorFlow writes a dilated convolution as SPACE_TO_BATCH_ND, a plain convolution and BATCH_TO_SPACE_ND."""

from __future__ import annotations

from dataclasses import replace

from ....graph import Operator, Shape
from ....graph.operands import new_constant, pairs, present, same_encoding, sizes
from ....ops.registry import Trait
from .editor import Editor, like, reshape

_PLAIN = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}


def restore_dilation(editor: Editor, gather: Operator) -> list[Operator] | None:
    if gather.kind != "BATCH_TO_SPACE_ND":
        return None
    layer = editor.sole_producer(editor.behind_reshape(gather.source), Trait.CONVOLVES)
    scatter = editor.producer(editor.behind_reshape(layer.source), "SPACE_TO_BATCH_ND") if layer else None
    if layer is None or scatter is None or not _are_inverses(scatter, gather) or not _is_plain(layer):
        return None
    blocks = sizes(scatter["blocks"])
    axes = _image_axes(scatter, layer, gather)
    if axes is None or len(axes) != len(blocks):
        return None

    dilations, margins = [1] * 4, [(0, 0)] * 4
    paddings, crops = pairs(scatter["margins"], len(blocks)), pairs(gather["margins"], len(blocks))
    for axis, block, padding, crop in zip(axes, blocks, paddings, crops, strict=True):
        dilations[axis] = block
        margins[axis] = (padding[0] - crop[0], padding[1] - crop[1])
    if min(map(min, margins)) < 0 or max(dilations) > 1 << 10:
        return None

    source, output = scatter.source, gather.output
    image = like(source, _as_image(source.shape, axes))
    padded = like(source, tuple(size + sum(margin) for size, margin in zip(image.shape, margins, strict=True)))
    result = like(output, _as_image(output.shape, axes))
    options = layer.options | {"dilation_h_factor": dilations[1], "dilation_w_factor": dilations[2]}
    return [
        reshape(source, image),
        Operator("PAD", [image, new_constant(margins)], [padded]),
        replace(layer.replacing([result], source=padded), options=options),
        reshape(result, output),
    ]


def _is_plain(layer: Operator) -> bool:
    return all(layer.options[name] == value for name, value in _PLAIN.items())


def _are_inverses(scatter: Operator, gather: Operator) -> bool:
    for op in (scatter, gather):
        if not all(tensor.is_constant for tensor in present(op)[1:]) or not same_encoding(op.source, op.output):
            return False
    return sizes(scatter["blocks"]) == sizes(gather["blocks"])


def _image_axes(scatter: Operator, layer: Operator, gather: Operator) -> tuple[int, ...] | None:
    """Which axes of the convolution's image the blocks apply to. Conv1D uses one, and makes the other 1."""
    outer = (scatter.output.shape, gather.source.shape)
    inner = (layer.source.shape, layer.output.shape)
    for axes in ((1, 2), (1,), (2,)):
        if all(len(shape) == len(axes) + 2 for shape in outer) and tuple(_as_image(s, axes) for s in outer) == inner:
            return axes
    return None


def _as_image(shape: Shape, axes: tuple[int, ...]) -> Shape:
    spatial = dict(zip(axes, shape[1:-1], strict=True))
    return shape[0], spatial.get(1, 1), spatial.get(2, 1), shape[-1]
