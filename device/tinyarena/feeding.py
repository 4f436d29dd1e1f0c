"""The other ways to run an inference: with its input from a source, and in slices."""

import time

from .buffers import Gauge, read_fully
from .kernels.convert import COPY_HELPER
from .model import _ON_BOARD, Model, _extras
from .protocol import DONE, EACH_SLICE, NEED_INPUT, NEED_WINDOW, PAUSED, ROW, ROW_END, STEP, WANTED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

_TURN_MICROSECONDS = 5800  # after which `run_async` starts no further slice before other tasks have run

_clock = getattr(time, "ticks_us", None) or (lambda: time.perf_counter_ns() // 1000)
_since = getattr(time, "ticks_diff", None) or (lambda now, then: now - then)
_sleep: "Any" = None  # asyncio is large, and even importing it again is slow


class Feeder:
    """Brings the first input's bytes from a source: a band at a time if the input is streamed, or else all at once.

    A source is a buffer, has `readinto`, or is one of the package's own, whose `fill_band(start, end)` writes the band.
    """

    def __init__(self, model: Model) -> None:
        if not model.inputs:
            raise ValueError("the model has no input, so it takes no source")
        tensor = model.inputs[0]
        self.size = len(tensor) * tensor._itemsize
        self.waiting: Any = None  # the source for the next inference that is given none
        self._source: Any = None
        self._band = band = tensor.data
        self._is_streamed = len(band) < self.size
        self._last_band = band[: self.size % len(band)] if self._is_streamed else band
        self._cursor = model._cursor
        self._copy = model._helper(COPY_HELPER)
        self._gauge = Gauge()

    def begin(self, source: "Any") -> None:
        source = self.waiting if source is None else source
        self.waiting = None
        if source is None:
            if self._is_streamed:
                raise ValueError("the input is streamed: use invoke(source) or predict(), or call Frames.load() first")
            return
        if not hasattr(source, "readinto") and not hasattr(source, "fill_band"):
            size = self._gauge.byte_size(source)
            if size != self.size:
                raise ValueError("the source has %d bytes, but the input has %d" % (size, self.size))
        self._source = source
        if not self._is_streamed:
            self.fetch(0, self.size)

    def fetch_wanted(self) -> None:
        self.fetch(self._cursor[ROW], self._cursor[ROW_END])

    def fetch(self, start: int, end: int) -> None:
        source = self._source
        if end == self.size:
            self._source = None  # so that its RAM is free for the next
        if hasattr(source, "fill_band"):
            source.fill_band(start, end)
        elif hasattr(source, "readinto"):
            read_fully(source, self._band if end - start == len(self._band) else self._last_band)
        else:
            self._copy(source, start, self._band, 0, end - start)


def paced(model: Model, pace: int, source: "Any", turn: int = 0) -> "Generator[None, None, None]":
    """One inference that yields whenever the dispatcher pauses or, after the first time, every `turn` microseconds."""
    model._claim()
    token, flight = object(), model._flight[0]
    try:
        model._take(source)
        model._begin(pace)
        is_paused = model._advance()
        while is_paused:
            flight = model._flight[0] = token
            yield
            if model._flight[0] is not token:
                raise RuntimeError("the model was reset or closed during this inference")
            flight = model._flight[0] = model
            is_paused = _advance_for(model, turn) if turn else model._advance()
    finally:
        if model._flight[0] is flight:
            model._flight[0] = None


def _advance_for(model: Model, microseconds: int) -> bool:
    """`Model._advance` over several slices. On a Pico, going through it for each would add a tenth to the time."""
    # MicroPython would allocate a tuple for more than three at a time.
    clock, since, run = _clock, _since, model._run
    cursor, steps, arguments = model._cursor, model._steps, model._arguments
    windows, ram, constants = model._windows, model._ram, model._constants
    stream, constants_at, start = model._stream, model._constants_at, clock()
    while since(clock(), start) < microseconds:
        status = run(cursor, steps, arguments, windows, ram, constants)
        if status == PAUSED:
            continue
        if status == NEED_WINDOW and _ON_BOARD:
            at = 3 * cursor[WANTED]
            stream.seek(constants_at + windows[at])
            stream.readinto(constants, windows[at + 1])
        elif status == NEED_WINDOW:
            model._read_window(3 * cursor[WANTED])
        elif status == NEED_INPUT:
            model._feeder.fetch_wanted()
        elif status == DONE:
            return False
        else:
            raise _extras().fault(status, cursor[STEP])
    return True


async def run_async(model: Model, source: "Any") -> None:
    """A turn of the event loop costs as much as a short slice, so several of those share one."""
    global _sleep
    if not _sleep:
        import asyncio

        _sleep = getattr(asyncio, "sleep_ms", asyncio.sleep)
    turns = paced(model, EACH_SLICE, source, _TURN_MICROSECONDS)
    try:
        for _ in turns:
            await _sleep(0)
    finally:
        turns.close()  # MicroPython would leave it open when the task is cancelled
