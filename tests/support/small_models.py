"""A few small models that the tests of the device and the command line share."""

import functools
from dataclasses import dataclass

import numpy as np

from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.project import pipeline

ARCHS = {"m0": "armv6m", "m4": "armv7emsp", "rv32": "rv32imc"}
SAME = {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME"}


@dataclass
class Example:
    """A model, two inputs for it, and TFLM's outputs."""

    data: bytes
    inputs: np.ndarray
    outputs: np.ndarray

    @classmethod
    def of(cls, data, samples):
        return cls(
            data, np.stack([step[0] for step in samples]), np.stack([step[0] for step in run_tflm(data, samples)])
        )

    @functools.cached_property
    def build(self):
        return pipeline.prepare_bytes(self.data, "example")


@functools.cache
def classifier(seed=5):
    """Every int8 layer, with enough work for several slices and enough weights for several windows."""
    net = Network(seed)
    x = net.convolution(net.input((1, 24, 20, 3)), 12, filters=(3, 3), **SAME)
    x = net.add(x, net.depthwise(x, filters=(3, 3), **SAME))
    x = net.dense(net.pool(x, filters=(2, 2), strides=(2, 2)), 18)
    net.model.output(net.softmax(net.dense(x, 5)))
    return Example.of(net.model.build(), net.samples())


@functools.cache
def tiny():
    net = Network(11)
    net.model.output(net.dense(net.dense(net.input((1, 6)), 9), 4))
    return Example.of(net.model.build(), net.samples())


@functools.cache
def running_sum():
    """A float model with state: each output is the sum of all inputs so far."""
    model = ModelBuilder()
    x, handle = model.input((1, 3)), model.tensor((), "resource")
    start = model.subgraph()
    start_handle = start.op("VAR_HANDLE", [], [start.tensor((), "resource")], shared_name="sum")
    start.op("ASSIGN_VARIABLE", [start_handle, start.constant(np.zeros((1, 3), np.float32))], [])
    model.op("CALL_ONCE", [], [], init_subgraph_index=start.index)
    model.op("VAR_HANDLE", [], [handle], shared_name="sum")
    total = model.op("ADD", [x, model.op("READ_VARIABLE", [handle], [model.tensor((1, 3))])], [model.output((1, 3))])
    model.op("ASSIGN_VARIABLE", [handle, total], [])
    return model.build()
