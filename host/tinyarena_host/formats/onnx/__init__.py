"""ONNX files. The `onnx` package is slow to import, so it is loaded only for such a file."""

from __future__ import annotations

import re
from pathlib import Path

from ...graph import Graph

__all__ = ["looks_like_onnx", "read_onnx"]

# The format has no identifier. It starts with its small version number, and then a producer, domain, graph or the like.
_START = re.compile(rb"\x08[\x03-\x1f][\x12\x1a\x22\x28\x32\x3a\x42]")


def looks_like_onnx(data: bytes) -> bool:
    return bool(_START.match(data))


def read_onnx(data: bytes, folder: Path | dict[str, bytes] | None) -> Graph:
    """`folder` is where the file lies, and so the only place where its external data may be."""
    from .reader import read

    return read(data, folder)
