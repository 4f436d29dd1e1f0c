"""Reads an arena file, as schemas/arena.fbs describes it, with no FlatBuffers library."""

import struct
from array import array

from .checksum import crc32
from .errors import ArenaError
from .reopening import replaced

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FORMAT_VERSION = 2

# Fields of the root table.
VERSION = 0
CHECKSUM = 1
FILE_SIZE = 2
RAM_BYTES = 3
WINDOW_BYTES = 4
RESET_STEPS = 5
INPUT_COUNT = 6
TENSORS = 7
STEPS = 8
ARGUMENTS = 9
WINDOWS = 10
KERNELS = 11
CONSTANTS = 12
NATIVE_SECTIONS = 13
ATTACHMENTS = 14
BLOBS = 15
INPUT_BAND = 16

# Words of a `NativeSection`, after its name. Each span is an offset and then a size.
SECTION_ARCH = 2
SECTION_CONVENTION = 3
SECTION_RAM_BYTES = 4
CODE_AT = 5
CODE_BYTES = 6
STEPS_AT = 7
STEPS_BYTES = 8
ARGUMENTS_AT = 9
ARGUMENTS_BYTES = 10
SECTION_WORDS = 11

_TENSOR_BYTES = 48


def damaged(how: str) -> ArenaError:
    return ArenaError("the arena file is %s: deploy or copy it again" % how)


class ArenaFile:
    """An arena that starts at `base` in an open binary file. Given its `checksum`, it has been verified before."""

    def __init__(self, stream: "Any", base: int = 0, checksum: int | None = None) -> None:
        self.stream = stream
        self.base = base
        stream.seek(base)
        if stream.read(8)[4:] != b"TARN":
            raise ArenaError("not an arena file: make one with `tinyarena build` or `tinyarena deploy`")
        self._table = base + self._word(base)
        self._vtable = self._table - self._word(self._table)
        version = self.number(VERSION)
        if version != FORMAT_VERSION:
            message = "the arena has format version %d, but this package reads %d: run `tinyarena deploy` on it"
            raise ArenaError(message % (version, FORMAT_VERSION))
        self.checksum = self.number(CHECKSUM) & 0xFFFFFFFF
        if checksum is None:
            self.verify()
        elif checksum != self.checksum:
            raise replaced()

    def verify(self) -> None:
        """Check every byte against the checksum that the file had when it was opened."""
        chunk = memoryview(bytearray(512))
        field = self._field(CHECKSUM)
        total = 0
        for start, end in ((self.base, field), (field + 4, self.base + self.number(FILE_SIZE))):
            for at in range(start, end, len(chunk)):
                total = crc32(self.fill(at, chunk if at + len(chunk) <= end else chunk[: end - at]), total)
        if total != self.checksum:
            raise damaged("damaged")

    def fill(self, at: int, buffer: "Any", itemsize: int = 1) -> "Any":
        if not 0 <= at < 0x3FFFFFFF:
            raise damaged("damaged")
        try:
            self.stream.seek(at)
            count = self.stream.readinto(buffer)
        except OSError:  # some filesystems refuse to seek far past the end
            count = -1
        if count != len(buffer) * itemsize:
            raise damaged("cut short or unreadable")
        return buffer

    def read(self, at: int, size: int) -> bytes:
        return bytes(self.fill(at, bytearray(size)))

    def words(self, at: int, count: int) -> "array[int]":
        values = array("i", range(count))
        self.fill(at, values, 4)
        return values

    def _word(self, at: int) -> int:
        return self.words(at, 1)[0]

    def _field(self, slot: int) -> int:
        offset: int = struct.unpack("<H", self.read(self._vtable + 4 + 2 * slot, 2))[0]
        return self._table + offset

    def number(self, slot: int) -> int:
        return self._word(self._field(slot))

    def vector(self, slot: int) -> tuple[int, int]:
        """Where its first element is in the file, and how many it has."""
        at = self._field(slot)
        at += self._word(at)
        return at + 4, self._word(at)

    def vector_words(self, slot: int, words_each: int) -> "array[int]":
        at, count = self.vector(slot)
        return self.words(at, count * words_each)

    def blob(self, offset: int) -> int:
        """Where a span starts in the file."""
        return self.vector(BLOBS)[0] + offset

    def _entries(self, slot: int, words_each: int, name: str) -> "list[array[int]]":
        """The structs of a vector that begin with this name."""
        table = self.vector_words(slot, words_each)
        wanted = name.encode()
        entries = (table[at : at + words_each] for at in range(0, len(table), words_each))
        return [e for e in entries if e[1] == len(wanted) and self.read(self.blob(e[0]), e[1]) == wanted]

    def attachment_span(self, name: str) -> tuple[int, int] | None:
        for entry in self._entries(ATTACHMENTS, 4, name):
            return self.blob(entry[2]), entry[3]
        return None

    def attachment(self, name: str) -> bytes | None:
        span = self.attachment_span(name)
        return self.read(*span) if span else None

    def tensors(self) -> "list[tuple[str, int, tuple[int, ...], bytes, int, int]]":
        """The inputs and then the outputs: name, element type, shape, the scale's bytes, zero point and offset."""
        at, count = self.vector(TENSORS)
        found = []
        for index in range(count):
            entry = struct.unpack("<4I4s7i", self.read(at + index * _TENSOR_BYTES, _TENSOR_BYTES))
            name_at, name_size, element_type, offset, scale, zero_point, rank = entry[:7]
            name = self.read(self.blob(name_at), name_size).decode()
            found.append((name, element_type, entry[len(entry) - rank :], scale, zero_point, offset))
        return found

    def link(self, section: "Any", loader: "Any") -> "Any":
        """The function that a section's machine code is."""
        return loader.link(self.stream, self.blob(section[CODE_AT]), section[CODE_BYTES])

    def native_section(self, name: str, loader: "Any") -> "array[int] | None":
        """The best `NativeSection` that the loader can run."""
        sections = self._entries(NATIVE_SECTIONS, SECTION_WORDS, name)
        for arch in loader.archs:
            for section in sections:
                if section[SECTION_ARCH] == arch and section[SECTION_CONVENTION] == loader.convention:
                    return section
        return None
