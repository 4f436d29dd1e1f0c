"""TensorFlow's audio front end. No board decodes a WAV file, but the shapes let the user cut the graph after that."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ....graph import Operator, Tensor
from ....graph.errors import Unsupported
from ....graph.limits import check_shape
from ....ops.registry import DEFINITIONS
from ...translate.expander import Expander
from ..nodes import Node
from .registry import imports

AUDIO_OPERATORS = ("DecodeWav", "AudioSpectrogram", "Mfcc")


def audio_refusal(nodes: Mapping[str, Node]) -> Unsupported | None:
    front_end = [node for node in nodes.values() if node.kind in AUDIO_OPERATORS]
    if all(node.kind != "DecodeWav" for node in front_end):
        return None
    last = max(front_end, key=lambda node: AUDIO_OPERATORS.index(node.kind))
    return Unsupported(
        "TensorFlow's audio front end does not run here when it starts from a WAV file",
        f"Start the model after it with --from-tensor {last.name}:0, and {_way_to_feed(front_end)}",
    )


def _way_to_feed(front_end: list[Node]) -> str:
    """The graph does not hold the sample rate, which comes from the file."""
    nodes = {node.kind: node for node in front_end}
    if len(nodes) < len(front_end) or "AudioSpectrogram" not in nodes:
        return "feed it those values"
    call = f"tf.raw_ops.AudioSpectrogram({', '.join(_keywords(nodes['AudioSpectrogram']))})"
    if "Mfcc" in nodes:
        call = f"tf.raw_ops.Mfcc({', '.join([call, 'sample_rate=16000', *_keywords(nodes['Mfcc'])])})"
    return f'for sound at 16 kHz add --frontend "{call}"'


def _keywords(node: Node) -> list[str]:
    return [f"{name}={value}" for name, value in _options(node).items()]


def _options(node: Node) -> dict[str, Any]:
    readers: dict[type, Callable[..., Any]] = {bool: node.flag, float: node.real}
    declared = DEFINITIONS[node.kind].options
    return {
        name: readers.get(type(x), node.integer)(name, x) for name, x in declared.items() if name in node.attributes
    }


@imports("DecodeWav")
def _decode_wav(e: Expander, node: Node, file: Tensor) -> list[Tensor]:
    shape = (node.integer("desired_samples", -1), node.integer("desired_channels", -1))
    if min(shape) < 0:
        raise Unsupported("the graph leaves the length of the clip open", "Cut after the front end, and give --shape")
    check_shape(shape, node.name)
    audio, rate = (
        Tensor(f"{node.name}:0", np.dtype(np.float32), shape),
        Tensor(f"{node.name}:1", np.dtype(np.int32), ()),
    )
    return e.keep(Operator(node.kind, [file], [audio, rate]))


@imports("AudioSpectrogram", "Mfcc")
def _features(e: Expander, node: Node, x: Tensor, *rate: Tensor) -> Tensor:
    return e.op(node.kind, x, *rate, **_options(node))
