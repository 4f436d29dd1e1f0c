"""An input or output of a loaded model."""

import struct

# By `ElementType` in arena.fbs.
DTYPES = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float32", "bool")
TYPECODES = "bBhHiIqQfB"


class Tensor:
    """Loading fills it in."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    scale: float
    zero_point: int
    _exact_scale: bytes  # some firmware's floats drop the last two bits
    _typecode: str
    _itemsize: int
    _count: int
    _data: memoryview  # of a streamed input, only a band

    @property
    def data(self) -> memoryview:
        return self._data

    @data.setter
    def data(self, _: object) -> None:
        raise AttributeError("use data[:] = buffer")

    def __len__(self) -> int:
        return self._count

    def _offset(self, index: int) -> int:
        if not -self._count <= index < self._count or not self._data:
            raise IndexError("tensor index out of range")
        return index % self._count * self._itemsize

    def __getitem__(self, index: int) -> float:
        at = self._offset(index)
        if self._typecode == "b":  # the usual case, without allocating
            return (self._data[at] ^ 128) - 128
        value: float = struct.unpack_from("<" + self._typecode, self._data, at)[0]
        return value

    def __setitem__(self, index: int, value: float) -> None:
        if self._typecode != "f":
            # MicroPython would silently drop the bits that do not fit.
            span = 1 << 8 * self._itemsize
            low = 0 if self._typecode < "a" else -span // 2
            if value != int(value) or not low <= value < low + span:
                raise ValueError("%r is no %s: use predict()" % (value, self.dtype))
            value = int(value)
        struct.pack_into("<" + self._typecode, self._data, self._offset(index), value)
