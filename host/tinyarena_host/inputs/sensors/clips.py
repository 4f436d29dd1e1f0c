"""Reads clips of sound, and judges their scores, through the device's own listener."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from tinyarena import audio as device
from tinyarena.kernels import listening

from ...compiler.build import Build, once_per_build
from ...compiler.simulator import simulate
from ...graph import Array
from ...graph.errors import TinyArenaError
from .audio import SPEECH, WAVEFORM, audio_equipment
from .audio_frontend import takes_samples
from .options import stored_options

_MOST_SILENT_WINDOWS = 10_000  # by which a short clip is padded


def audio_samples(build: Build, pcm: Array) -> Array:
    """The model's inputs for one clip: one at each hop or, for a model with state, with each frame once.

    A clip that is too short for even one is padded with silence.
    """
    return _clip_reader(build).samples(pcm)


def shortest_clip(build: Build) -> int:
    """How many samples of sound give one input without padding."""
    return _clip_reader(build).shortest


def fired(build: Build, outputs: Array) -> list[tuple[float, int]]:
    """When, in seconds, a Listener reports which class, given the raw first output for each of a clip's samples."""
    state = np.frombuffer(build.attachments.get(listening.ATTACHMENT, b""), "<i4").tolist()
    if not state or not (classes := state[listening.CLASSES]):
        return []
    totals, history, steps = [0] * classes, [0] * classes * state[listening.SMOOTHING], [0] * classes
    events, rate = [], stored_options(build).rate
    for index, row in enumerate(outputs[:: 1 if build.has_state else state[listening.EVERY]]):
        if row.dtype == np.float32:
            listening.count_steps(row.ravel().tolist(), steps, classes)
        else:
            steps = row.ravel().tolist()
        if (word := listening.judge_scores(state, steps, history, totals)) >= 0:
            hops = state[listening.FRAMES] - 1 + index * state[listening.EVERY]
            samples = state[listening.WINDOW] - state[listening.FILLED] + hops * state[listening.HOP]
            events.append((samples / rate, word))
    return events


class _ClipReader:
    def __init__(self, build: Build) -> None:
        self._source = build.graph.inputs[0]
        self._has_state = build.has_state
        self._recipe = stored_options(build).recipe
        self._model = simulate(build if "frontend" in build.nested else _with_waveform(build))
        self._first_state = device.read_settings(self._model)
        self._frontend = device.Frontend(self._model, sample_bytes=2, gain=1)
        self._frames = device.Frames(self._model, self._frontend.features)

    @cached_property
    def shortest(self) -> int:
        state = self._first_state
        if self._recipe:
            return self._recipe.shortest(state[listening.FRAMES])
        return int(
            state[listening.WINDOW] - state[listening.FILLED] + (state[listening.FRAMES] - 1) * state[listening.HOP]
        )

    def samples(self, pcm: Array) -> Array:
        state = self._first_state[:]
        if not self._has_state:
            state[listening.EVERY] = 1
        if self._recipe:
            pcm = self._recipe.padded(pcm, state[listening.FRAMES])
        self._frontend.reset(is_padded=True)
        inputs = bytearray()
        for chunk in (pcm.astype("<i2").tobytes(), *[bytes(2 * state[listening.HOP])] * _MOST_SILENT_WINDOWS):
            at = 0
            while at < len(chunk):
                at = self._frontend.take(chunk, at, len(chunk))
                if self._frontend.has_frame and self._frames.add(state):
                    inputs += self._model.inputs[0].data
            if inputs:
                return np.frombuffer(inputs, self._source.dtype).reshape(-1, *self._source.shape)
        raise TinyArenaError("the front end marks no frame as valid. Check its second output.")


@once_per_build
def _clip_reader(build: Build) -> _ClipReader:
    """So that a folder of clips is compiled for once."""
    return _ClipReader(build)


def _with_waveform(build: Build) -> Build:
    source = build.graph.inputs[0]
    if not takes_samples(source):
        raise TinyArenaError(
            f"audio needs a front end to become the input '{source.name}' of shape {source.shape}. Add --frontend "
            f"{SPEECH} for micro_speech and microWakeWord models, --frontend {WAVEFORM} for a model that takes the "
            "samples themselves, or --frontend with the training library's call, as in docs/features.md."
        )
    return build.equipped(*audio_equipment(build, replace(stored_options(build), frontend=WAVEFORM)))
