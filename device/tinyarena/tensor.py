"""An input or output of a loaded model."""

import struct

from .shape import flat_size

# By `ElementType` in arena.fbs.
DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "bool")
TYPECODES = "bBhHiIqQfB"


class Tensor:
    def __init__(
        self, name: str, element_type: int, shape: tuple[int, ...], scale: float, zero_point: int, ram: memoryview
    ) -> None:
        self.name = name
        self.dtype = DTYPES[element_type]
        self.shape = shape
        self.scale = scale
        self.zero_point = zero_point
        self._typecode = TYPECODES[element_type]
        self._itemsize = struct.calcsize(self._typecode)
        self.data = ram[: flat_size(shape) * self._itemsize]

    def __len__(self) -> int:
        return len(self.data) // self._itemsize

    def _offset(self, index: int) -> int:
        if not -len(self) <= index < len(self):
            raise IndexError("tensor index out of range")
        return index % len(self) * self._itemsize

    def __getitem__(self, index: int) -> float:
        at = self._offset(index)
        if self._typecode == "b":  # the usual case, without allocating
            return (self.data[at] ^ 128) - 128
        value: float = struct.unpack_from("<" + self._typecode, self.data, at)[0]
        return value

    def __setitem__(self, index: int, value: float) -> None:
        if self._typecode != "f":
            # MicroPython would silently drop the bits that do not fit.
            span = 1 << 8 * self._itemsize
            low = 0 if self._typecode < "a" else -span // 2
            if value != int(value) or not low <= value < low + span:
                raise ValueError("%r is not an %s; predict() takes real numbers" % (value, self.dtype))
            value = int(value)
        struct.pack_into("<" + self._typecode, self.data, self._offset(index), value)
