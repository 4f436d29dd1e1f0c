"""What PyTorch, tf2onnx, skl2onnx and onnxruntime's quantiser write, against onnxruntime."""

import numpy as np
import pytest

from tests.onnx_models.building import kinds
from tests.onnx_models.running import MODELS, as_numbers, build_of, difference, outputs_of, run_onnxruntime
from tests.support import engines
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.profiler import profile
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.ops.registry import is_weighted
from tinyarena_host.project import pipeline

NAMES = sorted(path.stem for path in MODELS.glob("*.onnx"))
IN_INTEGERS = [name for name in NAMES if name.startswith(("qdq", "qlinear", "uint8"))]
ORDINARY_CNNS = [name for name in NAMES if name.endswith(("cnn", "mobile", "motion", "twin")) and "dynamic" not in name]


def samples_for(build, count):
    random = np.random.default_rng(7)
    return [[random.normal(size=x.shape).astype(np.float32) for x in build.graph.inputs] for _ in range(count)]


@pytest.mark.parametrize("name", NAMES)
def test_it_agrees_with_onnxruntime(name):
    path = MODELS / f"{name}.onnx"
    build = build_of(path)
    samples = samples_for(build, 12 if name.startswith("sklearn") else 1 if "twin" in name else 2)
    share = 0.05 if name in IN_INTEGERS or name.startswith("dynamic") else 0.001
    for outputs, expected in zip(
        engines.run(simulate(build, "python"), samples), run_onnxruntime(path, samples), strict=True
    ):
        for output, wanted in zip(outputs, expected, strict=True):
            assert difference(output, as_numbers(wanted, build.labels), share) is None
    assert all("--integer-io" in note or "--task" in note for note in build.notes)


@pytest.mark.parametrize("name", ORDINARY_CNNS)
def test_no_transpose_remains_inside_a_cnn(name):
    found = kinds(build_of(MODELS / f"{name}.onnx"))
    first_layer = found.index("CONV_2D")
    assert "TRANSPOSE" not in found[first_layer:] and found[:first_layer].count("TRANSPOSE") <= 1


@pytest.mark.parametrize("name", IN_INTEGERS)
def test_quantised_layers_run_on_the_int8_kernel(name):
    build = build_of(MODELS / f"{name}.onnx")
    layers = [op for op in build.graph.operators if is_weighted(op)]
    assert layers and all(op.source.dtype == op["weights"].dtype == np.int8 for op in layers)
    if name in ORDINARY_CNNS:
        assert kinds(build).count("DEQUANTIZE") == 1
        assert name == "uint8_weights_cnn" or not any(op["weights"].quantisation.zero_points.any() for op in layers)


@pytest.mark.parametrize("arch", ["armv6m", "armv7emsp"])
def test_a_qdq_cnn_costs_no_more_than_the_same_from_tflite(arch):
    builds = build_of(MODELS / "qdq_twin.onnx"), build_of(MODELS / "twin.tflite")
    ours, theirs = (profile(build, arch, *samples_for(build, 1)).instructions for build in builds)
    assert ours <= 1.1 * theirs


@pytest.mark.parametrize(
    "name", ["torch_mobile", "torchscript_gru_with_state", "torchscript_transformer", "sklearn_mlp"]
)
def test_a_float_model_can_be_calibrated(name, tmp_path):
    path = MODELS / f"{name}.onnx"
    samples = samples_for(build_of(path), 40)
    np.savez(tmp_path / "data.npz", **{f"in{place}": np.stack(x) for place, x in enumerate(zip(*samples, strict=True))})
    build = build_of(path, calibrate=tmp_path / "data.npz")
    assert all(op.source.dtype == np.int8 for graph in build.graph.walk() for op in graph.operators if is_weighted(op))
    with simulate(build) as model:
        found = model.predict(*samples[0])
    wanted = as_numbers(run_onnxruntime(path, samples[:1])[0][-1], build.labels)
    found = np.float32(found[-1] if isinstance(found, tuple) else found).reshape(wanted.shape)
    assert difference(found, wanted, 0.1) is None


@pytest.mark.parametrize("name", ["qdq_mobile", "torchscript_lstm", "torch_spectrogram", "sklearn_forest"])
def test_an_arena_gives_the_model_back(name):
    build = build_of(MODELS / f"{name}.onnx")
    again = pipeline.prepare_bytes(arena_of(build), "again")
    (sample,) = samples_for(build, 1)
    engines.assert_close([outputs_of(again, sample)], [outputs_of(build, sample)], 0, "from the arena")
    assert again.labels == build.labels
