"""The options that say how sensor data becomes a model's input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...compiler.build import Build
from ...graph.errors import TinyArenaError
from ..declaring import (
    COUNT,
    LARGEST_FLOAT32,
    PATH,
    SWITCH,
    Kind,
    Options,
    items,
    number,
    numbers,
    one_of,
    option,
    require,
)
from ..features import Recipe, is_call, read_call

_DEFAULT_SAMPLE_RATE = 16_000


def _divisors(value: Any) -> tuple[float, ...]:
    found = numbers(value)
    require(min(found) > 1 / LARGEST_FLOAT32)
    return found


def _range(value: Any) -> tuple[float, ...]:
    found = numbers(value)
    require(len(found) == 2 and found[0] != found[1])
    return found


def _names(value: Any) -> tuple[str, ...]:
    names = tuple(str(item).strip() for item in items(value))
    require(all(names))
    return names


_NUMBERS = Kind(numbers, "numbers with commas between them, such as 0,0,9.8")
_DIVISORS = Kind(_divisors, "numbers above zero with commas between them, such as 2,2,4.5")
_COLUMNS = Kind(_names, "names or numbers with commas between them, such as ax,ay,az or 2,3,4")
_RANGE = Kind(_range, "two different numbers, such as -1,1")
_SCORE = Kind(number, "a number, such as 0.8")


@dataclass(frozen=True)
class SensorOptions(Options):
    mean: Sequence[float] | None = option(
        _NUMBERS, "M[,M...]", "subtract this from readings or pixels: one value, or one for each channel", kept=True
    )
    std: Sequence[float] | None = option(_DIVISORS, "S[,S...]", "then divide by this", kept=True)
    window: int | None = option(
        COUNT, "N", "readings, or frames of sound, in a window (default: as the model's input has it)", kept=True
    )
    hop: int | None = option(
        COUNT,
        "N",
        "readings or audio samples from one window to the next (default: a whole window; audio: 320)",
        kept=True,
    )
    bands: int | None = option(
        COUNT, "N", "the model takes spectra: each channel's RMS and the log powers of this many bands", kept=True
    )
    columns: Sequence[str] | None = option(
        _COLUMNS, "A,B,...", "the CSV columns that the model takes, by name or by number from 1", kept=True
    )
    takes: bool | None = option(SWITCH, None, "empty rows separate takes, and no window crosses one", kept=True)
    pixel_range: Sequence[float] | None = option(
        _RANGE,
        "LOW,HIGH",
        "the real values of pixels 0 and 255 (default: the input's whole range; float: 0,1)",
        kept=True,
    )
    channel_order: str | None = option(
        one_of("rgb", "bgr"), "rgb|bgr", "the order of colours that the model takes (default: rgb)", kept=True
    )
    threshold: float | None = option(_SCORE, "SCORE", "the score at which a detector fires", kept=True)
    smoothing: int | None = option(COUNT, "N", "how many scores a detector averages", kept=True)
    score_every: int | None = option(
        COUNT, "FRAMES", "a listener runs a model without state once in this many frames", kept=True
    )
    frontend: str | None = option(
        PATH,
        "speech|waveform|CALL|MODEL",
        "the features of sound: a built-in kind, mlperf_kws, mlperf_ad, a call of librosa, torchaudio or TensorFlow "
        "such as 'librosa.mfcc(sr=16000, n_mfcc=13)', or a feature model",
        kept=True,
    )
    first_axis: str | None = option(
        one_of("frames", "features"),
        "frames|features",
        "of a flat or square input for sound (default: frames)",
        kept=True,
    )
    wake_word: str | None = option(
        PATH, "JSON", "a microWakeWord file that gives the label, hop, threshold and smoothing"
    )
    sample_rate: int | None = option(COUNT, "HZ", "of the audio that the model takes (default: 16000)", kept=True)

    @property
    def recipe(self) -> Recipe | None:
        """What the front end stands for, if it is a library's call."""
        if not self.frontend or not is_call(self.frontend):
            return None
        recipe = read_call(self.frontend)
        for flag, given, own in (("--hop", self.hop, recipe.hop), ("--sample-rate", self.sample_rate, recipe.rate)):
            if given and own and given != own:
                raise TinyArenaError(
                    f"{flag} is {given}, but the call in --frontend has {own}, if only by the library's default. "
                    f"Correct the call, or give {flag} {own}."
                )
        return recipe

    @property
    def rate(self) -> int:
        recipe = self.recipe
        return (recipe and recipe.rate) or self.sample_rate or _DEFAULT_SAMPLE_RATE


def stored_options(build: Build) -> SensorOptions:
    return SensorOptions.kept_in(build.attachments)
