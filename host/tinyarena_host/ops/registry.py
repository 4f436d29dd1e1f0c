"""Which function lowers which operator, for which element types."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from ..graph import Operator
from ..graph.errors import Unsupported

if TYPE_CHECKING:
    from ..program.builder import Builder

Lower = Callable[["Builder", Operator], None]

ALL_TYPES = "int8 uint8 int16 int32 uint32 int64 float32 bool"
_ACCELERATORS = {"ethos-u": "an Ethos-U, by Vela", "edgetpu-custom-op": "an Edge TPU", "DISPATCH_OP": "an NPU"}


@dataclass(frozen=True)
class Lowering:
    function: Lower
    types: tuple[str, ...]  # empty for an operator that has no element type
    typed_by: int
    note: str


_lowerings: dict[str, list[Lowering]] = {}


def lowers(*kinds: str, types: str = "", typed_by: int = 0, note: str = "") -> Callable[[Lower], Lower]:
    """Register a function for operators whose input `typed_by` has one of the space-separated `types`.

    `note` goes into the docs' operator table: a limit, or where we follow another runtime than TFLM.
    """

    def register(function: Lower) -> Lower:
        for kind in kinds:
            _lowerings.setdefault(kind, []).append(Lowering(function, tuple(types.split()), typed_by, note))
        return function

    return register


@cache
def lowerings() -> dict[str, list[Lowering]]:
    """Every file in this folder registers itself, so that a new operator touches no other file."""
    package = importlib.import_module(".", __package__)
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return _lowerings


def find_lowering(op: Operator) -> Lower:
    candidates = lowerings().get(op.kind)
    if not candidates:
        raise _unknown_operator(op)
    for candidate in candidates:
        if not candidate.types or op.input(candidate.typed_by).dtype.name in candidate.types:
            return candidate.function
    known = ", ".join(name for candidate in candidates for name in candidate.types)
    found = op.input(candidates[0].typed_by).dtype.name
    raise Unsupported(f"it runs on {known}, not on {found}", "Export the model with one of those types")


def _unknown_operator(op: Operator) -> Unsupported:
    cut = "cut the graph with --to-tensor or --from-tensor, and do that part in your own code"
    if op.kind in _ACCELERATORS:
        return Unsupported(
            f"it is code compiled for {_ACCELERATORS[op.kind]}", "Use the model from before that compiler ran"
        )
    if op.kind.startswith("Flex"):
        return Unsupported(
            "it is a Flex operator, which needs all of TensorFlow",
            f"Export without tf.lite.OpsSet.SELECT_TF_OPS and with a fixed batch size, or {cut}",
        )
    if not op.kind.isupper():
        return Unsupported(
            "it is a custom or foreign operator that tinyarena lacks",
            f"Export with converter.allow_custom_ops = False and built-in layers only, or {cut}",
        )
    return Unsupported("this operator is not supported", f"Replace the layer that made it, or {cut}")
