"""Running on the host the quantised layers that read only constants, such as a recurrent layer on its first state."""

from __future__ import annotations

from ..graph import Graph
from ..graph.operands import present
from ..ops.registry import is_weighted
from .observation import Evaluate, observe
from .simplify import simplify
from .simplify.copying import copy_graph


def fold_constant_layers(graph: Graph, evaluate: Evaluate) -> Graph:
    """`graph` is simplified and can run. It is returned itself if there is no such layer."""
    folded = copy_graph(graph)
    layers = [
        op
        for op in folded.operators
        if is_weighted(op)
        and all(tensor.is_constant for tensor in present(op))
        and not (op.output.is_variable or op.output in folded.outputs)
        and 0 < op.output.byte_size <= op["weights"].byte_size
    ]
    if not layers:
        return graph
    for tensor, values in observe(Graph([], [], layers), [op.output for op in layers], [], evaluate).items():
        tensor.data = values[0]
    folded.operators = [op for op in folded.operators if not (is_weighted(op) and op.output.is_constant)]
    return simplify(folded)
