"""Sounds and small audio models for tests."""

import numpy as np
import soundfile

from tests.support import corpus
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

RATE = 16_000
SPEECH_LABELS = ("silence", "unknown", "yes", "no")
WAKE_WORD = {
    "wake_word": "Okay Nabu",
    "micro": {"feature_step_size": 10, "probability_cutoff": 0.97, "sliding_window_size": 5},
}


def build_with(model, **options):
    return pipeline.prepare_bytes(model, "model", BuildOptions(**options))


def label_file(folder, *names):
    (folder / "labels.txt").write_text("\n".join(names))
    return folder / "labels.txt"


def clip(name):
    """One of the corpus's recordings."""
    return soundfile.read(corpus.FOLDER / "inputs" / f"{name}.wav", dtype="int16")[0]


def four_clips():
    """Yes, no, noise and silence, with a second of zeros before, between and after them."""
    gap = np.zeros(RATE, np.int16)
    return np.concatenate(
        [gap, *(np.append(clip(f"{name}_1000ms"), gap) for name in ("yes", "no", "noise", "silence"))]
    )


def tone(hertz, seconds):
    """A hertz of 0 is silence."""
    return (8000 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype(np.int16)


def windows(pcm, size, hop):
    return np.lib.stride_tricks.sliding_window_view(pcm, size)[::hop]


def reference_features(pcm, hop=320):
    """From TFLM, with the corpus's front end."""
    model = corpus.entry("audio_preprocessor_int8").path.read_bytes()
    return np.array([out for (out,) in run_tflm(model, [[window[None]] for window in windows(pcm, 480, hop)])])


def whistle_model(frames=10):
    """For `--frontend speech`. Its classes are silence, a low tone near 500 Hz and a high one near 3000 Hz."""
    weights = np.zeros((3, frames, 40), np.int8)
    weights[1, :, 4:8] = weights[2, :, 24:28] = 100
    model = ModelBuilder()
    features = model.input((1, frames * 40), "int8", scale=26 / 256, zero_point=-128)
    weight_scale = 0.005 / frames
    bias = np.round(np.array([8, 0, 0]) / (weight_scale * features.scale)).astype(np.int32)
    operands = [
        model.constant(weights.reshape(3, -1), scale=weight_scale),
        model.constant(bias, scale=weight_scale * features.scale),
    ]
    logits = model.op("FULLY_CONNECTED", [features, *operands], [model.tensor((1, 3), "int8", 0.25, -128)])
    model.op("SOFTMAX", [logits], [model.output((1, 3), "int8", 1 / 256, -128)])
    return model.build()


def echo_model(shape, dtype, scale=None, zero_point=0):
    """Its output is its input, so that a test can see what it was given, or choose its scores."""
    model = ModelBuilder()
    size = int(np.prod(shape))
    source = model.input(shape, dtype, scale, zero_point)
    model.op("RESHAPE", [source, model.constant([1, size])], [model.output((1, size), dtype, scale, zero_point)])
    return model.build()


def uneven_chunks(data, seed, largest=3000):
    rng, at = np.random.default_rng(seed), 0
    while at < len(data):
        size = int(rng.integers(0, rng.choice([4, largest])))
        yield data[at : at + size]
        at += size
