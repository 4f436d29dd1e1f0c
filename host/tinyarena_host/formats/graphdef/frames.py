"""Turns each TF1 loop, a cycle of Enter, Merge, Switch, NextIteration and Exit nodes, into one While node."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from ...graph.limits import Damaged
from .nodes import Node, Port, Routine


def collapse_loops(nodes: dict[str, Node]) -> None:
    """Afterwards each Exit is an Identity of a While node's output, and no result depends on a cycle."""
    readers: dict[str, list[Node]] = defaultdict(list)
    frames: dict[str, list[Node]] = defaultdict(list)
    for node in nodes.values():
        for name, _ in node.inputs:
            readers[name].append(node)
        if node.kind == "Enter" and node.inputs:
            frames[node.text("frame_name")].append(node)
    for frame, entries in frames.items():
        _collapse(frame, entries, nodes, readers)


def _collapse(frame: str, entries: list[Node], nodes: dict[str, Node], readers: dict[str, list[Node]]) -> None:
    def reading(name: str, kind: str) -> list[Node]:
        return [node for node in readers[name] if node.kind == kind and (kind == "Merge" or node.inputs[0][0] == name)]

    loop = replace(entries[0], name=f"{frame}:loop", kind="While", inputs=[], controls=[])  # no real name has a colon
    parameters: list[list[Port]] = []
    results: list[Port] = []
    tests: set[Port] = set()
    for index, entry in enumerate(entries):
        loop.inputs.append(entry.inputs[0])
        ports, result = [(entry.name, 0)], (entry.name, 0)
        for merge in reading(entry.name, "Merge"):
            returning = _sources(merge, "NextIteration", nodes)
            if not returning:
                continue  # this Merge ends a condition inside the loop
            ports.append((merge.name, 0))
            result = returning[0].inputs[0]
            for switch in reading(merge.name, "Switch"):
                if conditions := _sources(switch, "LoopCond", nodes):
                    tests.add(conditions[0].inputs[0])
                    ports.append((switch.name, 1))
                    for leaving in reading(switch.name, "Exit"):
                        nodes[leaving.name] = replace(
                            leaving, kind="Identity", inputs=[(loop.name, index)], controls=[]
                        )
        parameters.append(ports)
        results.append(result)
    if len(tests) > 1:
        raise Damaged(f"the loop '{frame}' has {len(tests)} conditions")
    if tests:  # otherwise nothing leaves the loop
        loop.routines = (Routine(nodes, parameters, list(tests)), Routine(nodes, parameters, results))
        nodes[loop.name] = loop


def _sources(node: Node, kind: str, nodes: dict[str, Node]) -> list[Node]:
    found = (nodes[name] for name, _ in node.inputs if name in nodes)
    return [source for source in found if source.kind == kind and source.inputs]
