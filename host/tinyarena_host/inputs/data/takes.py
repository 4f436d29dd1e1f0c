"""What a sensor gave in one recording, and the files that hold it."""

from __future__ import annotations

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...files import PathLike, write_file
from ...graph import Array
from ...graph.errors import TinyArenaError
from .listing import is_passed_over

READINGS, SOUND, FRAMES = "readings", "sound", "frames"
PIXEL_BYTES = {"grey": 1, "rgb565le": 2, "rgb565be": 2, "rgb888": 3}

_QUIET_DECIBELS = -60
_CLIPPED_SHARE = 0.001
_RATE_TOLERANCE = 0.02


@dataclass(frozen=True)
class SensorForm:
    kind: str
    columns: tuple[str, ...] = ()
    sample_rate: int = 0
    sample_bytes: int = 0
    gain: int = 1
    frame: tuple[int, int, str] = (0, 0, "grey")  # width, height and format

    @property
    def size(self) -> int:
        """The numbers of a reading, or the bytes of a frame."""
        return len(self.columns) or self.frame[0] * self.frame[1] * PIXEL_BYTES[self.frame[2]]

    def values(self, data: bytes) -> Array:
        """Numbers for readings, int16 samples for sound, and rows of grey or RGB for pixels."""
        if self.kind == READINGS:
            return np.frombuffer(data, "<f4")
        if self.kind == SOUND:  # as a Listener takes it: the upper 24 bits, times the gain, cut to 16
            samples = np.frombuffer(data, f"<i{self.sample_bytes}").astype(np.int32) << 32 - 8 * self.sample_bytes
            return np.asarray(np.clip((samples >> 8) * self.gain >> 8, -0x8000, 0x7FFF), np.int16)
        if not self.frame[2].startswith("rgb565"):
            return np.frombuffer(data, np.uint8).reshape(-1, PIXEL_BYTES[self.frame[2]])
        words = np.frombuffer(data, "<u2" if self.frame[2] == "rgb565le" else ">u2")
        fields = ((words >> 11, 33, 2), (words >> 5 & 63, 65, 4), (words & 31, 33, 2))
        return np.stack([field * factor >> shift for field, factor, shift in fields], axis=1).astype(np.uint8)

    def level(self, data: bytes) -> str:
        values = self.values(data)
        if self.kind == READINGS:
            return "  ".join(f"{value:8.3f}" for value in values[:8])
        return f"{_decibels(values):4.0f} dB" if self.kind == SOUND else f"brightness {values.mean():3.0f}"


@dataclass(frozen=True)
class Take:
    form: SensorForm
    values: Array  # a row for each reading or frame, or the samples of sound
    times: Array  # of the readings or frames, in seconds
    rate: float | None  # the true one, by the board's clock
    wanted_rate: float | None
    lost: int

    def notes(self) -> list[str]:
        notes = []
        if self.lost:
            unit = "samples" if self.form.kind == SOUND else self.form.kind
            notes.append(f"{self.lost:,} {unit} were lost. Use a lower rate, a shorter take or a faster line.")
        elif self.rate and self.wanted_rate and abs(self.rate / self.wanted_rate - 1) > _RATE_TOLERANCE:
            notes.append(f"The true rate was {self.rate:,.4g} a second, not {self.wanted_rate:,g}. Check the sensor.")
        if len(self.values) > 1 and (self.values == self.values[0]).all():
            notes.append("Every sample is the same. Check the sensor's wiring and set-up.")
        elif self.form.kind == SOUND and _decibels(self.values) < _QUIET_DECIBELS:
            notes.append(f"The sound peaks at {_decibels(self.values):.0f} dB. Check BITS, set GAIN, or speak closer.")
        elif self.form.kind == SOUND and np.mean(np.abs(self.values.astype(int)) >= 32767) > _CLIPPED_SHARE:
            notes.append("The sound is clipped. Lower the gain, or speak from further away.")
        return notes


def _decibels(samples: Array) -> float:
    return float(20 * np.log10(max(np.abs(samples.astype(int)).max(initial=0), 1) / 32768))


def label_folder(folder: PathLike, label: str) -> Path:
    """The name must be one that every system can store, and that the readers do not pass over."""
    is_portable = label.isprintable() and not re.search(r'[/\\<>:"|?*]|^ |[. ]$|^$', label)
    if not is_portable or len(label.encode()) > 100 or is_passed_over(label):
        raise TinyArenaError(f"the label {label!r} cannot name a folder. Use a plain word, such as wave.")
    return Path(folder, label)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TinyArenaError(f"cannot make the folder {folder}: {error.strerror}. Name a writable place.") from None


def save_take(take: Take, folder: Path) -> list[Path]:
    """Under the next free number. Nothing is ever overwritten."""
    make_folder(folder)
    numbers = (re.match(r"\d{1,9}", entry.name, re.ASCII) for entry in folder.iterdir())
    number = 1 + max((int(match[0]) for match in numbers if match), default=0)
    files = {folder / f"{number:03}{ending}": data for ending, data in _encode(take).items()}
    for path, data in files.items():
        write_file(path, data)
    return list(files)


def _encode(take: Take) -> dict[str, bytes]:
    """By the end of each file's name."""
    form = take.form
    if form.kind == READINGS:
        text = io.StringIO()
        rows = ([f"{1000 * time:.1f}", *map(str, row)] for time, row in zip(take.times, take.values, strict=True))
        csv.writer(text, lineterminator="\n").writerows([["time_ms", *form.columns], *rows])
        return {".csv": text.getvalue().encode()}
    if form.kind == SOUND:
        import soundfile

        soundfile.write(sound := io.BytesIO(), take.values, form.sample_rate, "PCM_16", format="WAV")
        return {".wav": sound.getvalue()}
    from PIL import Image

    files = {}
    for index, pixels in enumerate(take.values, 1):
        shape = (form.frame[1], form.frame[0], *pixels.shape[1:] * (pixels.shape[1] > 1))
        Image.fromarray(pixels.reshape(shape)).save(picture := io.BytesIO(), "PNG")
        files[f"-{index:04}.png"] = picture.getvalue()
    return files
