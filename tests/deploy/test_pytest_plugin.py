"""The pytest plugin, used from a project outside the checkout."""

import re
import subprocess
import sys

import numpy as np
import pytest

from tests.deploy.mip_index import ROOT
from tests.deploy.samples import outside_package, sample
from tests.support.sensor_models import echo_model

PASSING = """
from array import array
from pathlib import Path

import pytest
from tinyarena import Model

QUESTION, ANSWER = {sample.input!r}, {sample.answer!r}


@pytest.fixture
def model(load_model):
    return load_model(Path(__file__).with_name("net.tflite"))


def ask(model):
    model.inputs[0].data[:] = QUESTION
    model.invoke()
    return bytes(model.outputs[0].data)


def test_from_the_host(model):
    assert isinstance(model, Model) and model.engine == "native" and model.outputs[0].shape == (1, 6)
    assert ask(model) == ANSWER
    scores = model.predict([0.5] * 72)
    assert model.top(1)[0][1] == max(scores)
    model.inputs[0].data[:] = QUESTION
    assert list(model.steps()) and bytes(model.outputs[0].data) == ANSWER


@pytest.mark.on_board
@pytest.mark.parametrize("count", [2])
def test_on_the_board(model, count):
    assert [ask(model) for _ in range(count)] == [ANSWER, ANSWER]
    with pytest.raises(ValueError):
        model.predict(array("f", [1]))
"""

FAILING = """
import sys
import pytest

def inner(value):
    print("on", sys.implementation.name)
    assert value + 1 == [
        5
    ][0]

@pytest.mark.on_board
class TestGroup:
    def test_fails(self):
        inner(1)

    def test_skips(self):
        pytest.skip("no sensor")

@pytest.mark.on_board(timeout=1)
def test_hangs():
    while True:
        pass

@pytest.mark.on_board
def test_needs_the_host(tmp_path):
    pass

@pytest.mark.on_board
def test_the_board_still_works():
    assert sys.implementation.name == "micropython"
"""


EVALUATING = """
import pytest
import tinyarena_host

def test_beside_a_loaded_model(load_model, eval_model):
    model = load_model("echo.tflite")
    assert eval_model("echo.tflite", "x.npz", min_accuracy=0.75).predicted == ["0", "1", "1", "0"]
    assert list(model.predict([3, 4])) == [3, 4]
    with pytest.raises(tinyarena_host.TinyArenaError, match="below"):
        eval_model("echo.tflite", "x.npz", min_accuracy=0.8)

def test_by_the_port(pytestconfig):
    port = pytestconfig.getoption("board")
    assert tinyarena_host.eval("echo.tflite", "x.npz", port=port).accuracy == 0.75
    assert tinyarena_host.run("echo.tflite", "x.npz", port=port).outputs[0][3].tolist() == [[5, 4]]
"""


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


@pytest.mark.parametrize("name", [None, "m0", *(pytest.param(n, marks=pytest.mark.campaign) for n in ("m4", "rv32"))])
def test_one_file_passes_everywhere(get_board, tmp_path, name):
    sample(1).save(tmp_path)
    (tmp_path / "test_net.py").write_text(PASSING.format(sample=sample(1)))
    board = name and get_board(name, 96)
    before = board and board.files()
    output = run_pytest(tmp_path, *(["--board", board.port] if board else []))
    assert re.search(r"^2 passed in", output, re.M), output
    assert before == (board and board.files())


@pytest.mark.parametrize("name", [None, "m0"])
def test_a_test_evaluates_on_the_board_that_the_plugin_holds(get_board, tmp_path, name):
    (tmp_path / "echo.tflite").write_bytes(echo_model((1, 2)))
    np.savez(tmp_path / "x.npz", in0=np.float32([[1, 0], [0, 1], [2, 3], [5, 4]]), labels=[0, 1, 1, 1])
    (tmp_path / "test_accuracy.py").write_text(EVALUATING)
    output = run_pytest(tmp_path, *([f"--board={get_board(name, 96).port}"] if name else []))
    assert re.search(r"^2 passed in", output, re.M), output


def test_failures_on_the_board_are_pytests_own(get_board, tmp_path):
    board = get_board("m0", package=False)
    (tmp_path / "test_bad.py").write_text(FAILING)
    output = run_pytest(tmp_path, f"--board={board.port}", "--board-timeout=3")
    assert "3 failed, 1 passed, 1 skipped" in output, output
    assert re.search(r'test_bad.py", line 14, in test_fails\n +inner\(1\)\n.*test_bad.py", line 7, in inner', output)
    for text in ("AssertionError: assert 2 == 5", "on micropython", "hung or restarted", "'tmp_path' is a"):
        assert text in output
    assert outside_package(board) == set()


def test_a_missing_board_ends_the_session_with_one_message(tmp_path):
    (tmp_path / "test_bad.py").write_text(FAILING)
    assert run_pytest(tmp_path, f"--board={tmp_path}/none").count("does not exist") == 1


def test_the_plugin_imports_nothing_heavy():
    code = "import sys, tinyarena_host.pytest_plugin; print({'numpy', 'llvmlite', 'serial'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.campaign
@pytest.mark.parametrize("name", ["m0", "m4", "rv32", "minimal"])
def test_the_on_board_suite_passes(get_board, name):
    output = run_pytest(ROOT, "tests/on_board", f"--board={get_board(name, 96, flash_kib=256, package=False).port}")
    skips = ", 1 skipped" if name == "minimal" else ""
    assert re.search(rf"^\d+ passed{skips}(, \d+ warnings?)? in", output, re.M), output
