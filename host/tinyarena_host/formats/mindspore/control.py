"""Unrolls a model with loops. Its subgraphs call each other, and the last call of each is a jump."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from ...graph import Tensor
from ...graph.errors import Unsupported
from ...graph.limits import MOST_NESTING, MOST_OPERATORS, Damaged
from ...graph.operands import expect
from ..flatbuffer import pick
from ..translate.expander import Expander
from ..translate.recurrent import check_time_steps, varying_loop
from .nodes import Node
from .tensors import Stored
from .translation import CONTROL_FLOW, constant_of, translate


@dataclass(eq=False)
class Subgraph:
    inputs: list[Stored]
    outputs: list[Stored]
    nodes: list[Node]


_Value = TypeVar("_Value")


class _Known(dict[Stored, _Value]):
    def __missing__(self, stored: Stored) -> _Value:
        raise Damaged(f"tensor '{stored.name}' is read before it has a value")


class _Call(NamedTuple):
    subgraph: Subgraph
    arguments: list[Tensor]


def unroll(subgraphs: list[Subgraph], outputs: list[Stored], e: Expander, inputs: list[Tensor]) -> list[Tensor]:
    machine = _Machine(e, subgraphs)
    results = machine.run(_Call(subgraphs[0], inputs), depth=0)
    return [machine.values.get(stored) or pick(results, index, "result") for index, stored in enumerate(outputs)]


class _Machine:
    def __init__(self, expander: Expander, subgraphs: list[Subgraph]) -> None:
        self.values: _Known[Tensor] = _Known()
        self._calls: _Known[_Call] = _Known()
        self._expander = expander
        self._subgraphs = subgraphs
        self._nodes_run = 0

    def run(self, call: _Call, depth: int) -> list[Tensor]:
        visits: dict[Subgraph, int] = {}
        while True:
            subgraph = call.subgraph
            check_time_steps(visits.get(subgraph, 0))
            visits[subgraph] = visits.get(subgraph, 0) + 1
            self._nodes_run += len(subgraph.nodes)
            if depth > MOST_NESTING or self._nodes_run > MOST_OPERATORS:
                raise Unsupported(
                    f"its loops nest over {MOST_NESTING} deep, or unroll to over {MOST_OPERATORS:,} nodes",
                    "Use a smaller model or a shorter sequence",
                )
            expect(len(subgraph.inputs) == len(call.arguments), "a call and its subgraph differ in their inputs")
            self.values.update(zip(subgraph.inputs, call.arguments, strict=True))
            ends_in_jump = bool(subgraph.nodes) and subgraph.nodes[-1].kind == "Call"
            for node in subgraph.nodes[:-1] if ends_in_jump else subgraph.nodes:
                self._visit(node, depth)
            if not ends_in_jump:
                return [self.values[stored] for stored in subgraph.outputs]
            call = self._calls[pick(subgraph.nodes[-1].inputs, 0, "input")]

    def _visit(self, node: Node, depth: int) -> None:
        results: Sequence[Tensor]
        if node.kind not in CONTROL_FLOW:
            results = translate(node, self._expander, [self.values[x] for x in node.inputs if not x.has_data])
            self.values.update(zip(node.outputs, results, strict=False))
        elif node.kind == "Call":
            self.values.update(
                zip(node.outputs, self.run(self._calls[pick(node.inputs, 0, "input")], depth + 1), strict=False)
            )
        elif node.kind == "PartialFusion":
            arguments = [self._operand(node, place) for place in range(len(node.inputs))]
            self._calls[pick(node.outputs, 0, "output")] = _Call(
                pick(self._subgraphs, node["subgraph"], "subgraph"), arguments
            )
        else:
            condition = self._operand(node, 0).data
            if condition is None:
                raise varying_loop()
            self._calls[pick(node.outputs, 0, "output")] = self._calls[
                pick(node.inputs, 1 if condition.all() else 2, "input")
            ]

    def _operand(self, node: Node, place: int) -> Tensor:
        stored = pick(node.inputs, place, "input")
        return constant_of(node, place, in_integers=False) if stored.has_data else self.values[stored]
