"""The Flex operators that Keras's layers need and that we have: tensor lists, in loops, and 3-D pools."""

from __future__ import annotations

import struct
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from ...graph import Operator, Tensor
from ...graph.limits import Allowance, Damaged
from ...graph.operands import integer, present
from ..graphdef.importers import IMPORTERS
from ..graphdef.messages import parse, text
from ..graphdef.nodes import Node
from ..translate.expander import Expander, defer
from ..translate.movement import fill, gather, part_count
from ..translate.registry import Registry

# A list is a tensor with its items along the first axis. Until its first item is set, it has the shape (length, 0).
_LISTS = Registry()
_POOLS = ("MaxPool3D", "AvgPool3D")


def defer_flex(op: Operator, encoded: memoryview) -> Operator:
    """Any other operator is returned as it is."""
    kind = op.kind.removeprefix("Flex")
    if kind == op.kind or not (kind in _LISTS or kind in _POOLS) or not op.outputs:
        return op
    name = op.output.name
    node = Node(name, kind, _attributes(op, encoded) if kind in _POOLS else {}, Allowance(0, "constants"))
    importers = IMPORTERS if kind in _POOLS else _LISTS
    return defer(op.kind, name, present(op), op.outputs, lambda e, inputs: importers.apply(e, node, inputs))


def _attributes(op: Operator, encoded: memoryview) -> dict[str, Any]:
    """The options are a FlexBuffer of two strings, of which the second is TensorFlow's node."""
    try:
        node = flexbuffers.GetRoot(bytes(encoded)).AsVector[1].AsStringBytes
    except (ArithmeticError, LookupError, TypeError, ValueError, struct.error):
        raise Damaged(f"the options of {op.label} hold no TensorFlow node") from None
    return {text(entry.name): entry.value for entry in parse("Node", node).attributes}


@_LISTS.register("TensorListReserve")
def _reserve(e: Expander, node: Node, item_shape: Tensor, length: Tensor) -> Tensor:
    return e.constant(np.zeros((part_count(integer(length)), 0), np.float32))


@_LISTS.register("TensorListFromTensor", "TensorListStack")
def _whole(e: Expander, node: Node, items: Tensor, item_shape: Tensor) -> Tensor:
    return items


@_LISTS.register("TensorListLength", ranks="1+")
def _length(e: Expander, node: Node, items: Tensor) -> Tensor:
    return e.constant(items.shape[0], np.int32)


@_LISTS.register("TensorListGetItem")
def _read(e: Expander, node: Node, items: Tensor, index: Tensor, item_shape: Tensor) -> Tensor:
    return gather(e, items, e.reshape(index, ()), 0)


@_LISTS.register("TensorListSetItem", ranks="1+")
def _write(e: Expander, node: Node, items: Tensor, index: Tensor, item: Tensor) -> Tensor:
    if not items.size:
        items = fill(e, (items.shape[0], *item.shape), e.constant(0, item.dtype))
    start = e.concatenate([e.reshape(index, (1,)), e.constant([0] * len(item.shape), index.dtype)], 0)
    return e.move("DYNAMIC_UPDATE_SLICE", items, e.reshape(item, (1, *items.shape[1:])), start)
