"""The sensor helpers under plans that save RAM, which overlap the input with other tensors or stream it."""

import numpy as np
import pytest

from tests.support import audio
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena.audio import Listener
from tinyarena.motion import Window
from tinyarena_host import TinyArenaError
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.inputs.sensors.clips import audio_samples

MFCC = "librosa.mfcc(sr=16000, n_mfcc=12, n_fft=256, hop_length=200, n_mels=20, center=False)"


@pytest.fixture(scope="module")
def model():
    """It widens its input, so that bands save RAM."""
    net = Network(5)
    source = net.model.input((1, 40, 12, 1), "int8", 2.0, 30)
    wide = net.convolution(source, 24, (3, 3), (1, 1), (1, 1), "SAME")
    net.model.output(net.dense(net.convolution(wide, 2, (3, 3), (2, 2), (1, 1), "SAME"), 4))
    return net.model.build()


def least_ram(model, **options):
    build = audio.build_with(model, least_ram=True, **options)
    assert build.layout.program.chains
    return build


def expected(model, inputs):
    return [outputs[0].tobytes() for outputs in run_tflm(model, [[each] for each in inputs])]


def test_a_listener_with_the_least_ram(model):
    build, pcm = least_ram(model, frontend=MFCC, score_every=1), audio.clip("yes_1000ms")[4000:13_000]
    loaded = simulate(build, weights="file")
    listener, seen = Listener(loaded), []
    for at in range(0, len(pcm), 100):
        listener.feed(pcm[at : at + 100].tobytes())
        if listener.inferences() > len(seen):
            seen.append(bytes(loaded.outputs[0].data))
    assert seen == expected(model, audio_samples(audio.build_with(model, frontend=MFCC), pcm)) and len(seen) == 5


def test_a_window_with_the_least_ram(model):
    loaded = simulate(least_ram(model, hop=7), weights="file")
    counts, window, seen = np.random.default_rng(0).integers(-90, 90, (54, 12)), Window(loaded, unit=2), []
    window.extend(counts.astype("<i2").tobytes())
    while window.load():
        loaded.invoke()
        seen.append(bytes(loaded.outputs[0].data))
    assert seen == expected(model, [np.int8(counts[None, at : at + 40, :, None] + 30) for at in (0, 7, 14)])


def test_what_fills_the_whole_input_refuses_a_streamed_one(model):
    with pytest.raises(ValueError, match="without --stream-input"):
        Window(simulate(least_ram(model, stream_input=True)))
    for options in ({"frontend": MFCC}, {"bands": 11, "window": 64}):
        with pytest.raises(TinyArenaError, match="Leave out --stream-input"):
            audio.build_with(model, stream_input=True, **options)
