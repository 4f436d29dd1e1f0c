"""`tinyarena deploy` and the on-board suite, on the boards that are most like those that people have."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import corpus
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena_host.cli import main

ANSWER = """
from tinyarena import Model
def answer(path):
    with Model("net.arena") as model, open(path, "rb") as file:
        file.readinto(model.inputs[0].data)
        model.invoke()
        return model.engine, bytes(model.outputs[0].data)
"""


def separable_network(seed, side, widths):
    """Shaped like the keyword spotter and the person detector: depthwise and pointwise layers in turn."""
    net = Network(seed)
    same = {"dilations": (1, 1), "padding": "SAME"}
    image = net.convolution(net.input((1, side, side, 1)), 8, filters=(3, 3), strides=(2, 2), **same)
    for width in widths:
        image = net.depthwise(image, filters=(3, 3), strides=(2, 2), **same)
        image = net.convolution(image, width, filters=(1, 1), strides=(1, 1), **same)
    net.model.output(net.dense(image, 11))
    return net.model.build(), net.samples(2)


def check_deploy(board, path, samples, capsys):
    expected = [outputs[0].tobytes() for outputs in run_tflm(path.read_bytes(), samples)]
    assert main(["deploy", str(path), "--port", board.port, "--name", "net"]) == 0
    assert f"native engine ({board.arch})" in capsys.readouterr().out
    board.put_files({f"input{index}": inputs[0].tobytes() for index, inputs in enumerate(samples)})
    board.power_cycle()
    board.run(ANSWER)
    for index, answer in enumerate(expected):
        assert board.value(f"answer('input{index}')") == ("native", answer)


@pytest.mark.parametrize(
    "name, model",
    [
        ("pico", "mlperf_kws_int8"),
        pytest.param("pico", "person_detect_int8", marks=pytest.mark.campaign),
        ("xtensa", "mlperf_kws_int8"),
        ("xtensa", "person_detect_int8"),
    ],
)
def test_a_public_model_gives_tflms_bytes(get_board, capsys, name, model):
    entry = corpus.entry(model)
    samples = [[values] for values in entry.golden()[0][0][:2]]
    check_deploy(get_board(name, package=False), entry.path, samples, capsys)


SMALL, LARGER_THAN_THE_HEAP = (19, 33), (32, 256, 512, 256)
# The Pico is the slowest to emulate, and the public models do the same for it.
PICO_MARKS = [pytest.mark.campaign] if corpus.PRESENT else []


@pytest.mark.parametrize("widths", [SMALL, LARGER_THAN_THE_HEAP], ids=["small", "large"])
@pytest.mark.parametrize("name", [pytest.param("pico", marks=PICO_MARKS), "xtensa", "old"])
def test_a_generated_model_gives_tflms_bytes(get_board, tmp_path, capsys, name, widths):
    data, samples = separable_network(3, 32, widths)
    (tmp_path / "net.tflite").write_bytes(data)
    check_deploy(get_board(name, package=False), tmp_path / "net.tflite", samples, capsys)


@pytest.mark.parametrize("name", [pytest.param("pico", marks=pytest.mark.campaign), "xtensa", "old"])
def test_the_on_board_suite_passes(get_board, name):
    port = get_board(name, package=False).port
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "tests/on_board", f"--board={port}"]
    output = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True).stdout
    assert re.search(r"^\d+ passed(, \d+ warnings?)? in", output, re.M), output
