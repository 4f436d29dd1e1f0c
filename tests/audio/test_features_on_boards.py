"""A library's features and the listener's account of itself, under real MicroPython."""

import numpy as np
import pytest

from tests.audio.test_features import MFCC, SPEECH, VARIED
from tests.audio.test_on_boards import LISTEN, as_i2s
from tests.support import audio, corpus
from tests.support.audio import build_with, echo_model
from tinyarena_host.compiler.boards import BOARDS
from tinyarena_host.inputs.sensors.clips import audio_samples
from tinyarena_host.project.listening_time import listening_pace
from tools.audio_cost import measure

KEYWORDS = ["down", "go", "left", "no", "off", "on", "right", "stop", "up", "yes", "silence", "unknown"]
LAST_INPUT = """
from tinyarena import Model
from tinyarena.audio import Listener

def last_input(name):
    with Model(name) as model:
        Listener(model).feed(open("clip.pcm", "rb").read())
        return bytes(model.outputs[0].data)
"""


@pytest.mark.parametrize("name", ["m0", "m4", "rv32", "xtensa", pytest.param("minimal", marks=pytest.mark.campaign)])
def test_a_board_gets_the_hosts_bytes(get_board, name):
    board, pcm = get_board(name), np.pad(SPEECH[2000:2500], (201, 299))
    board.put_files({"clip.pcm": pcm.tobytes()})
    for call, encoding in zip(VARIED, [("int8", 0.6, 83), ("float32",), ("float32",), ("int16", 0.01, 0)], strict=True):
        build = build_with(echo_model((1, 2, VARIED[call]), *encoding), frontend=call, score_every=1)
        board.put_files({"a.arena": build.image([] if name == "minimal" else [board.arch])})
        board.reset()
        board.run(LAST_INPUT)
        assert board.value("last_input('a.arena')") in [sample.tobytes() for sample in audio_samples(build, pcm)[-2:]]


def test_a_frame_of_mfccs_takes_at_most_300_000_instructions_on_the_m0(get_board):
    """With all that a listener does for it, Python included, and a model that only sums its input."""
    model = audio.ModelBuilder()
    weights = model.constant(np.ones((2, 49 * 13), np.int8), scale=0.01)
    model.op(
        "FULLY_CONNECTED", [model.input((1, 49 * 13), "int8", 3, 60), weights], [model.output((1, 2), "int8", 1, 0)]
    )
    cost = measure(get_board("m0"), build_with(model.build(), frontend=MFCC), np.tile(SPEECH, 4))
    print(cost)
    assert cost["instructions per second"] / 50 <= 300_000


def test_mlperfs_keyword_model_keeps_up_on_the_pico(get_board, tmp_path):
    """It takes this "no" for "go" on TensorFlow's own features too, with a score of 0.84."""
    model = corpus.entry("mlperf_kws_int8").path.read_bytes()
    build = build_with(model, frontend="mlperf_kws", labels=audio.label_file(tmp_path, *KEYWORDS))
    pcm = np.concatenate([audio.clip(f"{name}_1000ms") for name in ("yes", "silence", "no")])
    board = get_board("pico")
    board.put_files({"a.arena": build.image([board.arch]), "clip.pcm": as_i2s(pcm)})
    board.run(LISTEN.replace("return heard", "return heard, listener.status()"))
    heard, status = board.value("listen('clip.pcm', 32, 'a.arena')")
    print(status)
    assert listening_pace(build, BOARDS["pico"]).load == pytest.approx(status["load"], rel=0.1)
    assert heard == ["yes", "go"]
    assert 0.1 < status["load"] < 1 and status["problem"] is None
