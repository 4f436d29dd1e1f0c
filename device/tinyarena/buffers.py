"""The caller's buffers, which native code must not read past, and the caller's streams."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Gauge:
    """A MicroPython array tells the size and kind of its elements only at the cost of an allocation.

    Programs pass the same buffer again and again, so the gauge remembers the last one.
    """

    def __init__(self) -> None:
        self._buffer: object = None
        self.item_size = 1  # of the last buffer that was not empty
        self.holds_floats = False

    def byte_size(self, buffer: "Any") -> int:
        if isinstance(buffer, bytes) or isinstance(buffer, bytearray):  # noqa: SIM101 (a tuple would allocate)
            self._buffer, self.item_size, self.holds_floats = None, 1, False
        elif hasattr(buffer, "nbytes"):  # CPython's memoryviews and numpy's arrays, which may have several dimensions
            view = memoryview(buffer)
            if not view.c_contiguous:
                raise ValueError("the buffer has gaps: give a contiguous copy")
            self._buffer, self.item_size, self.holds_floats = None, view.itemsize, view.format[-1] in "efd"
            return view.nbytes
        elif buffer is not self._buffer and len(buffer):
            self.item_size = buffer.itemsize if hasattr(buffer, "itemsize") else len(bytes(memoryview(buffer)[:1]))
            self.holds_floats = isinstance(buffer[0], float)
            self._buffer = buffer
        return len(buffer) * self.item_size


def read_fully(source: "Any", view: memoryview) -> None:
    """Only a short read allocates."""
    done = 0
    while done < len(view):
        count = source.readinto(view[done:] if done else view)
        if not count:
            raise ValueError("the source ended early, or its readinto() returns no count")
        done += count
