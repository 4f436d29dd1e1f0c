"""Reads a model's first output as a choice among classes, and matches a data set's labels to those classes."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from ...compiler.build import Build
from ...formats.labels import are_numbers
from ...graph import Array, Graph
from ...graph.errors import TinyArenaError
from ..data.labels import find_label
from ..data.samples import Label
from .options import stored_options
from .tasks import task_of

_MOST_LISTED = 12
_CLASS_NUMBER = re.compile(r"(\d{1,6})(?:[.,]0*)?", re.ASCII)
_DEFAULT_THRESHOLD = 0.5


def scores_place(graph: Graph, labels: list[str]) -> int:
    """Which output has the scores, as in `top`: scikit-learn's classifiers give their class first."""
    return int(gives_class(graph) and len(graph.outputs) > 1 and graph.outputs[1].size == len(labels) > 1)


def gives_class(graph: Graph) -> bool:
    return any(x.size == 1 and x.dtype.kind == "i" and not x.quantisation for x in graph.outputs[:1])


@dataclass(frozen=True)
class Classes:
    count: int | None  # None if the model gives a class number itself, and has no labels
    names: list[str]  # may be empty
    threshold: float | None = None  # set if one score decides between classes 0 and 1
    is_numbered: bool = False  # the output is the class number
    is_detector: bool = False  # class 0 is everything but the one label
    place: int = 0  # of the output that decides

    @classmethod
    def of(cls, build: Build) -> Classes | None:
        return None if task_of(build) else cls.by_shape(build)

    @classmethod
    def by_shape(cls, build: Build) -> Classes | None:
        """None unless the first output is one row of scores, one score, or one class number."""
        place = scores_place(build.graph, build.labels)
        output = build.graph.outputs[place]
        if output.size not in (1, *output.shape) or output.size == 0:
            return None
        names = build.labels
        if output.size > 1:
            names = [names[index % len(names)] for index in range(output.size)] if names else []
            return cls(output.size, names, place=place)
        if output.dtype.kind in "iu" and not output.scale:
            return cls(len(names) or None, names, is_numbered=True)
        given = stored_options(build).threshold
        threshold = _DEFAULT_THRESHOLD if given is None else given
        if len(names) == 1:
            return cls(2, [f"not {names[0]}", names[0]], threshold, is_detector=True)
        return cls(2, names, threshold)

    def choose(self, scores: Array) -> Array:
        """The class of each sample, from the output's real values. The first of equal scores wins, as in `top`."""
        rows = scores.reshape(len(scores), -1)
        if self.threshold is not None:
            return np.asarray(rows[:, 0] > self.threshold, np.int64)
        return np.asarray(rows[:, 0] if self.is_numbered else rows.argmax(axis=1), np.int64)

    def name(self, index: int) -> str:
        return self.names[index] if 0 <= index < len(self.names) else str(index)


def match_labels(labels: list[Label], classes: Classes, notes: list[str]) -> tuple[Array, Classes]:
    """The class of each label; and the classes, with the data's names if the model had none."""
    distinct = list(dict.fromkeys(labels))
    by_name = {label: _find_name(_as_name(label) if classes.place else label, classes.names) for label in distinct}
    by_number = {label: _find_number(label, classes.count) for label in distinct}
    found = next((table for table in (by_name, by_number) if None not in table.values()), None)
    if classes.place and found is not by_name and are_numbers(classes.names):
        raise _unknown_labels(distinct, by_name, by_name, classes)
    if found is None and classes.is_detector and 1 in by_name.values():
        found = {label: index or 0 for label, index in by_name.items()}
    if found is None and not classes.names and len(distinct) == classes.count and _has_words(distinct):
        ordered = sorted(distinct, key=str)
        found = {label: index for index, label in enumerate(ordered)}
        classes = Classes(classes.count, [str(label) for label in ordered], classes.threshold)
        notes.append(
            "The model has no labels, so its classes were taken to be the data's, in alphabetical order as Keras and "
            "PyTorch number them. If that is wrong, give --labels."
        )
    if found is None:
        raise _unknown_labels(distinct, by_name, by_number, classes)
    return np.array([found[label] for label in labels], np.int64), classes


def are_classes(labels: list[Label], classes: Classes) -> bool:
    try:
        match_labels(labels, classes, [])
    except TinyArenaError:
        return False
    return True


def _has_words(labels: list[Label]) -> bool:
    return any(_find_number(label, None) is None for label in labels) and all(isinstance(x, str) for x in labels)


def _as_name(label: Label) -> str:
    """scikit-learn's classes may be any numbers, so 7 or 7.0 is the class named 7, wherever that stands."""
    return re.sub(r"^(-?[0-9]+)[.,]0*$", r"\1", str(label))


def _find_name(label: Label, names: list[str]) -> int | None:
    name = find_label(label, names) if isinstance(label, str) else None
    return None if name is None else names.index(name)


def _find_number(label: Label, count: int | None) -> int | None:
    number = _CLASS_NUMBER.fullmatch(str(label))
    return int(number[1]) if number and (count is None or int(number[1]) < count) else None


def _unknown_labels(
    labels: list[Label], by_name: dict[Label, int | None], by_number: dict[Label, int | None], classes: Classes
) -> TinyArenaError:
    table = by_name if classes.names and _has_words(labels) else by_number
    unknown = _listed([f"'{label}'" for label in labels if table[label] is None])
    if classes.names:
        known = _listed(classes.names[1:] if classes.is_detector else classes.names)
        return TinyArenaError(
            f"the data has labels that the model lacks: {unknown}. Its labels are {known}. "
            "Rename or remove those samples, or correct --labels."
        )
    numbers = f"0 to {classes.count - 1}" if classes.count else "from 0"
    return TinyArenaError(
        f"the data has labels that are none of the model's class numbers, {numbers}: {unknown}. "
        "Name the classes with --labels FILE, one a line in the model's order."
    )


def _listed(names: list[str]) -> str:
    return ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
