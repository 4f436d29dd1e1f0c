"""A camera's frames as a model's input."""

from array import array

from .buffers import Gauge, read_fully
from .errors import ArenaError
from .kernels import frames as kernels
from .kernels.convert import COPY_HELPER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .model import Model

    Rectangle = tuple[int, int, int, int]

_FORMATS = ("grey", "rgb565le", "rgb565be", "rgb888")  # in the order of the kernel's numbers
_PIXEL_BYTES = (1, 2, 2, 3)
LONGEST_SIDE = 16384  # so that a frame's offsets stay small integers


class Frames:
    """Crops, resizes and quantises frames of one size and format.

    `crop` is (left, top, width, height). By default it is the largest part in the middle with the input's proportions.
    """

    def __init__(
        self, model: "Model", width: int, height: int, format: str, *, crop: "Rectangle | None" = None
    ) -> None:
        model._check_idle()
        stored = model._file.attachment(kernels.ATTACHMENT)
        if not stored:
            raise ArenaError("the model's input is no picture, or its arena is old: deploy it again")
        self._model = model
        self._settings, self._taps, self._tables = plan_conversion(stored, width, height, format, crop)
        columns, rows = self._settings[kernels.WIDTH], self._settings[kernels.HEIGHT]
        self._crop = crop or _middle(width, height, columns, rows)
        settings, tensor = self._settings, model.inputs[0]
        self._height = height
        self._gauge = Gauge()
        self._convert = model._helper("frames.convert_frame:iHB" + tensor._typecode.replace("f", "i") * 2)
        self._frame: Any = None
        self._fifo: Any = None
        self._is_planar = settings[kernels.CHANNELS] > settings[kernels.PIXEL_STRIDE]
        self._line: bytearray | None = None  # one of a streamed input's rows, on its way to the band
        if len(tensor.data) < len(tensor) * tensor._itemsize:
            self._line = bytearray(settings[kernels.WIDTH] * settings[kernels.CHANNELS] * tensor._itemsize)
            self._copy = model._helper(COPY_HELPER)
            if self._is_planar:
                settings[kernels.CHANNEL_STRIDE] = settings[kernels.WIDTH]

    def in_frame(self, found: "Any") -> "tuple[Any, ...]":
        """An object of `Model.detect`, or just its box, with the box in whole pixels of the camera's frame."""
        x, y, wide, high = found[-4:]
        left, top, across, down = self._crop
        scale_x, scale_y = across / self._settings[kernels.WIDTH], down / self._settings[kernels.HEIGHT]
        start_x, start_y = int(x * scale_x + 0.5), int(y * scale_y + 0.5)
        end_x, end_y = int((x + wide) * scale_x + 0.5), int((y + high) * scale_y + 0.5)
        return tuple(found[:-4]) + (left + start_x, top + start_y, end_x - start_x, end_y - start_y)

    def load(self, frame: "Any") -> None:
        """Put a frame into the model's input: a buffer, or anything with `readinto`.

        If the input is streamed, the next inference does that, so the frame must stay as it is until then.
        """
        model, settings = self._model, self._settings
        model._check_idle()
        if hasattr(frame, "readinto"):
            if self._line and self._is_planar:
                raise ValueError("a streamed input with its channels first reads each row three times: give a buffer")
            self._fifo = self._fifo or _Fifo(model, settings, self._height)
            self._fifo.begin(frame)
            frame = self._fifo
        else:
            size, wanted = self._gauge.byte_size(frame), settings[kernels.ROW_BYTES] * self._height
            if size != wanted:
                raise ValueError("the frame has %d bytes, not %d: check its size and format" % (size, wanted))
        settings[kernels.FRAME_TOP] = settings[kernels.ROW_END] = 0
        if self._line:
            self._frame, model._feeder.waiting = frame, self
        elif frame is self._fifo:
            for row in range(settings[kernels.HEIGHT]):
                self._make_rows(frame, row, row + 1, model.inputs[0].data)
        else:
            self._make_rows(frame, 0, settings[kernels.HEIGHT], model.inputs[0].data)

    def fill_band(self, start: int, end: int) -> None:
        """As the source of a streamed input."""
        settings, line, band = self._settings, self._line, self._model.inputs[0].data
        assert line
        rows, planes = settings[kernels.HEIGHT], settings[kernels.CHANNELS] if self._is_planar else 1
        run, at = len(line) // planes, start
        while at < end:
            row, count = at // run % rows, min(run - at % run, end - at)
            if row + 1 != settings[kernels.ROW_END]:
                settings[kernels.TARGET_TOP] = row
                self._make_rows(self._frame, row, row + 1, line)
            self._copy(line, at // (run * rows) * run + at % run, band, at - start, count)
            at += count
        if end == len(line) * rows:
            self._frame = None  # so that its RAM is free for the next

    def _make_rows(self, frame: "Any", first: int, end: int, target: "Any") -> None:
        settings, taps = self._settings, self._taps
        settings[kernels.FIRST_ROW] = first
        settings[kernels.ROW_END] = end
        if frame is not self._fifo:
            self._convert(settings, taps, frame, self._tables, target)
            return
        at = (settings[kernels.WIDTH] + first) * settings[kernels.TAP_WORDS]
        settings[kernels.FRAME_TOP] = top = taps[at + kernels.FIRST]
        frame.hold(top, top + taps[at + kernels.COUNT])
        self._convert(settings, taps, frame.rows, self._tables, target)
        if end == settings[kernels.HEIGHT]:
            frame.hold(self._height, self._height)  # the rest, so that the next frame starts at its top


class _Fifo:
    """Keeps those few rows of a stream that lie under one row of the input."""

    def __init__(self, model: "Model", settings: "array[int]", height: int) -> None:
        self._size = size = settings[kernels.ROW_BYTES]
        self.rows = bytearray(size * min(settings[kernels.TAP_WORDS] - kernels.WEIGHTS, height))
        self._views = [memoryview(self.rows)[at : at + size] for at in range(0, len(self.rows), size)]
        self._copy = model._helper(COPY_HELPER)

    def begin(self, stream: "Any") -> None:
        self._stream = stream
        self._top = self._next = 0

    def hold(self, top: int, end: int) -> None:
        """Move on, so that `rows` begins with these."""
        if self._top < top < self._next:
            self._copy(self.rows, (top - self._top) * self._size, self.rows, 0, (self._next - top) * self._size)
        self._top = top
        while self._next < end:
            read_fully(self._stream, self._views[max(self._next - top, 0)])
            self._next += 1


def plan_conversion(
    stored: bytes, width: int, height: int, format: str, crop: "Rectangle | None"
) -> "tuple[array[int], array[int], bytearray]":
    """The kernel's settings, taps and pixel tables. The host's image reader calls this too."""
    if format not in _FORMATS:
        raise ValueError("format must be one of " + ", ".join(_FORMATS))
    if not (0 < width <= LONGEST_SIDE and 0 < height <= LONGEST_SIDE):
        raise ValueError("width and height must be 1 to %d" % LONGEST_SIDE)
    settings = array("i", stored[: 4 * kernels.MODEL_WORDS] + bytes(4 * (kernels.SETTINGS_WORDS - kernels.MODEL_WORDS)))
    columns, rows = settings[kernels.WIDTH], settings[kernels.HEIGHT]
    left, top, across, down = crop or _middle(width, height, columns, rows)
    if not (0 <= left < left + across <= width and 0 <= top < top + down <= height):
        raise ValueError("crop must be (left, top, width, height), inside the frame")
    words = kernels.WEIGHTS + max(across // columns, down // rows) + 2
    settings[kernels.FORMAT] = _FORMATS.index(format)
    settings[kernels.ROW_BYTES] = width * _PIXEL_BYTES[settings[kernels.FORMAT]]
    settings[kernels.TAP_WORDS] = words
    settings[kernels.ROW_END] = rows
    taps = array("H", bytes(2 * (columns + rows) * words))
    for column in range(columns):
        _write_taps(taps, column * words, left, across, column, columns)
    for row in range(rows):
        _write_taps(taps, (columns + row) * words, top, down, row, rows)
    return settings, taps, bytearray(stored[4 * kernels.MODEL_WORDS :])


def _middle(width: int, height: int, columns: int, rows: int) -> "Rectangle":
    across = max(1, min(width, (height * columns + rows // 2) // rows))
    down = max(1, min(height, (width * rows + columns // 2) // columns))
    return (width - across) // 2, (height - down) // 2, across, down


def _write_taps(taps: "array[int]", at: int, start: int, span: int, index: int, count: int) -> None:
    """Weigh each of `span` pixels by how much of it lies under output pixel `index` of `count`.

    That box is never narrower than one source pixel, so shrinking averages areas, and enlarging is bilinear.
    """
    pixel = 2 * count  # in these units, every edge is a whole number
    centre = (2 * index + 1) * span
    low = max(centre - max(span, count), 0)
    high = min(centre + max(span, count), pixel * span)
    first = low // pixel
    taps[at + kernels.FIRST] = start + first
    taps[at + kernels.COUNT] = (high - 1) // pixel - first + 1
    given = 0
    for tap in range(taps[at + kernels.COUNT]):
        covered = min(high, (first + tap + 1) * pixel) - low
        # Rounding the running total keeps the sum exact.
        total = ((covered << kernels.WEIGHT_BITS) + (high - low) // 2) // (high - low)
        taps[at + kernels.WEIGHTS + tap] = total - given
        given = total
