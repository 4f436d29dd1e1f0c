"""Compiles a function: runs the passes, lays out its frame and writes its instructions."""

from __future__ import annotations

from collections.abc import Collection

from .....program.steps import align
from ....ir import Function
from ....link import Fragment
from ..assembler import OPPOSITE, SP, Assembler, Label
from ..encoding import Option
from . import ssa
from .allocation import allocate
from .flow import Graph, Node, Op, Register, Word, all_ops
from .lowering import lower
from .optimising import hoist_invariants, optimise, remove_dead
from .selection import apply_conventions, branch_form, choose_instructions

# When the register windows overflow, the handler saves registers in the top of a frame that has used CALL8.
SAVE_AREA = 32
_STACK_ALIGNMENT = 16
_VARIABLE_SHIFTS = {"shl": ("ssl", "sll"), "srl": ("ssr", "srl"), "sra": ("ssr", "sra")}


def compile_function(function: Function, options: Collection[Option]) -> Fragment:
    graph = lower(function, Option.FLOATS in options)
    ssa.enter(graph)
    graph = optimise(graph)
    choose_instructions(graph)
    remove_dead(graph)
    hoist_invariants(graph)
    ssa.leave(graph)
    apply_conventions(graph)
    out = Assembler(options)
    _Emission(out, graph, allocate(graph)).write()
    return out.finish(function.symbol)


def _number(word: Word) -> int:
    number = word.number if isinstance(word, Register) else word
    assert number is not None
    return number


def _is_idle(op: Op) -> bool:
    return op.name == "move" and _number(op.results[0]) == _number(op.arguments[0])


class _Emission:
    def __init__(self, out: Assembler, graph: Graph, used_bytes: int) -> None:
        self._out = out
        self._graph = graph
        self._labels = {node: Label() for node in graph}
        self._arrays: dict[object, int] = {}
        for op in all_ops(graph):
            if op.name == "stack":
                self._arrays[op.detail] = used_bytes
                used_bytes += op.detail[1]
        self._frame_bytes = align(used_bytes + SAVE_AREA, _STACK_ALIGNMENT)

    def write(self) -> None:
        self._out("entry", SP, self._frame_bytes)
        nodes = [node for node in self._graph if self._destination(node) is node or node is self._graph[0]]
        for node, following in zip(nodes, [*nodes[1:], None], strict=True):
            self._out.place(self._labels[node])
            for op in node.ops[:-1]:
                self._operation(op)
            self._leave(node.ops[-1], following)

    def _destination(self, node: Node) -> Node:
        """Past the nodes that only jump on."""
        passed = set()
        while node not in passed and node.ops[-1].name == "jump" and all(map(_is_idle, node.ops[:-1])):
            passed.add(node)
            (node,) = node.successors
        return node

    def _leave(self, op: Op, following: Node | None) -> None:
        targets = [self._destination(target) for target in op.targets]
        if op.name == "return":
            self._out("retw.n")
            return
        if op.name == "branch":
            name, operands = self._comparison(op)
            if targets[0] is following:
                name, targets = OPPOSITE[name], targets[::-1]
            self._out.branch(name, *operands, to=self._labels[targets[0]])
        if targets[-1] is not following:
            self._out.branch("j", to=self._labels[targets[-1]])

    def _comparison(self, op: Op) -> tuple[str, list[int]]:
        left, right = op.arguments[:2]
        name, rest = isinstance(right, int) and branch_form(op.detail, right) or (f"b{op.detail}", [_number(right)])
        return name, [_number(left), *rest]

    def _operation(self, op: Op) -> None:
        out = self._out
        operands = [_number(each) for each in (*op.results, *op.arguments)]
        match op.name:
            case "parameters":
                pass
            case "move":
                out.move(*operands)
            case "constant":
                out.constant(operands[0], op.detail)
            case "stack":
                out.add(operands[0], SP, self._arrays[op.detail])
            case "callers_frame":
                out.add(operands[0], SP, self._frame_bytes)
            case "field":
                out("l32i", *operands, op.detail)
            case "load":
                out(op.detail[0], *operands, op.detail[1])
            case "store":
                out(op.detail[0], *operands[::-1], op.detail[1])
            case "call" if op.detail:
                out.call(op.detail)
            case "call":
                out("callx8", _number(op.arguments[0]))
            case "unless":
                self._unless(op)
            case "src":
                out("ssai", op.detail)
                out("src", *operands)
            case name if name in _VARIABLE_SHIFTS:
                out(_VARIABLE_SHIFTS[name][0], operands[2])
                out(_VARIABLE_SHIFTS[name][1], *operands[:2])
            case name if name.endswith(".s"):
                self._float(name, *operands)
            case name:
                out(name, *operands)

    def _unless(self, op: Op) -> None:
        """Replace the result's value, unless the condition holds."""
        result, replacement, end = _number(op.results[0]), op.arguments[2], Label()
        name, operands = self._comparison(op)
        if name in ("beqz", "bnez") and isinstance(replacement, Register):
            self._out("movnez" if name == "beqz" else "moveqz", result, _number(replacement), operands[0])
            return
        self._out.branch(name, *operands, to=end)
        if isinstance(replacement, int):
            self._out.constant(result, replacement)
        else:
            self._out.move(result, _number(replacement))
        self._out.place(end)

    def _float(self, name: str, result: int, *arguments: int) -> None:
        """Floats live in the address registers, and visit the unit's own for one instruction."""
        out = self._out
        if name.endswith("float.s"):
            out(name, 0, *arguments, 0)
            out("rfr", result, 0)
            return
        for index, argument in enumerate(arguments):
            out("wfr", index, argument)
        if name.endswith("trunc.s"):
            out(name, result, 0, 0)
            return
        out(name, 0, 0, 1)
        if name.startswith("o"):
            end = Label()
            out("movi", result, 1)
            out.branch("bt", 0, to=end)
            out("movi", result, 0)
            out.place(end)
        else:
            out("rfr", result, 0)
