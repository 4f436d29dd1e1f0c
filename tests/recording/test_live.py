"""A live `run` gives what `run` gives for the take that it saved, whatever the sensor and the plan."""

import numpy as np
import pytest
import soundfile

import tinyarena_host
from tests.support import audio
from tests.support.int8_networks import Network
from tests.support.sensor_models import echo_model
from tinyarena_host import TinyArenaError

READINGS = """
COLUMNS = "{}"
count = 0
def read():
    global count
    count += 1
    return count, 100 + count, 200 + count
"""
CAMERA = """
FRAME = 48, 48, "rgb888"
count = 0
def read():
    global count
    count += 1
    return bytes(at * at * count // 97 % 256 for at in range(48 * 48 * 3))
"""
MICROPHONE = """
from array import array
SAMPLE_RATE, BITS, GAIN = 16000, 32, 64
chunk = array("i", [at * 40_000 - 50_000_000 for at in range(2000)])
def read():
    return chunk
"""


@pytest.fixture(scope="module")
def port(get_module_board):
    return get_module_board("m4").port


@pytest.fixture
def live(port, tmp_path):
    def run(model, script, **options):
        (tmp_path / "m.tflite").write_bytes(model)
        (tmp_path / "sensor.py").write_text(script)
        return tinyarena_host.run(
            tmp_path / "m.tflite", sensor=tmp_path / "sensor.py", port=port, save=tmp_path / "seen", **options
        )

    return run


def test_readings_are_chosen_by_name(live):
    result = live(echo_model((1, 2, 2)), READINGS.format("x y z"), columns="Z,x", count=2)
    assert result.outputs[0].ravel().tolist() == [202, 2, 203, 3]
    assert any("give --rate" in note for note in result.notes)
    with pytest.raises(TinyArenaError, match="Correct its COLUMNS"):
        live(echo_model((1, 2, 3)), READINGS.format("y x w"), columns="x,y,z", count=2)


def test_frames_feed_a_streamed_input(live, tmp_path):
    net = Network(3)
    rows = net.convolution(net.input((1, 48, 48, 3)), 4, (3, 3), (4, 4), (1, 1), "SAME")
    net.model.output(net.dense(rows, 5))
    result = live(net.model.build(), CAMERA, stream_input=True, least_ram=True, count=2)
    (expected,) = tinyarena_host.run(tmp_path / "m.tflite", tmp_path / "seen").outputs
    assert not any("saves no RAM" in note for note in result.notes)
    np.testing.assert_array_equal(result.outputs[0], expected)


def test_sound_is_saved_with_its_gain_and_its_faults_are_told(live, tmp_path):
    result = live(audio.whistle_model(), MICROPHONE, frontend="speech", least_ram=True, count=2000)
    expected = np.clip((np.arange(2000) * 40_000 - 50_000_000) * 64 / 65536, -32768, 32767)
    np.testing.assert_allclose(soundfile.read(tmp_path / "seen/001.wav", dtype="int16")[0], expected, atol=1.3)
    assert any("Listener found that the sound is clipped" in note for note in result.notes)
