"""The other ways to run an inference: with its input from a source, and in slices."""

import time

from .buffers import Gauge, read_fully
from .kernels.convert import COPY_HELPER
from .model import Model
from .protocol import ROW, ROW_END

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Generator
    from typing import Any

_TURN_MICROSECONDS = 8000  # how long `run_async` may keep other tasks waiting, if slices are as long as the last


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


def paced(model: Model, pace: int, source: "Any") -> "Generator[None, None, None]":
    """One inference that yields whenever the dispatcher pauses."""
    model._claim()
    token, flight = object(), model._flight
    try:
        model._take(source)
        model._begin(pace)
        while model._advance():
            flight = model._flight = token
            yield
            if model._flight is not token:
                raise RuntimeError("the model was reset or closed during this inference")
            flight = model._flight = model
    finally:
        if model._flight is flight:
            model._flight = None


async def run_async(model: Model, source: "Any") -> None:
    """A turn of the event loop costs as much as a short slice, so several of those share one."""
    import asyncio

    clock = getattr(time, "ticks_us", None) or (lambda: time.perf_counter_ns() // 1000)
    since = getattr(time, "ticks_diff", None) or (lambda now, then: now - then)
    sleep = getattr(asyncio, "sleep_ms", asyncio.sleep)
    slices, used = model.steps(source), _TURN_MICROSECONDS
    try:
        before = clock()
        for _ in slices:
            took = since(clock(), before)
            used += took
            if used + max(took, _TURN_MICROSECONDS // 2) > _TURN_MICROSECONDS:
                await sleep(0)
                used = 0
            before = clock()
    finally:
        slices.close()  # MicroPython would leave it open when the task is cancelled
