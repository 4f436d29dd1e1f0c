"""Quantises a detector that joins boxes in pixels to scores of 0 to 1. On one scale, the scores would round away."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...graph import Array, Graph, Operator, Tensor
from ...graph.operands import present
from ...ops.int8.grids import is_float
from ...ops.registry import is_weighted
from ..observation import Evaluate, observe
from . import quantise

_LARGEST_FRACTION = 2


def quantise_detector(graph: Graph, samples: list[Array], evaluate: Evaluate) -> Graph:
    """Such a join, and all that follows it, stays float."""
    tail = _float_tail(graph, samples, evaluate)
    if not tail:
        return quantise(graph, samples, evaluate)
    made = {tensor for op in tail for tensor in op.outputs}
    read = [*(tensor for op in tail for tensor in present(op)), *graph.outputs]
    ends = [tensor for tensor in dict.fromkeys(read) if tensor not in made and not tensor.is_constant]
    head = replace(graph, outputs=ends, operators=[op for op in graph.operators if op not in tail])
    head = quantise(head, samples, evaluate)
    aliases, conversions = dict(zip(ends, head.outputs, strict=True)), []
    for old, new in aliases.items():
        if is_float(old) and not is_float(new):
            aliases[old] = Tensor(f"{old.name}/float", old.dtype, old.shape)
            conversions.append(Operator("DEQUANTIZE", [new], [aliases[old]]))
    return replace(
        head,
        operators=[*head.operators, *conversions, *(op.rewired(aliases) for op in tail)],
        outputs=[aliases.get(tensor, tensor) for tensor in graph.outputs],
        notes=[*head.notes, "The output stays float, since int8 cannot hold both its boxes in pixels and its scores."],
    )


def _float_tail(graph: Graph, samples: list[Array], evaluate: Evaluate) -> list[Operator]:
    before_layers: set[Tensor] = set()
    for op in reversed(graph.operators):
        if is_weighted(op) or op.subgraphs or not op.outputs or before_layers.intersection(op.outputs):
            before_layers.update(present(op), op.outputs)
    decoding = [op for op in graph.operators if op.outputs and before_layers.isdisjoint(op.outputs)]
    scored = _with_followers([op for op in decoding if op.kind == "LOGISTIC"], decoding)
    joins = [op for op in scored if op.kind == "CONCATENATION" and is_float(op.output)]
    if not joins:
        return []
    seen = observe(graph, [op.output for op in joins], [values[:1] for values in samples], evaluate)
    return _with_followers([op for op in joins if np.abs(seen[op.output]).max() > _LARGEST_FRACTION], decoding)


def _with_followers(first: list[Operator], operators: list[Operator]) -> list[Operator]:
    found, made = [], set[Tensor]()
    for op in operators:
        if op in first or made.intersection(present(op)):
            found.append(op)
            made.update(op.outputs)
    return found
