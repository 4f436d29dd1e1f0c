"""Writes a routine of vector instructions as LLVM's text. LLVM chooses the registers and the loop instructions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import signature
from typing import Any

from ...intrinsics import llvm_function

VECTOR_BYTES = 16


@dataclass(frozen=True)
class Value:
    name: str
    element: str = "i32"
    lanes: int = 0  # none in a scalar

    @property
    def type(self) -> str:
        return f"<{self.lanes} x {self.element}>" if self.lanes else self.element

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


Operand = Value | int

WORD, ADDRESS, NOTHING = Value("0"), Value("null", "ptr"), Value("", "void")
ALL_LANES = Value("splat (i1 true)", "i1", VECTOR_BYTES)


def zeros(lanes: int, bits: int = 0) -> Value:
    """It fills a register unless `bits` is given. Like WORD and ADDRESS, it also serves to name a type."""
    return Value("zeroinitializer", f"i{bits or 8 * VECTOR_BYTES // lanes}", lanes)


def constant(numbers: Sequence[int]) -> Value:
    like = zeros(len(numbers))
    return Value(f"<{', '.join(f'{like.element} {number}' for number in numbers)}>", like.element, like.lanes)


def _value(operand: Operand) -> Value:
    return operand if isinstance(operand, Value) else Value(str(operand))


class Routine:
    """Its first parameter is the kernel's record."""

    def __init__(self, constants: Mapping[str, int], slots: Mapping[str, int]) -> None:
        self.constants, self._slots = constants, slots
        self._variables: list[str] = []
        self._lines: list[str] = []

    def text(self, parameters: Sequence[Value]) -> str:
        head = f"define dso_local void @routine({', '.join(['ptr %step', *map(str, parameters)])}) nounwind {{"
        return "\n".join([head, *self._variables, *self._lines, "ret void", "}", ""])

    def let(self, like: Value, expression: str) -> Value:
        name = f"%t{len(self._lines)}"
        self._lines.append(expression if like is NOTHING else f"{name} = {expression}")
        return Value(name, like.element, like.lanes)

    def field(self, name: str, like: Value = WORD) -> Value:
        if name in self.constants:
            return _value(self.constants[name])
        return self.word(Value("%step", "ptr"), self._slots[name], like)

    def word(self, address: Value, offset: int, like: Value = WORD) -> Value:
        return self.let(like, f"load {like.type}, {self.at(address, offset)}, align 4")

    def at(self, address: Value, offset: Operand) -> Value:
        return self.let(ADDRESS, f"getelementptr i8, {address}, {_value(offset)}")

    def call(self, like: Value, intrinsic: str, *arguments: Operand) -> Value:
        return self.let(like, f"call {like.type} @llvm.{intrinsic}({', '.join(str(_value(a)) for a in arguments)})")

    def do(self, op: str, left: Operand, right: Operand) -> Value:
        """An instruction of two operands, or `smin` or `smax`. A scalar on the right stands for each lane."""
        left = _value(left)
        right = self.spread(right, left.lanes)
        return (
            self.call(left, op, left, right)
            if op[1:] in ("min", "max")
            else self.let(left, f"{op} {left}, {right.name}")
        )

    def cast(self, op: str, value: Value, like: Value) -> Value:
        return value if value.type == like.type else self.let(like, f"{op} {value} to {like.type}")

    def spread(self, operand: Operand, lanes: int) -> Value:
        value = _value(operand)
        if value.lanes or not lanes:
            return value
        first = self.gathered([self.cast("trunc", value, Value("", zeros(lanes).element))], lanes)
        return self.let(first, f"shufflevector {first}, {first.type} poison, {zeros(lanes, 32)}")

    def gathered(self, scalars: Sequence[Value], lanes: int = 4) -> Value:
        vector = Value("poison", scalars[0].element, lanes)
        for lane, scalar in enumerate(scalars):
            vector = self.let(vector, f"insertelement {vector}, {scalar}, i32 {lane}")
        return vector

    def first_lanes(self, count: Operand, lanes: int) -> Value:
        """A mask, of all the lanes if `count` is more."""
        return self.call(zeros(lanes, 1), f"arm.mve.vctp{8 * VECTOR_BYTES // lanes}", count)

    def load(self, address: Value, lanes: int, mask: Value | None = None) -> Value:
        """A signed byte for each lane. A lane outside the mask is zero, and reads no memory."""
        like = zeros(lanes, 8)
        if mask:
            return self.cast("sext", self.call(like, "masked.load", address, 1, mask, like), zeros(lanes))
        return self.cast("sext", self.let(like, f"load {like.type}, {address}, align 1"), zeros(lanes))

    def store(self, address: Value, vector: Value, mask: Value | None = None) -> None:
        """The lowest byte of each lane."""
        narrow = self.cast("trunc", vector, zeros(vector.lanes, 8))
        if mask:
            self.call(NOTHING, "masked.store", narrow, address, 1, mask)
        else:
            self.let(NOTHING, f"store {narrow}, {address}, align 1")

    def gather(self, address: Value, offsets: Value, mask: Value | None = None) -> Value:
        """Whole lanes, from these byte offsets."""
        arguments: list[Operand] = [address, offsets, 8 * VECTOR_BYTES // offsets.lanes, 0, 1]
        if mask:
            return self.call(offsets, "arm.mve.vldr.gather.offset.predicated", *arguments, mask)
        return self.call(offsets, "arm.mve.vldr.gather.offset", *arguments)

    def scatter(self, address: Value, offsets: Value, vector: Value) -> None:
        """The lowest byte of each lane."""
        self.call(NOTHING, "arm.mve.vstr.scatter.offset", address, offsets, vector, 8, 0)

    def dot(self, total: Value, left: Value, right: Value) -> Value:
        """Adds sixteen products to a scalar."""
        return self.call(WORD, "arm.mve.vmldava", 0, 0, 0, total, left, right)

    @contextmanager
    def repeat(self, count: Operand, *carried: Value) -> Iterator[list[Value]]:
        """At least once. The body replaces the values in the list with those for the next round."""
        label = f"loop{len(self._lines)}"
        values = [*carried, _value(count)]
        homes = [f"ptr %{label}.{index}" for index in range(len(values))]
        self._variables += [f"{home[4:]} = alloca {value.type}" for home, value in zip(homes, values, strict=True)]

        def keep(values: Sequence[Value]) -> None:
            self._lines += [f"store {value}, {home}" for home, value in zip(homes, values, strict=True)]

        keep(values)
        self._lines += [f"br label %{label}", f"{label}:"]
        *state, left = [
            self.let(value, f"load {value.type}, {home}") for home, value in zip(homes, values, strict=True)
        ]
        yield state
        left = self.do("sub", left, 1)
        keep([*state, left])
        again = self.let(Value("", "i1"), f"icmp ne {left}, 0")
        self._lines += [f"br {again}, label %{label}, label %{label}.end", f"{label}.end:"]


def routine(write: Callable[..., None]) -> Callable[[Any], Any]:
    """Decorates a stub. `write` gets a `Routine` and a value for each parameter after the record."""

    def mark(stub: Any) -> Any:
        named = list(signature(stub).parameters.values())[1:]
        parameters = [Value(f"%{each.name}", "i32" if each.annotation == "int" else "ptr") for each in named]

        def generate(constants: Mapping[str, int], slots: Mapping[str, int]) -> str:
            out = Routine(constants, slots)
            write(out, *parameters)
            return out.text(parameters)

        return llvm_function(generate)(stub)

    return mark
