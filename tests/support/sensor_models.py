"""Models that show what reached their input, for the tests of the data readers and the sensor helpers."""

import numpy as np

from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.project import pipeline
from tinyarena_host.project.options import BuildOptions

BOARD_ARCHS = {"m0": "armv6m", "m4": "armv7emsp", "rv32": "rv32imc"}


def echo_model(shape, dtype="float32", scale=None, zero_point=0, name="x"):
    """Its one output is its input, flattened."""
    model = ModelBuilder()
    size = int(np.prod(shape))
    source = model.input(shape, dtype, scale=scale, zero_point=zero_point, name=name)
    target = model.output((1, size), dtype, scale=scale, zero_point=zero_point)
    model.op("RESHAPE", [source, model.constant([1, size])], [target])
    return model.build()


def echo_build(shape, dtype="float32", scale=None, zero_point=0, **options):
    return pipeline.prepare_bytes(echo_model(shape, dtype, scale, zero_point), "echo", BuildOptions(**options))


def quantised(values, dtype, scale, zero_point):
    """TFLite's rule, written apart from the product's."""
    if dtype == "float32":
        return np.asarray(values, np.float32)
    steps = (np.asarray(values, np.float32) / np.float32(scale)).astype(np.float64)
    rounded = np.sign(steps) * np.floor(np.abs(steps) + 0.5) + zero_point
    return np.clip(rounded, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
