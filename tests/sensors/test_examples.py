"""The examples, as their pages describe them. The scripts run unchanged on emulated boards."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import tinyarena_host
from examples.person.make_frames import camera_frame
from tests.support import corpus
from tests.support.oracles import run_tflm
from tests.support.sensor_models import BOARD_ARCHS
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.inputs.data import load_samples
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

EXAMPLES = Path(__file__).parents[2] / "examples"
DIGITS, GESTURES, PERSON = (EXAMPLES / name for name in ("digits", "gestures", "person"))
GESTURE_OPTIONS = {"labels": GESTURES / "labels.txt", "hop": 25, "mean": (0, 0, 1), "std": 0.5}
RECORDING = GESTURES / "recording.csv"


def labels_in(printed):
    return [line.rpartition(" ")[0] for line in printed.splitlines()]


def test_digits():
    model, labels = DIGITS / "digits.tflite", DIGITS / "labels.txt"
    found = tinyarena_host.run(model, DIGITS / "samples", labels=labels)
    assert [label for label, _ in found.top] == ["zero", "three", "four", "seven", "nine"]
    samples = load_samples(DIGITS / "held_out.npz", pipeline.prepare(model), labelled=True)
    reference = np.array(run_tflm(model.read_bytes(), [[sample] for sample in samples.inputs[0]]))
    accuracy = np.mean(reference.reshape(-1, 10).argmax(axis=1) == samples.labels)
    assert tinyarena_host.eval(model, DIGITS / "held_out.npz", labels=labels).accuracy == accuracy > 0.95


@pytest.fixture(scope="module")
def gestures():
    return pipeline.prepare(GESTURES / "gestures.tflite", BuildOptions(**GESTURE_OPTIONS))


def test_the_gesture_replay_gives_the_hosts_labels(each_board, gestures):
    arena = arena_of(gestures, [BOARD_ARCHS[each_board.name]])
    each_board.put_files({"gestures.arena": arena, "recording.csv": RECORDING.read_bytes()})
    replayed = labels_in(each_board.run((GESTURES / "replay.py").read_text()))
    on_host = tinyarena_host.run(GESTURES / "gestures.tflite", RECORDING, **GESTURE_OPTIONS)
    assert replayed == [label for label, _ in on_host.top]
    # Every sixth window lies across two gestures, and eval leaves those out.
    evaluation = tinyarena_host.eval(GESTURES / "gestures.tflite", RECORDING, **GESTURE_OPTIONS)
    assert [label for index, label in enumerate(replayed) if index % 6 != 5] == evaluation.predicted
    assert evaluation.accuracy > 0.95


MPU_6050 = """
import sys

class I2C:
    def __init__(self, bus):
        self.file = open("fifo", "rb")
    def writeto_mem(self, address, register, data):
        pass
    def readfrom_mem(self, address, register, size):
        data = bytes([0, 100]) if register == 0x72 else self.file.read(size)
        if len(data) < size:
            raise EOFError
        return data

class machine:
    I2C = I2C

class time:
    sleep_ms = lambda ms: None

sys.modules.update({"machine": machine, "time": time})
"""


def run_until_the_data_ends(board, script, sensor):
    board.put_files({"script.py": script.read_bytes()})
    board.run(sensor)
    return labels_in(board.run("try:\n import script\nexcept EOFError:\n pass"))


def test_the_gesture_script_reads_a_sensors_fifo(board, gestures):
    readings = np.loadtxt(RECORDING, delimiter=",", skiprows=1, usecols=(1, 2, 3))[:608]
    fifo = np.rint(readings * 8192).astype(">i2").tobytes()
    board.put_files({"gestures.arena": arena_of(gestures, ["armv7emsp"]), "fifo": fifo})
    found = run_until_the_data_ends(board, GESTURES / "main.py", MPU_6050)
    assert len(found) == 23 and found[2::6] == ["still", "wave", "circle", "knock"]


CAMERA = """
import sys

class sensor:
    GRAYSCALE = QQVGA = None
    reset = set_pixformat = set_framesize = lambda *_: None
    file = open("frames.grey", "rb")

    class snapshot:
        def bytearray(self):
            frame = sensor.file.read(160 * 120)
            if not frame:
                raise EOFError
            return frame

sys.modules["sensor"] = sensor
"""


def brightness_model():
    """Stands in for a person detector: its second class wins on a bright picture."""
    model = ModelBuilder()
    picture = model.input((1, 24, 24, 1), "int8", scale=1 / 128)
    weights = model.constant(np.int8([[-1], [1]]).repeat(24 * 24, axis=1), scale=1 / 576)
    model.op("FULLY_CONNECTED", [picture, weights, None], [model.output((1, 2), "int8", scale=1 / 128)])
    return model.build()


def put_person_example(board, model, pictures):
    build = pipeline.prepare_bytes(model, "person", BuildOptions(labels=PERSON / "labels.txt"))
    grey = b"".join(ImageOps.pad(Image.open(path).convert("L"), (160, 120)).tobytes() for path in pictures)
    frames = {"frames.rgb565": b"".join(map(camera_frame, pictures)), "frames.grey": grey}
    board.put_files({"person.arena": arena_of(build, [BOARD_ARCHS[board.name]]), **frames})


def test_the_person_scripts(board, tmp_path):
    for colour in ("white", "navy"):
        Image.new("RGB", (50, 50), colour).save(tmp_path / f"{colour}.png")
    put_person_example(board, brightness_model(), [tmp_path / "white.png", tmp_path / "navy.png"])
    assert labels_in(board.run((PERSON / "replay.py").read_text())) == ["person", "no person"]
    assert run_until_the_data_ends(board, PERSON / "main.py", CAMERA) == ["person", "no person"]


PICTURES = [corpus.FOLDER / "inputs" / name for name in ("person.bmp", "no_person.bmp")]


def test_run_sees_a_person():
    model = corpus.entry("person_detect_int8").path
    tops = [tinyarena_host.run(model, path, labels=PERSON / "labels.txt").top[0][0] for path in PICTURES]
    assert tops == ["person", "no person"]


def test_a_board_sees_a_person_in_rgb565_frames(each_board):
    put_person_example(each_board, corpus.entry("person_detect_int8").path.read_bytes(), PICTURES)
    assert labels_in(each_board.run((PERSON / "replay.py").read_text())) == ["person", "no person"]
