"""The audio options of a build: those given now, over a microWakeWord file's, over an old arena's."""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

from ...files import PathLike, read_file
from ...graph.errors import TinyArenaError
from .options import SensorOptions

DEFAULT_SAMPLE_RATE = 16_000
SPEECH = "speech"
WAVEFORM = "waveform"
OWN_MODEL = "model"

_ATTACHMENT = "audio options 1"
_MOST_JSON_BYTES = 1 << 20
_WAKE_WORD_REMEDY = (
    "Give the .json file that came with the microWakeWord model, or use --hop, --threshold and --smoothing."
)


@dataclass(frozen=True)
class AudioOptions:
    frontend: str | None = None  # SPEECH, WAVEFORM or OWN_MODEL
    sample_rate: int | None = None
    hop: int | None = None
    threshold: float | None = None
    smoothing: int | None = None
    score_every: int | None = None

    @property
    def rate(self) -> int:
        return self.sample_rate or DEFAULT_SAMPLE_RATE

    def updated(self, options: SensorOptions) -> AudioOptions:
        given = {name: getattr(options, name) for name in asdict(self) if getattr(options, name) is not None}
        if options.frontend is not None:
            given["frontend"] = options.frontend if options.frontend in (SPEECH, WAVEFORM) else OWN_MODEL
        return replace(self, **given)


def stored_audio_options(attachments: dict[str, bytes]) -> AudioOptions:
    try:
        stored = AudioOptions(**json.loads(attachments.get(_ATTACHMENT, b"{}")))
        if stored.frontend in (None, SPEECH, WAVEFORM, OWN_MODEL):
            return AudioOptions(stored.frontend).updated(SensorOptions(**asdict(replace(stored, frontend=None))))
    except (ValueError, TypeError, RecursionError, TinyArenaError):
        pass
    raise TinyArenaError("the arena's audio options are damaged. Build again from the source model.")


def store_audio_options(attachments: dict[str, bytes], options: AudioOptions) -> None:
    if given := {name: value for name, value in asdict(options).items() if value is not None}:
        attachments[_ATTACHMENT] = json.dumps(given).encode()


def read_wake_word(path: PathLike, sample_rate: int) -> tuple[str, SensorOptions]:
    """The word, and the options that a microWakeWord file stands for."""
    try:
        record = json.loads(read_file(path, "wake word", _MOST_JSON_BYTES))
    except (ValueError, RecursionError) as error:
        where = f" (line {error.lineno}: {error.msg})" if isinstance(error, json.JSONDecodeError) else ""
        raise TinyArenaError(f"{path} is not valid JSON{where}. {_WAKE_WORD_REMEDY}") from None
    if not isinstance(record, dict) or not isinstance(record.get("micro"), dict):
        raise TinyArenaError(f'{path} has no "micro" section. {_WAKE_WORD_REMEDY}')
    word, micro = record.get("wake_word"), record["micro"]
    if not isinstance(word, str) or not word.strip() or not word.isprintable():
        raise _bad_entry(path, "wake_word", word, "a name on one line")
    if record.get("version") == 1:  # these have a fixed step, and another name for the smoothing
        micro = {"feature_step_size": 20, "sliding_window_size": micro.get("sliding_window_average_size"), **micro}

    def number(key: str, wanted: str, highest: float, unit: float | None = None) -> float:
        value = micro.get(key)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if not is_number or not 0 < value <= highest or (unit and not math.isclose(value * unit, round(value * unit))):
            raise _bad_entry(path, key, value, wanted)
        return float(value * (unit or 1))

    hop = number("feature_step_size", "milliseconds that make whole samples, such as 10", 1000, sample_rate / 1000)
    threshold = number("probability_cutoff", "a number above 0 and at most 1", 1)
    smoothing = number("sliding_window_size", "a whole number such as 5", 1000, unit=1)
    return word.strip(), SensorOptions(hop=round(hop), threshold=threshold, smoothing=round(smoothing))


def _bad_entry(path: PathLike, key: str, value: Any, wanted: str) -> TinyArenaError:
    found = "is missing" if value is None else f"is {json.dumps(value)[:40]}"
    return TinyArenaError(f'"{key}" in {path} {found}, and must be {wanted}. {_WAKE_WORD_REMEDY}')
