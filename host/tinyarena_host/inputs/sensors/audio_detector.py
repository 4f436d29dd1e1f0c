"""The settings by which the device's listener feeds a model and judges its scores."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

import numpy as np

from tinyarena.kernels import listening

from ...graph import Array, Tensor
from ...graph.errors import TinyArenaError
from ...program.steps import Helper, typecode
from .audio_frontend import frame_strides
from .options import SensorOptions

DEFAULT_THRESHOLD = 0.75

_SECONDS_BETWEEN_SCORES = 0.08
_SECONDS_OF_SMOOTHING = 0.32
_MOST_STREAMING_SMOOTHING = 5  # a streaming model's score is high only for a moment after the word
_LEAST_SECONDS_BETWEEN_WORDS = 0.5
_SCORE_TYPES = ("int8", "uint8", "int16", "float32")
_BACKGROUND = re.compile(
    r"_.*|(silence|silent|quiet|unknown|noise|background|background[ _-]?noise|other|others|negative|none|nothing)_*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Detector:
    source: Tensor
    scores: Tensor
    labels: list[str]
    has_state: bool
    least_interval: float = 0  # seconds from one score to the next, unless the user says otherwise
    has_classes: bool = True

    @property
    def classes(self) -> int:
        """0 if a listener cannot use the output."""
        return self.scores.size if self.has_classes and self.scores.dtype.name in _SCORE_TYPES else 0

    def helpers(self) -> list[Helper]:
        helpers = [Helper(listening.gather_samples, "iB--hh")]
        if self.classes and self.scores.dtype == np.float32:
            helpers += [Helper(listening.count_steps, "fi-"), Helper(listening.judge_scores, "iiii")]
        elif self.classes:
            helpers.append(Helper(listening.judge_scores, f"i{typecode(self.scores.dtype)}ii"))
        return helpers

    def settings(self, features: Tensor, hop: int, options: SensorOptions) -> Array:
        """The words of `listening`, but for those of the front end."""
        words = np.zeros(listening.MOODS + self.classes, np.int32)
        frames = self.source.size // features.size
        words[[listening.TIME_STRIDE, listening.FEATURE_STRIDE]] = frame_strides(
            features, self.source, options.first_axis
        )
        words[[listening.FRAMES, listening.WAIT]] = frames
        words[listening.FEATURES] = features.size
        words[listening.EVERY] = every = self._frames_between_scores(frames, hop, options)

        interval = every * hop / options.rate
        smoothing = self._smoothing(interval, options.smoothing)
        words[listening.CLASSES] = self.classes
        words[listening.SMOOTHING] = smoothing
        words[listening.COPIES] = 1 if self.has_state else smoothing
        # The end of a word that is leaving the window can sound like another word.
        words[listening.PAUSE] = max(int(_LEAST_SECONDS_BETWEEN_WORDS / interval), frames // every)
        if self.classes:
            total = self._firing_total(options.threshold, smoothing)
            words[listening.ZERO_POINT] = 0 if self.scores.dtype == np.float32 else self.scores.zero_point
            words[[listening.FIRING_TOTAL, listening.REARMING_TOTAL]] = total, total - abs(total) // 2
            words[listening.MOODS :] = [self._first_mood(index) for index in range(self.classes)]
        return words

    def _frames_between_scores(self, frames: int, hop: int, options: SensorOptions) -> int:
        if not self.has_state and not self.has_classes:  # no word can fall between two windows
            return options.score_every or frames
        if not self.has_state:
            interval = max(_SECONDS_BETWEEN_SCORES, min(self.least_interval, frames * hop / options.rate / 4))
            return options.score_every or min(max(round(interval * options.rate / hop), 1), frames)
        if options.score_every not in (None, frames):
            raise TinyArenaError("a model with state must get each frame exactly once. Leave out --score-every.")
        return frames

    def _smoothing(self, interval: float, given: int | None) -> int:
        if given and given > listening.MOST_SMOOTHING:
            raise TinyArenaError(f"--smoothing is {given}. Give at most {listening.MOST_SMOOTHING} scores to average.")
        most = _MOST_STREAMING_SMOOTHING if self.has_state else listening.MOST_SMOOTHING
        return given or min(max(round(_SECONDS_OF_SMOOTHING / interval), 1), most)

    def _firing_total(self, given: float | None, smoothing: int) -> int:
        if self.scores.dtype == np.float32:
            step, low, high = 1 / listening.FLOAT_STEPS, -listening.LARGEST_FLOAT, listening.LARGEST_FLOAT
        else:
            step, limits = self.scores.scale or 1, np.iinfo(self.scores.dtype)
            low, high = ((limit - self.scores.zero_point) * step for limit in (limits.min, limits.max))
        if given is not None and not low < given <= high:
            raise TinyArenaError(
                f"the threshold {given:g} would {'never' if given > high else 'always'} be met, since the model's "
                f"scores run from {low:.4g} to {high:.4g}. Give a --threshold between those."
            )
        threshold = min(DEFAULT_THRESHOLD, high) if given is None else given
        return math.ceil(round(threshold * smoothing / step, 6))

    def _first_mood(self, index: int) -> int:
        label = self.labels[(index - self.classes) % len(self.labels)] if self.labels else ""
        return listening.BACKGROUND if _BACKGROUND.fullmatch(label) else listening.ARMED
