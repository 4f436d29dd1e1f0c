"""Measure a model on labelled data: a classifier here, and models without classes in `figures.py`."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from ..compiler.build import Build
from ..files import PathLike
from ..graph import Array
from ..graph.errors import TinyArenaError
from ..inputs.data import Samples, load_samples
from ..inputs.declaring import SHARE
from ..inputs.sensors.anomalies import gives_reconstruction, normal_among
from ..inputs.sensors.classes import Classes, are_classes, match_labels
from ..inputs.sensors.clips import fired
from ..inputs.sensors.elements import to_real
from ..inputs.sensors.objects import is_detector
from ..inputs.sensors.options import stored_options
from ..inputs.sensors.tasks import ANOMALY, CLASSES, REGRESSION, gives_probabilities, task_of
from ..passes.reconstruction import is_real
from ..project.options import BuildOptions
from .figures import AnomalyEvaluation, RegressionEvaluation, Run, anomaly_figures, regression_figures, targets_of
from .running import Progress, prepare_run, run_recordings


@dataclass(frozen=True)
class Evaluation:
    accuracy: float  # from 0 to 1
    labels: list[str]  # of the confusion matrix's rows and columns
    confusion: Array  # a row for each true class, and a column for each predicted one
    expected: list[str]  # for each sample
    predicted: list[str]
    files: list[str]
    notes: list[str]


AnyEvaluation = Evaluation | AnomalyEvaluation | RegressionEvaluation


class AccuracyTooLow(TinyArenaError):
    def __init__(self, evaluation: Evaluation | AnomalyEvaluation, accuracy: float, least: float) -> None:
        total = len(evaluation.files)
        super().__init__(
            f"the accuracy is {accuracy:.6g} ({round(accuracy * total):,} of {total:,}), which is below --min-accuracy "
            f"{least:g}. Check that the options prepare the data as in training, or improve the model."
        )
        self.evaluation = evaluation


def eval(
    model: PathLike,
    dataset: PathLike,
    *,
    reset: bool = False,
    engine: str = "auto",
    port: str | None = None,
    progress: Progress | None = None,
    min_accuracy: float | None = None,
    **options: Any,
) -> AnyEvaluation:
    """Run on `dataset`, in the simulator or on the board at `port`. `reset` clears the state before each sample."""
    least = None if min_accuracy is None else SHARE.parse(min_accuracy, "--min-accuracy")
    build, port_options = prepare_run(model, options)
    if is_detector(build):
        raise _no_classifier(build)
    samples = load_samples(dataset, build, labelled=True)
    notes = build.notes + samples.notes
    task = _task(build, samples, notes)
    if least is not None and task != CLASSES and not (task == ANOMALY and stored_options(build).threshold is not None):
        remedy = "Set its alarm with --normal DATA" if task == ANOMALY else "Leave it out, and check the errors"
        raise TinyArenaError(
            f"--min-accuracy needs answers that are right or wrong, and the model gives none. {remedy}."
        )

    def run() -> list[Array]:
        return run_recordings(
            build, samples, engine=engine, port=port, port_options=port_options, reset=reset, progress=progress
        )

    if task == REGRESSION:
        return regression_figures(build, samples, dataset, run, notes)
    result: Evaluation | AnomalyEvaluation
    if task == ANOMALY:
        result = anomaly_figures(build, samples, dataset, run, notes)
    else:
        result = _classify(build, samples, dataset, run, notes, reset)
    if least is not None and result.accuracy is not None and result.accuracy < least:
        raise AccuracyTooLow(result, result.accuracy, least)
    return result


def _task(build: Build, samples: Samples, notes: list[str]) -> str:
    """Where no option says it, the labels tell."""
    given, likely = BuildOptions.kept_in(build.attachments).task, task_of(build)
    if given or build.labels:
        return given or CLASSES
    labels, classes, output = samples.labels or [], Classes.by_shape(build), build.graph.outputs[0]
    names_every_class = len(set(labels)) == output.size > 2
    if classes and labels and (not likely or names_every_class) and are_classes(labels, classes):
        return CLASSES
    targets = targets_of(samples)
    if targets is not None and targets.shape[1] == output.size and is_real(output):
        is_whole = np.array_equal(targets, np.round(targets))
        if not (is_whole and gives_probabilities(build.graph)):  # or they are classes, wrongly numbered
            notes.append("The labels are no class numbers, so they were taken as a regression's true values.")
            return REGRESSION
    may_reconstruct = gives_reconstruction(build) and (likely or not gives_probabilities(build.graph))
    if may_reconstruct and normal_among(labels) is not None:
        return ANOMALY
    return likely or CLASSES


def _classify(build: Build, samples: Samples, dataset: PathLike, run: Run, notes: list[str], reset: bool) -> Evaluation:
    classes = Classes.by_shape(build)
    if classes is None:
        raise _no_classifier(build)
    if not samples.labels:
        raise TinyArenaError(
            f"{dataset} has no labels. Give a folder with one sub-folder for each label, a CSV file with a column "
            "named label, or an .npz file with an array named labels that has a class for each sample."
        )
    expected, classes = match_labels(samples.labels, classes, notes)
    outputs = run()[classes.place]
    scores = to_real(outputs, build.graph.outputs[classes.place])
    notes += _warnings(build, samples, classes, scores, reset)
    predicted = classes.choose(scores)
    counts = np.ones(len(samples), bool)
    for recording, span in samples.spans():
        if recording.is_sound and build.has_state and not reset and "frontend" in build.nested:
            predicted[span.start] = _verdict_on_sound(build, classes, outputs[span])
            counts[span.start + 1 : span.stop] = False
    return _evaluation(expected[counts], predicted[counts], classes, list(compress(samples.files(), counts)), notes)


def _no_classifier(build: Build) -> TinyArenaError:
    shapes = [tensor.shape for tensor in build.graph.outputs]
    return TinyArenaError(
        f"eval needs a classifier, whose first output is one row of scores, but the model gives {shapes}. For an "
        "autoencoder or a regression, give --task. Or use `tinyarena run --output`, and score the outputs yourself."
    )


def _warnings(build: Build, samples: Samples, classes: Classes, scores: Array, reset: bool) -> list[str]:
    notes = []
    if build.has_state and not reset and any(each.count > 1 and not each.is_sound for each in samples.recordings):
        notes.append(
            "The model's state carried over between the samples of a file. If they are independent, use --reset."
        )
    if classes.threshold == 0.5 and np.abs(scores - 0.5).max() > 0.51:
        notes.append(
            "The model's one score is no probability, but was compared with 0.5. For a logit, use --threshold 0."
        )
    if lost := int(np.isnan(scores.reshape(len(scores), -1)).any(axis=1).sum()):
        notes.append(f"The scores of {lost} samples are NaN, so their classes mean nothing. Check the data's scaling.")
    return notes


def _verdict_on_sound(build: Build, classes: Classes, outputs: Array) -> int:
    """A streaming model hears a word at one moment of a clip. The clip's class is what a listener reports first."""
    events = fired(build, outputs)
    if classes.threshold is not None:
        return int(bool(events))
    if events:
        return events[0][1]
    return int(np.bincount(classes.choose(to_real(outputs, build.graph.outputs[classes.place]))).argmax())


def _evaluation(expected: Array, predicted: Array, classes: Classes, files: list[str], notes: list[str]) -> Evaluation:
    """Classes that share a name, such as two kinds of "unknown", count as one."""
    indices = sorted({*range(classes.count or 0), *expected.tolist(), *predicted.tolist()})
    wanted, given = ([classes.name(index) for index in each.tolist()] for each in (expected, predicted))
    places = {label: place for place, label in enumerate(dict.fromkeys(classes.name(index) for index in indices))}
    confusion = np.zeros((len(places), len(places)), np.int32)
    np.add.at(confusion, ([places[label] for label in wanted], [places[label] for label in given]), 1)
    return Evaluation(float(np.trace(confusion) / len(wanted)), list(places), confusion, wanted, given, files, notes)
