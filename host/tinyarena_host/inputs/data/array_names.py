"""Tells by their names which arrays of an .npz file are the inputs, and which the labels."""

from __future__ import annotations

import re
from dataclasses import dataclass

from ...graph.errors import TinyArenaError
from .parts import PARTS, choose_part
from .sources import Source

_PART = "|".join(sorted(PARTS, key=len, reverse=True))
_WITH_PART = re.compile(rf"(?P<a>{_PART})[ _-]?(?P<b>.+)|(?P<d>.+?)[ _-]?(?P<c>{_PART})")
_LABELS = ("labels", "label", "y", "targets", "target")
_INPUTS = ("x", "data", "images", "features", "inputs")
_CLASS_NAMES = ("label_names", "class_names", "target_names", "classes")
_COLUMNS = "columns"


@dataclass(frozen=True)
class ArrayNames:
    inputs: list[str]
    labels: str | None
    class_names: str | None
    columns: str | None


def name_arrays(keys: list[str], tensors: list[str], part: str, path: Source, notes: list[str]) -> ArrayNames:
    """`tensors` are the names of the model's inputs."""
    keys = [key for key in keys if not re.fullmatch(r"out\d+", key)]
    roles = _roles(keys, tensors, part, path, notes)
    labels, class_names, columns = (
        next((key for role in wanted for key in roles if roles[key] == role), None)
        for wanted in (_LABELS, _CLASS_NAMES, [_COLUMNS])
    )
    rest = [key for key in roles if key not in (labels, class_names, columns)]
    numbered = [f"in{index}" for index in range(len(tensors))]
    found = {roles[key]: key for key in rest if re.fullmatch(r"in\d+", roles[key])}
    usual = [key for key in rest if roles[key] in _INPUTS]
    if found.keys() == set(numbered):
        inputs = [found[role] for role in numbered]
    elif not found and len(set(tensors)) == len(tensors) and set(tensors) <= set(keys):
        inputs = tensors
    elif not found and len(tensors) == 1 and len(usual or rest) == 1:
        inputs = usual or rest
    elif rest == ["arr_0", "arr_1"] and len(tensors) == 1 and labels is None:
        notes.append(f"{path}: arr_0 was taken for the inputs, and arr_1 for their labels.")
        inputs, labels = rest[:1], rest[1]
    else:
        raise TinyArenaError(
            f"{path} holds {', '.join(rest) or 'no inputs'}, but the model takes {', '.join(numbered)}. "
            "Save one array for each input under those names, with a leading sample axis."
        )
    return ArrayNames(inputs, None if labels in inputs else labels, class_names, columns)


def _roles(keys: list[str], tensors: list[str], wanted: str, path: Source, notes: list[str]) -> dict[str, str]:
    """Each name in lower case and without its part, as x for X_train. The arrays of the other parts are left out."""
    matches = {key: match for key in keys if (match := _WITH_PART.fullmatch(key.lower()))}
    parts = {key: PARTS[match["a"] or match["c"]] for key, match in matches.items()}
    roles = {key: match["b"] or match["d"] for key, match in matches.items()}
    whole = {key: key.lower() for key in keys if key not in matches}
    with_inputs = {parts[key] for key in matches if roles[key] not in _LABELS}
    if not with_inputs or set(tensors) <= set(keys) or {"in0", *_INPUTS} & set(whole.values()):
        return {key: key.lower() for key in keys}
    part = choose_part(with_inputs, wanted, path, notes)
    shared = {key: role for key, role in whole.items() if role in (*_CLASS_NAMES, _COLUMNS)}
    return {key: roles[key] for key in matches if parts[key] == part} | shared
