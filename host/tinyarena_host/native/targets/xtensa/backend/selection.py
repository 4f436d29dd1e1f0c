"""Chooses Xtensa's instructions, and says which registers calls and returns use.

Afterwards an operation is one instruction, with its results and then its arguments as the operands, or one of the few
compounds that `emission` expands.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..assembler import SP
from ..encoding import fits
from .flow import Graph, Op, Register, Word, all_ops
from .optimising import definitions

FIXED = [Register(number) for number in range(16)]
_OWN_ARGUMENTS = FIXED[2:8]
_CALLEES_ARGUMENTS = FIXED[10:16]  # CALL8 turns the window by eight
_LOST_IN_A_CALL = FIXED[8:]
_IN_REGISTERS = len(_OWN_ARGUMENTS)
_IMMEDIATE = {"add": "addi", "shl": "slli", "sra": "srai", "srl": "srli"}
_TAKE_ANY_WORD = ("phi", "call", "return", "parameters")


def choose_instructions(graph: Graph) -> None:
    """Works in static single assignment. A constant that no instruction can hold gets a register."""
    defined, uses = definitions(graph), Counter(each for op in all_ops(graph) for each in op.arguments)
    shifts = {result: list(op.arguments) for result, op in defined.items() if op.name == "shl" and uses[result] == 1}
    for node in graph:
        ops: list[Op] = []
        constants: dict[int, Register] = {}
        for op in node.ops:
            immediates = _choose(op, shifts)
            for position, word in enumerate(op.arguments):
                if isinstance(word, int) and position not in immediates:
                    if word not in constants:
                        constants[word] = Register()
                        ops.append(Op("constant", [constants[word]], [], word))
                    op.arguments[position] = constants[word]
            ops.append(op)
        node.ops = ops


def _choose(op: Op, shifts: dict[Word, list[Word]]) -> Sequence[int]:
    """Returns the positions of the arguments that may stay constants."""
    match op.name, op.arguments:
        case name, _ if name in _TAKE_ANY_WORD:
            return range(len(op.arguments))
        case "branch" | "select", [_, right, *_]:
            return [1, 2, 3] if isinstance(right, int) and branch_form(op.detail, right) else [2, 3]
        case "add", [left, int(amount)] if not fits("addi", 0, 0, amount) and fits("addmi", 0, 0, amount):
            op.name = "addmi"
        case name, [_, int(amount)] if name in _IMMEDIATE and fits(_IMMEDIATE[name], 0, 0, amount):
            op.name = _IMMEDIATE[name]
        case "srl", [left, int(places)] if 16 <= places < 32:
            op.name, op.arguments = "extui", [left, places, 32 - places]
        case "and", [left, int(mask)] if 0 < mask <= 0xFFFF and not mask & mask + 1:
            op.name, op.arguments = "extui", [left, 0, mask.bit_length()]
        case "sext", [left]:
            op.arguments, op.detail = [left, op.detail - 1], None
        case "sub", [0, right]:
            op.name, op.arguments = "neg", [right]
        case "add", [left, right]:
            for scaled, other in ((right, left), (left, right)):
                if scaled in shifts and isinstance(shift := shifts[scaled][1], int) and 1 <= shift <= 3:
                    op.name, op.arguments = f"addx{1 << shift}", [shifts[scaled][0], other]
            return []
        case _:
            return []
    return [1, 2]


def branch_form(condition: str, right: int) -> tuple[str, list[int]] | None:
    """The branch that compares with this constant, and its further operands."""
    if right == 0 and not condition.endswith("u"):
        return f"b{condition}z", []
    return (f"b{condition}i", [right]) if fits(f"b{condition}i", 0, right, 0) else None


def apply_conventions(graph: Graph) -> None:
    """Arguments and results beyond the sixth word travel at the bottom of the caller's frame."""
    for node in graph:
        node.ops = [each for op in node.ops for each in _expand(op)]
        for op in node.ops:
            if op.name == "move" and isinstance(op.arguments[0], int):
                op.name, op.arguments, op.detail = "constant", [], op.arguments[0]


def _expand(op: Op) -> list[Op]:
    if op.name == "select":
        left, right, yes, no = op.arguments
        return [Op("move", op.results, [yes]), Op("unless", op.results, [left, right, no, *op.results], op.detail)]
    if op.name == "call":
        address, arguments = ([], op.arguments) if op.detail else (op.arguments[:1], op.arguments[1:])
        passed = _CALLEES_ARGUMENTS[: len(arguments)]
        call = Op("call", list(_LOST_IN_A_CALL), [*address, *passed], op.detail)
        return [
            *_give(arguments, _CALLEES_ARGUMENTS, FIXED[SP]),
            call,
            *_take(op.results, _CALLEES_ARGUMENTS, FIXED[SP]),
        ]
    if op.name not in ("parameters", "return"):
        return [op]
    frame = Register()
    find_frame = [Op("callers_frame", [frame], [])] * (len(op.results + op.arguments) > _IN_REGISTERS)
    if op.name == "return":
        done = Op("return", [], [*_OWN_ARGUMENTS[: len(op.arguments)]])
        return [*find_frame, *_give(op.arguments, _OWN_ARGUMENTS, frame), done]
    taken = _take(op.results, _OWN_ARGUMENTS, frame)
    start = Op("parameters", _OWN_ARGUMENTS[: len(op.results)], [])
    return [start, *taken[:_IN_REGISTERS], *find_frame, *taken[_IN_REGISTERS:]]


def _give(words: Sequence[Word], registers: Sequence[Register], frame: Register) -> list[Op]:
    ops = []
    for index, word in enumerate(words[_IN_REGISTERS:]):
        value = Register()
        ops += [Op("move", [value], [word]), Op("store", [], [frame, value], ("s32i", 4 * index))]
    return ops + [Op("move", [register], [word]) for register, word in zip(registers, words, strict=False)]


def _take(results: Sequence[Register], registers: Sequence[Register], frame: Register) -> list[Op]:
    moves = [Op("move", [result], [register]) for result, register in zip(results, registers, strict=False)]
    rest = enumerate(results[_IN_REGISTERS:])
    return moves + [Op("load", [result], [frame], ("l32i", 4 * index)) for index, result in rest]
