"""`record` and a live `run`, on the emulated Pico, with scripts that imitate sensors by known formulas."""

import csv
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from PIL import Image

import tinyarena_host
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena_host import TinyArenaError
from tinyarena_host.cli import main

COUNTER = """
COLUMNS = "count", "half, of it"
count = -2
def read():
    global count
    count += 1
    return count, count / 2
"""
# It blocks as a driver does, until 160 more samples would have come.
MICROPHONE = """
import time
from array import array
SAMPLE_RATE = 8000
BITS = {bits}
chunk = array("{code}", [(at * 300 - 24000) << BITS - 16 for at in range(160)])
due = None
def read():
    global due
    if due is None or time.ticks_diff(time.ticks_us(), due) > 100_000:
        due = time.ticks_us()
    due = time.ticks_add(due, {microseconds})
    time.sleep_us(max(time.ticks_diff(due, time.ticks_us()), 0))
    return chunk
"""
CAMERA = """
FRAME = 20, 16, "rgb565be"
frame, number = bytearray(640), -1
def read():
    global number
    number += 1
    frame[:] = bytes(640)
    frame[2 * number : 2 * number + 6] = b"\\xf8\\x00\\x07\\xe0\\x00\\x1f"
    return frame
"""


@pytest.fixture(scope="module")
def port(get_module_board):
    return get_module_board("pico", package=False).port


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(text):
        (tmp_path / "sensor.py").write_text(text, "utf-8-sig", newline="\r\n")
        return "sensor.py"

    return save


def table(path):
    with open(path, newline="") as file:
        header, *rows = csv.reader(file)
    return header, np.array(rows, float)


def test_readings_come_at_their_rate_and_no_take_is_overwritten(port, script, capsys, tmp_path):
    (tmp_path / "data/wave").mkdir(parents=True)
    (tmp_path / "data/wave/007.csv").write_text("earlier")
    assert (
        main(["record", script(COUNTER), "--label", "wave", "--rate", "100", "--seconds", "0.6", "--port", port]) == 0
    )
    out, err = capsys.readouterr()
    assert "008.csv: 60 readings at 100.0 a second, none lost" in out and "Recording" in err
    header, rows = table("data/wave/008.csv")
    assert header == ["time_ms", "count", "half, of it"]
    np.testing.assert_array_equal(rows[:, 1:], np.outer(np.arange(60), [1, 0.5]))
    np.testing.assert_allclose(rows[:, 0], 10 * np.arange(60), atol=3)
    assert (tmp_path / "data/wave/007.csv").read_text() == "earlier"


def test_a_sensor_too_slow_for_the_rate_is_reported(port, script):
    slow = script("import time\ndef read():\n    time.sleep_ms(25)\n    return 1")
    result = tinyarena_host.record(slow, "slow", rate=100, count=21, port=port)
    times = table(result.files[0])[1][:, 0]
    assert len(times) == 21 and np.diff(times).min() >= 25
    assert (result.rate, result.lost) == (pytest.approx(20_000 / times[-1]), round(times[-1] / 10) - 20)
    assert "readings were lost" in result.notes[0] and "Every sample is the same" in result.notes[1]


@pytest.mark.parametrize("bits, code, microseconds", [(16, "h", 20_000), (32, "i", 20_000), (16, "h", 30_000)])
def test_sound_is_saved_as_it_was_read(port, script, bits, code, microseconds):
    microphone = script(MICROPHONE.format(bits=bits, code=code, microseconds=microseconds))
    result = tinyarena_host.record(microphone, "yes", seconds=0.49, port=port)
    samples, rate = soundfile.read(result.files[0], dtype="int16")
    np.testing.assert_array_equal(samples, np.tile(np.arange(160) * 300 - 24000, 25)[:3920])
    assert (rate, result.rate) == (8000, pytest.approx(160e6 / microseconds, rel=0.02))
    assert result.lost == pytest.approx(24 * 160 * (microseconds / 20_000 - 1), rel=0.1)


def test_frames_are_saved_as_pictures(port, script):
    result = tinyarena_host.record(script(CAMERA), "flag", count=3, port=port)
    assert [path.name for path in result.files] == ["001-0001.png", "001-0002.png", "001-0003.png"]
    for number, path in enumerate(result.files, 1):
        expected = np.zeros((16, 20, 3))
        expected[0, number : number + 3] = 255 * np.eye(3)
        np.testing.assert_array_equal(Image.open(path), expected)


def heed_ctrl_c():
    """A shell starts a job in the background with it ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@pytest.mark.parametrize("is_interrupted", [True, False], ids=["Ctrl-C", "closed pipe"])
def test_an_early_end_keeps_the_take(port, script, is_interrupted):
    line = [sys.executable, "-m", "tinyarena_host", "record", script(COUNTER), "--label", "a", "--rate", "50"]
    with subprocess.Popen([*line, "--port", port], stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        assert b"until Ctrl-C" in process.stderr.readline()
        if is_interrupted:
            process.send_signal(signal.SIGINT)
            process.communicate()
    assert process.returncode == 0
    _, rows = table("data/a/001.csv")
    assert len(rows) >= 10
    np.testing.assert_array_equal(rows[:, 1], np.arange(len(rows)))


@pytest.mark.parametrize(
    "text, message",
    [
        ("def get(): pass", "must be a function read"),
        ("def read(): return 1 / 0", "failed on the board, with ZeroDivisionError"),
        ("FRAME = 4, 4, 'grey'\ndef read(): return bytes(15)", "gives 15 bytes, but such a FRAME has 16"),
        ("COLUMNS = 'x,y'\ndef read(): return 1, 2, 3", "must name the 3 numbers"),
        ("n = []\ndef read(): return n.append(1) or n", "gave 2 values, after 1 at first"),
    ],
)
def test_a_wrong_script_gets_one_message_and_no_file(port, script, text, message):
    with pytest.raises(TinyArenaError, match=message):
        tinyarena_host.record(script(text), "a", count=3, port=port)
    assert not os.path.exists("data")


@pytest.mark.parametrize(
    "keywords, message",
    [
        *(({"label": label}, "cannot name a folder") for label in ("../up", "a/b", "", ".hidden", "a\n", "labels")),
        ({"output": "sensor.py"}, "no writable folder"),
        ({"rate": 0}, "--rate takes"),
        ({"seconds": 1, "count": 1}, "either"),
    ],
)
def test_wrong_options_are_refused_before_a_board_is_needed(script, keywords, message):
    with pytest.raises(TinyArenaError, match=message):
        tinyarena_host.record(script(COUNTER), **{"label": "a", "port": "none", **keywords})


def test_a_live_run_answers_each_window_and_saves_what_it_saw(port, script, capsys, tmp_path):
    net = Network(3)
    source = net.model.input((1, 8, 2), "int8", 1.0, -100)
    net.model.output(net.dense(source, 3))
    (tmp_path / "m.tflite").write_bytes(net.model.build())
    line = ["run", "m.tflite", "--hop", "4", "--port", port, "--sensor", script(COUNTER.replace("/ 2", "* 3"))]
    assert main([*line, "--rate", "50", "--count", "24", "--save", "seen", "--output", "y.npz"]) == 0
    assert [float(row.split()[0]) for row in capsys.readouterr().out.splitlines()[:-1]] == pytest.approx(
        [0.14, 0.22, 0.30, 0.38, 0.46], abs=0.02
    )
    readings = np.outer(np.arange(24), [1, 3])
    np.testing.assert_array_equal(table("seen/001.csv")[1][:, 1:], readings)
    windows = [[(readings[None, at : at + 8] - 100).astype(np.int8)] for at in range(0, 17, 4)]
    expected = [outputs[0] for outputs in run_tflm(net.model.build(), windows)]
    np.testing.assert_array_equal(np.load("y.npz")["out0"], expected)
    with pytest.raises(TinyArenaError, match="gives 1 numbers a reading, and the model takes 2"):
        tinyarena_host.run("m.tflite", port=port, sensor=script("def read(): return 1"), count=9)
