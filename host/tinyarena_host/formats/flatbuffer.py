"""Reading a FlatBuffer that may be damaged. The `flatbuffers` package checks no offset, so it cannot do this job.

Fields go by slot number, and scalar types by their `struct` codes. A fault raises `Damaged`.
"""

from __future__ import annotations

import struct
from typing import Any

import numpy as np

from ..graph import Array
from ..graph.limits import Damaged

# Offsets may point to the same data again and again, so a small file can stand for a huge one. Decoding is therefore
# paid for, a unit for each byte, from a budget that no honest file comes near.
_BUDGET_PER_BYTE = 8
_BASE_BUDGET = 8 << 20
_TABLE_COST = 16


def identifier(data: bytes) -> bytes:
    return data[4:8]


def root_table(data: bytes) -> Table:
    file = _File(data)
    return Table(file, file.follow(0))


class _File:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self._budget = _BASE_BUDGET + _BUDGET_PER_BYTE * len(data)

    def check(self, position: int, size: int) -> None:
        if position < 0 or position + size > len(self.data):
            raise Damaged("it points to data beyond its end")

    def charge(self, cost: int) -> None:
        self._budget -= cost
        if self._budget < 0:
            raise Damaged("it refers to the same data far too often")

    def scalar(self, position: int, code: str) -> Any:
        self.check(position, struct.calcsize("<" + code))
        return struct.unpack_from("<" + code, self.data, position)[0]

    def follow(self, position: int) -> int:
        return position + int(self.scalar(position, "I"))

    def vector(self, position: int, item_size: int) -> tuple[int, int]:
        """Where the items start, and how many there are."""
        count = self.scalar(position, "I")
        self.check(position + 4, count * item_size)
        return position + 4, count

    def string(self, position: int) -> str:
        start, count = self.vector(position, 1)
        self.charge(count)
        return printable(self.data[start : start + count].decode(errors="replace"))


def printable(text: str) -> str:
    """Names from a file end up on the user's terminal, so they must hold no control characters."""
    return text if text.isprintable() else "".join(letter if letter.isprintable() else "?" for letter in text)


class Table:
    """An absent vector or string reads as an empty one."""

    def __init__(self, file: _File, position: int) -> None:
        file.charge(_TABLE_COST)
        self._file = file
        self._position = position
        self._slots = position - file.scalar(position, "i")
        slots_size = file.scalar(self._slots, "H")
        file.check(self._slots, slots_size)
        self._slot_count = (slots_size - 4) // 2

    def has(self, slot: int) -> bool:
        return self._field(slot) is not None

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        field = self._field(slot)
        return default if field is None else self._file.scalar(field, code)

    def table(self, slot: int) -> Table | None:
        field = self._field(slot)
        return None if field is None else Table(self._file, self._file.follow(field))

    def string(self, slot: int) -> str:
        field = self._field(slot)
        return "" if field is None else self._file.string(self._file.follow(field))

    def length(self, slot: int) -> int:
        """The number of items in a vector, to check against a limit before reading them."""
        return self._vector(slot, 1)[1]

    def blob(self, slot: int) -> memoryview:
        """A vector of bytes, not copied."""
        start, count = self._vector(slot, 1)
        return memoryview(self._file.data)[start : start + count]

    def array(self, slot: int, code: str) -> Array:
        """A vector of scalars, read-only."""
        dtype = np.dtype("<" + code)
        start, count = self._vector(slot, dtype.itemsize)
        self._file.charge(count * dtype.itemsize)
        return np.frombuffer(self._file.data, dtype, count, start)

    def integers(self, slot: int, code: str = "i") -> list[int]:
        return list(self.array(slot, code).tolist())

    def tables(self, slot: int) -> list[Table]:
        return [Table(self._file, position) for position in self._targets(slot)]

    def strings(self, slot: int) -> list[str]:
        return [self._file.string(position) for position in self._targets(slot)]

    def _field(self, slot: int) -> int | None:
        offset = self._file.scalar(self._slots + 4 + 2 * slot, "H") if slot < self._slot_count else 0
        return self._position + offset if offset else None

    def _vector(self, slot: int, item_size: int) -> tuple[int, int]:
        field = self._field(slot)
        return (0, 0) if field is None else self._file.vector(self._file.follow(field), item_size)

    def _targets(self, slot: int) -> list[int]:
        start, count = self._vector(slot, 4)
        self._file.charge(_TABLE_COST * count)
        return [self._file.follow(start + 4 * index) for index in range(count)]


def pick(items: list[Any], index: int, what: str) -> Any:
    """The item that an index from the file names."""
    if not 0 <= index < len(items):
        raise Damaged(f"it refers to {what} {index}, but has only {len(items)}")
    return items[index]
