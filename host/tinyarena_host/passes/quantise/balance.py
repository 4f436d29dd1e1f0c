"""Splits a dense layer that reads a concatenation of very unequal parts.

A recurrent cell may join features in the hundreds to a state within ±1. On one scale, the state would round to nothing.
A dense layer for each part, and their sum, lets each keep its own scale.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...graph import Graph, Operator, Tensor
from ...graph.operands import present, values_of
from ...ops.int8.grids import Range, is_float
from ..simplify.prune import prune

_MOST_RATIO = 4  # two of a part's eight bits
_MOST_PARTS = 4

_Columns = dict[tuple[Tensor, int, int], Tensor]


def separate_unequal_inputs(graph: Graph, ranges: Mapping[Tensor, Range]) -> Graph | None:
    """The graph with such layers split, or None if it has none."""
    joins = {op.output: op for op in graph.operators if op.kind == "CONCATENATION"}
    layers = {op: joins[op.source] for op in graph.operators if _is_plain_dense(op) and op.source in joins}
    # Layers that share weights are split alike, so that they go on sharing them.
    unequal = {op["weights"] for op, join in layers.items() if _is_unequal(join, ranges)}
    columns: _Columns = {}
    operators: list[Operator] = []
    for op in graph.operators:
        if op in layers and op["weights"] in unequal and _joins_features(layers[op]):
            operators += _split(op, present(layers[op]), columns)
        else:
            inner = [separate_unequal_inputs(subgraph, ranges) for subgraph in op.subgraphs]
            changed = [new or old for new, old in zip(inner, op.subgraphs, strict=True)]
            operators.append(replace(op, subgraphs=changed) if any(inner) else op)
    if operators == graph.operators:
        return None
    balanced = replace(graph, operators=operators)
    prune(balanced)
    return balanced


def _is_plain_dense(op: Operator) -> bool:
    if op.kind != "FULLY_CONNECTED" or not is_float(op.source):
        return False
    return op["weights"].is_constant and op.source.shape[-1:] == op["weights"].shape[1:]


def _joins_features(join: Operator) -> bool:
    is_last_axis = join.options["axis"] in (-1, len(join.output.shape) - 1)
    return is_last_axis and join.activation == "NONE" and 2 <= len(join.inputs) <= _MOST_PARTS


def _is_unequal(join: Operator, ranges: Mapping[Tensor, Range]) -> bool:
    spans = [ranges[part].span for part in join.inputs if part and part in ranges and ranges[part].span]
    return _joins_features(join) and bool(spans) and max(spans) > _MOST_RATIO * min(spans)


def _split(dense: Operator, parts: list[Tensor], columns: _Columns) -> list[Operator]:
    weights, output = dense["weights"], dense.output
    operators: list[Operator] = []
    total, start = None, 0
    for index, part in enumerate(parts):
        end = start + part.shape[-1]
        data = np.ascontiguousarray(values_of(weights)[:, start:end])
        own = columns.setdefault((weights, start, end), replace(weights, shape=data.shape, data=data))
        product = replace(output, name=f"{output.name}/part_{index}")
        inputs = [part, own, None if total else dense.optional("bias")]
        operators.append(Operator(dense.kind, inputs, [product], dense.options | {"fused_activation_function": "NONE"}))
        if total:
            is_last = index == len(parts) - 1
            activation = dense.activation if is_last else "NONE"
            summed = output if is_last else replace(output, name=f"{output.name}/sum_{index}")
            operators.append(Operator("ADD", [total, product], [summed], {"fused_activation_function": activation}))
        total, start = operators[-1].output, end
    return operators
