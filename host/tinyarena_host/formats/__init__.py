"""Model files become graphs. Nothing after this stage knows a model's format."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from ..graph import Graph, limits
from ..graph.errors import TinyArenaError
from ..graph.structure import check_structure
from .flatbuffer import identifier
from .graphdef import looks_like_graphdef, read_graphdef
from .mindspore import looks_like_mindspore, read_mindspore
from .onnx import looks_like_onnx, read_onnx
from .sniff import describe_other_format
from .tflite import read_tflite
from .tflite.dialect import DIALECTS

__all__ = ["read_model"]


def read_model(data: bytes, name: str, signature: str | None = None, beside: dict[str, bytes] | None = None) -> Graph:
    """Recognise the format by content and read it. `name` is the path of the file, or else only for messages.

    `beside` stands for the file's folder if it came out of a zip.

    Unknown operators stay in the graph under their own names, and other faults that leave the file readable go into
    `graph.problems`, so that any readable model can be inspected and cut.
    """
    limits.check_limit(len(data), limits.MOST_FILE_BYTES, "bytes")
    try:
        graph = _read(data, name, signature, beside)
        check_structure(graph)
    except limits.Damaged as error:
        raise TinyArenaError(f"{name} is damaged or cut short: {error}. Export or copy it again.") from None
    return graph


def _read(data: bytes, name: str, signature: str | None, beside: dict[str, bytes] | None) -> Graph:
    if dialect := DIALECTS.get(identifier(data)):
        return read_tflite(data, dialect, signature)
    folder = Path(name).parent if beside is None and os.path.isfile(name) else beside
    readers: list[tuple[Callable[[bytes], bool], Callable[[bytes], Graph]]] = [
        (looks_like_mindspore, read_mindspore),
        (looks_like_graphdef, read_graphdef),
        (looks_like_onnx, lambda data: read_onnx(data, folder)),
    ]
    for recognises, read in readers:
        if recognises(data):
            if signature is not None:
                raise TinyArenaError(f"{name} is in a format that has no signatures. Leave out --signature.")
            return read(data)
    if other := describe_other_format(data):
        raise TinyArenaError(f"{name} is {other[0]}, which tinyarena does not read. {other[1]}.")
    raise TinyArenaError(
        f"{name} is not a model that tinyarena reads, or its start is damaged. "
        "Pass a TFLite, ONNX, Circle, frozen TensorFlow GraphDef, MindSpore Lite, Keras or arena file, "
        "a zip or a C array."
    )
