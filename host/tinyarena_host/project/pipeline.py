"""The way a model travels: read, simplify, quantise, lower and plan."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from tinyarena.model import Model

from .. import arena
from ..compiler.build import LABELS, NESTED, SELF_TEST, Build
from ..files import PathLike, read_file
from ..formats import read_model
from ..graph import Array, Graph, limits
from ..graph.errors import TinyArenaError
from ..inputs import data, sensors
from ..ops.lowering import lower
from ..passes.simplify import simplify
from ..program.plan import order_operators, plan
from .options import BuildOptions

__all__ = ["Build", "build_graph", "evaluate", "prepare", "prepare_bytes", "read_graph", "run_samples"]

_NO_OPTIONS = BuildOptions()


def read_model_file(path: PathLike) -> bytes:
    return read_file(path, "model", limits.MOST_FILE_BYTES)


def prepare(path: PathLike, options: BuildOptions = _NO_OPTIONS) -> Build:
    """From a model in any format, or from an arena."""
    return prepare_bytes(read_model_file(path), str(path), options)


def prepare_bytes(model: bytes, name: str, options: BuildOptions = _NO_OPTIONS) -> Build:
    graph, attachments = read_graph(model, name, options)
    return finish(graph, attachments, name, options)


def read_graph(model: bytes, name: str, options: BuildOptions) -> tuple[Graph, dict[str, bytes]]:
    """The simplified graph, which may still have problems, and an old arena's attachments."""
    if arena.is_arena(model):
        contents = arena.read_arena(model, name)
        graph, attachments = contents.graph, contents.attachments
        attachments.pop(SELF_TEST, None)
    else:
        graph, attachments = read_model(model, name, options.signature), {}
    simplified = simplify(graph, from_tensors=options.from_tensor, to_tensors=options.to_tensor, shapes=options.shape)
    return simplified, attachments


def finish(graph: Graph, attachments: dict[str, bytes], name: str, options: BuildOptions) -> Build:
    build = _equipped(graph, attachments, name, options, options.sensors)
    if options.calibrate is None:
        return build
    from ..passes.quantise import quantise

    samples = data.load_samples(options.calibrate, build)
    quantised = quantise(build.graph, samples.inputs, evaluate)
    quantised.notes = list(dict.fromkeys([*graph.notes, *samples.notes, *quantised.notes]))
    quantised.labels = graph.labels
    sensor_options = sensors.after_calibration(build, options.sensors, samples.from_pictures)
    return _equipped(quantised, attachments, name, options, sensor_options)


def _equipped(
    graph: Graph, attachments: dict[str, bytes], name: str, options: BuildOptions, sensor_options: sensors.SensorOptions
) -> Build:
    build = build_graph(graph, Path(name).stem)
    for key, value in attachments.items():
        if key.startswith(NESTED):
            build.nested[key.removeprefix(NESTED)] = prepare_bytes(value, name)
        else:
            build.attachments[key] = value
    _attach_labels(build, options)
    sensors.equip(build, sensor_options)
    return build


def _attach_labels(build: Build, options: BuildOptions) -> None:
    kept = build.attachments.pop(LABELS, b"").decode(errors="replace")
    labels = kept.split("\n") if kept else build.graph.labels
    if options.labels is not None:
        labels = data.read_labels(options.labels)
    output = build.graph.outputs[0]
    # The scores are the last dimension, or all of the output. One probability may stand for two classes.
    fits = len(labels) in (output.size, *output.shape[-1:]) or (output.size, len(labels)) == (1, 2)
    fits |= output.size == 1 and output.dtype.kind == "i" and not output.quantisation  # a class number
    if options.labels is not None and not fits:
        raise TinyArenaError(
            f"{options.labels} has {len(labels)} labels, but the output '{output.name}' has the shape {output.shape}. "
            "Give one label a line for each score, in the model's order."
        )
    if labels and fits:
        build.attachments[LABELS] = "\n".join(labels).encode()


def build_graph(graph: Graph, name: str = "model") -> Build:
    """From a simplified graph. Raises ModelRefused if it cannot run."""
    if not graph.problems:
        graph = order_operators(graph)
    program = lower(graph)
    return Build(name, graph, plan(program), list(dict.fromkeys([*graph.notes, *program.notes])))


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
    with build_graph(graph).simulate() as model:
        return run_samples(model, samples)
