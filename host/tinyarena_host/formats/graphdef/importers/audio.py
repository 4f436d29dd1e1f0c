"""TensorFlow's audio front end. It does not run, but its shapes let the user cut the graph after it."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ....graph import Operator, Shape, Tensor
from ....graph.errors import Unsupported
from ....graph.limits import check_shape
from ....graph.operands import expect
from ...translate.expander import Expander
from ..nodes import Node
from .registry import imports

AUDIO_OPERATORS = ("DecodeWav", "AudioSpectrogram", "Mfcc")


def audio_refusal(nodes: Mapping[str, Node]) -> Unsupported:
    front_end = [node for node in nodes.values() if node.kind in AUDIO_OPERATORS]
    last = max(front_end, key=lambda node: AUDIO_OPERATORS.index(node.kind))
    return Unsupported(
        "TensorFlow's audio front end does not run here",
        f"Start the model after it with --from-tensor {last.name}:0, and feed it those values",
    )


def _keep(e: Expander, node: Node, inputs: list[Tensor], shape: Shape, *others: Tensor) -> list[Tensor]:
    expect(min(shape) >= 0, f"its output would have the shape {list(shape)}")
    check_shape(shape, node.name)
    return e.keep(Operator(node.kind, [*inputs], [Tensor(f"{node.name}:0", np.dtype(np.float32), shape), *others]))


@imports("DecodeWav")
def _decode_wav(e: Expander, node: Node, file: Tensor) -> list[Tensor]:
    shape = (node.integer("desired_samples", -1), node.integer("desired_channels", -1))
    if min(shape) < 0:
        raise Unsupported("the graph leaves the length of the clip open", "Cut after the front end, and give --shape")
    return _keep(e, node, [file], shape, Tensor(f"{node.name}:1", np.dtype(np.int32), ()))


@imports("AudioSpectrogram", ranks="2")
def _spectrogram(e: Expander, node: Node, audio: Tensor) -> list[Tensor]:
    samples, channels = audio.shape
    window = node.integer("window_size")
    expect(window > 0 and node.integer("stride") > 0, "its window or stride is less than 1")
    frames = max(0, 1 + (samples - window) // node.integer("stride"))
    fft_length = 1 << (window - 1).bit_length()
    return _keep(e, node, [audio], (channels, frames, fft_length // 2 + 1))


@imports("Mfcc", ranks="3")
def _mfcc(e: Expander, node: Node, spectrogram: Tensor, sample_rate: Tensor) -> list[Tensor]:
    channels, frames, _ = spectrogram.shape
    return _keep(e, node, [spectrogram, sample_rate], (channels, frames, node.integer("dct_coefficient_count", 13)))
