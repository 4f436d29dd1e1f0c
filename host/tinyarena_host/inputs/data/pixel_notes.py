"""A float model does not say which range of pixels it was trained on. Its first layers may give that away."""

from __future__ import annotations

import numpy as np

from ...graph import Graph, Operator, Tensor
from ..sensors.options import SensorOptions
from ..sensors.pictures import picture_layout

# The first filters of trained models have a length of 0.2 to 10 for pixels of about 1, and 255 times less for bytes.
_LEAST_USUAL_GAIN = 0.05
_LARGEST_USUAL_OFFSET = 20
_MOVES = ("RESHAPE", "TRANSPOSE", "PAD", "PADV2", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "REVERSE_V2", "CAST")
_MOST_LAYERS = 8


def pixel_notes(graph: Graph, options: SensorOptions) -> list[str]:
    """For a model that is about to get pictures."""
    tensor = graph.inputs[0]
    if tensor.dtype.kind != "f" or options.pixel_range or options.mean or options.std:
        return []
    if _takes_bytes(graph, tensor):
        return [
            "Pixels are given as 0 to 1, but the model seems to scale them itself, as a Rescaling(1/255) layer does. "
            "If so its answers are wrong: add --pixel-range 0,255."
        ]
    return [
        "Pixels are given as 0 to 1, the default for a float input. For another range, give --pixel-range LOW,HIGH."
    ]


def camera_notes(graph: Graph, options: SensorOptions) -> list[str]:
    """For a model on its way to a board, where one channel might as well be a spectrogram."""
    layout = picture_layout(graph.inputs[0]) if graph.inputs and not options.frontend else None
    if layout is None or len(graph.inputs[0].shape) != 4:
        return []
    return pixel_notes(graph, options) if layout.channels == 3 or _takes_bytes(graph, graph.inputs[0]) else []


def _takes_bytes(graph: Graph, tensor: Tensor) -> bool:
    """Converters fold a scaling into the first layer's weights, or leave it as an operator of its own."""
    for _ in range(_MOST_LAYERS):
        op = next((op for op in graph.operators if tensor in op.inputs), None)
        if op is None:
            break
        if op.kind == "QUANTIZE":
            return op.output.scale * np.iinfo(op.output.dtype).max > _LARGEST_USUAL_OFFSET
        if op.kind in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            return 0 < _gain(op) < _LEAST_USUAL_GAIN
        if op.kind in ("MUL", "DIV", "ADD", "SUB"):
            size = max((np.abs(x.data).max(initial=0) for x in op.inputs if x and x.data is not None), default=1)
            if size < _LEAST_USUAL_GAIN if op.kind == "MUL" else size > _LARGEST_USUAL_OFFSET:
                return True
            if op.kind == "MUL" and size > _LARGEST_USUAL_OFFSET:  # it makes bytes of 0 to 1 itself
                break
        elif op.kind not in _MOVES:
            break
        tensor = op.output
    return False


def _gain(op: Operator) -> float:
    """The root mean square of the filters' lengths."""
    weights = op.inputs[1]
    if weights is None or weights.data is None or not weights.size:
        return 0
    scale = weights.quantisation.scales.mean() if weights.quantisation else 1
    return float(scale * np.sqrt(np.square(weights.data, dtype=np.float64).sum() / op.output.shape[-1]))
