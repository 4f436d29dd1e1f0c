"""The suite behind `make test-board`. Without --board it runs in the simulator. Its models suit a 96 KiB heap."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from tests.support.int8_networks import Network
from tests.support.oracles import run_tflm
from tests.support.tflite_builder import ModelBuilder
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.project.pipeline import prepare_bytes


@dataclass(frozen=True)
class Case:
    path: Path
    samples: list  # pairs of the input's and the output's bytes


def int8_network():
    """Every hot kernel, at sizes that leave remainders."""
    net = Network(7)
    same = {"strides": (1, 1), "dilations": (1, 1), "padding": "SAME"}
    first = net.convolution(net.input((1, 7, 6, 3)), 9, filters=(3, 3), **same)
    second = net.convolution(net.depthwise(first, filters=(3, 3), **same), 9, filters=(1, 1), **same)
    pooled = net.pool(net.add(first, second), filters=(2, 2), strides=(2, 2), padding="VALID")
    net.model.output(net.dense(pooled, 5))
    return net.model.build(), net.samples(2)


def float_network():
    """Its numbers are small multiples of a power of two, so that every order of summing gives the same bits."""
    model, random = ModelBuilder(), np.random.default_rng(7)

    def numbers(*shape):
        return (random.integers(-32, 32, shape) / 16).astype(np.float32)

    operands = [model.input((1, 7)), model.constant(numbers(5, 7)), model.constant(numbers(5))]
    model.op("FULLY_CONNECTED", operands, [model.output((1, 5))], fused_activation_function="RELU")
    return model.build(), [[numbers(1, 7)] for _ in range(2)]


def reference(data, samples):
    """TFLM's wheel exists for Linux only. Elsewhere the simulator, which is tested against it, stands in."""
    if importlib.util.find_spec("tflite_micro"):
        return run_tflm(data, samples)
    with simulate(prepare_bytes(data, "model"), "python") as model:
        return [run_samples(model, [values[None] for values in sample]) for sample in samples]


@pytest.fixture(scope="session")
def cases(tmp_path_factory):
    found = {}
    for name, (data, samples) in {"int8": int8_network(), "float": float_network()}.items():
        path = tmp_path_factory.mktemp("models") / f"{name}.tflite"
        path.write_bytes(data)
        answers = reference(data, samples)
        found[name] = Case(path, [(x.tobytes(), y.tobytes()) for (x,), (y,) in zip(samples, answers, strict=True)])
    return found


@pytest.fixture
def samples(cases):
    return cases["int8"].samples


@pytest.fixture
def model(load_model, cases):
    return load_model(cases["int8"].path)


@pytest.fixture
def path(arena_file, cases):
    return arena_file(cases["int8"].path)
