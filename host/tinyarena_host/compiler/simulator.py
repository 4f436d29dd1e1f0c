"""Runs a build on this computer, through the device's own package."""

from __future__ import annotations

import io
from collections.abc import Sequence

import numpy as np

from tinyarena import Model

from .. import native
from ..graph import Array, Graph
from ..graph.errors import TinyArenaError
from .build import Build, build_graph, check_engine


def simulate(build: Build, engine: str = "auto", weights: str = "auto") -> Model:
    check_engine(engine)
    if engine == "python":
        return Model(io.BytesIO(build.image()), weights, engine)
    loader = native.host_loader()
    return Model(io.BytesIO(build.image([loader.arch_name])), weights, "native", loader)


def set_inputs(model: Model, inputs: Sequence[bytes]) -> Sequence[bytes]:
    """Fill the inputs, and return the arguments of `invoke`: the source of an input that is streamed."""
    is_streamed = bool(inputs) and len(model.inputs[0].data) < len(inputs[0])
    for tensor, data in list(zip(model.inputs, inputs, strict=True))[is_streamed:]:
        tensor.data[:] = data
    return inputs[:is_streamed]


def run_samples(model: Model, samples: list[Array], first: int = 0) -> list[Array]:
    """Run consecutive samples, numbered from `first`. Arrays have a leading sample axis and the tensors' own types."""
    count = len(samples[0]) if samples else 1
    results = [np.empty((count, *tensor.shape), tensor.dtype) for tensor in model.outputs]
    inputs = list(zip(model.inputs, samples, strict=True))
    for index in range(count):
        source = set_inputs(model, [np.asarray(values[index], tensor.dtype).tobytes() for tensor, values in inputs])
        try:
            model.invoke(*source)
        except (IndexError, ZeroDivisionError) as error:
            raise TinyArenaError(f"sample {first + index}: {error}.") from None
        for tensor, result in zip(model.outputs, results, strict=True):
            result[index] = np.frombuffer(bytes(tensor.data), tensor.dtype).reshape(tensor.shape)
    return results


def evaluate(graph: Graph, samples: list[Array]) -> list[Array]:
    """The outputs of a simplified graph, in the simulator."""
    with simulate(build_graph(graph)) as model:
        return run_samples(model, samples)
