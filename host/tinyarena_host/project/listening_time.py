"""Whether a Listener would keep up with its microphone on a board, worked out without one."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tinyarena.kernels import listening

from ..compiler.boards import KnownBoard
from ..compiler.build import Build
from ..inputs.sensors.options import stored_options
from .timing import time_on

# Cycles of the listener's own work, on the emulated Pico.
_PER_FRAME = 30_000
_PER_NEW_SAMPLE = 70
_PER_SAMPLE_IN_A_WINDOW = 16
_PER_BAND = 100
_PER_MATRIX_PRODUCT = 14
_PER_FEATURE = 200
_PER_DELIVERED_FEATURE = 14
_SHARE_FINISHED_AGAIN = 0.15  # of a window's frames at each inference, where features are relative to its peak

_COMFORTABLE_LOAD = 0.9  # the estimate may be a tenth too low, and the program has work of its own


@dataclass(frozen=True)
class Pace:
    """Seconds of work for each second of sound."""

    features: float
    scores: float

    @property
    def load(self) -> float:
        return self.features + self.scores


def listening_pace(build: Build, board: KnownBoard, weights: str = "ram") -> Pace | None:
    """None if the model takes no sound."""
    if listening.ATTACHMENT not in build.attachments:
        return None
    words, options = _settings(build), stored_options(build)
    frame = _PER_FRAME + _PER_NEW_SAMPLE * words[listening.HOP] + _PER_SAMPLE_IN_A_WINDOW * words[listening.WINDOW]
    score: float = _PER_DELIVERED_FEATURE * build.graph.inputs[0].size
    if recipe := options.recipe:
        products = 0 if recipe.matrix is None else recipe.matrix.size
        finishing = _PER_BAND * recipe.bands + _PER_MATRIX_PRODUCT * products + _PER_FEATURE * recipe.features
        frame += finishing
        if recipe.peak or recipe.is_relative:
            score += finishing * words[listening.FRAMES] * _SHARE_FINISHED_AGAIN
    hertz, frames = board.mhz * 1e6, options.rate / words[listening.HOP]
    frame_seconds = frame / hertz + sum(time_on(inner, board).seconds for inner in build.nested.values())
    score_seconds = score / hertz + time_on(build, board, weights).seconds
    return Pace(frames * frame_seconds, frames * score_seconds / words[listening.EVERY])


def pace_notes(build: Build, board: KnownBoard, pace: Pace | None) -> list[str]:
    if pace is None or pace.load <= 1:
        return []
    words = _settings(build)
    spare = _COMFORTABLE_LOAD - pace.features
    every = math.ceil(words[listening.EVERY] * pace.scores / spare) if spare > 0 else math.inf
    if spare <= 0:
        remedy = f"The features alone take {pace.features:.1f} s: use a longer hop, a shorter FFT or a faster board"
    elif build.has_state or every > words[listening.FRAMES]:
        remedy = "Use a smaller model or a faster board"
    else:
        remedy = f"Give --score-every {every}"
    return [
        f"A Listener cannot keep up on {board.arch} at {board.mhz} MHz: a second of sound would take about "
        f"{pace.load:.2f} s. {remedy}."
    ]


def _settings(build: Build) -> list[int]:
    return [*map(int, np.frombuffer(build.attachments[listening.ATTACHMENT], "<i4"))]
