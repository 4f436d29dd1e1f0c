"""Writes to a tensor list, as the TFLite converter spells them out in the loop of a Keras recurrent layer.

`list[i] = item` arrives as the concatenation of `list[:i]`, the item and `list[i + 1:]`. The two slices change their
sizes from round to round, so they can have no place in a fixed plan. One DYNAMIC_UPDATE_SLICE does the same.
"""

from __future__ import annotations

import numpy as np

from ...graph import Graph, Operator, Tensor
from ...graph.operands import new_constant

_Producers = dict[Tensor, Operator]


def fuse_list_writes(graph: Graph) -> None:
    producers = graph.producers()
    replaced: list[Tensor] = []
    for op in list(graph.operators):
        found = _list_and_index(op, producers)
        if found is None:
            continue
        whole, index = found
        replaced += [op.input(0), op.input(2)]
        zeros = new_constant([0] * (len(whole.shape) - 1), index.dtype)
        start = Tensor(f"{index.name}/start", index.dtype, (len(whole.shape),))
        update = Operator("DYNAMIC_UPDATE_SLICE", [whole, op.input(1), start], op.outputs)
        at = graph.operators.index(op)
        graph.operators[at : at + 1] = [Operator("CONCATENATION", [index, zeros], [start]), update]
    used = {*graph.outputs, *(tensor for op in graph.operators for tensor in op.inputs)}
    unused = [producers[tensor] for tensor in replaced if tensor not in used]
    graph.operators[:] = [op for op in graph.operators if op not in unused]


def _list_and_index(op: Operator, producers: _Producers) -> tuple[Tensor, Tensor] | None:
    """The list, and the index as a vector of one element, if the operator ends such a write."""
    if op.kind != "CONCATENATION" or op.options["axis"] != 0 or len(op.inputs) != 3 or None in op.inputs:
        return None
    before, after = (_made_by("SLICE", 3, op.input(index), producers) for index in (0, 2))
    if before is None or after is None or op.activation != "NONE":
        return None
    whole = before.source
    if after.source is not whole or op.input(1).shape[:1] != (1,):
        return None
    if not _is_all(before["start"], 0) or not _is_all(after["sizes"], -1):
        return None
    index = _leading_element(before["sizes"], -1, producers)
    following = _leading_element(after["start"], 0, producers)
    if index is None or following is None:
        return None
    increment = _made_by("ADD", 2, _before_reshaping(following, producers), producers)
    if increment is None or not _is_all(increment["right"], 1):
        return None
    is_next = _before_reshaping(increment["left"], producers) is _before_reshaping(index, producers)
    return (whole, index) if is_next else None


def _made_by(kind: str, operands: int, tensor: Tensor, producers: _Producers) -> Operator | None:
    op = producers.get(tensor)
    return op if op and op.kind == kind and len(op.inputs) == operands and None not in op.inputs else None


def _is_all(tensor: Tensor, value: int) -> bool:
    return tensor.is_constant and bool(np.all(tensor.data == value))


def _leading_element(vector: Tensor, rest: int, producers: _Producers) -> Tensor | None:
    """The first part of a vector whose other elements are all the constant `rest`."""
    op = _made_by("CONCATENATION", 2, vector, producers)
    return op.input(0) if op and op.input(0).shape == (1,) and _is_all(op.input(1), rest) else None


def _before_reshaping(tensor: Tensor, producers: _Producers) -> Tensor:
    op = _made_by("RESHAPE", 2, tensor, producers) or _made_by("EXPAND_DIMS", 2, tensor, producers)
    return op.input(0) if op else tensor
