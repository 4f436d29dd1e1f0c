"""No command writes over what it reads, and a full disk or Ctrl-C ends in one line."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import tinyarena_host
from tests.support.small_models import classifier
from tinyarena_host.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    Path("model.tflite").write_bytes(classifier().data)
    Path("labels.txt").write_text("a\nb\nc\nd\ne\n")
    Path("link.txt").symlink_to("labels.txt")
    Path("link.npz").symlink_to("labels.txt")
    Path("pictures/a").mkdir(parents=True)
    for name in ("one", "two"):
        Image.fromarray(rng.integers(0, 256, (8, 8, 3), np.uint8)).save(f"pictures/a/{name}.png")
    np.savez("calibration.npz", rng.normal(size=(9, 1, 400)).astype(np.float32))
    x, y = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, (1, n)) for name, n in (("x", 400), ("y", 5))
    )
    weights = onnx.numpy_helper.from_array(rng.normal(size=(400, 5)).astype(np.float32), "w")
    graph = onnx.helper.make_graph([onnx.helper.make_node("MatMul", ["x", "w"], ["y"])], "dense", [x], [y], [weights])
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    onnx.save(model, "float.onnx", save_as_external_data=True, location="weights.bin")
    return tmp_path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "build model.tflite --labels labels.txt -o labels.txt",
        "build model.tflite --labels labels.txt -o link.txt --bundle bundle",
        "build model.tflite --labels link.txt -o pictures/../labels.txt",
        "build float.onnx -o weights.bin",
        "build float.onnx --calibrate calibration.npz -o calibration.npz",
        "build float.onnx --calibrate calibration.npz --save-tflite calibration.npz",
        "build float.onnx --labels labels.txt --save-tflite labels.txt",
        "inspect model.tflite --labels labels.txt --html labels.txt",
        "inspect float.onnx --calibrate calibration.npz --html calibration.npz",
        "run model.tflite --input pictures --save-input pictures/a/two.png",
        "run model.tflite --input pictures --output new.npz --save-input pictures/a/one.png",
        "run float.onnx --calibrate calibration.npz --output calibration.npz",
        "dataset pictures --shape 8,8,3 --labels labels.txt -o link.npz",
    ],
)
def test_nothing_that_is_read_is_written_over(folder, line, capsys):
    before = contents(folder)
    assert main(line.split()) == 1
    assert "would overwrite" in capsys.readouterr().err
    assert contents(folder) == before


def test_an_arena_may_be_rebuilt_in_place_but_not_become_a_tflite_file(folder):
    assert main(["build", "model.tflite"]) == 0
    assert main(["build", "model.arena", "--labels", "labels.txt"]) == 0
    assert main(["build", "model.arena", "-o", "other.arena", "--save-tflite", "model.arena"]) == 1
    assert tinyarena_host.load("model.arena").top()[0][0] in "abcde"


def test_what_one_call_read_the_next_may_write(folder):
    tinyarena_host.build("model.tflite", labels="labels.txt")
    tinyarena_host.build("model.tflite", "labels.txt")
    assert Path("labels.txt").stat().st_size > len(classifier().data) // 2


def in_a_process(arguments, before="", **streams):
    program = f"import sys\n{before}\nfrom tinyarena_host.cli import main\nsys.exit(main())"
    return subprocess.run([sys.executable, "-c", program, *arguments], stderr=subprocess.PIPE, text=True, **streams)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no device that is always full")
@pytest.mark.parametrize("line", ["inspect model.tflite", "run model.tflite --input pictures", "--help"])
def test_a_full_output_gets_one_line(folder, line):
    with open("/dev/full", "w") as full:
        done = in_a_process(line.split(), stdout=full)
    assert done.returncode == 1
    (message,) = [each for each in done.stderr.splitlines() if not each.startswith("note: ")]
    assert "No space left" in message


@pytest.mark.parametrize("module", ["numpy", "importlib.metadata", "tinyarena_host.cli.run"])
def test_ctrl_c_during_an_import_gets_one_line(module):
    interrupt = f"""
class Finder:
    def find_spec(name, *_):
        if name == {module!r}:
            raise KeyboardInterrupt
sys.modules.pop({module!r}, None)
sys.meta_path.insert(0, Finder)
"""
    done = in_a_process(["boards"], interrupt)
    assert (done.returncode, done.stderr) == (130, "tinyarena: interrupted.\n")
