"""The options about RAM, as a user gives them."""

import json

import numpy as np
import pytest

import tinyarena_host
from tests.support import benchmark_layers
from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tinyarena import Model
from tinyarena_host import TinyArenaError
from tinyarena_host.cli import main


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("budget") / "blocks.tflite"
    path.write_bytes(benchmark_layers.GENERATORS["bench_mobilenet_v2"]())
    return path


def least_heap(summary):
    return min(summary["ram"][home]["total"] for home in ("ram", "file"))


def test_each_listed_plan_is_what_its_heap_buys(model):
    plans = tinyarena_host.inspect(model)["plans"]
    heaps, times = ([plan[key] for plan in plans] for key in ("heap_bytes", "relative_time"))
    assert len(plans) > 2 and heaps == sorted(set(heaps), reverse=True) and times == sorted(times)
    assert (plans[0]["banded_steps"], times[0]) == (0, 1)
    assert heaps[-1] == least_heap(tinyarena_host.inspect(model, least_ram=True))
    for heap in heaps:
        summary = tinyarena_host.inspect(model, max_ram=heap)
        assert least_heap(summary) <= heap and not summary["over_limits"]
    assert not any(step["is_banded"] for step in tinyarena_host.inspect(model, max_ram=heaps[0])["steps"])


def test_too_small_a_budget_is_refused_with_the_least_that_would_do(model, tmp_path, capsys):
    least = least_heap(tinyarena_host.inspect(model, least_ram=True))
    with pytest.raises(TinyArenaError, match=f"needs {least:,} bytes of RAM, 1 more than --max-ram"):
        tinyarena_host.build(model, tmp_path / "a.arena", max_ram=least - 1)
    assert not list(tmp_path.iterdir())
    assert main(["inspect", str(model), "--json", "--max-ram", "10k"]) == 1
    assert least_heap(json.loads(capsys.readouterr().out)) == least


def test_an_arena_keeps_its_plan_until_another_is_asked_for(model, tmp_path):
    first = tinyarena_host.build(model, tmp_path / "a.arena", least_ram=True, stream_input=True)
    again = tinyarena_host.build(first.path, tmp_path / "b.arena")
    assert again.path.read_bytes() == first.path.read_bytes()
    assert (
        tinyarena_host.build(first.path, tmp_path / "c.arena", max_ram="1m").tensor_ram_bytes > first.tensor_ram_bytes
    )

    with Model(str(again.path)) as loaded:
        sample = np.random.default_rng(0).integers(-128, 128, loaded.inputs[0].shape, np.int8)
        assert len(loaded.inputs[0].data) <= sample.size // 8
        loaded.invoke(sample.tobytes())
        assert bytes(loaded.outputs[0].data) == run_tflm(model.read_bytes(), [[sample]])[0][0].tobytes()


def test_an_input_that_is_needed_all_at_once_gets_a_note(tmp_path):
    net = Network(0)
    net.model.output(net.dense(net.input((1, 64)), 4))
    (tmp_path / "dense.tflite").write_bytes(net.model.build())
    summary = tinyarena_host.inspect(tmp_path / "dense.tflite", stream_input=True)
    assert summary["input_band_bytes"] == 0 and "saves no RAM" in summary["notes"][0]


def test_a_board_keeps_room_for_the_source_of_a_streamed_input(tmp_path):
    net, same = Network(0), {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME"}
    x = net.convolution(net.input((1, 160, 160, 3)), 4, filters=(3, 3), **same)
    net.model.output(net.pool(x, (8, 8), (8, 8), "VALID"))
    (tmp_path / "m.tflite").write_bytes(net.model.build())
    target = tinyarena_host.inspect(tmp_path / "m.tflite", stream_input=True, target="pico")["target"]
    assert target["free_ram_bytes"] - target["model_bytes"] > 160 * 160 * 3 + 48 * 1024


def test_inspect_gives_each_channels_scale(tmp_path):
    net, scales = Network(0), np.float32([0.5, 0.25, 0.125])
    weights = net.model.constant(np.arange(12, dtype=np.int8).reshape(1, 2, 2, 3), scale=scales, axis=3)
    output = net.model.output((1, 3, 3, 3), "int8", 1.0, 0)
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "depth_multiplier": 1}
    net.model.op("DEPTHWISE_CONV_2D", [net.input((1, 4, 4, 3)), weights], [output], **options)
    (tmp_path / "m.tflite").write_bytes(net.model.build())
    summary = json.loads(json.dumps(tinyarena_host.inspect(tmp_path / "m.tflite")))
    (found,) = (tensor["quantisation"] for tensor in summary["tensors"] if tensor["shape"] == [1, 2, 2, 3])
    assert found == {"scales": [0.5, 0.25, 0.125], "zero_points": [0, 0, 0], "axis": 3}
    assert summary["outputs"][0]["quantisation"] == {"scales": [1.0], "zero_points": [0], "axis": None}
