"""PyTorch modules, as `export.py` converted them, give PyTorch's answers."""

from pathlib import Path

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.oracles import run_litert
from tests.support.tflite_builder import ModelBuilder

FILES = sorted(path for path in (Path(__file__).parent / "models").iterdir() if path.suffix != ".npz")


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_export(path):
    with np.load(path.with_suffix(".npz")) as arrays:
        samples, answers = ([[values] for values in arrays[key]] for key in ("in0", "out0"))
    assert_matches(path.read_bytes(), samples, answers, tolerance=2e-5, cpus=False)


@pytest.mark.parametrize("order", [(1, 2, 1, 9), (1, 2, 9, 1)], ids=["litert-torch", "tico"])
def test_batch_normalisation_folds_into_conv1d(order):
    """Both converters make an image of the sequence for each convolution, and normalise with the channels first."""
    model, random = ModelBuilder(), np.random.default_rng(0)

    def op(kind, x, others, shape, **options):
        return model.op(kind, [x, *map(model.constant, others)], [model.tensor(shape)], **options)

    def reals(*shape):
        return random.normal(size=shape).astype(np.float32)

    x, (_, channels, height, width) = model.input((1, 2, 9)), order
    for filters in (4, 3):
        x = op("RESHAPE", x, [[1, channels, height, width]], (1, channels, height, width))
        x = op("TRANSPOSE", x, [[0, 2, 3, 1]], (1, height, width, channels))
        weights = reals(filters, min(height, 3), min(width, 3), channels)
        x = op("CONV_2D", x, [weights, reals(filters)], (1, height, width, filters))
        x = op("TRANSPOSE", x, [[0, 3, 1, 2]], (1, filters, height, width))
        x = op("RESHAPE", x, [[1, filters, 9]], (1, filters, 9))
        x = op("MUL", x, [reals(1, filters, 1)], x.shape)
        x, channels = op("ADD", x, [reals(1, filters, 1)], x.shape, fused_activation_function="RELU"), filters
    model.output(x)
    samples = [[reals(1, 2, 9)]]
    build = assert_matches(model.build(), samples, run_litert(model.build(), samples), tolerance=2e-5, cpus=False)
    kinds = [op.kind for op in build.graph.operators if op.kind != "RESHAPE"]
    assert kinds == ["TRANSPOSE", "CONV_2D", "CONV_2D", "TRANSPOSE"]
