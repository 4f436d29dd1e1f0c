"""Typed views of any buffer, for the python engine. MicroPython's memoryview has no `cast`."""

import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

try:
    import uctypes
except ImportError:
    uctypes = None

_UCTYPES_NAMES = {"b": "INT8", "B": "UINT8", "h": "INT16", "H": "UINT16", "i": "INT32", "I": "UINT32", "f": "FLOAT32"}


class _PackedView:
    def __init__(self, buffer: "Any", offset: int, typecode: str) -> None:
        self._buffer = buffer
        self._offset = offset
        self._format = "<" + typecode
        self._itemsize = struct.calcsize(self._format)

    def __getitem__(self, index: int) -> "Any":
        return struct.unpack_from(self._format, self._buffer, self._offset + index * self._itemsize)[0]

    def __setitem__(self, index: int, value: float) -> None:
        struct.pack_into(self._format, self._buffer, self._offset + index * self._itemsize, value)


def typed_view(buffer: "Any", offset: int, typecode: str) -> "Any":
    """The bytes from `offset` to the buffer's end as elements of the `array` module's `typecode`."""
    if offset < 0:  # the start of a tensor in bands, whose first lines are long gone
        return _PackedView(buffer, offset, typecode)
    view: Any = memoryview(buffer)
    itemsize = struct.calcsize("<" + typecode)
    if hasattr(view, "cast"):
        return view.cast("B")[offset : offset + (view.nbytes - offset) // itemsize * itemsize].cast(typecode)
    if uctypes is None or typecode not in _UCTYPES_NAMES or (uctypes.addressof(view) + offset) % itemsize:
        return _PackedView(buffer, offset, typecode)
    count = (len(view) * len(bytes(view[:1])) - offset) // itemsize
    layout = {"elements": (uctypes.ARRAY, getattr(uctypes, _UCTYPES_NAMES[typecode]) | count)}
    return uctypes.struct(uctypes.addressof(view) + offset, layout).elements
