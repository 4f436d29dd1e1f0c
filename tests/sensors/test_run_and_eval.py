"""The commands `run` and `eval`."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tinyarena_host
from tests.support import corpus
from tests.support.sensor_models import echo_model
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.cli import main
from tinyarena_host.formats.graphdef import read_tensor_proto, write_tensor_proto


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scores.tflite").write_bytes(echo_model((1, 3), "int8", 0.01, -100))
    Path("labels.txt").write_text("rock\npaper\nscissors\n")


@pytest.fixture
def cli(capsys):
    def call(line, status=0):
        assert main(line.split()) == status
        return capsys.readouterr()

    return call


def write_files(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def running_total_model():
    """Its output is the sum of all its inputs since the last reset."""
    model = ModelBuilder()
    source, handle = model.input((1, 2)), model.tensor((), "resource")
    setup = model.subgraph()
    first = setup.op("VAR_HANDLE", [], [setup.tensor((), "resource")], shared_name="total")
    setup.op("ASSIGN_VARIABLE", [first, setup.constant([[0.0, 0.0]])], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=setup.index)
    model.op("VAR_HANDLE", [], [handle], shared_name="total")
    before = model.op("READ_VARIABLE", [handle], [model.tensor((1, 2))])
    total = model.op("ADD", [before, source], [model.output((1, 2))])
    model.op("ASSIGN_VARIABLE", [handle, total], [])
    return model.build()


@pytest.mark.parametrize("engine", ["auto", "python"])
def test_run_saves_raw_outputs_and_prints_real_numbers(cli, engine):
    np.savez("x.npz", in0=np.float32([[[0.1, 0.7, 0.2]], [[0.5, 0, 0.25]]]))
    printed = cli(f"run scores.tflite --input x.npz --output y.npz --labels labels.txt --engine {engine}").out
    assert printed.splitlines() == [
        "sample 0: paper 0.7   out0 = [0.1 0.7 0.2]",
        "sample 1: rock 0.5   out0 = [0.5 0 0.25]",
        "Wrote y.npz",
    ]
    with np.load("y.npz") as saved:
        assert saved.files == ["out0"] and saved["out0"].dtype == np.int8
        assert saved["out0"].tolist() == [[[-90, -30, -80]], [[-50, -100, -75]]]
    assert "sample 0: class 1 0.7" in cli("run scores.tflite --input x.npz").out


def test_run_reads_and_writes_a_tensor_proto(cli):
    Path("x.pb").write_bytes(write_tensor_proto(np.int8([[1, 2, 3]])))
    cli("run scores.tflite --input x.pb --output y.pb")
    found = read_tensor_proto(Path("y.pb").read_bytes())
    assert found.dtype == np.int8 and found.tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    "kind, low, high",
    [(("int8", 0.1), -128, 127), (("uint8", 0.1), 0, 255), (("float32",), 0, 1), (("int32",), 0, 1), (("bool",), 0, 1)],
)
def test_random_inputs_are_seeded_and_suit_the_type(kind, low, high):
    Path("m.tflite").write_bytes(echo_model((1, 3000), *kind))
    first, second = tinyarena_host.run("m.tflite"), tinyarena_host.run("m.tflite")
    assert first.outputs[0].tolist() == second.outputs[0].tolist() and "random" in first.notes[-1]
    np.testing.assert_allclose([first.outputs[0].min(), first.outputs[0].max()], [low, high], atol=0.01)


@pytest.mark.parametrize(
    "words, message",
    [
        ("--input x.npz --output y.npz", "shape (2, 1, 4)"),
        ("--output y.csv", ".npz or .pb"),
        ("--output y.npz --save-input x.svg", ".png"),
        ("--output y.npz --save-input nowhere/x.png", "cannot write"),
        ("--output nowhere/y.npz --save-input x.png", "cannot write"),
        ("--input x.npz --output x.npz", "would overwrite"),
    ],
)
def test_a_failed_run_says_why_once_and_writes_nothing(cli, words, message):
    np.savez("x.npz", in0=np.zeros((2, 1, 4), np.int8))
    before = sorted(Path().iterdir())
    printed = cli(f"run scores.tflite {words}", status=1)
    assert message in printed.err and printed.err.count("\n") == 1 and not printed.out
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    "shape, kind, options",
    [((1, 6, 8, 3), ("int8", 0.1), ""), ((1, 3, 6, 8), ("float32",), "--pixel-range -1,1 --channel-order bgr")],
)
def test_the_saved_input_is_the_picture_that_the_model_saw(cli, shape, kind, options):
    pixels = np.random.default_rng(0).integers(20, 200, (6, 12, 3), np.uint8)
    Image.fromarray(pixels).save("in.png")
    Path("m.tflite").write_bytes(echo_model(shape, *kind))
    cli(f"run m.tflite --input in.png --save-input seen.png {options}")
    assert np.asarray(Image.open("seen.png")).tolist() == pixels[:, 2:10].tolist()


def test_state_carries_over_within_a_file_but_not_between_files():
    Path("m.tflite").write_bytes(running_total_model())
    write_files({"data/a.csv": "1,2\n10,20\n", "data/b.csv": "5,5\n"})
    assert tinyarena_host.run("m.tflite", "data").outputs[0][:, 0].tolist() == [[1, 2], [11, 22], [5, 5]]


def test_eval_warns_of_state_and_can_reset_it():
    Path("m.tflite").write_bytes(running_total_model())
    np.savez("x.npz", in0=np.float32([[9, 0], [0, 1], [0, 1]]), labels=[0, 1, 1])
    carried, cleared = (tinyarena_host.eval("m.tflite", "x.npz", reset=reset) for reset in (False, True))
    assert carried.predicted == ["0", "0", "0"] and "--reset" in carried.notes[-1]
    assert cleared.accuracy == 1 and not cleared.notes


GAME = {"Rock/a.csv": "1,0,0\n1,0,0\n0,1,0\n", "paper/a.csv": "0,1,0\n", "scissors/a.csv": "1,0,0\n"}


def test_eval_prints_accuracy_and_a_confusion_matrix(cli):
    write_files({f"data/{name}": text for name, text in GAME.items()})
    lines = cli("eval scores.tflite data --labels labels.txt").out.splitlines()
    assert lines[0] == "Accuracy: 60.0% (3 of 5)"
    assert [line.split() for line in lines[-4:]] == [
        ["rock", "paper", "scissors", "Recall"],
        ["rock", "2", "1", "0", "66.7%"],
        ["paper", "0", "1", "0", "100.0%"],
        ["scissors", "1", "0", "0", "0.0%"],
    ]


@pytest.mark.parametrize("least, status", [(0, 0), (0.6, 0), (0.601, 1), (1, 1)])
def test_eval_gates_on_accuracy_and_still_gives_its_figures(cli, least, status):
    write_files({f"data/{name}": text for name, text in GAME.items()})
    command = f"eval scores.tflite data --labels labels.txt --min-accuracy {least}"
    assert cli(command, status).out.startswith("Accuracy: 60.0%")
    printed = cli(f"{command} --json", status)
    figures = json.loads(printed.out)
    assert figures["accuracy"] == 0.6 and figures["confusion"] == [[2, 1, 0], [0, 1, 0], [1, 0, 0]]
    assert printed.err.count("\n") == printed.err.count("0.6 (3 of 5), which is below") == status


@pytest.mark.parametrize("least, message", [(0.7, "below"), (90, "0 to 1"), (-0.1, "0 to 1"), (float("nan"), "0 to 1")])
def test_the_function_gates_too(least, message):
    write_files({f"data/{name}": text for name, text in GAME.items()})
    with pytest.raises(tinyarena_host.TinyArenaError, match=message):
        tinyarena_host.eval("scores.tflite", "data", labels="labels.txt", min_accuracy=least)


def test_eval_reports_progress():
    np.savez("x.npz", in0=np.zeros((250, 3), np.int8), labels=np.zeros(250))
    calls = []
    tinyarena_host.eval("scores.tflite", "x.npz", progress=lambda *call: calls.append(call))
    assert len(calls) > 50 and calls == sorted(calls) and calls[-1] == (250, 250)


@pytest.mark.parametrize(
    "names, labels, accuracy",
    [
        ("rock paper scissors", "ROCK paper. scissors", 1),
        ("rock paper scissors", "0 1.0 2", 1),
        ("2 1 0", "2 1 0", 1),
        ("other word other", "other word other", 1),
        ("rock paper scissors", "rock rock rock", 1 / 3),
        ("", "a b c", 1),
        ("", "c b a", 1 / 3),
    ],
)
def test_labels_meet_classes_by_name_or_number(names, labels, accuracy):
    rows = [f"{row},{label}" for row, label in zip(["1,0,0", "0,1,0", "0,0,1"], labels.split(), strict=True)]
    write_files({"x.csv": "\n".join(["a,b,c,label", *rows]), "labels.txt": names.replace(" ", "\n")})
    result = tinyarena_host.eval("scores.tflite", "x.csv", labels="labels.txt" if names else None)
    assert result.accuracy == accuracy
    assert names or "alphabetical" in result.notes[0]


@pytest.mark.parametrize(
    "names, labels, threshold, predicted",
    [
        ("", "0 0 1", None, "0 1 1"),
        ("cat dog", "cat cat dog", 0.7, "cat cat dog"),
        ("dog", "cat bird dog", None, "not-dog dog dog"),
    ],
)
def test_one_score_decides_between_two_classes(names, labels, threshold, predicted):
    Path("m.tflite").write_bytes(echo_model((1, 1)))
    rows = [f"{score},{label}" for score, label in zip([0.2, 0.6, 0.9], labels.split(), strict=True)]
    write_files({"x.csv": "\n".join(["a,label", *rows]), "labels.txt": names.replace(" ", "\n")})
    result = tinyarena_host.eval("m.tflite", "x.csv", labels="labels.txt" if names else None, threshold=threshold)
    assert [label.replace(" ", "-") for label in result.predicted] == predicted.split()
    assert result.accuracy == (1 if threshold else 2 / 3)


def test_an_output_may_be_the_class_number():
    Path("m.tflite").write_bytes(echo_model((1, 1), "int32"))
    np.savez("x.npz", in0=np.int32([4, 2, 2]), labels=[4, 2, 7])
    result = tinyarena_host.eval("m.tflite", "x.npz")
    assert result.labels == ["2", "4", "7"] and result.confusion.tolist() == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    "text, words, message",
    [
        ("1,0,0\n", "", "has no labels"),
        ("1,0,0,lizard\n", "--labels labels.txt", "lacks: 'lizard'. Its labels are rock, paper, scissors"),
        ("a,b,c,label\n1,0,0,3\n", "", "class numbers, 0 to 2: '3'"),
        ("1,0,0,rock\n", "", "--labels FILE"),
        ("1,0,0,rock\n1,0,0,\n", "--labels labels.txt", "line 2: the label is missing"),
    ],
)
def test_eval_refuses_labels_that_it_cannot_place(cli, text, words, message):
    write_files({"x.csv": text})
    assert message in cli(f"eval scores.tflite x.csv {words}", status=1).err


def test_run_and_eval_on_a_board(get_board):
    Path("m.tflite").write_bytes(running_total_model())
    write_files({"data/0/a.csv": "2,1\n0,3\n", "data/1/b.csv": "0,0.5\n"})
    port = get_board("m4").port
    assert tinyarena_host.run("m.tflite", "data", port=port).outputs[0][:, 0].tolist() == [[2, 1], [2, 4], [0, 0.5]]
    assert tinyarena_host.eval("m.tflite", "data", port=port, timeout=30).confusion.tolist() == [[1, 1], [0, 1]]


def link_clips(clips):
    for name, label in clips.items():
        Path("clips", label).mkdir(parents=True, exist_ok=True)
        Path("clips", label, name).write_bytes((corpus.FOLDER / "inputs" / name).read_bytes())


def test_eval_of_spoken_words():
    model = corpus.entry("micro_speech_int8").path
    link_clips({f"{word}_1000ms.wav": word for word in ("yes", "no", "silence")})
    write_files({"labels.txt": "silence\nunknown\nyes\nno\n"})
    result = tinyarena_host.eval(model, "clips", labels="labels.txt", frontend="speech")
    assert result.predicted == ["no", "silence", "yes"]


def test_a_streaming_detector_is_judged_once_a_clip(cli):
    model = corpus.entry("microwakeword_okay_nabu_v2").path
    link_clips({"okay_nabu.wav": "okay_nabu", "yes_1000ms.wav": "yes", "noise_1000ms.wav": "noise"})
    write_files({"labels.txt": "okay nabu"})
    options = "--labels labels.txt --frontend speech --hop 160 --threshold 0.97 --smoothing 5"
    assert "100.0% (3 of 3)" in cli(f"eval {model} clips {options}").out
    printed = cli(f"run {model} --input clips/okay_nabu/okay_nabu.wav {options}").out
    assert re.search(r"would report okay nabu at [\d.]+ s\.\n$", printed)
