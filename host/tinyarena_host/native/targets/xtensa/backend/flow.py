"""The form that the Xtensa passes share: operations on 32-bit registers, in a graph of blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False, repr=False)
class Register:
    number: int | None = None  # the CPU's, once it has one


Word = Register | int  # a constant is kept as a signed number


@dataclass(eq=False)
class Op:
    name: str
    results: list[Register]
    arguments: list[Word]
    detail: Any = None
    targets: list[Node] = field(default_factory=list)

    @property
    def used(self) -> list[Register]:
        return [each for each in self.arguments if isinstance(each, Register)]


@dataclass(eq=False, repr=False)
class Node:
    """A basic block. A `phi` at its start has an argument for each of the predecessors in its `detail`."""

    ops: list[Op] = field(default_factory=list)

    @property
    def successors(self) -> list[Node]:
        return self.ops[-1].targets

    @property
    def phis(self) -> list[Op]:
        return [op for op in self.ops if op.name == "phi"]


Graph = list[Node]  # the first is the entry
Registers = dict[Register, None]  # a set with a repeatable order, so that a model always gives the same code


def all_ops(graph: Graph) -> Iterator[Op]:
    return (op for node in graph for op in node.ops)


def in_order(entry: Node) -> Graph:
    """The nodes that can be reached, each before its successors but for the way back in a loop."""
    finished: Graph = []
    seen = {entry}
    stack = [(entry, list(entry.successors))]
    while stack:
        node, waiting = stack[-1]
        if not waiting:
            finished.append(stack.pop()[0])
        elif (successor := waiting.pop()) not in seen:
            seen.add(successor)
            stack.append((successor, list(successor.successors)))
    return finished[::-1]


def predecessors(graph: Graph) -> dict[Node, list[Node]]:
    found: dict[Node, list[Node]] = {node: [] for node in graph}
    for node in graph:
        for successor in dict.fromkeys(node.successors):
            found[successor].append(node)
    return found


def dominators(graph: Graph) -> dict[Node, set[Node]]:
    """For each node, those on every path to it. Loops have one way in, so one pass in order is enough."""
    before, found = predecessors(graph), dict[Node, set[Node]]()
    for node in graph:
        earlier = [found[each] for each in before[node] if each in found]
        found[node] = {node} | (set.intersection(*earlier) if earlier else set())
    return found


def loops(graph: Graph) -> dict[Node, set[Node]]:
    """The nodes of each loop, by its first."""
    before, position = predecessors(graph), {node: index for index, node in enumerate(graph)}
    found: dict[Node, set[Node]] = {}
    for head in graph:
        pending = [node for node in before[head] if position[node] >= position[head]]
        for node in pending:
            body = found.setdefault(head, {head})
            if node not in body:
                body.add(node)
                pending += before[node]
    return found


def live_at_start(graph: Graph) -> dict[Node, Registers]:
    """For a graph without phis."""
    read: dict[Node, Registers] = {}
    written: dict[Node, set[Register]] = {}
    for node in graph:
        read[node], written[node] = {}, set()
        for op in node.ops:
            read[node].update((each, None) for each in op.used if each not in written[node])
            written[node].update(op.results)
    has_grown = True
    while has_grown:
        has_grown = False
        for node in reversed(graph):
            size = len(read[node])
            for successor in node.successors:
                read[node].update({each: None for each in read[successor] if each not in written[node]})
            has_grown |= len(read[node]) > size
    return read
