"""What a build's outputs mean: the names of its classes, or that it has none, or where a detector's objects are."""

from __future__ import annotations

from ..compiler.build import LABELS, Equipment
from ..graph import Graph, Tensor
from ..graph.errors import TinyArenaError
from ..inputs.data import read_labels
from ..inputs.declaring import flag_of
from ..inputs.sensors import tasks
from ..inputs.sensors.classes import scores_place
from ..inputs.sensors.objects import Detector, find_detector
from .options import BuildOptions

_AUTOENCODER = (
    "The model looks like an autoencoder: with --normal DATA, a board gives its reconstruction error and an alarm. "
    "If it is none, say what it is with --task."
)


def describe_outputs(graph: Graph, options: BuildOptions, wake_word: str | None) -> Equipment:
    """The labels are those of --labels; or else the model's own, if they suit it; or else the wake word."""
    if task := _given_task(options):
        return Equipment({tasks.ATTACHMENT: task.encode()})
    output = graph.outputs[scores_place(graph, graph.labels)]
    notes: list[str] = []
    labels = graph.labels if options.labels is None else read_labels(options.labels, notes)
    if detector := find_detector(graph, options.detector, labels, notes):
        return _with_objects(graph, detector, labels, options, notes)
    if options.labels is None and not _suit(labels, output):
        labels = []
    elif options.labels is not None and not _suit(labels, output):
        if tasks.recognise(graph) == tasks.ANOMALY:
            raise TinyArenaError(
                "the model looks like an autoencoder, which has no classes to name. Leave out --labels, and set the "
                "threshold of its alarm with --normal DATA."
            )
        raise TinyArenaError(
            f"{options.labels} has {len(labels)} labels, but the output '{output.name}' has the shape {output.shape}. "
            "Give one label a line for each score, in the model's order. For a detector, add --detector."
        )
    if wake_word is not None:
        if output.size != 1:
            raise TinyArenaError(
                f"{options.wake_word} describes a model with one score, and this one has {output.size}. "
                "Give the microWakeWord model that it came with, or leave out --wake-word."
            )
        labels = labels or [wake_word]
    if labels or options.task:
        return Equipment(_attachments(labels), notes=notes)
    return _recognised(graph, options)


def _given_task(options: BuildOptions) -> str | None:
    """Unless that is to choose a class."""
    if options.false_alarms is not None and options.normal is None:
        raise TinyArenaError("--false-alarms is a share of normal data. Name that data with --normal.")
    if options.normal is not None and options.task not in (None, tasks.ANOMALY):
        raise TinyArenaError(f"--normal is for finding anomalies, not for --task {options.task}. Give --task anomaly.")
    task = tasks.ANOMALY if options.normal is not None else options.task
    if task in (None, tasks.CLASSES):
        return None
    unsuited = ["labels", "detector", "wake_word", "smoothing", *["threshold"] * (task == tasks.REGRESSION)]
    if flags := [flag_of(name) for name in unsuited if name in options.given()]:
        raise TinyArenaError(f"a model for --task {task} has no classes. Leave out {' and '.join(flags)}.")
    return task


def _recognised(graph: Graph, options: BuildOptions) -> Equipment:
    task = tasks.recognise(graph)
    if task is None:
        return Equipment()
    if options.threshold is not None:  # which means nothing else for such a model
        return Equipment({tasks.ATTACHMENT: tasks.ANOMALY.encode()})
    return Equipment({tasks.GUESS_ATTACHMENT: task.encode()}, notes=[_AUTOENCODER] if task == tasks.ANOMALY else [])


def _with_objects(
    graph: Graph, detector: Detector, labels: list[str], options: BuildOptions, notes: list[str]
) -> Equipment:
    names = detector.names(labels)
    if names is None and options.labels is not None:
        raise TinyArenaError(
            f"{options.labels} has {len(labels)} labels, but the detector has {detector.classes} classes. "
            "Give one label a line for each, in the model's order, and check the kind that --detector names."
        )
    objects = detector.equipment(graph)
    return Equipment({**objects.attachments, **_attachments(names or [])}, objects.helpers, notes=notes)


def _attachments(labels: list[str]) -> dict[str, bytes]:
    return {LABELS: "\n".join(labels).encode()} if labels else {}


def _suit(labels: list[str], output: Tensor) -> bool:
    """The scores are the last dimension, or all of the output. One probability may stand for two classes."""
    is_class_number = output.size == 1 and output.dtype.kind == "i" and not output.quantisation
    return is_class_number or len(labels) in (output.size, *output.shape[-1:]) or (output.size, len(labels)) == (1, 2)
