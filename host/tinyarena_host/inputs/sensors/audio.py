"""What the device's listener needs: a front end, an adapter for its features, and settings."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tinyarena.kernels import listening

from ...compiler.build import Build, Equipment, build_graph
from ...compiler.simulator import run_samples, simulate
from ...graph import Graph
from ...graph.errors import TinyArenaError
from ...program.steps import Helper
from .audio_detector import DEFAULT_THRESHOLD, Detector
from .audio_frontend import adapter_graph, choose_hop, waveform_graph
from .audio_speech import speech_graph
from .options import SensorOptions

# Values of the option `frontend`, once a user's own feature model has been read.
SPEECH = "speech"
WAVEFORM = "waveform"
OWN_MODEL = "model"

_FINGERPRINT_FRAMES = 3


def is_built_in(frontend: str) -> bool:
    return frontend in (SPEECH, WAVEFORM)


def frame_size(options: SensorOptions, own_frontend: Graph | None) -> int:
    """How many features a frame has, for any front end but `waveform`."""
    return (own_frontend or speech_graph(options.rate)).outputs[0].size


def audio_equipment(build: Build, options: SensorOptions, own_frontend: Graph | None = None) -> Equipment:
    if len(build.graph.inputs) != 1 or not build.graph.inputs[0].size:
        raise TinyArenaError(
            f"--frontend feeds a model with one input, and this one has {len(build.graph.inputs)}. "
            "Export it with its state inside, or leave out --frontend."
        )
    detector = Detector(build.graph.inputs[0], build.graph.outputs[0], build.labels, build.has_state)
    if options.frontend == WAVEFORM:
        hop = choose_hop(options.hop, build.graph, detector.has_state)
        frontend = waveform_graph(_waveform_window(detector, hop))
    else:
        frontend = own_frontend or speech_graph(options.rate)
        hop = choose_hop(options.hop, frontend)
    features = frontend.outputs[0]
    words = detector.settings(features, hop, options)
    nested, helpers = {"frontend": _inner_build(frontend, "frontend")}, detector.helpers()
    if adapter := adapter_graph(features, detector.source, options):
        nested["adapter"] = _inner_build(adapter, "adapter")
        helpers.append(Helper(listening.copy_frame, "BB-"))
    words[[listening.WINDOW, listening.HOP]] = frontend.inputs[0].size, hop
    words[listening.FINGERPRINT] = _fingerprint(nested["frontend"], hop, options.rate)
    attachments = {listening.ATTACHMENT: words.astype("<i4").tobytes()}
    return Equipment(attachments, helpers, nested, list(_advice(build, detector, options)))


def _advice(build: Build, detector: Detector, options: SensorOptions) -> Iterator[str]:
    gives_probabilities = any(op.kind in ("SOFTMAX", "LOGISTIC") for op in build.graph.operators)
    if detector.classes and options.threshold is None and not gives_probabilities:
        yield f"The scores are no probabilities, so a Listener's {DEFAULT_THRESHOLD} may not suit: give --threshold."
    if detector.has_state and options.frontend == SPEECH and options.hop is None:
        yield "Frames come every 320 samples. A microWakeWord model mostly needs --hop 160: give its --wake-word file."
    if detector.classes > 1 and not build.labels:
        yield "Without --labels, a Listener reports every class by its number, silence and noise too."


def _waveform_window(detector: Detector, hop: int) -> int:
    """A hop at a time where that is possible, since the whole input would need two more copies in RAM."""
    size = detector.source.size
    return hop if size % hop == 0 and size in detector.source.shape and not detector.has_state else size


def _inner_build(graph: Graph, name: str) -> Build:
    return replace(build_graph(graph, name), helpers=())  # nobody calls its `predict`


def _fingerprint(frontend: Build, hop: int, rate: int) -> int:
    """Taken from what it does to a chirp, so that `speech` equals the file that it imitates."""
    (source,) = frontend.graph.inputs
    times = np.arange(_FINGERPRINT_FRAMES * source.size, dtype=np.int64)
    chirp = (times * times * 7 % 16001 - 8000).reshape(-1, *source.shape)
    with simulate(frontend, "python") as model:
        features = run_samples(model, [chirp])[0]
    return zlib.crc32(f"{hop} {rate} {source.size} {features.dtype}".encode() + features.tobytes()) >> 2
