"""Gives a build what the device's listener needs, and reads clips through that same code."""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tinyarena import audio as device
from tinyarena.kernels import listening
from tinyarena.model import Model

from ...graph import Array, Graph
from ...graph.errors import TinyArenaError
from ...program.steps import Helper
from .audio_detector import DEFAULT_THRESHOLD, Detector
from .audio_frontend import adapter_graph, as_frontend, choose_hop, takes_samples, waveform_graph
from .audio_options import (
    SPEECH,
    WAVEFORM,
    AudioOptions,
    read_wake_word,
    store_audio_options,
    stored_audio_options,
)
from .audio_speech import speech_graph
from .options import SensorOptions
from .stored import stored_options

if TYPE_CHECKING:
    from ...compiler.build import Build

_FINGERPRINT_FRAMES = 3
_MOST_SILENT_WINDOWS = 10_000  # by which a short clip is padded


def equip_audio(build: Build, options: SensorOptions) -> None:
    chosen = _choose_options(build, options)
    store_audio_options(build.attachments, chosen)
    if chosen.frontend is None:
        if options.smoothing or options.score_every:
            build.notes.append("A Listener needs a front end as well: add --frontend speech, or your feature model.")
        return
    if len(build.graph.inputs) != 1 or not build.graph.inputs[0].size:
        raise TinyArenaError(
            f"--frontend feeds a model with one input, and this one has {len(build.graph.inputs)}. "
            "Export it with its state inside, or leave out --frontend."
        )
    detector = Detector(build.graph.inputs[0], build.graph.outputs[0], build.labels, _has_state(build))
    if chosen.frontend == WAVEFORM:
        hop = choose_hop(chosen.hop, build.graph, detector.has_state)
        frontend = waveform_graph(_waveform_window(detector, hop))
    else:
        frontend = _feature_graph(build, options, chosen)
        hop = choose_hop(chosen.hop, frontend)
    features = frontend.outputs[0]
    words = detector.settings(features, hop, chosen)
    _nest(build, "frontend", frontend)
    _nest(build, "adapter", adapter_graph(features, detector.source, stored_options(build)))
    words[[listening.WINDOW, listening.HOP]] = frontend.inputs[0].size, hop
    words[listening.FINGERPRINT] = _fingerprint(build.nested["frontend"], hop, chosen.rate)
    build.attachments[listening.ATTACHMENT] = words.astype("<i4").tobytes()
    build.helpers += detector.helpers()
    if "adapter" in build.nested:
        build.helpers.append(Helper(listening.copy_frame, "BB-"))
    build.notes += _advice(build, detector, chosen)


def _advice(build: Build, detector: Detector, chosen: AudioOptions) -> Iterator[str]:
    gives_probabilities = any(op.kind in ("SOFTMAX", "LOGISTIC") for op in build.graph.operators)
    if detector.classes and chosen.threshold is None and not gives_probabilities:
        yield f"The scores are no probabilities, so a Listener's {DEFAULT_THRESHOLD} may not suit: give --threshold."
    if detector.has_state and chosen.frontend == SPEECH and chosen.hop is None:
        yield "Frames come every 320 samples. A microWakeWord model mostly needs --hop 160: give its --wake-word file."
    if detector.classes > 1 and not build.labels:
        yield "Without --labels, a Listener reports every class by its number, silence and noise too."


def _choose_options(build: Build, options: SensorOptions) -> AudioOptions:
    from ...compiler.build import LABELS

    chosen = stored_audio_options(build.attachments)
    if options.wake_word is not None:
        word, implied = read_wake_word(options.wake_word, chosen.updated(options).rate)
        if (classes := build.graph.outputs[0].size) != 1:
            raise TinyArenaError(
                f"{options.wake_word} describes a model with one score, and this one has {classes}. "
                "Give the microWakeWord model that it came with, or leave out --wake-word."
            )
        chosen = replace(chosen.updated(implied), frontend=chosen.frontend or SPEECH)
        build.attachments.setdefault(LABELS, word.encode())
    return chosen.updated(options)


def _has_state(build: Build) -> bool:
    return build.layout.program.reset_steps > 0


def _waveform_window(detector: Detector, hop: int) -> int:
    """A hop at a time where that is possible, since the whole input would need two more copies in RAM."""
    size = detector.source.size
    return hop if size % hop == 0 and size in detector.source.shape and not detector.has_state else size


def _feature_graph(build: Build, options: SensorOptions, chosen: AudioOptions) -> Graph:
    from ...project.pipeline import prepare

    if chosen.frontend == SPEECH:
        return speech_graph(chosen.rate)
    if options.frontend is None:
        if "frontend" not in build.nested:
            raise TinyArenaError("the arena has lost its front end. Give it again with --frontend.")
        return as_frontend(build.nested["frontend"].graph, "in the arena")
    try:
        graph = prepare(options.frontend).graph
    except TinyArenaError as error:
        raise TinyArenaError(f"--frontend takes {SPEECH}, {WAVEFORM} or a feature model: {error}") from None
    return as_frontend(graph, str(options.frontend))


def _nest(build: Build, name: str, graph: Graph | None) -> None:
    from ...project.pipeline import build_graph

    build.nested.pop(name, None)
    if graph:
        build.nested[name] = build_graph(graph, name)
        build.nested[name].helpers.clear()  # nobody calls its `predict`


def _fingerprint(frontend: Build, hop: int, rate: int) -> int:
    """Taken from what it does to a chirp, so that `speech` equals the file that it imitates."""
    from ...project.pipeline import run_samples

    (source,) = frontend.graph.inputs
    times = np.arange(_FINGERPRINT_FRAMES * source.size, dtype=np.int64)
    chirp = (times * times * 7 % 16001 - 8000).reshape(-1, *source.shape)
    with frontend.simulate("python") as model:
        features = run_samples(model, [chirp])[0]
    return zlib.crc32(f"{hop} {rate} {source.size} {features.dtype}".encode() + features.tobytes()) >> 2


def sample_rate(build: Build) -> int:
    return stored_audio_options(build.attachments).rate


def audio_samples(build: Build, pcm: Array) -> Array:
    """The model's inputs for one clip: one at each hop or, for a model with state, with each frame once.

    A clip that is too short for even one is padded with silence.
    """
    return _clip_reader(build).samples(pcm)


def fired(build: Build, outputs: Array) -> list[tuple[float, int]]:
    """When, in seconds, a Listener reports which class, given the raw first output for each of a clip's samples."""
    state = np.frombuffer(build.attachments.get(listening.ATTACHMENT, b""), "<i4").tolist()
    if not state or not (classes := state[listening.CLASSES]):
        return []
    totals, history, steps = [0] * classes, [0] * classes * state[listening.SMOOTHING], [0] * classes
    events = []
    for index, row in enumerate(outputs[:: 1 if _has_state(build) else state[listening.EVERY]]):
        if row.dtype == np.float32:
            listening.count_steps(row.ravel().tolist(), steps, classes)
        else:
            steps = row.ravel().tolist()
        if (word := listening.judge_scores(state, steps, history, totals)) >= 0:
            hops = state[listening.FRAMES] - 1 + index * state[listening.EVERY]
            events.append(((state[listening.WINDOW] + hops * state[listening.HOP]) / sample_rate(build), word))
    return events


class _ClipReader:
    def __init__(self, build: Build) -> None:
        self._source = build.graph.inputs[0]
        self._has_state = _has_state(build)
        self._model: Model = (build if "frontend" in build.nested else _with_waveform(build)).simulate()
        self._frontend = device.Frontend(self._model, sample_bytes=2, gain=1)
        self._frames = device.Frames(self._model, self._frontend.features)

    def samples(self, pcm: Array) -> Array:
        state = device.read_settings(self._model)
        if not self._has_state:
            state[listening.EVERY] = 1
        self._frontend.reset()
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


def _with_waveform(build: Build) -> Build:
    source = build.graph.inputs[0]
    if not takes_samples(source):
        raise TinyArenaError(
            f"audio needs a front end to become the input '{source.name}' of shape {source.shape}. Add --frontend "
            f"{SPEECH} for micro_speech and microWakeWord models, --frontend {WAVEFORM} for a model that takes the "
            "samples themselves, or --frontend with your own feature model."
        )
    copy = replace(build, notes=[], attachments=dict(build.attachments), helpers=[], nested={})
    equip_audio(copy, SensorOptions(frontend=WAVEFORM))
    return copy


_readers: dict[int, _ClipReader] = {}


def _clip_reader(build: Build) -> _ClipReader:
    """One for as long as the build lives, so that a folder of clips is compiled for once."""
    if id(build) not in _readers:
        _readers[id(build)] = _ClipReader(build)
        weakref.finalize(build, _readers.pop, id(build))
    return _readers[id(build)]
