"""Dropping the operators that nothing needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

from ...graph import Graph, Operator, Tensor
from ...graph.operands import present
from ...ops.state import variable_name


def prune(graph: Graph, keep_all_state: bool = True) -> None:
    """Keep what the outputs need, now or in a later inference through state.

    With `keep_all_state`, updates of state stay even if no output reads that state.
    """
    producers = graph.producers()
    state = {op: _state_used(op, producers) for op in graph.operators}
    writers: dict[Hashable, list[Operator]] = defaultdict(list)
    for op in filter(_may_write_state, graph.operators):
        for variable in state[op]:
            writers[variable].append(op)

    pending = [producers[tensor] for tensor in graph.outputs if tensor in producers]
    pending += [op for tensor in graph.outputs for op in writers.pop(tensor, [])]
    if keep_all_state:
        pending += filter(_may_write_state, graph.operators)
    needed = set()
    while pending:
        op = pending.pop()
        if op not in needed:
            needed.add(op)
            pending += [producers[tensor] for tensor in present(op) if tensor in producers]
            if op.kind != "CALL_ONCE":  # it runs before any update
                pending += [writer for variable in state[op] for writer in writers.pop(variable, [])]
    graph.operators = [op for op in graph.operators if op in needed]


def prune_all(model: Graph) -> None:
    for graph in model.walk():
        prune(graph)


def _may_write_state(op: Operator) -> bool:
    """An operator without outputs, such as ASSIGN_VARIABLE, exists only for its effect."""
    inner = (inner for subgraph in op.subgraphs for inner in subgraph.operators)
    has_variable = any(tensor.is_variable for tensor in (*present(op), *op.outputs))
    return not op.outputs or has_variable or any(map(_may_write_state, inner))


def _state_used(op: Operator, producers: dict[Tensor, Operator]) -> set[Hashable]:
    """Variable tensors, and the names of resource variables."""
    inner = [inner for subgraph in op.subgraphs for graph in subgraph.walk() for inner in graph.operators]
    sources = [producers[tensor] for tensor in present(op) if tensor in producers]
    names = {variable_name(handle) for handle in (*inner, *sources) if handle.kind == "VAR_HANDLE"}
    return {*names, *(tensor for tensor in (*present(op), *op.outputs) if tensor.is_variable)}
