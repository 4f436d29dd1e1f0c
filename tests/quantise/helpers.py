"""Quantises small float models the way the build command does."""

import numpy as np

from tests.support.oracles import run_tflm
from tinyarena_host.compiler.simulator import run_samples, simulate
from tinyarena_host.formats.tflite.writer import write_tflite
from tinyarena_host.passes.quantise import quantise
from tinyarena_host.project import pipeline


def evaluate(graph, samples):
    """The python engine saves a compilation for each of these tiny models."""
    return run_samples(simulate(pipeline.build_graph(graph), "python"), samples)


def normal(*shape, seed=0, deviation=1.0):
    return np.random.default_rng(seed).normal(0, deviation, shape).astype(np.float32)


def quantised(data, *samples, evaluate=evaluate):
    return quantise(pipeline.open_project(data, "model").graph, list(samples), evaluate)


def levels(graph, samples):
    return [
        np.clip(np.round(values / port.scale) + port.zero_point, -128, 127).astype(np.int8)
        if port.quantisation
        else values
        for port, values in zip(graph.inputs, samples, strict=True)
    ]


def in_wheel(data, samples):
    """Like `evaluate`, for a .tflite file in the tflite-micro wheel."""
    return [np.stack(values) for values in zip(*run_tflm(data, list(zip(*samples, strict=True))), strict=True)]


def checked_outputs(graph, *samples, evaluate=evaluate):
    """The real values of the outputs, after checking that the wheel gives our bytes for the saved file."""
    inputs = levels(graph, samples)
    outputs = evaluate(graph, inputs)
    for ours, theirs in zip(outputs, in_wheel(write_tflite(graph), inputs), strict=True):
        np.testing.assert_array_equal(ours, theirs.reshape(ours.shape), strict=True)
    return [
        (values.astype(float) - port.zero_point) * port.scale if port.quantisation else values
        for port, values in zip(graph.outputs, outputs, strict=True)
    ]


def relative_error(found, wanted):
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)


def float_tensors(graph):
    return [tensor.name for part in graph.walk() for tensor in part.tensors() if tensor.dtype.kind == "f"]


def warnings(graph):
    return [note for note in graph.notes if note.startswith("Warning")]
