"""`inspect` and `deploy` warn of a listener that would fall behind, and the emulated Pico bears them out."""

import re

import numpy as np
import pytest

import tinyarena_host
from tests.support.int8_networks import Network

MELS = "librosa.power_to_db(librosa.melspectrogram(sr=16000, n_fft=256, hop_length=160, n_mels=20))"
LISTEN = """
from tinyarena import Model
from tinyarena.audio import Listener
listener = Listener(Model("words.arena"))
chunk = bytes(range(256)) * 10
for _ in range(29):  # into the third second, so that the first, in which the window filled, is not counted
    listener.feed(chunk)
"""


@pytest.fixture
def model(tmp_path):
    net = Network(1)
    source = net.model.input((1, 20, 20, 1), "int8", 0.5, 60)
    net.model.output(net.dense(net.convolution(source, 8, (10, 10), (1, 1), (1, 1), "SAME"), 2))
    (tmp_path / "words.tflite").write_bytes(net.model.build())
    return tmp_path / "words.tflite"


def warning(notes):
    return " ".join(note for note in notes if "cannot keep up" in note)


def test_inspect_names_an_interval_that_keeps_up(model):
    options = {"frontend": MELS, "target": "pico"}
    every = re.search(r"--score-every (\d+)", warning(tinyarena_host.inspect(model, score_every=1, **options)["notes"]))
    summary = tinyarena_host.inspect(model, score_every=int(every[1]), **options)
    assert not warning(summary["notes"]) and 0.6 < summary["target"]["listening_load"] <= 0.9


def test_features_that_are_too_slow_by_themselves_are_named(model):
    frontend = MELS.replace("n_fft=256", "n_fft=4096")
    assert "features alone" in warning(tinyarena_host.inspect(model, frontend=frontend, arch="armv6m")["notes"])


def test_deploy_warns_too(get_board, model):
    port = get_board("m0").port
    assert "--score-every" in warning(tinyarena_host.deploy(model, port=port, frontend=MELS, score_every=1).notes)


@pytest.mark.campaign
def test_deploy_foretells_the_listeners_own_complaint(get_board, model):
    board = get_board("pico", package=False)
    notes = tinyarena_host.deploy(model, port=board.port, frontend=MELS, score_every=1).notes
    board.run(LISTEN)
    status = board.value("listener.status()")
    assert "samples are lost" in status["problem"]
    np.testing.assert_allclose(float(re.search(r"about ([\d.]+) s", warning(notes))[1]), status["load"], rtol=0.1)
