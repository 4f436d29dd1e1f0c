"""The tutorial, and the counting and vibration examples, as their pages describe them, on the emulated Pico."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tinyarena_host
from examples.counting.scenes import FRAME, camera_frames
from examples.vibration import motor
from tests.sensors import test_examples as imitations
from tests.support.requirements import require
from tinyarena_host.cli import main

ROOT = Path(__file__).parents[2]
COUNTING = ROOT / "examples" / "counting"
VIBRATION = ROOT / "examples" / "vibration"
OPTIONS = {"detector": "fomo", "labels": COUNTING / "labels.txt", "pixel_range": (0, 1)}
CAMERA = """
FRAME = 160, 120, "grey"
file, frame = open("frames.grey", "rb"), bytearray(160 * 120)
def read():
    file.readinto(frame)
    return frame
"""


def run_until_the_data_ends(board, script, sensor):
    board.reset()
    board.put_files({"script.py": script.read_bytes()})
    board.run(sensor)
    return board.run("try:\n import script\nexcept EOFError:\n pass")


@pytest.fixture(params=["copied", pytest.param("deployed", marks=pytest.mark.campaign)])
def pico_with(request, get_board):
    def install(arena):
        board = get_board("pico", package=request.param == "copied")
        if request.param == "copied":
            board.put_files({arena.name: arena.read_bytes()})
        else:
            tinyarena_host.deploy(arena, port=board.port)
        return board

    return install


def test_the_scripts_count_the_parts_that_were_drawn(pico_with, tmp_path):
    tinyarena_host.build(COUNTING / "counting.tflite", tmp_path / "counting.arena", arch="armv6m", **OPTIONS)
    board, (frames, counts) = pico_with(tmp_path / "counting.arena"), zip(*camera_frames(3), strict=True)
    board.put_files({"frames.grey": b"".join(frames)})
    printed = board.run((COUNTING / "replay.py").read_text())
    assert printed.splitlines() == [f"{nuts} nuts, {bolts} bolts" for nuts, bolts in counts]
    assert run_until_the_data_ends(board, COUNTING / "main.py", imitations.CAMERA) == printed


def test_the_scripts_raise_the_alarm_for_each_fault_of_the_motor(pico_with, tmp_path):
    motor.write_both(tmp_path)
    arena, recording = tmp_path / "vibration.arena", tmp_path / "recording.csv"
    options = {"window": 128, "bands": 8, "normal": tmp_path / "normal.csv"}
    tinyarena_host.build(VIBRATION / "vibration.tflite", arena, arch="armv6m", **options)
    board = pico_with(arena)
    rows = np.loadtxt(recording, str, delimiter=",", skiprows=1)
    fifo = np.rint(rows[:, :3].astype(float) * 8192).astype(">i2").tobytes()
    board.put_files({"recording.csv": recording.read_bytes(), "fifo": fifo})
    states = ["normal" if label == "normal" else "ALARM" for label in rows[:: motor.WINDOW, 3]]

    replayed = board.run((VIBRATION / "replay.py").read_text()).split()
    assert replayed[::2] == states
    np.testing.assert_allclose(np.float32(replayed[1::2]), tinyarena_host.run(arena, recording).errors, rtol=1e-5)
    assert run_until_the_data_ends(board, VIBRATION / "main.py", imitations.MPU_6050).split()[::2] == states


def test_run_prints_the_objects_and_draws_them(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame, (nuts, bolts) = next(camera_frames(1))
    Image.frombytes("L", FRAME, frame).save("photo.png")
    line = ["run", str(COUNTING / "counting.tflite"), "--labels", str(OPTIONS["labels"]), "--pixel-range", "0,1"]
    assert main([*line, "--input", "photo.png", "--draw", "found.png"]) == 0
    boxes = re.findall(r"(nut|bolt) \S+ at (\d+), (\d+), size (\d+) x (\d+)", capsys.readouterr().out)
    assert sorted(box[0] for box in boxes) == ["bolt"] * bolts + ["nut"] * nuts
    drawn = np.asarray(Image.open("found.png"))
    for _, left, top, _, height in boxes:  # six times enlarged, and in colour on the grey picture
        assert np.ptp(drawn[6 * (int(top) + int(height)) - 1, 6 * int(left)]) > 100


@pytest.mark.campaign
def test_a_live_run_finds_objects_in_the_cameras_frames(get_board, tmp_path):
    board, (frames, counts) = get_board("pico", package=False), zip(*camera_frames(3), strict=True)
    board.put_files({"frames.grey": b"".join(frames)})
    (tmp_path / "camera.py").write_text(CAMERA)
    result = tinyarena_host.run(
        COUNTING / "counting.tflite", sensor=tmp_path / "camera.py", count=2, port=board.port, **OPTIONS
    )
    labels = [[each[0] for each in objects] for objects in result.objects]
    assert [[found.count("nut"), found.count("bolt")] for found in labels] == list(counts[1:])


@pytest.mark.campaign
def test_the_tutorial_as_written(get_board, tmp_path, monkeypatch, capsys):
    python = os.environ.get("TINYARENA_TORCH_PYTHON", sys.executable)
    has_torch = subprocess.run([python, "-c", "import torch, onnxscript"], capture_output=True).returncode == 0
    require(has_torch, "no PyTorch: install torch and onnxscript, or set TINYARENA_TORCH_PYTHON to a Python with them")
    port = get_board("pico", package=False).port
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "gestures", tmp_path / "gestures"))
    for line in re.findall(r"^(?:tinyarena|python) .*", (ROOT / "docs" / "tutorial.md").read_text(), re.MULTILINE):
        program, *words = shlex.split(line)
        capsys.readouterr()
        if program == "python":
            subprocess.run([python, *words], check=True)
        else:
            assert main([*words, *["--port", port] * (words[0] in ("record", "deploy", "run"))]) == 0
    answers = re.findall(r"([\d.]+) s  (\w+)", capsys.readouterr().out)
    # The imitation changes its gesture every three seconds, and a window is one second long.
    clear = [(float(seconds), label) for seconds, label in answers if 1.2 < float(seconds) % 3 < 2.7]
    assert len(clear) >= 8
    assert all(label == ("still", "wave", "circle", "knock")[int(seconds) // 3] for seconds, label in clear)
