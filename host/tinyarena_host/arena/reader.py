"""Takes from an arena of any released version what is needed to build it again: its graph and its attachments.

Nothing here comes from the device's parser, which knows only the current version.
"""

from __future__ import annotations

import struct
import zlib
from dataclasses import dataclass

from flatbuffers.table import Table

from ..graph import Graph
from ..graph.errors import TinyArenaError
from ..graph.limits import Damaged
from ..graph.structure import check_structure
from . import source
from .versions import CHECKSUM, FILE_SIZE, IDENTIFIER, SLOTS, VERSION, Slots, Stored, upgrade

_ATTACHMENT = struct.Struct("<4I")  # the spans of its name and its data


@dataclass
class ArenaContents:
    graph: Graph
    attachments: dict[str, bytes]  # without the source, and as the current version has them
    has_native_code: bool


def is_arena(data: bytes) -> bool:
    return data[4:8] == IDENTIFIER


def read_arena(data: bytes, name: str) -> ArenaContents:
    try:
        version = _checked_version(data)
        if version > max(SLOTS):
            raise TinyArenaError(
                f"{name} has format version {version}, so a newer tinyarena wrote it. "
                "Upgrade tinyarena, or build again from the source model."
            )
        stored = upgrade(_stored(data, SLOTS[version]), version)
        graph = source.decode_source(stored.attachments.pop(source.ATTACHMENT, b""), stored.constants)
        check_structure(graph)
        has_native_code = bool(_vector(data, SLOTS[version].native_sections))
    except Damaged as cause:
        raise TinyArenaError(f"{name} is damaged or cut short: {cause}. Build or copy it again.") from None
    return ArenaContents(graph, stored.attachments, has_native_code)


def _checked_version(data: bytes) -> int:
    size, checksum_at = _word(data, _field(data, FILE_SIZE)), _field(data, CHECKSUM)
    if size > len(data):
        raise Damaged(f"it has {len(data):,} of its {size:,} bytes")
    if _word(data, checksum_at) != zlib.crc32(data[checksum_at + 4 : size], zlib.crc32(data[:checksum_at])):
        raise Damaged("its checksum is wrong")
    if not (version := _word(data, _field(data, VERSION))):
        raise Damaged("it has no format version")
    return version


def _stored(data: bytes, slots: Slots) -> Stored:
    blobs = _vector(data, slots.blobs)
    entries = list(_ATTACHMENT.iter_unpack(_vector(data, slots.attachments, _ATTACHMENT.size)))
    if sum(name_size + size for _, name_size, _, size in entries) > 4 * len(data):
        raise Damaged("its attachments are larger than the file")
    attachments = {
        _part(blobs, name_at, name_size).decode(errors="replace"): _part(blobs, at, size)
        for name_at, name_size, at, size in entries
    }
    return Stored(_vector(data, slots.constants), attachments)


def _field(data: bytes, slot: int) -> int:
    """Where a field of the root table is. A sound file has them all."""
    root = Table(data, _word(data, 0))
    try:
        offset = root.Offset(4 + 2 * slot)
    except (struct.error, TypeError):  # how the library meets an offset after the file's end, or before its start
        offset = 0
    if not offset:
        raise Damaged("its table of contents is incomplete")
    return int(root.Pos + offset)


def _vector(data: bytes, slot: int, item_size: int = 1) -> bytes:
    at = _field(data, slot)
    at += _word(data, at)
    return _part(data, at + 4, _word(data, at) * item_size)


def _word(data: bytes, at: int) -> int:
    return int.from_bytes(_part(data, at, 4), "little")


def _part(data: bytes, at: int, size: int) -> bytes:
    if at + size > len(data):
        raise Damaged("it points to data beyond its end")
    return data[at : at + size]
