"""TensorFlow writes a dilated convolution as SPACE_TO_BATCH_ND, a plain convolution and BATCH_TO_SPACE_ND."""

from __future__ import annotations

from dataclasses import replace

from ....graph import Operator, Shape
from ....graph.operands import integer_constant, pairs, present, same_encoding, sizes
from .editor import Editor, like, reshape
from .fusion import CONVOLUTIONS

_PLAIN = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}


def restore_dilation(editor: Editor, gather: Operator) -> list[Operator] | None:
    if gather.kind != "BATCH_TO_SPACE_ND":
        return None
    layer = editor.sole_producer(editor.behind_reshape(gather.input(0)), *CONVOLUTIONS)
    scatter = editor.producer(editor.behind_reshape(layer.input(0)), "SPACE_TO_BATCH_ND") if layer else None
    if layer is None or scatter is None or not _are_inverses(scatter, gather) or _PLAIN.items() - layer.options.items():
        return None
    blocks = sizes(scatter, 1)
    axes = _image_axes(scatter, layer, gather)
    if axes is None or len(axes) != len(blocks):
        return None

    dilations, margins = [1] * 4, [(0, 0)] * 4
    paddings, crops = pairs(scatter, 2, len(blocks)), pairs(gather, 2, len(blocks))
    for axis, block, padding, crop in zip(axes, blocks, paddings, crops, strict=True):
        dilations[axis] = block
        margins[axis] = (padding[0] - crop[0], padding[1] - crop[1])
    if min(map(min, margins)) < 0 or max(dilations) > 1 << 10:
        return None

    source, output = scatter.input(0), gather.outputs[0]
    image = like(source, _as_image(source.shape, axes))
    padded = like(source, tuple(size + sum(margin) for size, margin in zip(image.shape, margins, strict=True)))
    result = like(output, _as_image(output.shape, axes))
    options = layer.options | {"dilation_h_factor": dilations[1], "dilation_w_factor": dilations[2]}
    return [
        reshape(source, image),
        Operator("PAD", [image, integer_constant(scatter.input(2).name, margins)], [padded]),
        replace(layer, inputs=[padded, *layer.inputs[1:]], outputs=[result], options=options),
        reshape(result, output),
    ]


def _are_inverses(scatter: Operator, gather: Operator) -> bool:
    for op in (scatter, gather):
        if not all(tensor.is_constant for tensor in present(op)[1:]) or not same_encoding(op.input(0), op.outputs[0]):
            return False
    return sizes(scatter, 1) == sizes(gather, 1)


def _image_axes(scatter: Operator, layer: Operator, gather: Operator) -> tuple[int, ...] | None:
    """Which axes of the convolution's image the blocks apply to. Conv1D uses one, and makes the other 1."""
    outer = (scatter.outputs[0].shape, gather.input(0).shape)
    inner = (layer.input(0).shape, layer.outputs[0].shape)
    for axes in ((1, 2), (1,), (2,)):
        if all(len(shape) == len(axes) + 2 for shape in outer) and tuple(_as_image(s, axes) for s in outer) == inner:
            return axes
    return None


def _as_image(shape: Shape, axes: tuple[int, ...]) -> Shape:
    spatial = dict(zip(axes, shape[1:-1], strict=True))
    return shape[0], spatial.get(1, 1), spatial.get(2, 1), shape[-1]
