"""Takes readings, sound or frames from a sensor that a few lines of the user's MicroPython read.

The board sends one stream of bytes: for sound the samples, and otherwise a time and then the data of each reading or
frame. It also tells the level and a model's answers. All of these travel as the link's signs of life.
"""

from __future__ import annotations

import ast
import base64
import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..files import PathLike, read_file
from ..graph.errors import TinyArenaError
from ..inputs.data.takes import FRAMES, PIXEL_BYTES, READINGS, SOUND, SensorForm, Take
from .errors import BoardRaised
from .link import Link

Level = Callable[[float | None, str], None]  # told the share that is done, if there is an end, and the level
Listen = Callable[..., None]  # told each other message
Feeding = tuple[int, tuple[int, ...]]  # the key of an open model, and which of a reading's numbers it takes

_TICKS = 10_000  # in a second
_MOST_SCRIPT_BYTES = 16_384
_MOST_STREAM_BYTES = 1 << 30
_MOST_RATE = 5_000
_MOST_COLUMNS = 1024
_CLOCKS_PLAY = 0.01  # between a microphone's clock and the board's
_FOR_EVER = 1 << 32
_START_SECONDS = 30  # a script may set up its sensor at leisure
_SEE_DOCS = "See docs/recording.md"


@dataclass(frozen=True)
class Sampling:
    """How to sample. Without `seconds` or `count`, it goes on until Ctrl-C."""

    rate: float | None = None
    seconds: float | None = None
    count: int | None = None

    def __post_init__(self) -> None:
        for flag, value, most in (("--rate", self.rate, _MOST_RATE), ("--seconds", self.seconds, 86_400)):
            if value is not None and not 0.01 <= value <= most:
                raise TinyArenaError(f"{flag} takes a number from 0.01 to {most:,}, not {value:g}.")
        if self.count is not None and (self.count < 1 or self.seconds is not None):
            raise TinyArenaError("give either --seconds, or a --count of at least 1.")


def read_script(path: PathLike) -> bytes:
    script = read_file(path, "sensor script", _MOST_SCRIPT_BYTES)
    try:
        return ast.unparse(ast.parse(script)).encode()  # without a byte-order mark, which MicroPython refuses
    except (SyntaxError, ValueError) as error:
        raise TinyArenaError(f"{path} is not valid Python: {error}. Correct it.") from None


class Sensor:
    def __init__(self, link: Link, script: bytes, name: str, label: str | None) -> None:
        self._link, self._name = link, name
        link.need("sensor")
        with self._explained():
            settings, size = link.call("open_sensor", label, data=script, extra_seconds=_START_SECONDS)
        self.form = _form(settings, size, name)

    def capture(
        self,
        how: Sampling,
        level: Level,
        keeps: bool = True,
        feeding: Feeding | None = None,
        listen: Listen | None = None,
    ) -> Take:
        """Ctrl-C ends it early, and keeps what there is. So does a closed pipe, as after `| head`."""
        form, link, pieces = self.form, self._link, dict[int, bytes]()
        if form.kind == SOUND and how.rate is not None:
            raise TinyArenaError(f"sound comes at the SAMPLE_RATE of {self._name}. Leave out --rate.")
        count, end = how.count or _FOR_EVER, round(how.seconds * _TICKS) if how.seconds else _FOR_EVER
        if form.kind == SOUND and how.seconds:
            count, end = round(how.seconds * form.sample_rate), _FOR_EVER

        def on_sign(message: tuple[Any, ...]) -> None:
            if message[0] == "data":
                pieces[message[1]] = base64.b64decode(message[2])
                if message[1] > _MOST_STREAM_BYTES:
                    raise KeyboardInterrupt
            elif message[0] == "level":
                share = max(message[1] / count, message[2] / end) if min(count, end) < _FOR_EVER else None
                level(share and min(share, 1), form.level(base64.b64decode(message[3])))
            elif listen:
                listen(*message)

        period = _TICKS / how.rate if how.rate else 0
        with self._explained():
            try:
                link.call("capture", form.size, form.sample_bytes, period, end, count, keeps, feeding, on_sign=on_sign)
            except (KeyboardInterrupt, BrokenPipeError):
                link.repl.write(b"\x03")
            waited = b"".join(iter(lambda: base64.b64decode(link.call("drain")), b""))
            sent, *counts = link.call("close_sensor")
        return _take(form, how, pieces | {sent: waited}, count, *counts)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except BoardRaised as error:
            raise TinyArenaError(
                f"reading {self._name} failed on the board, with {error.kind}: {error.text}. "
                f"Try it with `mpremote run`, and check what its read() returns. {_SEE_DOCS}."
            ) from None


def _form(settings: dict[str, Any], size: int | None, name: str) -> SensorForm:
    def require(condition: object, cause: str) -> None:
        if not condition:
            raise TinyArenaError(f"in {name}, {cause}. {_SEE_DOCS}.")

    require(size is not None, "there must be a function read()")
    if "SAMPLE_RATE" in settings:
        rate, bits = settings["SAMPLE_RATE"], settings.get("BITS", 16)
        require(isinstance(rate, int) and 100 <= rate <= 192_000, "SAMPLE_RATE must be a whole number, such as 16000")
        require(bits in (16, 32), "BITS must be 16 or 32")
        gain = settings.get("GAIN", 1)
        require(isinstance(gain, int) and 1 <= gain <= 256, "GAIN must be a whole number from 1 to 256")
        return SensorForm(SOUND, sample_rate=rate, sample_bytes=int(bits) // 8, gain=gain)
    if "FRAME" in settings:
        match settings["FRAME"]:
            case (int(width), int(height), str(pixels)) if min(width, height) > 0 and pixels in PIXEL_BYTES:
                form = SensorForm(FRAMES, frame=(width, height, pixels))
                require(form.size == size, f"read() gives {size} bytes, but such a FRAME has {form.size}")
                return form
        require(False, f"FRAME must be a width, a height and one of {', '.join(PIXEL_BYTES)}")
    assert size is not None
    require(0 < size <= _MOST_COLUMNS, f"read() must give 1 to {_MOST_COLUMNS} numbers, or FRAME or SAMPLE_RATE be set")
    columns = settings.get("COLUMNS", [f"value{index + 1}" for index in range(size)])
    columns = columns.replace(",", " ").split() if isinstance(columns, str) else columns
    require(
        isinstance(columns, list | tuple) and len(columns) == size, f"COLUMNS must name the {size} numbers of read()"
    )
    return SensorForm(READINGS, tuple(map(str, columns)))


def _take(
    form: SensorForm,
    how: Sampling,
    pieces: dict[int, bytes],
    most: int,
    samples: int,
    start: int,
    first: int,
    latest: int,
) -> Take:
    """`samples` were read, of which `first` came at the time `start`, and the last at `latest`."""
    size = max(at + len(piece) for at, piece in pieces.items())
    stream, arrived = np.zeros(size, np.uint8), np.zeros(size, bool)
    for at, piece in pieces.items():
        stream[at : at + len(piece)], arrived[at : at + len(piece)] = np.frombuffer(piece, np.uint8), True
    record = form.sample_bytes or 4 + form.size * (4 if form.kind == READINGS else 1)
    records, marks = (each[: size // record * record].reshape(-1, record)[:most] for each in (stream, arrived))
    is_whole = np.asarray(marks.all(axis=1))

    seconds, wanted = (latest - start) / _TICKS, form.sample_rate or how.rate
    rate = (samples - first) / seconds if seconds else None
    missed = round(seconds * wanted) - (samples - first) if wanted else 0
    if form.kind == SOUND:
        # The driver's buffer and the two clocks leave some play. Silence stands for what the line lost.
        missed *= missed > max(2 * first, math.ceil(_CLOCKS_PLAY * samples))
        return Take(form, form.values(records.tobytes()), np.zeros(0), rate, wanted, missed + int((~is_whole).sum()))
    records = records[is_whole]
    values = np.array([form.values(each[4:].tobytes()) for each in records])
    times = (records[:, :4].copy().view("<u4")[:, 0] - start) / _TICKS
    return Take(form, values, times, rate, wanted, max(missed, 0) + int((~is_whole).sum()))
