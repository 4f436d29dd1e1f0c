"""A sliding window of sensor readings."""

from array import array

from .buffers import Gauge
from .errors import ArenaError
from .kernels import motion as kernels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .model import Model

_BACKLOG_VALUES = 512  # the largest FIFO of a common accelerometer
_LONGEST_PERIOD = 1 << 29  # so that counts stay small integers, which allocate nothing


class Window:
    """Collects readings in a buffer of its own, and gives the model a window of them at each hop.

    `byteorder` and `unit` describe the blocks for `extend`: `unit` is what one count is worth, for all channels or for
    each. `backlog` is how many readings may arrive after a window is complete and before it is loaded.
    """

    def __init__(
        self,
        model: "Model",
        *,
        byteorder: str = "little",
        unit: "float | Sequence[float]" = 1,
        backlog: int | None = None,
    ) -> None:
        model._check_idle()
        if model.inputs and len(model.inputs[0].data) < len(model.inputs[0]) * model.inputs[0]._itemsize:
            raise ValueError("a Window needs the whole input in RAM: build the model without --stream-input")
        stored = model._file.attachment(kernels.ATTACHMENT)
        if not stored:
            raise ArenaError("the model's input is no window of readings, or its arena is old: deploy it again")
        if byteorder not in ("little", "big"):
            raise ValueError("byteorder must be 'little' or 'big'")
        self._model = self._receiver = model
        if model._file.attachment_span("nested/" + kernels.SPECTRA):
            self._receiver = model._nested(kernels.SPECTRA)
            self._copy = model._helper("motion.copy_spectra:BB-")
        self._settings = array("i", stored)
        self._encoding = kernels.INT16_BIG if byteorder == "big" else kernels.INT16_LITTLE
        self._width = width = self._settings[kernels.WIDTH]
        self._units = array("f", [unit] * width if isinstance(unit, (int, float)) else list(unit))
        if len(self._units) != width:
            raise ValueError("unit must be one number, or %d" % width)
        self._reading = array("f", range(width))
        self._block_gauge = Gauge()
        self._reading_gauge = Gauge()
        self._make_ring(backlog)
        carrier = self._receiver.inputs[0]._typecode.replace("f", "i")
        self._add = model._helper("motion.add_readings:iifB%s--" % carrier)
        self._load = model._helper("motion.load_window:ii" + carrier * 2)

    def _make_ring(self, backlog: int | None) -> None:
        length = self._settings[kernels.LENGTH]
        if backlog is None:
            backlog = max(length, _BACKLOG_VALUES // self._width)
        if backlog < 0:
            raise ValueError("backlog must be at least 0")
        capacity = length + backlog
        self._ring = bytearray(capacity * self._width * self._receiver.inputs[0]._itemsize)
        self._state = array("i", [0] * kernels.STATE_WORDS)
        self._state[kernels.CAPACITY] = capacity
        self._state[kernels.PERIOD] = _LONGEST_PERIOD // capacity * capacity
        self.clear()

    def add(self, reading: "Any") -> None:
        """Append one reading: a real number for each channel."""
        if self._width == 1 and _is_number(reading):
            self._reading[0] = reading
            reading = self._reading
        if len(reading) != self._width:
            raise ValueError("a reading has %d values, not %d" % (self._width, len(reading)))
        # Reading a float out of an array would allocate it, so the kernel takes such an array as it is.
        if not self._is_float32(reading):
            for channel in range(self._width):
                self._reading[channel] = reading[channel]
            reading = self._reading
        self._add(self._settings, self._state, self._units, reading, self._ring, 1, kernels.FLOAT32)

    def _is_float32(self, reading: "Any") -> bool:
        if reading is self._reading:
            return True
        gauge = self._reading_gauge
        return isinstance(reading, array) and gauge.byte_size(reading) == 4 * self._width and gauge.holds_floats

    def extend(self, block: "Any", count: int | None = None) -> None:
        """Append a sensor's FIFO: int16 values, reading after reading. `count` takes only so many readings."""
        gauge = self._block_gauge
        size = gauge.byte_size(block)
        if size and (gauge.holds_floats or gauge.item_size > 2):
            raise TypeError("a block holds int16 values: give other numbers to add(), a reading at a time")
        reading_size = 2 * self._width
        if count is None:
            count = size // reading_size
            if size % reading_size:
                raise ValueError("a reading has %d bytes, but the block has %d" % (reading_size, size))
        elif not 0 <= count <= size // reading_size:
            raise ValueError("the block has room for %d readings, not %d" % (size // reading_size, count))
        if count:
            self._add(self._settings, self._state, self._units, block, self._ring, count, self._encoding)

    def load(self) -> bool:
        """Put the next window, or its spectra, into the model's input, or return False if none is complete."""
        self._model._check_idle()
        receiver = self._receiver
        receiver._check_idle()
        if not self._load(self._settings, self._state, self._ring, receiver.inputs[0].data):
            return False
        if receiver is not self._model:
            receiver.invoke()
            spectra = receiver.outputs[0].data
            self._copy(spectra, self._model.inputs[0].data, len(spectra))
        return True

    def clear(self) -> None:
        """Forget the readings so far, as after a gap in sampling."""
        state = self._state
        state[kernels.DUE] = (state[kernels.ADDED] + self._settings[kernels.LENGTH]) % state[kernels.PERIOD]

    @property
    def missed(self) -> int:
        """How many windows were overwritten before `load` came to them."""
        return self._state[kernels.MISSED]


def _is_number(value: object) -> bool:
    return isinstance(value, int) or isinstance(value, float)  # noqa: SIM101 (a tuple would allocate)
