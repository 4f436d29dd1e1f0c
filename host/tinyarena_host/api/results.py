"""What a model's outputs mean: the best class, the words heard, the objects, or the reconstruction error."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..compiler.build import Build
from ..graph import Array
from ..inputs.data import Samples
from ..inputs.sensors.anomalies import alarms_of, errors_of, gives_reconstruction
from ..inputs.sensors.classes import Classes
from ..inputs.sensors.clips import fired
from ..inputs.sensors.elements import to_real
from ..inputs.sensors.objects import Object, find_objects, is_detector
from ..inputs.sensors.tasks import ANOMALY, CLASSES, MOST_UNLABELLED_CLASSES, task_of
from ..project.options import BuildOptions


@dataclass(frozen=True)
class RunResult:
    """Each array has a leading sample axis, and each list of samples is as long as that."""

    outputs: list[Array]  # in the tensors' own types and shapes
    values: list[Array]  # the same as real numbers
    top: list[tuple[str | int, float]]  # the label or class number of each sample, and its score; empty if no classes
    files: list[str]  # the file that each sample came from
    heard: dict[str, list[tuple[float, str | int]]]  # for each long sound: when a listener would report which label
    notes: list[str]
    objects: list[list[Object]] = field(default_factory=list)  # each sample's; empty if the model is no detector
    errors: list[float] = field(default_factory=list)  # each sample's reconstruction error, for an autoencoder
    alarms: list[bool] = field(default_factory=list)  # whether each exceeds the threshold, if there is one


def result_of(build: Build, samples: Samples, outputs: list[Array]) -> RunResult:
    values = [to_real(array, tensor) for array, tensor in zip(outputs, build.graph.outputs, strict=True)]
    notes = build.notes + samples.notes
    if is_detector(build):
        return RunResult(outputs, values, [], samples.files(), {}, notes, find_objects(build, outputs))
    result = RunResult(outputs, values, _top(build, values), samples.files(), _heard(build, samples, outputs), notes)
    if task_of(build) != ANOMALY or (gives_reconstruction(build) and not samples.inputs):  # a sensor's are not sent
        return result
    errors, alarms = errors_of(build, samples.inputs, outputs), alarms_of(build, outputs)
    return replace(result, errors=errors.tolist(), alarms=[] if alarms is None else alarms.tolist())


def _top(build: Build, values: list[Array]) -> list[tuple[str | int, float]]:
    classes = Classes.of(build)
    if classes is None or not (classes.names or _looks_like_scores(build)):
        return []
    rows = values[classes.place].reshape(len(values[0]), -1)
    top: list[tuple[str | int, float]] = []
    for row, index in zip(rows, classes.choose(rows).tolist(), strict=True):
        if classes.threshold is not None:
            score = row[0] if index else 1 - row[0]
        else:
            score = 1 if classes.is_numbered else row[index]
        top.append((classes.name(index) if classes.names else index, float(score)))
    return top


def _looks_like_scores(build: Build) -> bool:
    size, last = build.graph.outputs[0].size, [op.kind for op in build.graph.operators[-3:]]
    is_said = "SOFTMAX" in last or BuildOptions.kept_in(build.attachments).task == CLASSES
    return size > 1 and (size <= MOST_UNLABELLED_CLASSES or is_said)


def _heard(build: Build, samples: Samples, outputs: list[Array]) -> dict[str, list[tuple[float, str | int]]]:
    """Only for sounds that give several samples; one sample has its answer in `top`."""
    classes = Classes.of(build)
    if classes is None or "frontend" not in build.nested:
        return {}
    first = 0 if classes.threshold is None else 1  # a single score is that of the second class
    return {
        recording.name: [
            (seconds, classes.name(first + index) if classes.names else index)
            for seconds, index in fired(build, outputs[classes.place][span])
        ]
        for recording, span in samples.spans()
        if recording.is_sound and recording.count > 1
    }
