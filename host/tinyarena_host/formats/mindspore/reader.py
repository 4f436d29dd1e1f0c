"""A MindSpore Lite file becomes a graph of deferred operators, since its shapes may be open or absent."""

from __future__ import annotations

import re
from functools import partial

from ...graph import Graph, Operator, Tensor
from ...graph.errors import Problem, TinyArenaError
from ...graph.limits import MOST_CONSTANT_BYTES, MOST_OPERATORS, MOST_TENSORS, Allowance, Damaged, check_limit
from ..flatbuffer import Table, identifier, pick, root_table
from ..translate.expander import defer
from .control import Subgraph, unroll
from .nodes import Node, read_node
from .tensors import Stored
from .translation import CONTROL_FLOW, refusal_of, translate

_VERSION, _INPUTS, _OUTPUTS, _NODES, _TENSORS, _SUBGRAPHS, _OBFUSCATED = 1, 3, 4, 6, 7, 8, 9
_SUBGRAPH_INPUTS, _SUBGRAPH_OUTPUTS, _SUBGRAPH_NODES = 1, 2, 3
_PRODUCT = "MindSpore Lite"
_OLD_RELEASE = re.compile(rf"{_PRODUCT} (0\.|1\.[01]\.)")


def looks_like_mindspore(data: bytes) -> bool:
    """Old files have no identifier, so for them the structure must tell."""
    if identifier(data) in (b"MSL1", b"MSL2"):
        return True
    try:
        root = root_table(data)
        version = root.string(_VERSION)
        has_parts = all(0 < root.length(slot) <= MOST_TENSORS for slot in (_INPUTS, _OUTPUTS, _NODES, _TENSORS))
        is_named = version.startswith(_PRODUCT)
        return has_parts and (is_named or not version and all(node.table(2) for node in root.tables(_NODES)))
    except Damaged:
        return False


def read_mindspore(data: bytes) -> Graph:
    root = root_table(data)
    _check_generation(data, root)
    check_limit(root.length(_TENSORS), MOST_TENSORS, "tensors")
    check_limit(root.length(_NODES), MOST_OPERATORS, "operators")
    allowance = Allowance(MOST_CONSTANT_BYTES, "bytes of constants")
    tensors = [Stored(table, index, allowance) for index, table in enumerate(root.tables(_TENSORS))]
    nodes = [read_node(table, tensors) for table in root.tables(_NODES)]

    def listed(table: Table, slot: int) -> list[Stored]:
        return [pick(tensors, index, "tensor") for index in table.integers(slot, "I")]

    subgraphs = [
        Subgraph(
            listed(table, _SUBGRAPH_INPUTS),
            listed(table, _SUBGRAPH_OUTPUTS),
            [pick(nodes, index, "node") for index in table.integers(_SUBGRAPH_NODES, "I")],
        )
        for table in root.tables(_SUBGRAPHS)
    ]
    first = subgraphs[0] if subgraphs else Subgraph([], [], nodes)
    whole = Subgraph(listed(root, _INPUTS) or first.inputs, listed(root, _OUTPUTS) or first.outputs, nodes)
    for stored in {stored for node in nodes for stored in node.inputs if stored.has_data and not stored.refusal()}:
        _ = stored.values  # so that a damaged constant is reported now
    if any(node.kind in CONTROL_FLOW for node in nodes) and subgraphs:
        return _with_control_flow(whole, subgraphs)
    return _straight(whole)


def _check_generation(data: bytes, root: Table) -> None:
    version = root.string(_VERSION)
    is_unmarked_old = _OLD_RELEASE.match(version) or not (version or root.length(_SUBGRAPHS))
    if identifier(data) == b"MSL1" or (identifier(data) != b"MSL2" and is_unmarked_old):
        raise TinyArenaError(
            f"this model is from {version or _PRODUCT + ' 1.1 or older'}, which numbered its operators differently. "
            f"Convert it again with {_PRODUCT} 1.2 or later."
        )
    if root.scalar(_OBFUSCATED, "?"):
        raise TinyArenaError(f"this {_PRODUCT} model is obfuscated. Convert it again without obfuscation.")


def _straight(model: Subgraph) -> Graph:
    made = {stored: stored.declared() for stored in model.inputs if not stored.has_data}
    graph = Graph(list(made.values()), [], [])

    def tensor(stored: Stored) -> Tensor:
        if stored not in made:
            raise Damaged(f"tensor '{stored.name}' is read before it has a value")
        return made[stored]

    for node in model.nodes:
        inputs = [tensor(stored) for stored in node.inputs if not stored.has_data]
        made.update((stored, stored.declared()) for stored in node.outputs)
        op = defer(node.kind, node.name, inputs, [made[stored] for stored in node.outputs], partial(translate, node))
        graph.operators.append(op)
        graph.problems += _problems(op, node)
    graph.outputs = [tensor(stored) for stored in model.outputs]
    return graph


def _with_control_flow(model: Subgraph, subgraphs: list[Subgraph]) -> Graph:
    subgraphs[0].inputs = model.inputs
    inputs, outputs = [stored.declared() for stored in model.inputs], [stored.declared() for stored in model.outputs]
    op = defer("Call", "main", inputs, outputs, partial(unroll, subgraphs, model.outputs))
    problems = [problem for node in model.nodes for problem in _problems(op, node, f"{node.kind} '{node.name}': ")]
    return Graph(inputs, outputs, [op], problems=problems)


def _problems(op: Operator, node: Node, prefix: str = "") -> list[Problem]:
    """Noted now, since a node is never translated if an earlier one hides its input's shape."""
    refusal = refusal_of(node)
    return [Problem(op.label, prefix + refusal.cause, refusal.remedy)] if refusal else []
