"""Runs a build on this computer, through the device's own package."""

from __future__ import annotations

import io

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


def run_samples(model: Model, samples: list[Array], first: int = 0) -> list[Array]:
    """Run consecutive samples, numbered from `first`. Arrays have a leading sample axis and the tensors' own types."""
    count = len(samples[0]) if samples else 1
    results = [np.empty((count, *tensor.shape), tensor.dtype) for tensor in model.outputs]
    for index in range(count):
        for tensor, values in zip(model.inputs, samples, strict=True):
            tensor.data[:] = np.asarray(values[index], tensor.dtype).tobytes()
        try:
            model.invoke()
        except (IndexError, ZeroDivisionError) as error:
            raise TinyArenaError(f"sample {first + index}: {error}.") from None
        for tensor, result in zip(model.outputs, results, strict=True):
            result[index] = np.frombuffer(bytes(tensor.data), tensor.dtype).reshape(tensor.shape)
    return results


def evaluate(graph: Graph, samples: list[Array]) -> list[Array]:
    """The outputs of a simplified graph, in the simulator."""
    with simulate(build_graph(graph)) as model:
        return run_samples(model, samples)
