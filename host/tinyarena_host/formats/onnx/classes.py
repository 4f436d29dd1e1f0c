"""A classifier's class names become the model's labels. Where they are strings, their numbers stand for them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...graph.errors import Unsupported
from ...graph.limits import MOST_LABEL_BYTES, check_limit
from ..flatbuffer import printable
from ..labels import are_numbers
from .nodes import Body, Node
from .tensors import as_constant

_STRINGS = "classlabels_strings"
_NUMBERS = {"TreeEnsembleClassifier": "classlabels_int64s", "ZipMap": "classlabels_int64s"}
_NUMBERS |= {"LinearClassifier": "classlabels_ints", "SVMClassifier": "classlabels_ints"}
_PASS_ON = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Gather", "ArrayFeatureExtractor", "Concat")
_CAST_TO_STRING = {"to": 8}


def number_classes(body: Body) -> list[str]:
    """The labels. Changes the nodes and constants that hold them as strings."""
    names = next(_class_lists(body), [])
    check_limit(sum(len(str(name)) + 1 for name in names), MOST_LABEL_BYTES, "bytes of labels")
    if names and isinstance(names[0], str):
        numbers = map(int, names) if are_numbers(names) else range(len(names))
        _replace_strings(body, dict(zip(names, numbers, strict=True)))
    machine = next((node for node in reversed(body.nodes) if node.kind == "SVMClassifier"), None)
    is_by_pairs = machine and not machine.attributes.get("prob_a") and len(names) == 3
    if machine and is_by_pairs and _copies(body, machine.outputs[1:]) & set(body.outputs):
        cause = "its three scores are for pairs of classes, and would be taken for the classes' own"
        machine.refusal = Unsupported(cause, "Train it with decision_function_shape='ovr'")
    return [printable(str(name)) for name in names]


def _copies(body: Body, names: list[str]) -> set[str]:
    found = set(names)
    for node in body.nodes:
        if node.kind in ("Identity", "Cast", "ZipMap") and found.intersection(node.inputs):
            found.update(node.outputs)
    return found


def _class_lists(body: Body) -> Iterator[list[Any]]:
    """The last first, since an ensemble's members have classes of their own."""
    scores = {name for node in body.nodes if node.kind == "ArgMax" for name in node.outputs}
    for node in reversed(body.nodes):
        if node.kind in _NUMBERS:
            names = node.attributes.get(_STRINGS) or node.attributes.get(_NUMBERS[node.kind])
            yield from [names] if isinstance(names, list) else []
        elif node.kind == "ArrayFeatureExtractor" and scores.intersection(node.inputs[1:]):
            table = body.constants.get(node.inputs[0])
            yield from [table.data.ravel().tolist()] if table and table.data is not None else []


def _replace_strings(body: Body, numbers: dict[str, int]) -> None:
    numbered = set()
    for name, constant in body.constants.items():
        if constant.data is not None and constant.dtype.hasobject and numbers.keys() >= set(constant.data.flat):
            values = np.array([numbers[each] for each in constant.data.flat], np.int64)
            body.constants[name] = as_constant(name, values.reshape(constant.shape))
            numbered.add(name)
    for node in body.nodes:
        own = node.attributes.get(_STRINGS)
        if node.kind in _NUMBERS and isinstance(own, list) and own and numbers.keys() >= set(own):
            node.attributes[_NUMBERS[node.kind]] = [numbers[each] for each in node.attributes.pop(_STRINGS)]
            numbered.update(node.outputs[:1] if node.kind != "ZipMap" and any(node.outputs[:1]) else [])
        elif numbered.intersection(node.reads):
            _pass_on(node)
            numbered.update(filter(None, node.outputs))


def _pass_on(node: Node) -> None:
    if node.kind == "Cast" and str(node.attributes) == str(_CAST_TO_STRING):
        node.kind, node.attributes = "Identity", {}
    if node.kind not in _PASS_ON:
        node.refusal = Unsupported("it computes with class names, which are strings", "Train with numbered classes")
