"""The front end, the listener and the wake word example under real MicroPython."""

import io
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tests.boards import BoardFailure
from tests.support import audio, corpus
from tests.support.audio import build_with, label_file, tone
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.inputs.sensors.clips import audio_samples
from tools.audio_cost import measure

EXAMPLE = Path(__file__).parents[2] / "examples" / "wake_word"
WHISTLES = np.concatenate([tone(0, 0.3), tone(500, 0.5), tone(0, 0.6), tone(3000, 0.5), tone(0, 0.1)])

# Chunks of odd sizes from odd addresses. The heap is locked throughout, also when a word is heard.
LISTEN = """
import micropython
from tinyarena import Model
from tinyarena.audio import Listener

def listen(name, bits, *arenas):
    listener = Listener(*[Model(arena) for arena in arenas], bits=bits)
    chunk = memoryview(bytearray(1500))[1:]
    listener.feed(chunk, 0)
    heard = []
    size = 1
    with open(name, "rb") as file:
        while count := file.readinto(chunk, size):
            micropython.heap_lock()
            try:
                words = listener.feed(chunk, count)
            finally:
                micropython.heap_unlock()
            heard += words
            size = size * 37 % 1499
    return heard
"""
MICROPHONE = """
def Pin(number):
    pass

class I2S:
    RX = MONO = 0

    def __init__(self, port, *, sck, ws, sd, mode, bits, format, rate, ibuf):
        assert (bits, rate) == (32, 16000)
        self.file = open("clip.pcm", "rb")

    def readinto(self, buffer):
        count = self.file.readinto(buffer)
        if not count:
            raise EOFError
        return count
"""


def as_i2s(pcm):
    return (pcm.astype("<i4") << 16).tobytes()


@pytest.fixture(scope="module")
def whistles(tmp_path_factory):
    labels = label_file(tmp_path_factory.mktemp("labels"), "silence", "low", "high")
    return build_with(audio.whistle_model(), frontend="speech", labels=labels)


@pytest.fixture(scope="module")
def yes_no(tmp_path_factory):
    labels = label_file(tmp_path_factory.mktemp("labels"), *audio.SPEECH_LABELS)
    return build_with(corpus.entry("micro_speech_int8").path.read_bytes(), frontend="speech", labels=labels)


def test_listening_allocates_nothing(each_board, whistles):
    each_board.put_files({"a.arena": whistles.image([each_board.arch]), "clip.pcm": as_i2s(WHISTLES)})
    each_board.run(LISTEN)
    assert each_board.value("listen('clip.pcm', 32, 'a.arena')") == ["low", "high"]


def test_converting_features_and_float_scores_allocates_nothing(board, tmp_path):
    options = {"frontend": "waveform", "hop": 2, "smoothing": 1, "labels": label_file(tmp_path, "noise", "loud")}
    build = build_with(audio.echo_model((1, 2), "float32"), **options)
    board.put_files({"a.arena": build.image([board.arch]), "clip.pcm": np.int16([30000, 0, 0, 30000]).tobytes()})
    board.run(LISTEN)
    assert board.value("listen('clip.pcm', 16, 'a.arena')") == ["loud"]


def test_a_board_without_native_code_gives_the_hosts_scores(get_board):
    build = build_with(audio.whistle_model(frames=1), frontend="speech")
    pcm = tone(500, 0.03)
    (expected,) = run_samples(simulate(build, "python"), [audio_samples(build, pcm)])
    board = get_board("minimal")
    board.put_files({"a.arena": build.image(), "clip.pcm": pcm.tobytes()})
    board.run("from tinyarena import Model, audio; listener = audio.Listener(Model('a.arena'))")
    assert board.value("listener.feed(open('clip.pcm', 'rb').read())") == (1,)
    assert board.value("listener.scores()") == pytest.approx(dict(enumerate((expected.ravel() + 128.0) / 256)))


def test_the_example_replays_a_wav_file(board, whistles):
    def wav(pcm, rate):
        with soundfile.SoundFile(stream := io.BytesIO(), "w", rate, 1, format="WAV") as file:
            file.title = "odd"  # a chunk to skip
            file.write(pcm)
        return stream.getvalue()

    board.put_files({"words.arena": whistles.image([board.arch]), "clip.wav": wav(WHISTLES, 16000)})
    lines = [line.split() for line in board.run((EXAMPLE / "replay.py").read_text()).splitlines()]
    assert [word for _, _, word in lines] == ["low", "high"]
    assert 0.3 < float(lines[0][0]) < 0.8 and 1.4 < float(lines[1][0]) < 1.9
    board.put_files({"clip.wav": wav(WHISTLES[:10], 44100)})
    with pytest.raises(BoardFailure, match="mono 16-bit PCM at 16000 Hz"):
        board.run((EXAMPLE / "replay.py").read_text())


def test_the_example_listens_to_a_stand_in_microphone(board, whistles):
    files = {"words.arena": whistles.image([board.arch]), "clip.pcm": as_i2s(WHISTLES // 4)}
    board.put_files(files | {"fake_machine.py": MICROPHONE})
    with pytest.raises(BoardFailure, match=r"(?s)^low\nhigh\nTraceback.*EOFError"):
        board.run((EXAMPLE / "main.py").read_text().replace("from machine", "from fake_machine"))


def test_tflms_preprocessor_matches_its_golden_file(each_board):
    entry = corpus.entry("audio_preprocessor_int8")
    (samples,), (expected,) = entry.golden()
    each_board.put_files(
        {"a.arena": build_with(entry.path.read_bytes()).image([each_board.arch]), "x": samples.tobytes()}
    )
    each_board.run("""
from tinyarena import Model
model, file, features = Model("a.arena", engine="native"), open("x", "rb"), b""
while file.readinto(model.inputs[0].data):
    model.invoke()
    features += model.outputs[0].data
""")
    assert each_board.value("features") == expected.tobytes()


def test_yes_and_no_are_each_heard_once_within_the_budget(board, yes_no):
    board.put_files({"a.arena": yes_no.image([board.arch]), "clip.pcm": audio.four_clips().tobytes()})
    board.run(LISTEN)
    assert board.value("listen('clip.pcm', 16, 'a.arena')") == ["yes", "no"]
    assert measure(board, yes_no, audio.clip("yes_1000ms"))["instructions per second"] <= 30_000_000


def test_okay_nabu_is_heard_once_beside_a_second_detector(board, tmp_path):
    (tmp_path / "word.json").write_text(json.dumps(audio.WAKE_WORD))
    model = corpus.entry("microwakeword_okay_nabu_v2").path.read_bytes()
    first = build_with(model, wake_word=tmp_path / "word.json")
    frontend = corpus.entry("audio_preprocessor_int8").path
    second = build_with(model, frontend=frontend, hop=160, threshold=0.99, smoothing=50)
    arenas = {"a.arena": first.image([board.arch]), "b.arena": second.image([board.arch])}
    board.put_files(arenas | {"clip.pcm": np.append(audio.four_clips(), audio.clip("okay_nabu")).tobytes()})
    board.run(LISTEN)
    assert board.value("listen('clip.pcm', 16, 'b.arena', 'a.arena')") == ["Okay Nabu"]
