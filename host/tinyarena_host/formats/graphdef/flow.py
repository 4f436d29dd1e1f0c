"""Follows the flow of values through a routine, and through the branches of TF1 conditions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ...graph import Tensor
from ...graph.limits import Damaged
from .nodes import Node, Port, Routine

Apply = Callable[[Node, list[Tensor]], Sequence[Tensor]]
_Branches = tuple[tuple[Tensor, bool], ...]  # each enclosing condition, and the side of it that we are on


class _Value(NamedTuple):
    tensor: Tensor
    branches: _Branches = ()


def follow(routine: Routine, arguments: Sequence[Tensor], apply: Apply) -> list[Tensor | None]:
    """The routine's results, where `apply` makes the outputs of an ordinary node.

    A Switch on a constant drops the other branch, and a result in that branch is None. A Switch on data keeps both,
    and their Merge selects between them.
    """
    flow = _Flow(apply)
    for ports, argument in zip(routine.parameters, arguments, strict=True):
        flow.values.update(dict.fromkeys(ports, _Value(argument)))
    for node in routine.order:
        flow.visit(node)
    return [value and value.tensor for value in map(flow.value, routine.results)]


class _Flow:
    def __init__(self, apply: Apply) -> None:
        self.values: dict[Port, _Value | None] = {}
        self._apply = apply
        self._branches: dict[str, _Branches] = {}
        self._dropped: set[str] = set()

    def value(self, port: Port) -> _Value | None:
        if port[0] in self._dropped:
            return None
        if port not in self.values:
            raise Damaged(f"it reads output {port[1]} of the node '{port[0]}', which has no such output")
        return self.values[port]

    def visit(self, node: Node) -> None:
        inputs = [self.value(port) for port in node.inputs]
        live = [value for value in inputs if value]
        needed = 1 if node.kind == "Merge" else len(inputs)
        if len(live) < needed or self._dropped.intersection(node.controls):
            self._dropped.add(node.name)
            return
        inherited = [value.branches for value in live] + [self._branches.get(name, ()) for name in node.controls]
        branches = self._branches[node.name] = tuple(dict.fromkeys(side for each in inherited for side in each))
        outputs: Sequence[_Value | None]
        if node.kind == "Switch" and len(live) == 2:
            outputs = _switch(live[0].tensor, live[1].tensor, branches)
        elif node.kind == "Merge":
            outputs = [self._merge(node, live)]
        elif node.kind == "NoOp":
            outputs = []
        else:
            outputs = [_Value(tensor, branches) for tensor in self._apply(node, [value.tensor for value in live])]
        self.values.update(((node.name, index), value) for index, value in enumerate(outputs))

    def _merge(self, node: Node, live: list[_Value]) -> _Value:
        first, last = live[0], live[-1]
        common = tuple(side for side in first.branches if side in last.branches)
        parting = [side for side in first.branches if side not in common]
        if len(live) == 1:
            node, operands = replace(node, kind="Identity"), [first.tensor]
        elif len(live) == 2 and parting:
            condition, is_true = parting[0]
            if_true, if_false = (first, last) if is_true else (last, first)
            node, operands = replace(node, kind="SelectV2"), [condition, if_true.tensor, if_false.tensor]
        else:
            operands = [value.tensor for value in live]  # it stays a Merge, which is refused by name
        return _Value(self._apply(node, operands)[0], common)


def _switch(data: Tensor, condition: Tensor, branches: _Branches) -> list[_Value | None]:
    if condition.data is None:
        return [_Value(data, (*branches, (condition, side))) for side in (False, True)]
    return [_Value(data, branches) if side == bool(condition.data.any()) else None for side in (False, True)]
