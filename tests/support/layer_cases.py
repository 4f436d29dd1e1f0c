"""Many random layers side by side in one model, so that one compile for each CPU covers them all."""

import math
from dataclasses import dataclass

import numpy as np

from tests.support.engines import assert_close, assert_matches, load, run
from tests.support.oracles import run_litert, run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project import pipeline

FLOAT_TOLERANCE = 2e-5
ACTIVATIONS = ["NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1"]


@dataclass(frozen=True)
class Scheme:
    values: str
    weights: str
    bias: str
    per_channel: bool = False
    weight_zero_points: bool = False

    @property
    def oracle(self):
        return run_litert if self.values == "uint8" else run_tflm


FLOAT = Scheme("float32", "float32", "float32")
INT8 = Scheme("int8", "int8", "int32", per_channel=True)
INT8_PER_TENSOR = Scheme("int8", "int8", "int32")
INT16 = Scheme("int16", "int8", "int64", per_channel=True)
INT16_NARROW = Scheme("int16", "int8", "int32", per_channel=True)
UINT8 = Scheme("uint8", "uint8", "int32", weight_zero_points=True)


def scheme_name(scheme):
    return f"{scheme.values}-{scheme.bias}" + ("-per-channel" if scheme.per_channel else "")


class Cases:
    """Real values stay near the range -1 to 1, so that few outputs saturate."""

    def __init__(self, scheme, seed=0, circle=False):
        self.scheme = scheme
        self.random = np.random.default_rng(seed)
        self.model = ModelBuilder(circle)
        self.inputs = []

    def sizes(self, count, most, least=1):
        return self.random.integers(least, most + 1, count).tolist()

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def quantisation(self, dtype, reach=1.0):
        if dtype == "float32":
            return {}
        limits = np.iinfo(dtype)
        scale = float(np.float32(self.random.uniform(1.5, 2.5) * reach / (int(limits.max) - int(limits.min))))
        zero_point = 0 if dtype == "int16" else int(limits.min) + int(self.random.integers(90, 166))
        return {"scale": scale, "zero_point": zero_point}

    def values(self, shape, dtype):
        if dtype == "float32":
            return self.random.uniform(-1, 1, shape).astype(dtype)
        if dtype in ("int32", "int64"):
            return self.random.integers(-5000, 5000, shape).astype(dtype)
        return self.random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    def input(self, shape, dtype=None, reach=1.0, **quantisation):
        dtype = dtype or self.scheme.values
        self.inputs.append(self.model.input(shape, dtype, **(quantisation or self.quantisation(dtype, reach))))
        return self.inputs[-1]

    def output(self, shape, reach=1.0, **quantisation):
        dtype = self.scheme.values
        return self.model.output(shape, dtype, **(quantisation or self.quantisation(dtype, reach)))

    def weights(self, shape, axis=0, is_constant=True, dtype=None, reach=1.0):
        dtype = dtype or self.scheme.weights
        quantisation = {}
        if dtype != "float32":
            each = [self.quantisation(dtype, reach) for _ in range(shape[axis] if self.scheme.per_channel else 1)]
            zero_points = [one["zero_point"] * self.scheme.weight_zero_points for one in each]
            quantisation = {"scale": [one["scale"] for one in each], "zero_point": zero_points, "axis": axis}
        if not is_constant:
            return self.input(shape, dtype, **quantisation)
        values = self.values(shape, dtype)
        return self.model.constant(values * np.float32(reach) if dtype == "float32" else values, **quantisation)

    def bias(self, channels, source, weights, is_constant=True):
        dtype = self.scheme.bias
        quantisation = {} if dtype == "float32" else {"scale": source.scale * np.array(weights.scale)}
        if not is_constant:
            return self.input((channels,), dtype, **quantisation)
        return self.model.constant(
            self.values(channels, dtype) * (200 if source.dtype == "int16" else 1), **quantisation
        )

    def samples(self, count):
        return [[self.values(tensor.shape, tensor.dtype) for tensor in self.inputs] for _ in range(count)]

    def check(self, oracle=None, steps=2, cpus=True):
        data, samples = self.model.build(), self.samples(steps)
        expected = (oracle or self.scheme.oracle)(data, samples)
        assert len(np.unique(np.concatenate([out.ravel() for outs in expected for out in outs]))) > 20
        build = assert_matches(data, samples, expected, FLOAT_TOLERANCE if self.scheme is FLOAT else 0, cpus)
        # An arena finds the source's weights among its packed ones.
        assert pipeline.prepare_bytes(arena_of(build), "model").layout.constants.data == build.layout.constants.data
        return build

    def check_on_the_host(self):
        """For more outputs than the other engines have time for."""
        data, samples = self.model.build(), self.samples(1)
        expected = self.scheme.oracle(data, samples)
        assert_close(run(load(self.build(), "host"), samples), expected, 0, "host")

    def build(self):
        return pipeline.prepare_bytes(self.model.build(), "model")


def slid_size(size, taps, stride, dilation, padding):
    return math.ceil((size if padding == "SAME" else size - (taps - 1) * dilation) / stride)
