"""The JSON file that comes with a microWakeWord model."""

from __future__ import annotations

import json
import math
from typing import Any

from ...files import PathLike, read_file
from ...graph.errors import TinyArenaError
from .options import SensorOptions

_MOST_JSON_BYTES = 1 << 20
_WAKE_WORD_REMEDY = (
    "Give the .json file that came with the microWakeWord model, or use --hop, --threshold and --smoothing."
)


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
