"""`tinyarena eval`."""

from __future__ import annotations

import argparse
import json
from collections import Counter

import numpy as np

from ..api.eval import AccuracyTooLow, Evaluation, eval
from ..inputs.declaring import SHARE
from .common import printable, show_notes
from .options import add_model_arguments, argument_type
from .running import add_running_arguments, running_keywords, sample_progress
from .tables import show_table

HELP = "measure a classifier's accuracy on labelled data"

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
    show = _show_json if arguments.json else _show_accuracy
    try:
        with sample_progress() as progress:
            result = eval(arguments.model, arguments.dataset, progress=progress, **keywords)
    except AccuracyTooLow as failure:
        show(failure.evaluation)
        raise
    show(result)


def _show_json(result: Evaluation) -> None:
    print(json.dumps(vars(result), indent=2, default=np.ndarray.tolist))


def _show_accuracy(result: Evaluation) -> None:
    show_notes(result.notes)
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
