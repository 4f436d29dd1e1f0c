"""The translator's intermediate form: typed three-address code in basic blocks, which every back end starts from.

Operations, with their operands. Integer operands have the width of the result, but either signedness.

    move a                       convert a (between numbers)      reinterpret a (the same bits as another type)
    add sub mul and or xor a, b  div rem a, b (both at least 0)   div_truncating a, b
    shl shr a, count (int32)     min max a, b (integers)          extend a (from its low `detail` bits)
    eq ne lt le gt ge a, b       select condition, a, b           clz a;  neg abs sqrt a (floats)
    load array, index            store array, index, value        advance array, elements
    field record (`detail`)      stack (`detail` words)           store_address array, index, address
    call ... (`detail`)          call_address address, ...        require condition
    jump                         branch condition                 return ...

Floats use add, sub, mul and div too. `exact` promises that the mathematical result fits; otherwise it wraps or rounds.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any


@dataclass(frozen=True)
class Number:
    name: str
    bits: int
    signed: bool = True

    def __repr__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return self.bits // 8

    @property
    def lowest(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    def wrap(self, value: int) -> int:
        return (value - self.lowest) % (1 << self.bits) + self.lowest

    def holds(self, value: int) -> bool:
        return self.wrap(value) == value


I8, I16, I32, I64 = (Number(f"int{bits}", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Number(f"uint{bits}", bits, signed=False) for bits in (8, 16, 32, 64))
F32 = Number("float32", 32)
ELEMENTS = dict(zip("bBhHiIqQf", (I8, U8, I16, U16, I32, U32, I64, U64, F32), strict=True))
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
RANGE_FIELDS = ("row_start", "row_end", "channel_start", "channel_end")


@dataclass(frozen=True)
class Pointer:
    element: Number
    is_aligned: bool = True

    def __repr__(self) -> str:
        return f"{'' if self.is_aligned else 'unaligned '}array of {self.element}"

    @property
    def loaded(self) -> Number:
        """The type of an element once it has been read."""
        return I32 if self.element.bits < 32 else self.element


@dataclass(eq=False, repr=False)
class Record:
    """A kernel's argument. Its slots hold the ranges, then the arrays and then the numbers that the code reads."""

    fields: Mapping[str, Number | Pointer]
    constants: Mapping[str, int | float]
    slot_bytes: int
    used: set[str] = field(default_factory=set)

    def __repr__(self) -> str:
        return "record"

    def kept(self, kind: type[Number | Pointer]) -> list[str]:
        return [name for name, type_ in self.fields.items() if name in self.used and isinstance(type_, kind)]

    @cached_property
    def slots(self) -> dict[str, int]:
        """Byte offsets. Only to be asked for once the whole kernel has been translated."""
        names = [*RANGE_FIELDS, *self.kept(Pointer), *self.kept(Number)]
        return {name: index * self.slot_bytes for index, name in enumerate(names)}


Type = Number | Pointer | Record


@dataclass(eq=False)
class Variable:
    type: Type
    is_mutable: bool = False  # if not, it has one definition, which comes before every use


@dataclass(frozen=True)
class Const:
    value: Any
    type: Number
    is_literal: bool = False  # takes the type of the other operand


Value = Variable | Const


@dataclass(eq=False)
class Instruction:
    op: str
    results: list[Variable]
    operands: list[Value]
    detail: Any = None
    exact: bool = False
    targets: list[Block] = field(default_factory=list)  # of a jump; of a branch, for true and for false
    place: str = ""  # file and line

    def field_offset(self) -> int:
        record = self.operands[0].type
        assert isinstance(record, Record)
        return record.slots[self.detail]


@dataclass(eq=False, repr=False)
class Block:
    instructions: list[Instruction] = field(default_factory=list)  # the last is a jump, a branch or a return

    @property
    def successors(self) -> list[Block]:
        return self.instructions[-1].targets


Generator = Callable[[Mapping[str, Any], Mapping[str, int]], bytes | str]


@dataclass(eq=False, repr=False)
class Function:
    """With blocks, a translated function; with a generator, a routine; with neither, a name for the linker to find."""

    name: str
    parameters: list[Variable]
    results: list[Type]
    blocks: list[Block] = field(default_factory=list)
    inline: bool | None = None  # None leaves it to the back end
    for_speed: bool = False  # otherwise for size
    generator: Generator | None = None

    @property
    def is_open(self) -> bool:
        return not self.blocks and self.generator is None

    @property
    def is_separate(self) -> bool:
        """Whether it is compiled by itself and shared by its callers, rather than with each of them."""
        return self.inline is False or not self.blocks

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.blocks for instruction in block.instructions)

    def callees(self) -> list[Function]:
        return list(dict.fromkeys(each.detail for each in self.instructions() if each.op == "call"))

    @cached_property
    def routine(self) -> bytes | str:
        """What the generator makes: machine code, or LLVM's text."""
        assert self.generator is not None
        for parameter in self.parameters:
            if isinstance(parameter.type, Record):
                return self.generator(parameter.type.constants, parameter.type.slots)
        return self.generator({}, {})

    @cached_property
    def symbol(self) -> str:
        """A name that two functions share only if they do the same."""
        if self.is_open:
            return self.name
        content = self._content() if self.blocks else self.routine
        return f"{self.name}_{hashlib.sha256(repr(content).encode()).hexdigest()[:16]}"

    def _content(self) -> list[object]:
        numbers: dict[object, int] = {}

        def describe(item: Value | Block) -> object:
            if isinstance(item, Const):
                return item.value, item.type
            return numbers.setdefault(item, len(numbers)), getattr(item, "type", None)

        content: list[object] = [[describe(each) for each in self.parameters], self.results, self.inline]
        for block in self.blocks:
            content.append(describe(block))
            for each in block.instructions:
                detail = each.field_offset() if each.op == "field" else getattr(each.detail, "symbol", each.detail)
                items: list[Value | Block] = [*each.results, *each.operands, *each.targets]
                content.append((each.op, detail, each.exact, [describe(item) for item in items]))
        return [*content, self.for_speed]


def reachable(roots: list[Function], follow: Callable[[Function], bool] = lambda _: True) -> list[Function]:
    """The roots and all that they call, each once, without looking into callees that `follow` rejects."""
    found = {root.symbol: root for root in roots}
    pending = list(found.values())
    for function in pending:
        for callee in function.callees():
            if callee.symbol not in found:
                found[callee.symbol] = callee
                if follow(callee):
                    pending.append(callee)
    return list(found.values())
