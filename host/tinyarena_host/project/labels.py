"""Which class names a build carries."""

from __future__ import annotations

from ..compiler.build import LABELS, Equipment
from ..graph import Graph, Tensor
from ..graph.errors import TinyArenaError
from ..inputs.data import read_labels
from .options import BuildOptions


def choose_labels(graph: Graph, options: BuildOptions, wake_word: str | None) -> Equipment:
    """Those of --labels; or else the model's own, if they suit it; or else the wake word."""
    output = graph.outputs[0]
    labels = graph.labels if _suit(graph.labels, output) else []
    notes: list[str] = []
    if options.labels is not None and not _suit(labels := read_labels(options.labels, notes), output):
        raise TinyArenaError(
            f"{options.labels} has {len(labels)} labels, but the output '{output.name}' has the shape {output.shape}. "
            "Give one label a line for each score, in the model's order."
        )
    if wake_word is not None:
        if output.size != 1:
            raise TinyArenaError(
                f"{options.wake_word} describes a model with one score, and this one has {output.size}. "
                "Give the microWakeWord model that it came with, or leave out --wake-word."
            )
        labels = labels or [wake_word]
    return Equipment({LABELS: "\n".join(labels).encode()} if labels else {}, notes=notes)


def _suit(labels: list[str], output: Tensor) -> bool:
    """The scores are the last dimension, or all of the output. One probability may stand for two classes."""
    is_class_number = output.size == 1 and output.dtype.kind == "i" and not output.quantisation
    return is_class_number or len(labels) in (output.size, *output.shape[-1:]) or (output.size, len(labels)) == (1, 2)
