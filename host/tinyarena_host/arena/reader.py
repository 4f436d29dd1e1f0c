"""Takes from an arena what is needed to build it again: its graph and its attachments."""

from __future__ import annotations

import io
import struct
import zlib
from dataclasses import dataclass

from tinyarena import arena_file as fields
from tinyarena.arena_file import ArenaError, ArenaFile

from ..formats.flatbuffer import identifier
from ..graph import Graph, limits
from ..graph.errors import TinyArenaError
from ..graph.structure import check_structure
from . import source
from .writer import IDENTIFIER

_ATTACHMENT = struct.Struct("<4I")
_MALFORMED = (
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    ArithmeticError,
    RecursionError,
    struct.error,
    zlib.error,
)


@dataclass
class ArenaContents:
    graph: Graph
    attachments: dict[str, bytes]  # without the source


def is_arena(data: bytes) -> bool:
    return identifier(data) == IDENTIFIER


def read_arena(data: bytes, name: str) -> ArenaContents:
    try:
        file = ArenaFile(io.BytesIO(data))
        attachments = _attachments(file, data)
        graph = source.decode_source(attachments.pop(source.ATTACHMENT), _vector(file, data, fields.CONSTANTS))
        check_structure(graph)
    except (*_MALFORMED, limits.Damaged) as error:
        if isinstance(error, ArenaError) and "format version" in str(error):
            raise TinyArenaError(f"{name} is damaged, or a newer tinyarena wrote it. Upgrade tinyarena.") from None
        raise TinyArenaError(f"{name} is damaged or cut short. Build or copy it again.") from None
    return ArenaContents(graph, attachments)


def _vector(file: ArenaFile, data: bytes, slot: int, itemsize: int = 1) -> bytes:
    start, count = file.vector(slot)
    return data[start : start + count * itemsize]


def _attachments(file: ArenaFile, data: bytes) -> dict[str, bytes]:
    blobs = _vector(file, data, fields.BLOBS)
    entries = list(_ATTACHMENT.iter_unpack(_vector(file, data, fields.ATTACHMENTS, _ATTACHMENT.size)))
    if sum(name_size + size for _, name_size, _, size in entries) > 4 * len(data):
        raise ValueError("the attachments do not fit the file")
    return {
        blobs[name_at : name_at + name_size].decode(): blobs[at : at + size] for name_at, name_size, at, size in entries
    }
