"""The compressed forms of quantised weights."""

from __future__ import annotations

import numpy as np

from ...graph import Array
from ...graph.limits import Damaged

_MOST_PADDING_BITS = 64


class _Bits:
    """A stream of unsigned numbers of any width."""

    def __init__(self, data: memoryview, coding: str) -> None:
        least_first = coding == "BITPACKING"
        self._coding = coding
        self._bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little" if least_first else "big")
        self._least_first = least_first

    def take(self, count: int, width: int) -> Array:
        if width > 32 or count * width > len(self._bits):
            raise self.fault("end too soon")
        digits, self._bits = self._bits[: count * width].reshape(count, width), self._bits[count * width :]
        values: Array = np.zeros(count, np.uint32)
        for column in reversed(range(width)) if self._least_first else range(width):
            values = values << 1 | digits[:, column]
        return values

    def fault(self, cause: str) -> Damaged:
        return Damaged(f"weights in {self._coding} coding {cause}")

    def finish(self, values: Array) -> Array:
        if len(self._bits) >= _MOST_PADDING_BITS:
            raise self.fault("are followed by other data")
        return values

    def one(self, width: int) -> int:
        return int(self.take(1, width)[0])

    def signed(self, count: int, width: int) -> Array:
        return self.take(count, width).astype(np.int32) - (1 << width - 1)

    def palette_values(self, count: int, width: int) -> Array:
        """A list of the distinct values, and then `count` indices into it."""
        palette = self.signed(self.one(width) or 1 << width, width)
        indices = self.take(count, (len(palette) - 1).bit_length())
        if indices.max(initial=0) >= len(palette):
            raise self.fault("refer to a value that they do not list")
        return np.asarray(palette[indices])


def unpack_bits(data: memoryview, count: int, width: int) -> Array:
    bits = _Bits(data, "BITPACKING")
    return bits.finish(bits.signed(count, width))


def unpack_indexed(data: memoryview, count: int, width: int) -> Array:
    bits = _Bits(data, "INDEXING")
    return bits.finish(bits.palette_values(count, width))


def unpack_sparse(data: memoryview, count: int, width: int, zero_points: Array) -> Array:
    """The listed values, each after a gap that holds its channel's zero point."""
    bits = _Bits(data, "SPARSE")
    gap_width, listed = bits.one(8), bits.one(32)
    if listed > count or count % len(zero_points):
        raise bits.fault("do not fit their shape")
    values = bits.palette_values(listed, width)
    places = np.cumsum(bits.take(listed, gap_width).astype(np.int64) + 1) - 1
    if places.max(initial=0) >= count:
        raise bits.fault("do not fit their shape")
    dense = np.repeat(zero_points, count // len(zero_points))
    dense[places] = values
    return bits.finish(dense)
