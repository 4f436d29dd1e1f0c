"""Keras 3 models, as `export.py` converted them, run unchanged."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.engines import assert_close, assert_matches, run
from tests.support.oracles import run_tflm
from tests.support.stepwise_oracle import run_stepwise
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.project import pipeline

FOLDER = Path(__file__).parent / "models"
FILES = sorted(path.stem for path in FOLDER.glob("*.tflite"))
# TFLM refuses an operator of these, or computes a dilated convolution wrongly.
BEYOND_TFLM = ("attention", "dilated_conv1d", "unet", "unrolled_gru", "unrolled_lstm")
ON_EVERY_CPU = ("attention_int8", "lstm_float32", "unet_int8")


def keras_steps(name):
    with np.load(FOLDER / f"{name}.npz") as arrays:
        outputs = [arrays[key] for key in sorted(arrays) if key.startswith("out")]
        return [[sample] for sample in arrays["in0"]], list(zip(*outputs, strict=True))


def check(stem, cpus):
    name, _, scheme = stem.rpartition("_")
    data = (FOLDER / f"{stem}.tflite").read_bytes()
    samples, answers = keras_steps(name)
    if scheme == "float32":
        assert_matches(data, samples, answers, tolerance=2e-5, cpus=cpus)
        return
    (port,) = pipeline.prepare_bytes(data, stem).graph.inputs
    samples = [[np.clip(np.round(x / port.scale) + port.zero_point, -128, 127).astype(np.int8)] for (x,) in samples]
    oracle = run_stepwise if name in BEYOND_TFLM else run_tflm
    assert_matches(data, samples, oracle(data, samples), cpus=cpus)


@pytest.mark.parametrize("stem", FILES)
def test_export(stem):
    check(stem, cpus=stem in ON_EVERY_CPU)


@pytest.mark.campaign
@pytest.mark.parametrize("stem", FILES)
def test_export_on_every_cpu(stem):
    check(stem, cpus=True)


@pytest.mark.parametrize("name", ["lstm", "bidirectional_rnn"])
def test_a_loop_survives_being_built_again_from_its_arena(name):
    samples, answers = keras_steps(name)
    arena = arena_of(pipeline.prepare(FOLDER / f"{name}_float32.tflite"))
    assert_close(run(simulate(pipeline.prepare_bytes(arena, name), "python"), samples), answers, 2e-5, "python engine")
