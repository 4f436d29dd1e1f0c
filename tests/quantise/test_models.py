"""Whole models: their accuracy once quantised, and the files of --save-tflite."""

from pathlib import Path

import numpy as np
import pytest

from tests.foreign import fixtures
from tests.quantise.helpers import checked_outputs, evaluate, float_tensors, in_wheel, levels, quantised, relative_error
from tests.support import corpus
from tests.support.oracles import run_litert
from tinyarena_host.cli import main
from tinyarena_host.compiler import simulator
from tinyarena_host.formats.tflite.writer import write_tflite
from tinyarena_host.project import pipeline

KERAS = Path(__file__).parents[1] / "keras" / "models"
EXPORTS = sorted(path.stem.removesuffix("_float32") for path in KERAS.glob("*_float32.tflite"))
QUICK_EXPORTS = ("attention", "gru", "mobilenet_v3_block", "unet")


def around(golden, count):
    """The golden inputs, and more in their range."""
    extra = np.random.default_rng(0).uniform(golden.min(), golden.max(), (count, *golden.shape[1:]))
    return np.concatenate([golden, extra.astype(golden.dtype)])


@pytest.mark.parametrize(
    "name", [name if name in QUICK_EXPORTS else pytest.param(name, marks=pytest.mark.campaign) for name in EXPORTS]
)
def test_a_keras_export_becomes_all_int8_and_stays_close_to_keras(name):
    with np.load(KERAS / f"{name}.npz") as arrays:
        inputs, wanted = arrays["in0"], arrays["out0"]
    graph = quantised((KERAS / f"{name}_float32.tflite").read_bytes(), around(inputs, 2))
    assert not float_tensors(graph)
    assert relative_error(checked_outputs(graph, inputs)[0], wanted) < 0.06


# Between them these hold all that the writer must rewrite: explicit padding, TILE, long concatenations and so on.
@pytest.mark.parametrize(
    "folder, name",
    [("graphdefs", name) for name in ("windows", "movement", "products", "keras_masked_lstm")]
    + [("mindspore", name) for name in ("windows", "movement", "activations")],
)
def test_every_operator_stays_close_to_its_own_runtime(folder, name):
    data, inputs, expected = fixtures.load(folder, name)
    outputs = checked_outputs(quantised(data, *inputs), *inputs)
    errors = [relative_error(found, wanted) for found, wanted in zip(outputs, expected, strict=True)]
    assert np.median(errors) < 0.02 and max(errors) < 0.12  # FLOOR and its kin turn small errors into large ones


def test_a_float_model_is_saved_as_it_is_and_litert_reads_it_too():
    data, inputs, expected = fixtures.load("mindspore", "windows")
    saved = write_tflite(fixtures.prepare(data).graph)
    by_litert = [np.stack(values) for values in zip(*run_litert(saved, list(zip(*inputs, strict=True))), strict=True)]
    for found, wanted in zip(in_wheel(saved, inputs) + by_litert, expected * 2, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_the_command_writes_an_arena_and_a_tflite_file_that_agree(tmp_path, capsys):
    data, (inputs,), _ = fixtures.load("graphdefs", "keras_mobilenet")
    model, calibration, arena, saved = (tmp_path / name for name in ("m.pb", "c.npz", "m.arena", "m.tflite"))
    model.write_bytes(data)
    np.savez(calibration, in0=around(inputs, 10))
    assert main(["build", *map(str, [model, "-o", arena, "--calibrate", calibration, "--save-tflite", saved])]) == 0
    shown = "".join(capsys.readouterr())
    assert "error against the float model" in shown and "lose most" in shown
    graph = pipeline.prepare(arena).graph
    samples = levels(graph, [inputs])
    np.testing.assert_array_equal(evaluate(graph, samples), in_wheel(saved.read_bytes(), samples), strict=True)


@pytest.mark.parametrize("name", ["mlperf_ic_f32", "mlperf_vww_f32", "mlperf_ad_f32", "conv_ds_cnn_f32_buffer_offset"])
def test_a_corpus_model_stays_close_to_its_golden_outputs(name):
    entry = corpus.entry(name)
    (inputs,), (wanted,) = entry.golden()
    graph = quantised(entry.path.read_bytes(), inputs, evaluate=simulator.evaluate)
    assert not float_tensors(graph)
    assert relative_error(checked_outputs(graph, inputs, evaluate=simulator.evaluate)[0], wanted) < 0.12
