"""Channels that cannot affect the outputs go, and every byte stays as the reference runtime gives it."""

import numpy as np
import pytest

from tests.support import engines
from tests.support.oracles import run_litert, run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.simulator import simulate
from tinyarena_host.formats.tflite.writer import write_tflite
from tinyarena_host.project.pipeline import prepare_bytes

STORED = {
    "int8": ("int8", "int32"),
    "uint8": ("uint8", "int32"),
    "int16": ("int8", "int64"),
    "float32": ("float32",) * 2,
}


class Network:
    def __init__(self, seed, dtype):
        self.random, self.dtype, self.model = np.random.default_rng(seed), dtype, ModelBuilder()
        self.step = 0.05 / (256 if dtype == "int16" else 1)

    def encoding(self):
        zero_point = {"int8": -20, "uint8": 100}.get(self.dtype, 0) + (self.dtype[-1] == "8") * self.random.integers(20)
        return () if self.dtype == "float32" else (self.step * self.random.uniform(1, 2), int(zero_point))

    def op(self, kind, inputs, shape, encoding=None, **options):
        output = self.model.tensor(shape, self.dtype, *(self.encoding() if encoding is None else encoding))
        return self.model.op(kind, inputs, [output], **options)

    def move(self, kind, x, others, shape, **options):
        return self.op(kind, [x, *others], shape, (x.scale, x.zero_point) if x.scale else (), **options)

    def layer(self, kind, x, shape, result, dead=(), unread=(), has_bias=True, **options):
        axis, (weight_type, bias_type) = 3 * (kind == "DEPTHWISE_CONV_2D"), STORED[self.dtype]
        weights, biases = self.random.integers(-60, 60, shape), self.random.integers(-3000, 3000, shape[axis])
        np.moveaxis(weights, axis, 0)[list(dead)] = 0
        weights[..., list(unread)] = 0
        if self.dtype == "float32":
            constants = [self.model.constant(values / 300, "float32") for values in (weights, biases)]
        else:
            offset = 128 * (self.dtype == "uint8")
            scales = self.random.uniform(0.002, 0.004, 1 if offset or len(shape) == 2 else shape[axis])
            constants = [
                self.model.constant(weights + offset, weight_type, scales, offset, axis=axis),
                self.model.constant(biases * (100 if self.dtype == "int16" else 1), bias_type, scales * x.scale),
            ]
        return self.op(kind, [x, *constants[: 1 + has_bias]], result, **options)

    def some(self, channels):
        return np.flatnonzero(self.random.random(channels) < self.random.choice([0, 0.5, 0.8, 1]))

    def check(self, output):
        self.model.output(output)
        data, (source,) = self.model.build(), self.inputs
        reach = 3 if self.dtype == "float32" else np.iinfo(self.dtype).max
        samples = [[(self.random.uniform(0, reach, source.shape)).astype(self.dtype)] for _ in range(2)]
        build, oracle = prepare_bytes(data, "model"), run_litert if self.dtype == "uint8" else run_tflm
        for found in (engines.run(simulate(build, "python"), samples), oracle(write_tflite(build.graph), samples)):
            engines.assert_close(found, oracle(data, samples), 1e-4 * (self.dtype == "float32"), "trimmed")
        return build.graph

    def input(self, shape):
        self.inputs = [self.model.input(shape, self.dtype, *self.encoding())]
        return self.inputs[0]


@pytest.mark.parametrize("dtype", STORED)
def test_random_networks_keep_their_results(dtype):
    removed = 0
    for seed in range(12):
        net = Network(seed, dtype)
        channels = int(net.random.choice([7, 12]))
        image, relu = (1, 4, 4, channels), {"fused_activation_function": "RELU"}
        x = net.layer("CONV_2D", net.input((1, 4, 4, 3)), (channels, 1, 1, 3), image, net.some(channels), **relu)
        if seed % 2:
            x = net.layer("DEPTHWISE_CONV_2D", x, (1, 3, 3, channels), image, net.some(channels), depth_multiplier=1)
        taps = int(net.random.choice([1, 3]))
        y = net.layer("CONV_2D", x, (channels, taps, taps, channels), image, net.some(channels), net.some(channels))
        y = net.op("ADD", [x, y], image) if seed % 3 == 0 else y
        halving = {"filter_width": 2, "filter_height": 2, "stride_w": 2, "stride_h": 2}
        y = net.move("MAX_POOL_2D", y, [], (1, 2, 2, channels), **halving)
        y = net.move("RESHAPE", y, [net.model.constant([1, 4 * channels])], (1, 4 * channels))
        y = net.layer("FULLY_CONNECTED", y, (8, 4 * channels), (1, 8), net.some(8), has_bias=seed % 4 > 0, **relu)
        removed += net.check(net.layer("FULLY_CONNECTED", y, (3, 8), (1, 3), unread=net.some(8)[:3])).dead.weights > 0
    assert removed >= 6


@pytest.mark.parametrize(("padding", "side", "left"), [("VALID", 2, 4), ("SAME", 4, 12)])
def test_a_constant_channel_goes_unless_padding_meets_it(padding, side, left):
    net = Network(1, "int8")
    x = net.layer("CONV_2D", net.input((1, 4, 4, 3)), (12, 1, 1, 3), (1, 4, 4, 12), dead=range(2, 10))
    graph = net.check(net.layer("CONV_2D", x, (5, 3, 3, 12), (1, side, side, 5), padding=padding))
    assert graph.operators[0].output.shape[-1] == left
    assert graph.dead == ((12 - left) * (16 * 3 + side * side * 45), (12 - left) * (3 + 45))


def test_the_channels_of_an_output_stay():
    net = Network(1, "int8")
    graph = net.check(net.layer("FULLY_CONNECTED", net.input((1, 4)), (8, 4), (1, 8), dead=range(6)))
    assert graph.dead == (0, 0)


@pytest.mark.filterwarnings("error")
def test_a_weight_that_is_a_signalling_nan_is_alive_and_gives_no_warning():
    model, weights = ModelBuilder(), np.zeros((3, 3), np.float32)
    weights.view(np.uint32)[1, 1] = 0x7F800001
    hidden = model.op("FULLY_CONNECTED", [model.input((1, 3)), model.constant(weights)], [model.tensor((1, 3))])
    model.op("FULLY_CONNECTED", [hidden, model.constant(np.ones((2, 3), np.float32))], [model.output((1, 2))])
    build = prepare_bytes(model.build(), "model")
    assert np.isnan(build.graph.operators[0]["weights"].data).any()
