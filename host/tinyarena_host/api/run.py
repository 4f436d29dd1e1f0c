"""Run a model on data."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..compiler.build import Build
from ..files import PathLike, write_file
from ..graph import Array, Graph
from ..graph.errors import TinyArenaError
from ..inputs.data import Samples, load_samples
from ..inputs.data.random_inputs import random_samples
from ..inputs.data.saving import check_destination, check_output_name, encode_outputs, encode_picture
from ..inputs.sensors.classes import Classes
from ..inputs.sensors.clips import fired
from ..inputs.sensors.elements import to_real
from ..inputs.sensors.options import stored_options
from .running import Progress, prepare_run, run_recordings

_MOST_UNLABELLED_CLASSES = 128  # a longer row with no labels and no softmax is hardly a choice among classes


@dataclass(frozen=True)
class RunResult:
    """Each array has a leading sample axis, and each list of samples is as long as that."""

    outputs: list[Array]  # in the tensors' own types and shapes
    values: list[Array]  # the same as real numbers
    top: list[tuple[str | int, float]]  # the label or class number of each sample, and its score; empty if no classes
    files: list[str]  # the file that each sample came from
    heard: dict[str, list[tuple[float, str | int]]]  # for each long sound: when a listener would report which label
    notes: list[str]


def run(
    model: PathLike,
    input: PathLike | None = None,
    *,
    output: PathLike | None = None,
    save_input: PathLike | None = None,
    engine: str = "auto",
    port: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> RunResult:
    """Run `model` on a file or folder, or on random data; in the simulator or on the board at `port`."""
    build, port_options = prepare_run(model, options)
    graph = build.graph
    if output is not None:
        check_output_name(Path(output), graph.outputs)
    for path in (output, save_input):
        if path is not None:
            check_destination(Path(path), [model, input])
    samples = random_samples(graph.inputs) if input is None else load_samples(input, build)
    files = {} if save_input is None else {save_input: _picture(Path(save_input), samples, build)}
    outputs = run_recordings(build, samples, engine=engine, port=port, port_options=port_options, progress=progress)
    if output is not None:
        files[output] = encode_outputs(Path(output), outputs)
    values = [to_real(array, tensor) for array, tensor in zip(outputs, graph.outputs, strict=True)]
    heard = _heard(build, samples, outputs[0])
    result = RunResult(outputs, values, _top(build, values), samples.files(), heard, build.notes + samples.notes)
    for path, data in files.items():
        write_file(path, data)
    return result


def _picture(path: Path, samples: Samples, build: Build) -> bytes:
    if not samples.inputs:
        raise TinyArenaError("the model has no input to save. Leave out --save-input.")
    if len(samples) > 1:
        samples.notes.append(f"{path} shows the first of {len(samples)} samples.")
    return encode_picture(path, samples.inputs[0][0], build.graph.inputs[0], stored_options(build))


def _top(build: Build, values: list[Array]) -> list[tuple[str | int, float]]:
    classes = Classes.of(build)
    if classes is None or not (classes.names or _looks_like_scores(build.graph)):
        return []
    rows = values[0].reshape(len(values[0]), -1)
    top: list[tuple[str | int, float]] = []
    for row, index in zip(rows, classes.choose(rows).tolist(), strict=True):
        if classes.threshold is not None:
            score = row[0] if index else 1 - row[0]
        else:
            score = 1 if classes.is_numbered else row[index]
        top.append((classes.name(index) if classes.names else index, float(score)))
    return top


def _looks_like_scores(graph: Graph) -> bool:
    size = graph.outputs[0].size
    return 1 < size <= _MOST_UNLABELLED_CLASSES or (
        size > 1 and any(op.kind == "SOFTMAX" for op in graph.operators[-3:])
    )


def _heard(build: Build, samples: Samples, scores: Array) -> dict[str, list[tuple[float, str | int]]]:
    """Only for sounds that give several samples; one sample has its answer in `top`."""
    classes = Classes.of(build)
    if classes is None or "frontend" not in build.nested:
        return {}
    first = 0 if classes.threshold is None else 1  # a single score is that of the second class
    return {
        recording.name: [
            (seconds, classes.name(first + index) if classes.names else index)
            for seconds, index in fired(build, scores[span])
        ]
        for recording, span in samples.spans()
        if recording.is_sound and recording.count > 1
    }
