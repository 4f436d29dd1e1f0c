"""From the intermediate form to operations on words: an int64 is two of them, and a float is its bits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from tinyarena.kernels.subset import float_to_bits

from ....ir import COMPARISONS, F32, I32, Const, Function, Instruction, Number, Pointer, Type, Value
from ....runtime import floats, integers
from .flow import Graph, Node, Op, Register, Word, in_order

Words = Sequence[Word]
Python = Callable[..., Any]

_MOST_INLINED = {False: 16, True: 64}  # instructions, in code for size and for speed
_SIGN = I32.lowest
_SWAPPED = {"gt": "lt", "le": "ge"}
_SOFT_FLOAT: dict[str, Python] = {
    "add": floats.add,
    "sub": floats.subtract,
    "mul": floats.multiply,
    "div": floats.divide,
    "sqrt": floats.square_root,
    "eq": floats.is_equal,
    "lt": floats.is_less,
    "le": floats.is_at_most,
}
_HARD_FLOAT = {"add": "add.s", "sub": "sub.s", "mul": "mul.s", "eq": "oeq.s", "lt": "olt.s", "le": "ole.s"}
_TO_FLOAT = {"int32": floats.from_i32, "uint32": floats.from_u32, "int64": floats.from_i64, "uint64": floats.from_u64}
_LONG: dict[str, Python] = {
    "mul": integers.multiply_64,
    "div": integers.quotient_u64,
    "rem": integers.remainder_u64,
    "div_truncating": integers.quotient_i64,
    "shl": integers.shift_left_64,
    "srl": integers.shift_right_u64,
    "sra": integers.shift_right_i64,
}
_RENAMED = {"mul": "mull", "div": "quou", "rem": "remu", "div_truncating": "quos", "clz": "nsau"}
_CALLED: list[Any] = [*_SOFT_FLOAT.values(), *_TO_FLOAT.values(), *_LONG.values(), floats.to_32, floats.to_64]
LIBRARY: dict[str, Python] = {f"runtime_{each.__name__}": each for each in _CALLED}


def lower(function: Function, has_floats: bool) -> Graph:
    lowering = _Lowering(has_floats, _MOST_INLINED[function.for_speed])
    entry = lowering.node
    parameters = [Register() for each in function.parameters for _ in range(_width(each.type))]
    entry.ops.append(Op("parameters", parameters, []))
    lowering.body(function, parameters, lambda words: lowering.append("return", 0, *words))
    return in_order(entry)


def _width(type_: Type) -> int:
    return 2 if isinstance(type_, Number) and type_.bits == 64 else 1


@lru_cache(maxsize=256)
def _size(function: Function) -> int:
    real = [each for each in function.instructions() if each.op not in ("move", "jump", "return")]
    return sum(_size(each.detail) + 1 if each.op == "call" and not each.detail.is_separate else 1 for each in real)


class _Lowering:
    def __init__(self, has_floats: bool, most_inlined: int) -> None:
        self.node = Node()
        self._has_floats = has_floats
        self._most_inlined = most_inlined

    def append(self, name: str, count: int, *arguments: Word, detail: Any = None) -> list[Register]:
        results = [Register() for _ in range(count)]
        self.node.ops.append(Op(name, list(results), list(arguments), detail))
        return results

    def op(self, name: str, *arguments: Word, detail: Any = None) -> Word:
        return self.append(name, 1, *arguments, detail=detail)[0]

    def body(self, function: Function, arguments: Words, leave: Callable[[Words], object]) -> None:
        nodes = {block: Node() for block in function.blocks}
        registers: dict[Value, list[Register]] = {}

        def home(variable: Value) -> list[Register]:
            return registers.setdefault(variable, [Register() for _ in range(_width(variable.type))])

        def assign(variables: Sequence[Value], words: Words) -> None:
            self._move([each for variable in variables for each in home(variable)], words)

        assign(function.parameters, arguments)
        self._jump(nodes[function.blocks[0]])
        for block in function.blocks:
            self.node = nodes[block]
            for each in block.instructions:
                operands = [_words(value) if isinstance(value, Const) else home(value) for value in each.operands]
                targets = [nodes[target] for target in each.targets]
                if each.op == "return":
                    leave([word for words in operands for word in words])
                elif each.op == "branch":
                    self.node.ops.append(Op("branch", [], [operands[0][0], 0], "ne", targets))
                elif each.op == "jump":
                    self._jump(*targets)
                else:
                    assign(each.results, self._instruction(each, operands))

    def _move(self, registers: Sequence[Register], words: Words) -> None:
        self.node.ops += [Op("move", [register], [word]) for register, word in zip(registers, words, strict=True)]

    def _jump(self, target: Node) -> None:
        self.node.ops.append(Op("jump", [], [], targets=[target]))

    def _instruction(self, each: Instruction, operands: list[Words]) -> Words:
        flat = [word for words in operands for word in words]
        match each.op:
            case "move" | "reinterpret":
                return flat
            case "require":
                return []
            case "call":
                return self._call(each.detail, flat)
            case "call_address":
                return self.append("call", 1, *flat)
            case "field":
                return [self.op("field", *flat, detail=each.field_offset())]
            case "stack":
                return [self.op("stack", detail=(object(), 4 * each.detail))]
            case "load" | "store" | "store_address" | "advance":
                return self._access(each, flat)
            case "select":
                return [self._select("ne", flat[0], 0, *pair) for pair in zip(*operands[1:], strict=True)]
        source, target = each.operands[0].type, each.results[0].type
        assert isinstance(source, Number) and isinstance(target, Number)
        if each.op == "convert":
            return self._convert(flat, source, target)
        if source == F32:
            return [self._float(each.op, flat)]
        if each.op in COMPARISONS:
            return [self._compare(each.op, source.signed, *operands)]
        name = ("sra" if target.signed else "srl") if each.op == "shr" else each.op
        if target.bits == 64:
            return self._long(name, target.signed, *operands)
        if name == "extend":
            return [self.op("sext", *flat, detail=each.detail)]
        return [
            self.op(name + "u" if name in ("min", "max") and not target.signed else _RENAMED.get(name, name), *flat)
        ]

    def _call(self, callee: Function, arguments: Words) -> Words:
        count = sum(map(_width, callee.results))
        if callee.is_separate or not (callee.inline or _size(callee) <= self._most_inlined):
            return self.append("call", count, *arguments, detail=callee.symbol)
        results, after = [Register() for _ in range(count)], Node()

        def leave(words: Words) -> None:
            self._move(results, words)
            self._jump(after)

        self.body(callee, arguments, leave)
        self.node = after
        return results

    def _runtime(self, function: Python, count: int, *arguments: Word) -> Words:
        return self.append("call", count, *arguments, detail=f"runtime_{function.__name__}")

    def _access(self, each: Instruction, flat: list[Word]) -> Words:
        array = each.operands[0].type
        assert isinstance(array, Pointer)
        element = array.element
        address = self.op("add", flat[0], self.op("shl", flat[1], element.size.bit_length() - 1))
        if each.op == "advance":
            return [address]
        size = min(element.size, 4) if array.is_aligned else 1
        offsets = range(0, element.size, size)
        if each.op != "load":
            values = flat[2:] if array.is_aligned else [self.op("srl", flat[2], 8 * offset) for offset in offsets]
            for offset, value in zip(offsets, values, strict=True):
                self.append("store", 0, address, value, detail=(f"s{8 * size}i", offset))
            return []
        name = {1: "l8ui", 2: "l16si" if element.signed else "l16ui", 4: "l32i"}[size]
        words = [self.op("load", address, detail=(name, offset)) for offset in offsets]
        while not array.is_aligned and len(words) > 1:
            words.append(self.op("or", self.op("shl", words.pop(), 8), words.pop()))
        return [self.op("sext", *words, detail=8)] if element.bits == 8 and element.signed else words

    def _select(self, condition: str, left: Word, right: Word, yes: Word = 1, no: Word = 0) -> Word:
        return self.op("select", left, right, yes, no, detail=condition)

    def _compare(self, op: str, is_signed: bool, left: Words, right: Words) -> Word:
        if op in _SWAPPED:
            op, left, right = _SWAPPED[op], right, left
        if op in ("eq", "ne"):
            if len(left) == 1:
                return self._select(op, left[0], right[0])
            return self._select(
                op, self.op("or", self.op("xor", left[0], right[0]), self.op("xor", left[1], right[1])), 0
            )
        top = self._select(op if is_signed else op + "u", left[-1], right[-1])
        if len(left) == 1:
            return top
        return self._select("eq", left[1], right[1], self._select(op + "u", left[0], right[0]), top)

    def _convert(self, words: Words, source: Number, target: Number) -> Words:
        if F32 not in (source, target):
            return [*words, self.op("sra", words[0], 31) if source.signed else 0][: _width(target)]
        integer = source if target == F32 else target
        if self._has_floats and integer.bits == 32:
            return [self.op(("" if integer.signed else "u") + ("float.s" if target == F32 else "trunc.s"), *words)]
        function = _TO_FLOAT[source.name] if target == F32 else floats.to_64 if target.bits == 64 else floats.to_32
        return self._runtime(function, _width(target), *words)

    def _float(self, op: str, words: Words) -> Word:
        if op in ("neg", "abs"):
            return self.op("xor", *words, _SIGN) if op == "neg" else self.op("and", *words, ~_SIGN)
        if op == "ne":
            return self._select("eq", self._float("eq", words), 0)
        if op in ("gt", "ge"):
            return self._float("lt" if op == "gt" else "le", words[::-1])
        if self._has_floats and op in _HARD_FLOAT:
            return self.op(_HARD_FLOAT[op], *words)
        return self._runtime(_SOFT_FLOAT[op], 1, *words)[0]

    def _long(self, op: str, is_signed: bool, left: Words, right: Words) -> Words:
        if op in ("and", "or", "xor"):
            return [self.op(op, *pair) for pair in zip(left, right, strict=True)]
        if op in ("add", "sub"):
            low = self.op(op, left[0], right[0])
            carry = self._select("ltu", low, right[0]) if op == "add" else self._select("ltu", left[0], right[0])
            return [low, self.op(op, self.op(op, left[1], right[1]), carry)]
        if op in ("min", "max"):
            takes_left = self._compare("lt" if op == "min" else "gt", is_signed, left, right)
            return [self._select("ne", takes_left, 0, *pair) for pair in zip(left, right, strict=True)]
        if op in ("shl", "srl", "sra") and isinstance(right[0], int):
            return self._shift_long(op, left[0], left[1], right[0] & 63)
        return self._runtime(_LONG[op], 2, *left, *right)

    def _shift_long(self, op: str, low: Word, high: Word, places: int) -> Words:
        if op == "shl":
            if places >= 32:
                return [0, self.op(op, low, places - 32)]
            return [self.op(op, low, places), self.op("src", high, low, detail=32 - places) if places else high]
        if places >= 32:
            return [self.op(op, high, places - 32), self.op(op, high, 31) if op == "sra" else 0]
        return [self.op("src", high, low, detail=places), self.op(op, high, places)]


def _words(constant: Const) -> Words:
    if constant.type == F32:
        return [float_to_bits(constant.value)]
    return [I32.wrap(constant.value >> shift) for shift in range(0, constant.type.bits, 32)]
