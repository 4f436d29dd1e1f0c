"""Writes the FlatBuffer that schemas/arena.fbs describes."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import flatbuffers

from tinyarena import arena_file as fields
from tinyarena.dispatch import STEP_WORDS
from tinyarena.shape import extended
from tinyarena.tensor import DTYPES

from ..graph.errors import TinyArenaError
from ..program.plan import Layout
from ..program.steps import Port, align
from .tables import step_tables
from .versions import IDENTIFIER

if TYPE_CHECKING:
    from ..native import NativeSection

_ALIGNMENT = 8
_MOST_BYTES = 2**29  # an array argument has 30 bits for its offset, and is signed


class _Blobs:
    def __init__(self) -> None:
        self.data = bytearray()
        self._spans: dict[bytes, tuple[int, int]] = {}

    def add(self, data: bytes) -> tuple[int, int]:
        if data not in self._spans:
            self._spans[data] = len(self.data), len(data)
            self.data += data.ljust(align(len(data), _ALIGNMENT), b"\0")
        return self._spans[data]


def write_arena(layout: Layout, sections: Sequence[NativeSection], attachments: Mapping[str, bytes]) -> bytes:
    if max(layout.memory.size, len(layout.constants.data)) >= _MOST_BYTES:
        raise TinyArenaError(
            f"the model needs more than {_MOST_BYTES:,} bytes of tensors or weights. Use a smaller one."
        )
    program, tables, blobs = layout.program, step_tables(layout), _Blobs()
    windows = layout.constants.windows
    kernels = "\n".join(tables.kernels).encode()
    structs = {
        fields.TENSORS: [_tensor(layout, port, blobs) for port in (*program.inputs, *program.outputs)],
        fields.WINDOWS: [_words([window.offset, window.size, window.total]) for window in windows],
        fields.NATIVE_SECTIONS: [_section(section, blobs) for section in sections],
        fields.ATTACHMENTS: [
            _words([*blobs.add(name.encode()), *blobs.add(attachments[name])]) for name in sorted(attachments)
        ],
    }
    vectors = {
        **{slot: (b"".join(items), len(items)) for slot, items in structs.items()},
        fields.STEPS: (_words(tables.steps), len(tables.steps) // STEP_WORDS),
        fields.ARGUMENTS: (_words(tables.arguments), len(tables.arguments)),
        fields.KERNELS: (kernels, len(kernels)),
        fields.CONSTANTS: (layout.constants.data, len(layout.constants.data)),
        fields.BLOBS: (bytes(blobs.data), len(blobs.data)),
    }
    numbers = {
        fields.VERSION: fields.FORMAT_VERSION,
        fields.CHECKSUM: 0,
        fields.FILE_SIZE: 0,
        fields.RAM_BYTES: layout.memory.size,
        fields.WINDOW_BYTES: layout.constants.window_bytes,
        fields.RESET_STEPS: program.reset_steps,
        fields.INPUT_COUNT: len(program.inputs),
        fields.INPUT_BAND: program.input_band,
    }
    return seal(_serialise(numbers, vectors))


def _words(values: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(values)}I", *(value & 0xFFFFFFFF for value in values))


def _tensor(layout: Layout, port: Port, blobs: _Blobs) -> bytes:
    tensor = port.tensor
    # The scale that a float tensor may carry means nothing.
    scale, zero_point = (0.0, 0) if tensor.dtype.kind == "f" else (tensor.scale, tensor.zero_point)
    place = [
        *blobs.add(tensor.name.encode(errors="replace")),
        DTYPES.index(tensor.dtype.name),
        layout.ram_offset(port.view),
    ]
    return _words(place) + struct.pack("<f", scale) + _words([zero_point, len(tensor.shape), *extended(tensor.shape)])


def _section(section: NativeSection, blobs: _Blobs) -> bytes:
    name, code, steps, arguments = (
        blobs.add(data)
        for data in (section.name.encode(), section.code, _words(section.steps), _words(section.arguments))
    )
    return _words([*name, section.arch, section.convention, section.ram_bytes, *code, *steps, *arguments])


def _serialise(numbers: dict[int, int], vectors: dict[int, tuple[bytes, int]]) -> bytes:
    builder = flatbuffers.Builder(sum(len(data) for data, _ in vectors.values()) + 1024)
    builder.ForceDefaults(True)  # so that the device finds every field present
    offsets = {}
    for slot in sorted(vectors, reverse=True):
        data, count = vectors[slot]
        builder.StartVector(1, len(data), _ALIGNMENT)
        builder.head -= len(data)
        builder.Bytes[builder.head : builder.head + len(data)] = data
        builder.vectorNumElems = count
        offsets[slot] = builder.EndVector()
    builder.StartObject(len(numbers) + len(vectors))
    for slot, offset in offsets.items():
        builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
    for slot in sorted(numbers, reverse=True):
        builder.PrependUint32Slot(slot, numbers[slot], 0)
    builder.Finish(builder.EndObject(), IDENTIFIER)
    return bytes(builder.Output())


def seal(arena: bytes) -> bytes:
    """Fill in the file's size and checksum."""
    data = bytearray(arena)
    table = flatbuffers.table.Table(data, struct.unpack_from("<I", data)[0])
    size_at, checksum_at = (table.Pos + table.Offset(4 + 2 * slot) for slot in (fields.FILE_SIZE, fields.CHECKSUM))
    struct.pack_into("<I", data, size_at, len(data))
    struct.pack_into("<I", data, checksum_at, zlib.crc32(data[checksum_at + 4 :], zlib.crc32(data[:checksum_at])))
    return bytes(data)
