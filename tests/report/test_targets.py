"""Named boards: whether a model fits, and how long it takes."""

import json

import numpy as np
import pytest

import tinyarena_host
from tests.support import benchmark_layers, corpus
from tests.support.int8_networks import Network
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host import TinyArenaError
from tinyarena_host.cli import main


def wide_network(folder, side, channels, dense_outputs=2):
    """Its tensors take side × side × channels bytes unless it runs in bands, and its weights 64 × dense_outputs."""
    net, same = Network(0), {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME"}
    x = net.convolution(net.input((1, side, side, 1)), channels, filters=(3, 3), **same)
    x = net.pool(net.convolution(x, 1, filters=(1, 1), **same), (side // 8,) * 2, (side // 8,) * 2, "VALID")
    net.model.output(net.dense(x, dense_outputs))
    (folder / "m.tflite").write_bytes(net.model.build())
    return folder / "m.tflite"


@pytest.mark.parametrize(
    "side, channels, dense_outputs, target, weights, is_banded, lacking",
    [
        (16, 8, 2, "pico", "ram", False, []),
        (16, 8, 3000, "Pico W", "file", False, []),
        (64, 32, 2, "pyboard", "ram", True, []),
        (16, 8, 3000, "pyboard", "file", False, ["flash"]),
        pytest.param(280, 2, 2, "pyboard", "ram", True, ["RAM"], marks=pytest.mark.campaign),
    ],
)
def test_whether_a_board_fits(tmp_path, side, channels, dense_outputs, target, weights, is_banded, lacking):
    summary = tinyarena_host.inspect(wide_network(tmp_path, side, channels, dense_outputs), target=target)
    assert summary["target"]["weights"] == weights or lacking
    assert any(step["is_banded"] for step in summary["steps"]) == is_banded
    assert len(summary["over_limits"]) == len(lacking)
    for finding, what in zip(summary["over_limits"], lacking, strict=True):
        assert f"bytes of {what}, and about" in finding


def test_reserved_room_and_time_decide_the_exit_status(tmp_path, capsys):
    line = ["inspect", str(wide_network(tmp_path, 16, 8)), "--target", "pico"]
    assert main([*line, "--json"]) == 0
    target = json.loads(capsys.readouterr().out)["target"]
    room, time = target["free_ram_bytes"] - target["ram_bytes"], target["milliseconds"]
    assert main([*line, "--reserve", str(room), "--max-ms", str(1.01 * time)]) == 0
    assert "it fits" in capsys.readouterr().out
    assert main([*line, "--reserve", str(room + 3000)]) == 1
    assert main([*line, "--max-ms", str(0.99 * time)]) == 1
    assert "on the Raspberry Pi Pico, it takes about" in capsys.readouterr().err


@pytest.mark.parametrize(
    "keywords, message",
    [
        ({"target": "uno"}, "no target 'uno'. Choose from esp32, "),
        ({"max_ms": 5}, "Name one with --target"),
        ({"target": "pico", "max_ms": float("nan")}, "above zero"),
        ({"target": "pico", "arch": "rv32imc"}, "Leave out --arch"),
    ],
)
def test_a_target_that_makes_no_sense_is_refused(keywords, message):
    with pytest.raises(TinyArenaError, match=message):
        tinyarena_host.inspect("unread.tflite", **keywords)


def test_a_float_model_is_steered_to_int8_only_where_there_is_no_fpu(tmp_path):
    model = ModelBuilder()
    weights = model.constant(np.random.default_rng(0).normal(size=(40, 100)).astype(np.float32))
    model.op("FULLY_CONNECTED", [model.input((1, 100), "float32"), weights, None], [model.output((1, 40), "float32")])
    (path := tmp_path / "m.tflite").write_bytes(model.build())
    for notes in (
        tinyarena_host.build(path, tmp_path / "m.arena", arch="armv6m").notes,
        tinyarena_host.inspect(path, target="esp32-c3")["notes"],
    ):
        assert [note for note in notes if "4,000 float products" in note and "--calibrate" in note]
    assert not tinyarena_host.inspect(path, target="pico2")["notes"]


# This compares two deterministic counts of cycles, and takes no time of the host's.
@pytest.mark.parametrize(
    "name",
    [
        name if name == "bench_conv1d" else pytest.param(name, marks=pytest.mark.campaign)
        for name in benchmark_layers.GENERATORS
    ],
)
def test_the_picos_time_is_predicted_within_a_tenth(name, get_board, tmp_path):
    (path := tmp_path / "m.tflite").write_bytes(benchmark_layers.GENERATORS[name]())
    path = corpus.entry(name).path if corpus.PRESENT else path
    predicted = tinyarena_host.inspect(path, target="pico")["target"]
    measured = tinyarena_host.bench(path, port=get_board("pico", package=False).port)
    assert predicted["weights"] == measured["weights"]
    assert 1000 * predicted["milliseconds"] == pytest.approx(measured["microseconds"], rel=0.1)
