"""Register allocation by graph colouring. What does not fit lives on the stack or, if a constant, is made again."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import count

from ..assembler import SP
from .flow import Graph, Op, Register, Registers, all_ops, live_at_start, loops
from .selection import FIXED

Conflicts = dict[Register, Registers]

# a0 holds the return address and a1 the stack. The upper half comes first, to leave what survives calls free.
_USABLE = (*range(8, 16), *range(2, 8))
_LOOP_WEIGHT = 6


def allocate(graph: Graph) -> int:
    """Give every register a number. Returns the bytes used at the bottom of the frame."""
    accesses = [op for op in all_ops(graph) if op.name in ("load", "store") and op.arguments[0] is FIXED[SP]]
    frame_bytes: int = max((op.detail[1] + 4 for op in accesses), default=0)
    weights = _op_weights(graph)
    _coalesce(graph, weights)
    brief: set[Register] = set()  # those that carry a value to or from the stack; spilling them would gain nothing
    while True:
        weights = _op_weights(graph)
        conflicts = _conflicts(graph)
        numbers, spilled = _colour(graph, conflicts, weights, brief)
        if not spilled:
            for register, number in numbers.items():
                register.number = number
            return frame_bytes
        frame_bytes = _spill(graph, spilled, conflicts, frame_bytes, brief)


def _op_weights(graph: Graph) -> dict[Op, int]:
    depths = Counter(node for body in loops(graph).values() for node in body)
    return {op: _LOOP_WEIGHT ** depths[node] for node in graph for op in node.ops}


def _conflicts(graph: Graph) -> Conflicts:
    """Two registers conflict if one is written while the other is needed, unless it is a copy of the other."""
    at_start = live_at_start(graph)
    conflicts: Conflicts = defaultdict(dict)
    for node in graph:
        live: Registers = {each: None for successor in node.successors for each in at_start[successor]}
        for op in reversed(node.ops):
            copied = op.arguments[0] if op.name == "move" else None
            for result in op.results:
                own = conflicts[result]
                for other in live:
                    if other is not result and other is not copied:
                        own[other] = conflicts[other][result] = None
            for result in op.results:
                live.pop(result, None)
            live.update(dict.fromkeys(op.used))
    return conflicts


def _moves(graph: Graph, weights: dict[Op, int]) -> list[tuple[Register, Register]]:
    moves = sorted((op for op in all_ops(graph) if op.name == "move"), key=lambda op: -weights[op])
    return [(op.results[0], op.used[0]) for op in moves]


def _coalesce(graph: Graph, weights: dict[Op, int]) -> None:
    """Merge the two sides of each move that do not conflict, the most often run first."""
    conflicts = _conflicts(graph)
    merged: dict[Register, Register] = {}

    def leader(register: Register) -> Register:
        while register in merged:
            register = merged[register]
        return register

    for pair in _moves(graph, weights):
        kept, gone = map(leader, pair)
        if kept is not gone and kept.number is None and gone.number is None and gone not in conflicts[kept]:
            merged[gone] = kept
            for other in conflicts.pop(gone, {}):
                conflicts[kept][other] = conflicts[other][kept] = None
                del conflicts[other][gone]
    for node in graph:
        for op in node.ops:
            op.results = [leader(each) for each in op.results]
            op.arguments = [leader(each) if isinstance(each, Register) else each for each in op.arguments]
        node.ops = [op for op in node.ops if op.name != "move" or op.results != op.used]


def _colour(
    graph: Graph, conflicts: Conflicts, weights: dict[Op, int], brief: set[Register]
) -> tuple[dict[Register, int], list[Register]]:
    costs: Counter[Register] = Counter()
    for op in all_ops(graph):
        for register in op.used + (op.results if op.name != "constant" else []):
            costs[register] += weights[op]
    partners: dict[Register, list[Register]] = defaultdict(list)
    for first, second in _moves(graph, weights):
        partners[first].append(second)
        partners[second].append(first)
    numbers = {register: number for number, register in enumerate(FIXED)}
    spilled = []
    for register in reversed(_removal_order(conflicts, costs, brief)):
        taken = {numbers.get(other) for other in conflicts[register]}
        wishes = [numbers[each] for each in partners[register] if each in numbers]
        number = next((each for each in (*wishes, *_USABLE) if each not in taken), None)
        if number is not None:
            numbers[register] = number
        elif register in brief:
            rivals = (each for each in conflicts[register] if each in numbers and each.number is None)
            spilled.append(min((each for each in rivals if each not in brief), key=costs.__getitem__))
        else:
            spilled.append(register)
    return numbers, list(dict.fromkeys(spilled))


def _removal_order(conflicts: Conflicts, costs: Counter[Register], brief: set[Register]) -> list[Register]:
    """First go those sure to find a number whatever the rest take; when there is none, the cheapest to spill."""
    degrees = {register: len(others) for register, others in conflicts.items() if register.number is None}
    order: list[Register] = []
    easy = [register for register, degree in degrees.items() if degree < len(_USABLE)]
    while degrees:
        register = easy.pop() if easy else min(degrees, key=lambda each: (each in brief, costs[each] / degrees[each]))
        del degrees[register]
        order.append(register)
        for other in conflicts[register]:
            if other in degrees:
                degrees[other] -= 1
                if degrees[other] == len(_USABLE) - 1:
                    easy.append(other)
    return order


def _spill(graph: Graph, spilled: list[Register], conflicts: Conflicts, start: int, brief: set[Register]) -> int:
    """Load before each use and store after each definition. Returns the end of the slots, which begin at `start`."""
    writers = defaultdict(list)
    for op in all_ops(graph):
        for result in op.results:
            writers[result].append(op)
    constants = {each: writers[each][0].detail for each in spilled if [op.name for op in writers[each]] == ["constant"]}
    slots: dict[Register, int] = {}
    for register in (each for each in spilled if each not in constants):
        taken = {slots.get(other) for other in conflicts[register]}
        slots[register] = next(offset for offset in count(start, 4) if offset not in taken)

    def rewrite(op: Op) -> list[Op]:
        if op.results and op.results[0] in constants:
            return []
        stand_ins = {each: Register() for each in op.used + op.results if each in slots or each in constants}
        brief.update(stand_ins.values())
        before = [
            Op("constant", [new], [], constants[old])
            if old in constants
            else Op("load", [new], [FIXED[SP]], ("l32i", slots[old]))
            for old, new in stand_ins.items()
            if old in op.used
        ]
        after = [
            Op("store", [], [FIXED[SP], stand_ins[old]], ("s32i", slots[old])) for old in op.results if old in slots
        ]
        op.results = [stand_ins.get(each, each) for each in op.results]
        op.arguments = [stand_ins.get(each, each) if isinstance(each, Register) else each for each in op.arguments]
        return [*before, op, *after]

    for node in graph:
        node.ops = [each for op in node.ops for each in rewrite(op)]
    return max(slots.values(), default=start - 4) + 4
