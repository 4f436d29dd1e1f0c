"""What the device's listener needs: a front end, an adapter for its features, and settings."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tinyarena.kernels import listening, metering

from ...compiler.build import Build, Equipment
from ...compiler.simulator import run_samples, simulate
from ...graph import Graph, Tensor
from ...graph.errors import TinyArenaError
from ...program.steps import Helper
from ..features import is_call
from .audio_detector import DEFAULT_THRESHOLD, Detector
from .audio_frontend import adapter_graph, choose_hop, inner_build, waveform_graph
from .audio_library import finishing, levels_graph
from .audio_speech import speech_graph
from .classes import scores_place
from .options import SensorOptions
from .tasks import task_of

# Values of the option `frontend`, once a user's own feature model has been read.
SPEECH = "speech"
WAVEFORM = "waveform"
OWN_MODEL = "model"

_FINGERPRINT_FRAMES = 3
_PRODUCTS_A_SECOND = 14e6  # what a Pico can do in 60% of its time


def is_built_in(frontend: str) -> bool:
    return frontend in (SPEECH, WAVEFORM) or is_call(frontend)


def frame_size(options: SensorOptions, own_frontend: Graph | None) -> int:
    """How many features a frame has, for any front end but `waveform`."""
    recipe = options.recipe
    return recipe.features if recipe else (own_frontend or speech_graph(options.rate)).outputs[0].size


def audio_equipment(build: Build, options: SensorOptions, own_frontend: Graph | None = None) -> list[Equipment]:
    if len(build.graph.inputs) != 1 or not build.graph.inputs[0].size:
        raise TinyArenaError(
            f"--frontend feeds a model with one input, and this one has {len(build.graph.inputs)}. "
            "Export it with its state inside, or leave out --frontend."
        )
    scores = build.graph.outputs[scores_place(build.graph, build.labels)]
    detector = Detector(build.graph.inputs[0], scores, build.labels, build.has_state)
    detector = replace(detector, has_classes=not task_of(build))
    if recipe := options.recipe:
        frontend, hop = levels_graph(recipe), recipe.hop
        products = sum(step.macs for step in build.layout.program.steps)
        detector = replace(detector, least_interval=products / _PRODUCTS_A_SECOND)
    elif options.frontend == WAVEFORM:
        hop = choose_hop(options.hop, build.graph, detector.has_state)
        frontend = waveform_graph(_waveform_window(detector, hop))
    else:
        frontend = own_frontend or speech_graph(options.rate)
        hop = choose_hop(options.hop, frontend)
    features = Tensor("features", np.dtype(np.float32), (recipe.features,)) if recipe else frontend.outputs[0]
    words = detector.settings(features, hop, options)
    _check_window(detector.source, 1 if options.frontend == WAVEFORM else features.size, options.window)
    inner, window, head_start = inner_build(frontend, "frontend"), frontend.inputs[0].size, recipe and recipe.head_start
    words[[listening.WINDOW, listening.HOP, listening.FILLED]] = window, hop, head_start or 0
    words[listening.FINGERPRINT] = _fingerprint(inner, hop, options.rate) ^ abs(head_start or 0)
    meter = np.zeros(metering.WORDS, "<i4")
    meter[[metering.RATE, metering.WINDOW, metering.HOP]] = options.rate, window, hop
    attachments = {listening.ATTACHMENT: words.astype("<i4").tobytes(), metering.ATTACHMENT: meter.tobytes()}
    helpers = [*detector.helpers(), Helper(metering.measure, "ih")]
    return [
        Equipment(attachments, helpers, {"frontend": inner}, list(_advice(build, detector, options))),
        finishing(recipe, detector, options) if recipe else _adapting(features, detector.source, options),
    ]


def _adapting(features: Tensor, wanted: Tensor, options: SensorOptions) -> Equipment:
    helpers = [Helper(listening.add_frame, "i" + 3 * "Bhi"[wanted.dtype.itemsize // 2])]
    adapter = adapter_graph(features, wanted, options)
    if adapter is None:
        return Equipment(helpers=helpers)
    return Equipment({}, [*helpers, Helper(listening.copy_frame, "BB-")], {"adapter": inner_build(adapter, "adapter")})


def _check_window(wanted: Tensor, features: int, given: int | None) -> None:
    if given not in (None, frames := wanted.size // features):
        raise TinyArenaError(
            f"--window is {given}, but the input '{wanted.name}' holds {frames}. Give --window {frames}."
        )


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


def _fingerprint(frontend: Build, hop: int, rate: int) -> int:
    """Taken from what it does to a chirp, so that `speech` equals the file that it imitates."""
    (source,) = frontend.graph.inputs
    times = np.arange(_FINGERPRINT_FRAMES * source.size, dtype=np.int64)
    chirp = (times * times * 7 % 16001 - 8000).reshape(-1, *source.shape)
    with simulate(frontend, "python") as model:
        features = run_samples(model, [chirp])[0]
    return zlib.crc32(f"{hop} {rate} {source.size} {features.dtype}".encode() + features.tobytes()) >> 2
