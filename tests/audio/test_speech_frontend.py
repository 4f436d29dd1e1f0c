"""`--frontend speech`, which is built from formulas alone."""

import numpy as np
import pytest

from tests.support import corpus
from tests.support.audio import clip, reference_features, tone, windows
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host import TinyArenaError
from tinyarena_host.compiler.simulator import evaluate
from tinyarena_host.inputs.sensors.audio_speech import speech_graph


@pytest.fixture(scope="module")
def sounds():
    """Noise from silence to clipping, a sweep, and full-scale steps."""
    rng = np.random.default_rng(0)
    noise = [rng.standard_normal(3200) * 2.0**bits for bits in rng.permutation(np.arange(-1, 18))]
    sweep = 32767 * np.sin(np.pi * np.arange(16000) ** 2 / 32000)
    steps = np.repeat(rng.choice([-32768, 0, 32767], 100), rng.integers(1, 300, 100))
    return np.concatenate([*noise, sweep, np.zeros(2000), steps]).clip(-32768, 32767).astype(np.int16)


def features(pcm, rate=16000):
    graph = speech_graph(rate)
    return evaluate(graph, [windows(pcm, graph.inputs[0].size, 320)])[0]


def as_tflite(graph):
    model = ModelBuilder()
    made = {graph.inputs[0]: model.input(graph.inputs[0].shape, "int16")}
    for tensor in graph.tensors()[1:]:
        made[tensor] = model.constant(tensor.data) if tensor.is_constant else model.tensor(tensor.shape, tensor.dtype)
    for op in graph.operators:
        options = op.options | ({"T": 7} if op.kind == "SignalRfft" else {})
        model.op(op.kind, [made[tensor] for tensor in op.inputs], [made[tensor] for tensor in op.outputs], **options)
    model.output(made[graph.outputs[0]])
    return model.build()


@corpus.needs_corpus
def test_it_gives_the_bytes_of_tflms_preprocessor(sounds):
    pcm = np.concatenate([clip("yes_1000ms"), sounds, clip("okay_nabu")])
    expected = reference_features(pcm)
    assert len(np.unique(expected)) > 100
    np.testing.assert_array_equal(features(pcm), expected)


def test_tflm_runs_the_same_graph_to_the_same_bytes(sounds):
    expected = run_tflm(as_tflite(speech_graph(16000)), [[window] for window in windows(sounds, 480, 320)])
    np.testing.assert_array_equal(features(sounds), np.array(expected)[:, 0])


@pytest.mark.parametrize("rate", [16000, 44100])
def test_a_tone_is_strongest_in_its_own_mel_band(rate):
    mels = np.linspace(np.log1p(125 / 700), np.log1p(7500 / 700), 42)[1:-1]
    graph = speech_graph(rate)
    graph.operators = graph.operators[: [op.kind for op in graph.operators].index("SignalFilterBankSquareRoot") + 1]
    graph.outputs = graph.operators[-1].outputs
    tones = np.array([tone(hertz * 16000 / rate, 0.1)[: graph.inputs[0].size] for hertz in 700 * np.expm1(mels)])
    assert evaluate(graph, [tones])[0].argmax(axis=1).tolist() == list(range(40))


def test_a_rate_that_cannot_hold_its_bands_is_refused():
    with pytest.raises(TinyArenaError, match="16000 to 48000 Hz, not 8000"):
        speech_graph(8000)
