"""Passes over a graph in static single assignment."""

from __future__ import annotations

import operator
from collections.abc import Callable

from ....ir import I32, U32
from ..encoding import fits
from .flow import Graph, Node, Op, Register, Word, all_ops, dominators, in_order, loops, predecessors

Definitions = dict[Word, Op]

OPPOSITE_CONDITION = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "ltu": "geu", "geu": "ltu"}
_EFFECTS = ("store", "call", "parameters", "jump", "branch", "return")
_UNMOVABLE = (*_EFFECTS, "load", "phi", "quou", "quos", "remu")  # a division by zero traps
_CHEAP = ("field", "constant")  # better repeated than kept in a register
_COMMUTATIVE = ("add", "mull", "and", "or", "xor", "min", "max", "minu", "maxu")
_NEUTRAL = {"add": 0, "or": 0, "xor": 0, "shl": 0, "srl": 0, "sra": 0, "mull": 1, "quou": 1, "quos": 1, "and": -1}
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mull": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "min": min,
    "max": max,
    "shl": lambda value, places: value << (places & 31),
    "sra": lambda value, places: value >> (places & 31),
    "srl": lambda value, places: U32.wrap(value) >> (places & 31),
}


def optimise(graph: Graph) -> Graph:
    while True:
        has_changed = _simplify(graph)
        graph = _tidy(graph)
        if not has_changed:
            remove_dead(graph)
            return graph


def definitions(graph: Graph) -> Definitions:
    return {result: op for op in all_ops(graph) for result in op.results}


def remove_dead(graph: Graph) -> None:
    defined = definitions(graph)
    pending = [op for op in all_ops(graph) if op.name in _EFFECTS]
    needed = set(pending)
    for op in pending:
        for source in (defined[each] for each in op.used):
            if source not in needed:
                needed.add(source)
                pending.append(source)
    for node in graph:
        node.ops = [op for op in node.ops if op in needed]


def hoist_invariants(graph: Graph) -> None:
    """Only out of innermost loops that call nothing: elsewhere there are no registers to keep the values in."""
    bodies, above = loops(graph), dominators(graph)
    for head, body in bodies.items():
        nodes = [node for node in graph if node in body]
        if any(node in bodies for node in nodes[1:]) or any(op.name == "call" for op in all_ops(nodes)):
            continue
        outside = max(above[head] - {head}, key=lambda node: len(above[node]))
        varying = set(definitions(nodes))
        for node in nodes:
            for op in list(node.ops):
                if op.name not in _UNMOVABLE and varying.isdisjoint(op.used):
                    varying.difference_update(op.results)
                    node.ops.remove(op)
                    outside.ops.insert(-1, op)


def _simplify(graph: Graph) -> bool:
    """Replace each result that is a constant or that another register already holds."""
    above, defined = dominators(graph), definitions(graph)
    same: dict[Word, Word] = {}
    computed: dict[tuple[object, ...], list[tuple[Node, Register]]] = {}
    has_changed = False

    def resolve(word: Word) -> Word:
        while word in same:
            word = same[word]
        return word

    for node in graph:
        kept = []
        for op in node.ops:
            op.arguments = [resolve(each) for each in op.arguments]
            while _rewrite(op, defined):
                op.arguments = [resolve(each) for each in op.arguments]
                has_changed = True
            value = _value(op)
            if value is None and op.name not in (*_EFFECTS, "load", "phi"):
                earlier = computed.setdefault((op.name, op.detail, *op.arguments), [])
                homes = {node} if op.name in _CHEAP else above[node]
                value = next((register for home, register in earlier if home in homes), None)
                earlier += [(node, op.results[0])] * (value is None)
            if value is None:
                kept.append(op)
            else:
                same[op.results[0]] = value
        node.ops = kept
    for op in all_ops(graph):
        op.arguments = [resolve(each) for each in op.arguments]
    return has_changed or bool(same)


def _decide(condition: str, left: Word, right: Word) -> bool | None:
    if isinstance(left, int) and isinstance(right, int):
        left, right = (U32.wrap(each) if condition.endswith("u") else each for each in (left, right))
        return bool(getattr(operator, condition[:2])(left, right))
    if left is right or (condition.endswith("u") and right == 0):
        return condition in ("eq", "ge", "geu")
    return None


def _value(op: Op) -> Word | None:
    if op.name == "phi":
        choices = set(op.arguments) - set(op.results)
        return choices.pop() if len(choices) == 1 else None
    if op.name == "select":
        left, right, yes, no = op.arguments
        holds = True if yes == no else _decide(op.detail, left, right)
        return None if holds is None else yes if holds else no
    if op.name in _EFFECTS or len(op.arguments) != 2:
        return None
    left, right = op.arguments
    if isinstance(left, int) and isinstance(right, int) and op.name in _FOLDS:
        return I32.wrap(_FOLDS[op.name](left, right))
    if right == 0 and op.name in ("and", "mull"):
        return 0
    return left if right == _NEUTRAL.get(op.name) else None


def _rewrite(op: Op, defined: Definitions) -> bool:
    """Turn an operation into a simpler one, in place."""
    arguments = op.arguments
    source = defined.get(arguments[0]) if arguments else None
    match op.name, arguments, source:
        case name, [int(), Register()], _ if name in _COMMUTATIVE:
            arguments.reverse()
        case "branch" | "select", [int(), Register(), *_], _ if op.detail in ("eq", "ne"):
            arguments[:2] = arguments[1::-1]
        case "branch" | "select", [int(bound), Register() as value, *_], _ if (
            op.detail in ("lt", "ge") and bound < 2048
        ):
            op.detail, arguments[:2] = OPPOSITE_CONDITION[op.detail], [value, bound + 1]
        case "branch" | "select", [_, 0, *_], Op("select", _, [left, right, 1, 0]) if op.detail in ("eq", "ne"):
            op.detail = source.detail if op.detail == "ne" else OPPOSITE_CONDITION[source.detail]
            arguments[:2] = left, right
        case "branch", [left, right], _ if (holds := _decide(op.detail, left, right)) is not None:
            op.name, op.arguments, op.targets = "jump", [], [op.targets[not holds]]
        case "sub", [Register() as value, int(amount)], _:
            op.name, op.arguments = "add", [value, I32.wrap(-amount)]
        case "mull" | "quou", [Register() as value, int(factor)], _ if factor > 1 and factor.bit_count() == 1:
            op.name, op.arguments = "shl" if op.name == "mull" else "srl", [value, factor.bit_length() - 1]
        case "remu", [Register() as value, int(divisor)], _ if divisor > 0 and divisor.bit_count() == 1:
            op.name, op.arguments = "and", [value, divisor - 1]
        case "add", [_, int(second)], Op("add", _, [Register() as value, int(first)]) if source is not op:
            op.arguments = [value, I32.wrap(first + second)]
        case "load" | "store", _, Op("add", _, [Register() as base, int(offset)]) if _reaches(op, offset):
            arguments[0], op.detail = base, (op.detail[0], op.detail[1] + offset)
        case _:
            return False
    return True


def _reaches(access: Op, offset: int) -> bool:
    return fits(access.detail[0], 0, 0, access.detail[1] + offset)


def _tidy(graph: Graph) -> Graph:
    """Drop what cannot be reached, and join each node to a predecessor that leads nowhere else."""
    graph = in_order(graph[0])
    before = predecessors(graph)
    for node in graph:
        for phi in node.phis:
            sources = dict(zip(phi.detail, phi.arguments, strict=True))
            phi.detail, phi.arguments = list(before[node]), [sources[each] for each in before[node]]
    joined = set()
    for node in graph:
        while node not in joined and node.ops[-1].name == "jump":
            (follower,) = node.successors
            if len(before[follower]) > 1 or follower.phis:
                break
            node.ops[-1:] = follower.ops
            joined.add(follower)
            for phi in (phi for successor in follower.successors for phi in successor.phis):
                phi.detail = [node if each is follower else each for each in phi.detail]
    return [node for node in graph if node not in joined]
