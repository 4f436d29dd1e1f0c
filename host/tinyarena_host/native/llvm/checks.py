"""Machine code that stops at anything to which Python and the machine would give different meanings."""

from __future__ import annotations

import hashlib
from pathlib import PurePath

from ..ir import F32, I32, Const, Function, Instruction, Number, Pointer
from .text import FunctionWriter, number, spell_results

_WIDE = 128


class CheckingWriter(FunctionWriter):
    """On a fault, a function stores the name of the place in `%fault` and returns, and so do its callers."""

    @staticmethod
    def hidden(function: Function) -> list[str]:
        return [] if function.generator else ["ptr %fault"]

    def write(self, each: Instruction) -> None:
        for condition in self._conditions(each):
            self._leave_unless(condition, each.place)
        super().write(each)
        if each.op == "call":
            self._leave_unless(self.let(f"icmp eq ptr {self.let('load ptr, ptr %fault')}, null"), None)

    def _leave_unless(self, condition: str, place: str | None) -> None:
        label = len(self.lines)
        self.lines += [f"br i1 {condition}, label %good{label}, label %bad{label}", f"bad{label}:"]
        if place is not None:
            text = PurePath(place).name.encode() + b"\0"
            name = f"@place_{hashlib.sha256(text).hexdigest()[:16]}"
            escaped = "".join(f"\\{byte:02x}" for byte in text)
            self.globals.append(f'{name} = private constant [{len(text)} x i8] c"{escaped}"')
            self.lines.append(f"store ptr {name}, ptr %fault")
        results = self.function.results
        self.lines += [f"ret {spell_results(results)} {'zeroinitializer' if results else ''}", f"good{label}:"]

    def _conditions(self, each: Instruction) -> list[str]:
        op = each.op
        if op == "require":
            return [self._is(each, 0, "ne", 0)]
        if op in ("load", "store"):
            return [self._is(each, 1, "ge", 0), *self._element_fits(each)]
        if op == "convert":
            return self._converts(each) if each.exact else []
        if not each.results or each.results[0].type == F32:
            return []
        if op in ("div", "rem"):
            return [self._is(each, 0, "ge", 0), self._is(each, 1, "gt", 0)]
        if op == "div_truncating":
            lowest = number(each.results[0]).lowest
            fits = self.let(f"or i1 {self._is(each, 0, 'ne', lowest)}, {self._is(each, 1, 'ne', -1)}")
            return [self._is(each, 1, "ne", 0), fits]
        if op in ("shl", "shr"):
            is_in_range = [self._is(each, 1, "ge", 0), self._is(each, 1, "lt", number(each.results[0]).bits)]
            return is_in_range + ([self._result_fits(each)] if op == "shl" and each.exact else [])
        return [self._result_fits(each)] if each.exact else []

    def _is(self, each: Instruction, position: int, op: str, bound: float) -> str:
        operand = each.operands[position]
        return self.compare(op, number(operand), self.read(operand), self.read(Const(bound, number(operand))))

    def _fits(self, value: str, bits: int, type_: Number) -> str:
        narrowed = self.resize(value, Number("wide", bits), type_.bits)
        return self.let(f"icmp eq i{bits} {self.resize(narrowed, type_, bits)}, {value}")

    def _result_fits(self, each: Instruction) -> str:
        type_ = number(each.results[0])
        bits = 2 * type_.bits
        left, right = (self.resize(self.read(operand), number(operand), bits) for operand in each.operands)
        return self._fits(self.let(f"{each.op} i{bits} {left}, {right}"), bits, type_)

    def _element_fits(self, each: Instruction) -> list[str]:
        array = each.operands[0].type
        assert isinstance(array, Pointer)
        is_narrowed = each.op == "store" and array.element.bits < I32.bits
        return [self._fits(self.read(each.operands[2]), I32.bits, array.element)] if is_narrowed else []

    def _converts(self, each: Instruction) -> list[str]:
        source, target = number(each.operands[0]), number(each.results[0])
        if source == F32:
            above = self._is(each, 0, "ge", float(target.lowest)) if target.signed else self._is(each, 0, "gt", -1.0)
            return [above, self._is(each, 0, "lt", float(target.lowest + (1 << target.bits)))]
        wide = self.resize(self.read(each.operands[0]), source, _WIDE)
        if target == F32:  # an integer that meets a float is exact in Python, so float32 has to hold it
            return [self._fits(wide, _WIDE, Number("significand", 25))]
        return [self._fits(wide, _WIDE, target)]
