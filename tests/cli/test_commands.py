"""`build`, `inspect` and `bench`, as a user calls them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import tinyarena_host
from tests.support.small_models import classifier, tiny
from tests.support.tflite_builder import ModelBuilder
from tinyarena import Model
from tinyarena_host.cli import main
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import run_samples

MACS = 24 * 20 * 12 * (27 + 9) + 12 * 10 * 12 * 18 + 18 * 5  # of the classifier


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs a command line in a folder that holds model.tflite, and gives the status, output and errors."""
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(classifier().data)

    def run(line):
        try:
            status = main(line.split())
        except SystemExit as exit:
            status = exit.code
        return status, *capsys.readouterr()

    return run


def unsupported_model():
    model = ModelBuilder()
    x = model.op("FlexErf", [model.input((1, 4))], [model.tensor((1, 4), name="erf")])
    x = model.op("MyLayer", [x], [model.tensor((1, 4), name="mine")])
    model.op("SEGMENT_SUM", [x, model.constant([0])], [model.output((1, 4), name="sums")])
    return model.build()


def test_build_writes_an_arena_that_runs(command):
    status, out, _ = command("build model.tflite --arch armv6m")
    assert (status, sorted(os.listdir())) == (0, ["model.arena", "model.tflite"])
    assert "armv6m" in out
    np.testing.assert_array_equal(run_samples(Model("model.arena"), [classifier().inputs])[0], classifier().outputs)
    assert command("build model.arena")[0] == 0  # the migration, in place
    assert Path("model.arena").read_bytes() == arena_of(classifier().build)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (lambda: classifier().data[:5000], "cut short"),
        (lambda: arena_of(classifier().build)[:-1], "cut short"),
        (b"just some text, and no model at all\n", "not a model"),
        (unsupported_model, "FlexErf"),
    ],
)
@pytest.mark.parametrize("name", ["build", "run", "bench"])
def test_a_bad_file_gets_one_message_and_leaves_the_old_output(command, name, contents, words):
    if contents is not None:
        Path("bad").write_bytes(contents() if callable(contents) else contents)
    Path("old.npz").write_bytes(b"precious")
    before = set(os.listdir())
    status, out, err = command(f"{name} bad" + ("" if name == "bench" else " --output old.npz"))
    assert (status, out, err.count("tinyarena: ")) == (1, "", 1)
    assert words in err
    assert (set(os.listdir()), Path("old.npz").read_bytes()) == (before, b"precious")


def test_every_problem_is_listed_at_once_and_inspect_still_succeeds(command):
    Path("bad").write_bytes(unsupported_model())
    refusal = command("build bad")[2]
    status, out, _ = command("inspect bad")
    assert status == 0
    for text in (refusal, out):
        assert all(
            word in text for word in ("FlexErf 'erf'", "SELECT_TF_OPS", "MyLayer 'mine'", "SEGMENT_SUM", "--to-tensor")
        )
    assert len(json.loads(command("inspect bad --json")[1])["problems"]) == 3
    assert command("inspect bad --max-ram 96k")[0] == 1


@pytest.mark.parametrize("output", ["model.tflite", "missing/a.arena", "."])
def test_build_refuses_an_output_that_would_do_harm_or_cannot_be_written(command, output):
    assert command(f"build model.tflite -o {output}")[0] == 1
    assert (os.listdir(), Path("model.tflite").read_bytes()) == (["model.tflite"], classifier().data)


def test_the_count_of_labels_must_fit(command):
    Path("labels.txt").write_text("a\nb\n")
    status, _, err = command("build model.tflite --labels labels.txt")
    assert (status, "2 labels" in err, "(1, 5)" in err) == (1, True, True)


@pytest.mark.parametrize(
    "line",
    [
        "",
        "build",
        "build model.tflite --arch z80",
        "build model.tflite --shape 1,x",
        "inspect model.tflite --max-ram lots",
    ],
)
def test_wrong_usage_exits_with_2(command, line):
    assert command(line)[0] == 2


def test_inspect_gives_work_and_ram(command):
    summary = json.loads(command("inspect model.tflite --json --arch rv32imc")[1])
    assert (summary["macs"], summary["inputs"][0]["shape"]) == (MACS, [1, 24, 20, 3])
    assert 2 * 24 * 20 * 12 <= summary["tensor_ram_bytes"] < 3 * 24 * 20 * 12
    assert summary["steps"][summary["peak_step"]]["operator"] in ("DEPTHWISE_CONV_2D", "ADD")
    streamed = summary["ram"]["file"]
    assert streamed["total"] == sum(size for part, size in streamed.items() if part != "total")
    assert f"{streamed['total']:,}" in command("inspect model.tflite --arch rv32imc")[1]

    limits = f"inspect model.tflite --arch rv32imc --max-ram 1m --max-flash {summary['flash_bytes']}"
    assert command(limits)[0] == 0
    least = json.loads(command("inspect model.tflite --json --arch rv32imc --least-ram")[1])["ram"]
    for flag, fits in (
        ("--max-ram", min(least[home]["total"] for home in ("ram", "file"))),
        ("--max-flash", summary["flash_bytes"]),
    ):
        status, _, err = command(f"{limits} {flag} {fits - 100}")
        assert (status, f"100 more than {flag}" in err) == (1, True)


def test_bench_in_the_simulator(command):
    figures = json.loads(command("bench model.tflite --json")[1])
    assert (figures["engine"], figures["macs"], len(figures["steps"])) == ("native", MACS, 7)
    assert figures["nanoseconds_per_mac"] == pytest.approx(1000 * figures["microseconds"] / MACS)
    assert "simulator" in command("bench model.tflite")[1]
    assert command("bench model.tflite --mhz 100")[0] == 1


def test_the_estimate_agrees_with_the_emulated_board(command, board):
    """QEMU runs an instruction a nanosecond."""
    Path("tiny.tflite").write_bytes(tiny().data)
    assert "no wait states" in command("bench tiny.tflite --arch armv6m --mhz 133")[1]
    estimate = json.loads(command("bench model.tflite --arch armv7emsp --mhz 100 --json")[1])
    measured = json.loads(command(f"bench model.tflite --port {board.port} --json")[1])
    assert estimate["instructions"] == pytest.approx(1000 * measured["microseconds"], rel=0.02)
    assert estimate["instructions"] < estimate["cycles"] == pytest.approx(100 * estimate["microseconds"])
    assert estimate["steps"][0]["instructions"] == pytest.approx(1000 * measured["steps"][0]["microseconds"], rel=0.05)
    assert estimate["heap_bytes"] == pytest.approx(measured["heap_bytes"], rel=0.1)


def test_the_public_names():
    assert all(callable(getattr(tinyarena_host, name)) for name in tinyarena_host.__all__)
    with pytest.raises(tinyarena_host.TinyArenaError, match="does not exist"):
        tinyarena_host.load("no such model")
    with pytest.raises(TypeError, match="lables"):
        tinyarena_host.load("no such model", lables="x")


@pytest.mark.parametrize("fault", [TypeError, KeyError, ValueError, ZeroDivisionError])
def test_a_fault_of_ours_is_not_blamed_on_the_file(fault, monkeypatch, capsys, tmp_path):
    def broken(*_, **__):
        raise fault("a bug")

    monkeypatch.setattr("tinyarena_host.program.builder.Builder.emit", broken)
    (tmp_path / "m.tflite").write_bytes(classifier().data)
    assert main(["build", str(tmp_path / "m.tflite"), "-o", str(tmp_path / "m.arena")]) == 70
    message = capsys.readouterr().err
    assert "a fault in tinyarena" in message and "damaged" not in message
    assert not (tmp_path / "m.arena").exists()
