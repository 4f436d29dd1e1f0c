"""The listener's rules, in the simulator. The model echoes the samples, so each test writes its scores as audio."""

from array import array

import numpy as np
import pytest

from tests.support.audio import build_with, echo_model, label_file, uneven_chunks
from tests.support.tflite_builder import ModelBuilder
from tinyarena import ArenaError
from tinyarena.audio import Listener
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.inputs.sensors.clips import fired

LABELS = ("_background_noise_", "Unknown", "up", "down")
UP, DOWN, BOTH, NOISE, UNKNOWN = (0, 0, 0.9, 0), (0, 0, 0, 0.9), (0, 0, 0.8, 0.9), (0.9, 0, 0, 0), (0, 0.9, 0, 0)
QUIET, WAVERING = (0, 0, 0, 0), (0, 0, 0.5, 0)
TYPES = [("int16", 2**-15, 0), ("int8", 1 / 256, -128), ("uint8", 1 / 256, 0), ("float32", None, 0)]


@pytest.fixture
def echo(tmp_path):
    def build(element=TYPES[0], labels=LABELS, **options):
        """Ten scores a second, so the pause after a word is five."""
        options = {"frontend": "waveform", "hop": 4, "sample_rate": 40, "smoothing": 2, **options}
        return build_with(echo_model((1, 4), *element), labels=labels and label_file(tmp_path, *labels), **options)

    return build


def as_audio(scores):
    return np.round(np.array(scores) * 32768).astype(np.int16).ravel()


def listen(build, scores):
    listener = Listener(simulate(build, "python"))
    return [(index, word) for index, row in enumerate(scores) for word in listener.feed(as_audio(row))]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([QUIET] + [UP] * 30, [(2, "up")]),
        ([QUIET, UP, QUIET, UP, QUIET], []),
        ([NOISE] * 5 + [UNKNOWN] * 5, []),
        ([UP], [(0, "up")]),
        ([UP] + [WAVERING] * 10 + [UP] * 5, [(0, "up")]),
        ([UP] + [QUIET] * 10 + [UP] * 5, [(0, "up"), (12, "up")]),
        ([UP, DOWN, DOWN, DOWN, QUIET, QUIET, QUIET, QUIET], [(0, "up")]),
        ([UP] + [DOWN] * 20, [(0, "up"), (6, "down")]),
        ([BOTH] * 30, [(0, "down"), (6, "up")]),
    ],
    ids=["once", "brief", "background", "first", "wavering", "again", "pause", "next", "both"],
)
def test_when_a_word_is_reported(echo, scores, expected):
    build = echo()
    assert listen(build, scores) == expected
    on_host = fired(build, as_audio(scores).reshape(-1, 1, 4))
    assert on_host == [(pytest.approx((index + 1) / 10), LABELS.index(word)) for index, word in expected]


@pytest.mark.parametrize("element", TYPES, ids=lambda element: element[0])
def test_scores_are_the_mean_of_the_last_few_and_fire_at_the_threshold(echo, element):
    scores = np.random.default_rng(0).integers(0, 128, (20, 4)) / 256
    scores[-3:, 3] = 0.75 - 1 / 256, 0.75, 0.75
    listener = Listener(simulate(echo(element, smoothing=3, threshold=0.75), "python"))
    assert listener.scores() == dict.fromkeys(LABELS, 0)
    assert listener.feed(as_audio(scores)) == ()
    assert listener.scores() == pytest.approx(dict(zip(LABELS, scores[-3:].mean(axis=0), strict=True)))
    assert listener.feed(as_audio([0, 0, 0, 0.75])) == ("down",)


def test_a_streaming_model_needs_a_full_run_of_high_scores():
    model = ModelBuilder()
    source, score = model.input((1,), "int16"), model.output((1,), "int16", 2**-15)
    model.op("SignalDelay", [source], [score], delay_length=0)
    build = build_with(model.build(), frontend="waveform", threshold=0.97)
    assert listen(build, [[0.99]] * 9) == [(4, 0)]


def test_no_other_word_is_reported_while_the_first_is_in_the_window():
    build = build_with(echo_model((1, 8), "int16", 2**-15), frontend="waveform", hop=1, sample_rate=2, smoothing=1)
    # The one loud sample passes through every class.
    assert listen(build, [[0]] * 7 + [[0.9]] + [[0]] * 20) == [(7, 7)]


def test_a_model_without_state_runs_only_as_often_as_asked(echo):
    assert listen(echo(score_every=3, smoothing=1), [QUIET, UP, UP, QUIET, DOWN, QUIET, DOWN]) == [(6, "down")]


@pytest.mark.parametrize("bits", [16, 32])
def test_chunks_may_have_any_size(echo, bits):
    scores = ([UP] * 7 + [DOWN] * 7) * 5 + [(-0.3, 0.1, 0.2, -1)] * 2
    low_bits = np.random.default_rng(1).integers(0, 1 << bits - 16, len(scores) * 4)
    data = (as_audio(scores).astype(np.int64) << bits - 16 | low_bits).astype(f"<i{bits // 8}").tobytes()
    listener = Listener(simulate(echo(), "python"), bits=bits)
    whole = listener.feed(data)
    assert whole == ("up", "down") * 5
    listener.feed(b"\1\2\3")
    listener.reset()
    chunks = uneven_chunks(data, seed=bits, largest=40)
    assert tuple(word for chunk in chunks for word in listener.feed(chunk + b"spare", len(chunk))) == whole
    assert list(listener.scores().values()) == pytest.approx(scores[-1], abs=2**-16)


def test_gain_uses_the_low_bits_of_a_wide_sample_and_saturates(echo):
    listener = Listener(simulate(echo(), "python"), bits=32, gain=256)
    listener.feed(array("i", [3 << 8, -5 << 8, 2**31 - 1, -(2**31)]))
    assert [round(score * 32768) for score in listener.scores().values()] == [3, -5, 32767, -32768]


def test_detectors_share_a_front_end_and_keep_their_own_settings(echo):
    first, second = echo(), echo(TYPES[1], labels=None, threshold=0.4)
    listener = Listener(simulate(first, "python"), simulate(second, "python"))
    assert listener.feed(as_audio([WAVERING] * 3 + [UP] * 3)) == (2, "up")
    assert listener.scores(1)[2] == pytest.approx(0.9, abs=1 / 256)
    assert "Without --labels" in second.notes[-1]


def test_misuse_is_explained(echo):
    model = simulate(echo(), "python")
    with pytest.raises(ValueError, match="differ in --frontend, --hop or --sample-rate"):
        Listener(model, simulate(echo(hop=2), "python"))
    with pytest.raises(ArenaError, match="--frontend speech"):
        Listener(simulate(echo(frontend=None), "python"))
    with pytest.raises(TypeError, match=r"Listener\(Model"):
        Listener("words.arena")
    for models, options in [([model], {"bits": 24}), ([model], {"gain": 0.5}), ([model, model], {})]:
        with pytest.raises(ValueError, match="bits must|gain must|given twice"):
            Listener(*models, **options)
    for chunk, size in [(array("i", [0]), -1), (array("f", [0]), -1), (np.zeros((4, 2), np.int16), -1), (b"ab", 3)]:
        with pytest.raises(ValueError, match="integers of 16 bits|the buffer has 2 bytes"):
            Listener(model).feed(chunk, size)
