"""What a listener can tell about its input, and about its own pace."""

import math

from .errors import ArenaError
from .kernels import metering

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

_SILENCE = -100.0  # decibels, below one count
_MOST_CLIPPED = 0.001
_LEAST_SWING = 200  # counts from the lowest sample to the highest: about -50 dB


def status(meter: "Sequence[int]") -> "dict[str, Any]":
    if len(meter) < metering.WORDS:
        raise ArenaError("the arena is too old for status(): deploy it again")
    seconds = [at for at in (0, metering.TOTALS) if meter[at + metering.HEARD]]
    if not seconds:
        return {"level": _SILENCE, "peak": _SILENCE, "clipped": 0, "load": 0, "problem": "no sound has been fed yet"}

    def total(word: int) -> int:
        return meter[word] + meter[metering.TOTALS + word]

    lowest = min(meter[at + metering.LOWEST] for at in seconds)
    highest = max(meter[at + metering.HIGHEST] for at in seconds)
    squares = total(metering.SQUARES_HIGH) * float(1 << metering.LOW_BITS) + total(metering.SQUARES_LOW)
    clipped = total(metering.CLIPPED) / total(metering.MEASURED)
    load = total(metering.SPENT) / 1e6 * meter[metering.RATE] / total(metering.HEARD)
    problems = []
    if lowest == highest:
        problems.append("the samples never change: check the microphone's wiring and its L/R pin")
    elif clipped > _MOST_CLIPPED:
        problems.append("the sound is clipped: lower `gain`, and check `bits`")
    elif highest - lowest < _LEAST_SWING:
        problems.append("the sound is very quiet: if that was speech, raise `gain`")
    if load > 1:
        problems.append(
            "a second of sound takes %.1f s, so samples are lost: deploy with a higher --score-every" % load
        )
    return {
        "level": _decibels(math.sqrt(squares / total(metering.MEASURED))),
        "peak": _decibels(max(highest, -lowest)),
        "clipped": clipped,
        "load": load,
        "problem": "; ".join(problems) or None,
    }


def _decibels(counts: float) -> float:
    return max(20 * math.log(counts / metering.FULL_SCALE) / math.log(10), _SILENCE) if counts else _SILENCE
