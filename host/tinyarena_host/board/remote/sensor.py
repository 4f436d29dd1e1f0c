# mypy: disable-error-code="attr-defined"
"""Reads the user's sensor, as one stream of bytes. sensing.py describes the stream and the messages.

Sending takes time, in which samples can be missed. So the stream waits in RAM for as long as there is room.
"""

import binascii
import gc
import struct
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .agent import last, send
    from .models import models

PIECE = 384
scope: "dict[str, Any]" = {}
waiting: list[bytes] = []


class Take:
    """What has happened since the sensor was started. Times are in units of 100 microseconds."""

    def __init__(self, room: int, period: float) -> None:
        self.room, self.period = room, period
        self.sent = self.samples = self.slot = self.first_time = self.first_samples = self.latest = self.shown = 0
        self.microseconds, self.ticks = 0, time.ticks_us()

    def now(self) -> int:
        ticks = time.ticks_us()
        self.microseconds += time.ticks_diff(ticks, self.ticks)
        self.ticks = ticks
        return int(self.microseconds) // 100

    def wait(self) -> int:
        """How long it is until the next sample is due."""
        return int(self.slot * self.period) - self.now()

    def note(self, samples: int, stamp: int) -> None:
        if not self.samples:
            self.first_time, self.first_samples = stamp, samples
        self.samples += samples
        self.latest = stamp
        self.slot = max(self.slot + 1, int(self.now() / self.period)) if self.period else 0

    def put(self, data: "Any") -> None:
        for at in range(0, len(data), PIECE):
            piece = bytes(data[at : at + PIECE])
            self.room -= len(piece)
            if waiting and len(waiting[-1]) + len(piece) <= PIECE // 4:
                waiting[-1] += piece
            else:
                waiting.append(piece)
            while self.room < 0:
                piece = waiting.pop(0)
                tell("data", self.sent, encoded(piece))
                self.sent += len(piece)
                self.room += len(piece)


def tell(*message: object) -> None:
    send(last[0], 0, message)


def encoded(data: "Any") -> bytes:
    return binascii.b2a_base64(data)


def open_sensor(label: "str | None", source: bytes) -> "Any":
    """What the script says of itself, and what one call of `read` gives: a count of numbers, or of bytes."""
    scope.clear()
    scope.update({"__name__": "sensor", "LABEL": label})
    exec(source, scope)
    settings = {name: scope[name] for name in ("COLUMNS", "SAMPLE_RATE", "BITS", "GAIN", "FRAME") if name in scope}
    if "read" not in scope:
        return settings, None
    value = scope["read"]()
    return settings, len(as_bytes(value) if "FRAME" in settings or "SAMPLE_RATE" in settings else as_numbers(value))


def as_numbers(value: "Any") -> "Any":
    return (value,) if isinstance(value, (int, float)) else value


def as_bytes(value: "Any") -> "Any":
    view = memoryview(value)
    return view if len(bytes(view[:1])) == 1 else memoryview(bytes(view))


def sample(take: Take, size: int, sample_bytes: int, keeps: bool) -> "Any":
    """`size` is that of a reading or a frame, and `sample_bytes` is set for sound."""
    stamp = take.now()
    value = scope["read"]()
    if sample_bytes:
        data = as_bytes(value)
        take.note(len(data) // sample_bytes, take.now())
    else:
        value = as_bytes(value) if "FRAME" in scope else as_numbers(value)
        if len(value) != size:
            raise ValueError("read() gave %d values, after %d at first" % (len(value), size))  # noqa: UP031
        data = value if "FRAME" in scope else struct.pack("<%df" % size, *value)  # noqa: UP031
        take.note(1, stamp)
        if keeps:
            take.put(struct.pack("<I", stamp))
    if keeps:
        take.put(data)
    if stamp - take.shown >= 2000:
        take.shown, middle = stamp, len(data) // 24 * 12 if len(data) > PIECE else 0
        tell("level", take.samples, stamp, encoded(data[middle : middle + 96]))
    return value


def capture(size: int, sample_bytes: int, period: float, end: int, count: int, keeps: bool, feeding: "Any") -> None:
    """Until the time `end`, until there are `count` samples, or until Ctrl-C. `feeding` names a model to get them."""
    consumer = Consumer(models[feeding[0]], feeding[1], sample_bytes) if feeding else None
    gc.collect()
    take = scope["_take"] = Take(0 if consumer or "FRAME" in scope else gc.mem_free() // 4, period)
    try:
        while take.samples < count and max(take.now(), take.slot * period) < end:
            wait = take.wait()
            if wait <= 0:
                value = sample(take, size, sample_bytes, keeps)
                if consumer:
                    consumer.take(value, take)
            if (not consumer or not consumer.work(take)) and wait > 0:
                time.sleep_us(min(100 * take.wait(), 200_000) if take.wait() > 0 else 0)
                if take.wait() > 0 and wait > 2000:
                    tell("idle")
        while consumer and consumer.work(take):
            pass
    except KeyboardInterrupt:
        pass
    if consumer:
        consumer.model.reset()
        if consumer.listener:
            tell("problem", consumer.listener.status()["problem"])


class Consumer:
    """Feeds a model through the package's own helpers, as the user's program would."""

    def __init__(self, model: "Any", channels: "tuple[int, ...]", sample_bytes: int) -> None:
        self.model, self.channels = model, channels
        self.slices: Any = None
        self.window = self.listener = self.frames = None
        if sample_bytes:
            from tinyarena.audio import Listener

            self.listener = Listener(model, bits=8 * sample_bytes, gain=scope.get("GAIN", 1))
            self.has_words, self.inferences = bool(self.listener.scores()), 0
        elif "FRAME" in scope:
            from tinyarena.frames import Frames

            self.frames = Frames(model, *scope["FRAME"])
        else:
            from tinyarena.motion import Window

            self.window = Window(model)

    def take(self, value: "Any", take: Take) -> None:
        if self.window:
            self.window.add([value[at] for at in self.channels])
        elif self.frames:
            self.frames.load(value)
            self.model.invoke()
            self.answer(take)
        elif self.listener:
            for word in self.listener.feed(value):
                tell("word", take.samples, word)
            if not self.has_words and self.inferences != self.listener.inferences():
                self.inferences = self.listener.inferences()
                self.answer(take)

    def work(self, take: Take) -> bool:
        """A slice of an inference, so that readings go on meanwhile. False if there is nothing to do."""
        if not self.slices:
            if not (self.window and self.window.load()):
                return False
            self.slices = self.model.steps()
        try:
            next(self.slices)
        except StopIteration:
            self.slices = None
            self.answer(take)
        return True

    def answer(self, take: Take) -> None:
        for index, output in enumerate(self.model.outputs):
            for at in range(0, len(output.data), PIECE):
                tell("output", index, at, encoded(output.data[at : at + PIECE]))
        tell("answer", take.latest / 10_000)


def drain() -> bytes:
    """The next of the bytes that have waited."""
    data = b""
    while waiting and len(data) < 2 * PIECE:
        data += waiting.pop(0)
    return encoded(data)


def close_sensor() -> "tuple[int, ...]":
    take = scope.get("_take") or Take(0, 0)
    scope.clear()
    return take.sent, take.samples, take.first_time, take.first_samples, take.latest
