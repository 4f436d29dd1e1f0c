"""The operator by which `--stateless` marks a graph, so that the mark travels with it through every pass."""

from __future__ import annotations

from ..graph import Operator
from ..program.builder import Builder
from .registry import define, lowers

define("TinyarenaReset", operands="", results=0, export=lambda op: [])


@lowers("TinyarenaReset")
def lower_reset(builder: Builder, op: Operator) -> None:
    builder.shared["resets each time"] = True
