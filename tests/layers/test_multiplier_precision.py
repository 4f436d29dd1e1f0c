"""Sums at the very edge between two outputs, where a multiplier's last bits show.

Whether scales are multiplied in single or double precision changes about one ordinary output in a million.
"""

import numpy as np
import pytest

from tests.support.engines import assert_matches
from tests.support.oracles import run_litert, run_tflm
from tests.support.tflite_builder import ModelBuilder

CHANNELS = 4
PIXELS = 64


def add_layer(model, random, kind, dtype):
    """Every weight is one step, so the inputs move each sum across the edge at which its bias lies."""
    zero_point = 128 if dtype == "uint8" else 0
    input_scale, weight_scale = random.uniform(1e-3, 2e-3, 2).astype(np.float32).tolist()
    output_scale = float(np.float32(random.uniform(4, 8)))
    edges = (random.integers(64, 127, CHANNELS) + 0.5) * output_scale / (input_scale * weight_scale)
    shapes = {"FULLY_CONNECTED": (CHANNELS, 1), "DEPTHWISE_CONV_2D": (1, 1, 1, CHANNELS)}
    steps = np.full(shapes.get(kind, (CHANNELS, 1, 1, 1)), zero_point + 1)
    weights = model.constant(steps, dtype, weight_scale, zero_point)
    bias = model.constant(np.round(edges), "int32", input_scale * weight_scale)
    leading = (PIXELS,) if kind == "FULLY_CONNECTED" else (1, 1, PIXELS)
    source = model.input((*leading, 1), dtype, input_scale, zero_point)
    output = model.output((*leading, CHANNELS), dtype, output_scale, zero_point)
    operands = [model.constant(output.shape), weights, source] if kind == "TRANSPOSE_CONV" else [source, weights]
    options = {"depth_multiplier": CHANNELS} if kind == "DEPTHWISE_CONV_2D" else {}
    model.op(kind, [*operands, bias], [output], **options)
    return (np.arange(-128, 128, 256 // PIXELS) + zero_point).astype(dtype).reshape(source.shape)


@pytest.mark.parametrize(("dtype", "oracle"), [("int8", run_tflm), ("uint8", run_litert)])
@pytest.mark.parametrize("kind", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV"])
def test_multipliers_have_the_precision_of_the_reference(kind, dtype, oracle):
    model, random = ModelBuilder(), np.random.default_rng(0)
    samples = [[add_layer(model, random, kind, dtype) for _ in range(4)]]
    data = model.build()
    assert_matches(data, samples, oracle(data, samples), cpus=False)
