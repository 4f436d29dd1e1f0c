"""`tinyarena eval`."""

from __future__ import annotations

import argparse
import json
from collections import Counter

import numpy as np

from ..api.eval import AccuracyTooLow, AnyEvaluation, Evaluation, eval
from ..api.figures import AnomalyEvaluation, RegressionEvaluation
from ..inputs.declaring import SHARE
from .common import printable, show_notes
from .options import add_model_arguments, argument_type
from .running import add_running_arguments, running_keywords, sample_progress
from .tables import show_table

HELP = "measure a classifier, an autoencoder or a regression on labelled data"

_MOST_CLASSES = 24  # in a matrix that a terminal can show
_MOST_CONFUSIONS = 15


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "dataset",
        metavar="DATASET",
        help="a folder with a sub-folder for each label, or a CSV or .npz file with labels",
    )
    parser.add_argument(
        "--reset", action="store_true", help="clear the model's state before each sample, not each file"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--min-accuracy", metavar="A", type=argument_type(SHARE), help="fail below this, from 0 to 1")
    add_running_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    keywords = running_keywords(arguments) | {"reset": arguments.reset, "min_accuracy": arguments.min_accuracy}
    show = _show_json if arguments.json else _show_figures
    try:
        with sample_progress() as progress:
            result = eval(arguments.model, arguments.dataset, progress=progress, **keywords)
    except AccuracyTooLow as failure:
        show(failure.evaluation)
        raise
    show(result)


def _show_json(result: AnyEvaluation) -> None:
    text = json.dumps(vars(result), default=np.ndarray.tolist)
    print(json.dumps(json.loads(text, parse_constant=lambda _: None), indent=2))  # JSON has no NaN


def _show_figures(result: AnyEvaluation) -> None:
    show_notes(result.notes)
    if isinstance(result, AnomalyEvaluation):
        _show_anomalies(result)
    elif isinstance(result, RegressionEvaluation):
        _show_errors(result)
    else:
        _show_accuracy(result)


def _show_anomalies(result: AnomalyEvaluation) -> None:
    by_file = "" if result.file_auc is None else f", or {result.file_auc:.4f} by each file's mean error"
    print(f"Area under the ROC curve (AUC): {result.auc:.4f}{by_file}")
    if result.threshold is not None:
        print(
            f"Above the threshold of {result.threshold:.6g}: {result.detected:.1%} of the anomalies, and "
            f"{result.false_alarms:.1%} of the normal samples"
        )
    labels, errors, rows = np.array(result.expected), np.array(result.errors), []
    for label, count in Counter(result.expected).most_common(_MOST_CLASSES):
        chosen = np.flatnonzero(labels == label)
        meaning = "anomaly" if result.is_anomaly[chosen[0]] else "normal"
        alarms = [sum(result.alarms[index] for index in chosen)] if result.alarms else []
        rows.append([label, meaning, count, f"{np.median(errors[chosen]):.4g}", *alarms])
    print()
    show_table(["Label", "Counts as", "Samples", "Median error", *["Alarms"] * bool(result.alarms)], rows)


def _show_errors(result: RegressionEvaluation) -> None:
    print(f"Samples: {len(result.files):,}")
    print(f"Mean absolute error (MAE): {result.mae:.4g}")
    print(f"Root mean square error (RMSE): {result.rmse:.4g}")
    print(f"Largest error: {result.max_error:.4g}")
    if result.r2 is not None:
        print(f"R squared: {result.r2:.4f}")


def _show_accuracy(result: Evaluation) -> None:
    print(f"Accuracy: {result.accuracy:.1%} ({np.trace(result.confusion):,} of {len(result.expected):,})\n")
    classes = list(range(len(result.labels)))
    if len(classes) > _MOST_CLASSES:
        classes = np.flatnonzero(result.confusion.sum(axis=0) + result.confusion.sum(axis=1)).tolist()
    if len(classes) <= _MOST_CLASSES:
        _show_matrix(result, classes)
    else:
        _show_confusions(result)


def _show_matrix(result: Evaluation, classes: list[int]) -> None:
    print("Confusion matrix: a row for each true label, a column for each predicted one.")
    rows = []
    for index in classes:
        counts = result.confusion[index]
        recall = f"{counts[index] / counts.sum():7.1%}" if counts.any() else ""
        rows.append([result.labels[index], *counts[classes].tolist(), recall])
    show_table(["", *(printable(result.labels[index]) for index in classes), " Recall"], rows)


def _show_confusions(result: Evaluation) -> None:
    mistakes = Counter(pair for pair in zip(result.expected, result.predicted, strict=True) if pair[0] != pair[1])
    if mistakes:
        print("The confusion matrix is too large to show. Its commonest mistakes:")
        rows = [[count, *pair] for pair, count in mistakes.most_common(_MOST_CONFUSIONS)]
        show_table(["Samples", "True", "Predicted"], rows)
