"""A node of the file, with its attributes and its tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...graph.limits import Damaged
from ..flatbuffer import Table, pick
from .primitives import KINDS, read_attributes
from .tensors import NCHW, Stored

_NAME, _PRIMITIVE, _INPUTS, _OUTPUTS = 0, 2, 3, 4


@dataclass(eq=False)
class Node:
    name: str
    kind: str
    attributes: dict[str, Any]
    inputs: list[Stored]
    outputs: list[Stored]

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    @property
    def is_channels_first(self) -> bool:
        """NCHW is also the default of each format field, so it counts only where they all say so."""
        formats = (self.attributes.get("format", NCHW), self.inputs[0].format, self.outputs[0].format)
        return all(layout == NCHW for layout in formats)


def read_node(table: Table, tensors: list[Stored]) -> Node:
    name, primitive = table.string(_NAME), table.table(_PRIMITIVE)
    fields = primitive.table(1) if primitive else None
    if primitive is None or fields is None:
        raise Damaged(f"the node '{name}' has no operator")
    code = primitive.scalar(0, "B")
    kind = KINDS.get(code, f"Primitive{code}")
    inputs, outputs = (
        [pick(tensors, at, "tensor") for at in table.integers(slot, "I")] for slot in (_INPUTS, _OUTPUTS)
    )
    return Node(name or kind, kind, read_attributes(kind, fields), inputs, outputs)
