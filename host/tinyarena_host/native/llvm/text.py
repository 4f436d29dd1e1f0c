"""Writes functions of the intermediate form as an LLVM module."""

from __future__ import annotations

import struct
from collections.abc import Sequence

from ..ir import COMPARISONS, F32, Const, Function, Instruction, Number, Pointer, Record, Type, Value, reachable

# Without builtins or jump tables, the code calls no C library and reads no data of its own.
_ATTRIBUTES = 'nounwind "no-builtins" "no-jump-tables"="true" "no-stack-arg-probe"'
_FLOAT_COMPARISONS = {"eq": "oeq", "ne": "une", "lt": "olt", "le": "ole", "gt": "ogt", "ge": "oge"}
_DIVISIONS = {"div": "udiv", "rem": "urem", "div_truncating": "sdiv"}


def spell(type_: Type) -> str:
    if not isinstance(type_, Number):
        return "ptr"
    return "float" if type_ == F32 else f"i{type_.bits}"


def spell_results(types: Sequence[Type]) -> str:
    if len(types) > 1:
        return "{" + ", ".join(map(spell, types)) + "}"
    return spell(types[0]) if types else "void"


def number(value: Value) -> Number:
    assert isinstance(value.type, Number)
    return value.type


def module_text(root: Function, writer: type[FunctionWriter], small: bool) -> str:
    """`root`, with the callees that may be inlined into it. With `small`, plain code is optimised for size."""
    parts: dict[str, None] = {}
    for function in reachable([root], lambda callee: not callee.is_separate):
        if function is root or not function.is_separate:
            attributes = "optsize " * (small and not root.for_speed) + "alwaysinline " * bool(function.inline)
            parts.update(dict.fromkeys(writer(function).definition(function is root, attributes + _ATTRIBUTES)))
        else:
            types = ", ".join([*writer.hidden(function), *(spell(each.type) for each in function.parameters)])
            parts[f"declare dso_local {spell_results(function.results)} @{function.symbol}({types}) nounwind"] = None
    return "\n".join([*parts, "!0 = !{}", ""])


class FunctionWriter:
    """Mutable variables become stack slots, which LLVM turns into registers."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.lines: list[str] = []
        self.globals: list[str] = []
        self._slots: list[str] = []
        self._names: dict[object, str] = {}

    @staticmethod
    def hidden(function: Function) -> list[str]:
        """Parameters that come before the function's own."""
        return []

    def definition(self, is_exported: bool, attributes: str) -> list[str]:
        function = self.function
        parameters = [*self.hidden(function), *(self._parameter(each) for each in function.parameters)]
        for block in function.blocks:
            self.lines.append(f"{self._name(block)[1:]}:")
            for instruction in block.instructions:
                self.write(instruction)
        linkage = "dso_local" if is_exported else "internal"
        head = f"define {linkage} {spell_results(function.results)} @{function.symbol}({', '.join(parameters)})"
        start = ["start:", *self._slots, f"br label {self._name(function.blocks[0])}"]
        return [*self.globals, "\n".join([f"{head} {attributes} {{", *start, *self.lines, "}"])]

    def write(self, each: Instruction) -> None:
        values = [self.read(operand) for operand in each.operands]
        if each.op in ("jump", "branch", "return"):
            self._leave(each, values)
        elif each.op in ("call", "call_address"):
            self._call(each, values)
        elif each.op in ("store", "store_address"):
            self._store(each, values)
        elif each.results:
            self._define(each.results[0], self._compute(each, values))

    def let(self, expression: str) -> str:
        name = f"%t{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def read(self, value: Value) -> str:
        if isinstance(value, Const):
            return f"0x{struct.pack('>d', value.value).hex()}" if value.type == F32 else str(value.value)
        return self.let(f"load {spell(value.type)}, ptr {self._slot(value)}") if value.is_mutable else self._name(value)

    def resize(self, value: str, source: Number, bits: int) -> str:
        if source.bits == bits:
            return value
        op = "trunc" if bits < source.bits else "sext" if source.signed else "zext"
        return self.let(f"{op} i{source.bits} {value} to i{bits}")

    def _name(self, item: object) -> str:
        return self._names.setdefault(item, f"%v{len(self._names)}")

    def _slot(self, variable: Value) -> str:
        if variable not in self._names:
            self._slots.append(f"{self._name(variable)} = alloca {spell(variable.type)}")
        return self._name(variable)

    def _define(self, variable: Value, value: str) -> None:
        type_ = spell(variable.type)
        if not isinstance(variable, Const) and variable.is_mutable:
            self.lines.append(f"store {type_} {value}, ptr {self._slot(variable)}")
        else:
            self.lines.append(f"{self._name(variable)} = bitcast {type_} {value} to {type_}")

    def _parameter(self, parameter: Value) -> str:
        if not isinstance(parameter.type, Record):
            return f"{spell(parameter.type)} {self._name(parameter)}"
        offsets = [each.field_offset() for each in self.function.instructions() if each.op == "field"]
        size = max(offsets, default=0) + parameter.type.slot_bytes
        return f"ptr noalias align 4 dereferenceable({size}) {self._name(parameter)}"

    def _leave(self, each: Instruction, values: list[str]) -> None:
        labels = ", ".join(f"label {self._name(target)}" for target in each.targets)
        results = spell_results(self.function.results)
        if each.op == "jump":
            self.lines.append(f"br {labels}")
        elif each.op == "branch":
            self.lines.append(f"br i1 {self.let(f'icmp ne i32 {values[0]}, 0')}, {labels}")
        elif len(values) > 1:
            packed = "poison"
            for index, (operand, value) in enumerate(zip(each.operands, values, strict=True)):
                packed = self.let(f"insertvalue {results} {packed}, {spell(operand.type)} {value}, {index}")
            self.lines.append(f"ret {results} {packed}")
        else:
            self.lines.append(f"ret {results} {''.join(values)}")

    def _call(self, each: Instruction, values: list[str]) -> None:
        arguments = [f"{spell(operand.type)} {value}" for operand, value in zip(each.operands, values, strict=True)]
        if each.op == "call":
            callee, arguments = f"@{each.detail.symbol}", [*self.hidden(each.detail), *arguments]
        else:
            callee, arguments = values[0], arguments[1:]
        results = spell_results([result.type for result in each.results])
        call = f"call {results} {callee}({', '.join(arguments)})"
        if not each.results:
            self.lines.append(call)
            return
        packed = self.let(call)
        for index, result in enumerate(each.results):
            is_packed = len(each.results) > 1
            self._define(result, self.let(f"extractvalue {results} {packed}, {index}") if is_packed else packed)

    def _address(self, each: Instruction, values: list[str]) -> tuple[Number, str]:
        """An element's type, and the text that names its place in a load or a store."""
        array = each.operands[0].type
        assert isinstance(array, Pointer)
        address = self.let(f"getelementptr inbounds {spell(array.element)}, ptr {values[0]}, i32 {values[1]}")
        return array.element, f"ptr {address}, align {min(array.element.size, 4) if array.is_aligned else 1}"

    def _store(self, each: Instruction, values: list[str]) -> None:
        element, place = self._address(each, values)
        if each.op == "store_address":
            self.lines.append(f"store ptr {values[2]}, {place}")
        else:
            value = self.resize(values[2], number(each.operands[2]), element.bits)
            self.lines.append(f"store {spell(element)} {value}, {place}")

    def _compute(self, each: Instruction, values: list[str]) -> str:
        type_ = each.results[0].type
        match each.op:
            case "move":
                return values[0]
            case "load":
                element, place = self._address(each, values)
                return self.resize(self.let(f"load {spell(element)}, {place}"), element, number(each.results[0]).bits)
            case "advance":
                assert isinstance(type_, Pointer)
                return self.let(f"getelementptr {spell(type_.element)}, ptr {values[0]}, i32 {values[1]}")
            case "field":
                address = self.let(f"getelementptr inbounds i8, ptr {values[0]}, i32 {each.field_offset()}")
                return self.let(f"load {spell(type_)}, ptr {address}, align 4, !invariant.load !0")
            case "stack":
                name = f"%s{len(self._slots)}"
                self._slots.append(f"{name} = alloca [{each.detail} x i32], align 8")
                return name
            case "reinterpret":
                op = "inttoptr" if isinstance(type_, Pointer) else "bitcast"
                return self.let(f"{op} {spell(each.operands[0].type)} {values[0]} to {spell(type_)}")
            case "select":
                condition = self.let(f"icmp ne i32 {values[0]}, 0")
                return self.let(f"select i1 {condition}, {spell(type_)} {values[1]}, {spell(type_)} {values[2]}")
            case "convert":
                return self.convert(values[0], number(each.operands[0]), number(each.results[0]))
        if each.op in COMPARISONS:
            return self.let(f"zext i1 {self.compare(each.op, number(each.operands[0]), *values)} to i32")
        return self._float(each.op, values) if type_ == F32 else self._integer(each, values)

    def convert(self, value: str, source: Number, target: Number) -> str:
        if F32 not in (source, target):
            return self.resize(value, source, target.bits)
        op = f"fpto{'s' if target.signed else 'u'}i" if source == F32 else f"{'s' if source.signed else 'u'}itofp"
        return self.let(f"{op} {spell(source)} {value} to {spell(target)}")

    def compare(self, op: str, type_: Number, left: str, right: str) -> str:
        if type_ == F32:
            return self.let(f"fcmp {_FLOAT_COMPARISONS[op]} float {left}, {right}")
        sign = "" if op in ("eq", "ne") else "s" if type_.signed else "u"
        return self.let(f"icmp {sign}{op} {spell(type_)} {left}, {right}")

    def _intrinsic(self, name: str, result: str, *arguments: str) -> str:
        self.globals.append(f"declare {result} @llvm.{name}({', '.join(each.split()[0] for each in arguments)})")
        return self.let(f"call {result} @llvm.{name}({', '.join(arguments)})")

    def _float(self, op: str, values: list[str]) -> str:
        """With no fast-math flags, LLVM neither fuses nor reorders these."""
        if op in ("abs", "sqrt"):
            return self._intrinsic("fabs.f32" if op == "abs" else "sqrt.f32", "float", f"float {values[0]}")
        return self.let(f"f{op} float {', '.join(values)}")

    def _integer(self, each: Instruction, values: list[str]) -> str:
        op, type_ = each.op, number(each.results[0])
        name = spell(type_)
        if op == "clz":
            return self._intrinsic("ctlz.i32", "i32", f"i32 {values[0]}", "i1 false")
        if op == "extend":
            return self.let(f"sext i{each.detail} {self.resize(values[0], type_, each.detail)} to i32")
        left, right = values
        if op in ("min", "max"):
            return self._intrinsic(
                f"{'s' if type_.signed else 'u'}{op}.{name}", name, f"{name} {left}", f"{name} {right}"
            )
        is_uniform = all(operand.type == type_ for operand in each.operands[: 1 if op == "shl" else 2])
        if op in ("shl", "shr"):
            right = self.resize(right, number(each.operands[1]), type_.bits)
        if op == "shr":
            op = "ashr" if type_.signed else "lshr"
        elif op in ("add", "sub", "mul", "shl") and each.exact and is_uniform:
            op += " nsw" if type_.signed else " nuw"
        return self.let(f"{_DIVISIONS.get(op, op)} {name} {left}, {right}")
