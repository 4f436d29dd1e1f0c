"""Lays out one Xtensa function: labels, branches of any reach, loops, calls and the literal pool."""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ...ir import I32
from ...link import Call, Fragment, LinkError
from .encoding import FORMS, Option, encode, fits

SP = 1
_PAIRS = ("beq bne", "blt bge", "bltu bgeu", "beqz bnez", "bltz bgez", "beqi bnei", "blti bgei", "bltui bgeui", "bf bt")
OPPOSITE = {name: other for pair in _PAIRS for name, other in (pair.split(), pair.split()[::-1])}
_WIDE = 3  # bytes
_BARRIER = encode("memw")
_LONGEST_LOOP = 256
_BRANCH_BASE = 4  # distances count from so far after the instruction's start


class Label:
    pass


@dataclass
class _Reference:
    """An instruction whose last operand depends on the layout."""

    name: str
    operands: tuple[int, ...]
    target: object  # a label, the value of a literal, or a symbol
    is_far: bool = False  # becomes the opposite branch around a jump


class Assembler:
    def __init__(self, options: Collection[Option]) -> None:
        self.options = options
        self._items: list[bytes | _Reference | Label] = []

    def __call__(self, name: str, *operands: int, on_stack: bool = False) -> None:
        self._check(name)
        # An ESP32 before revision 3 can garble a load from PSRAM that follows a store. Its stacks are never there.
        needs_barrier = name in ("s8i", "s16i", "s32i") and operands[1] != SP and not on_stack
        if needs_barrier and self._items[-1:] == [_BARRIER]:
            self._items.pop()  # one serves a run of stores
        self._items += [encode(name, *operands), *[_BARRIER] * needs_barrier]

    def place(self, label: Label) -> None:
        self._items.append(label)

    def branch(self, name: str, *operands: int, to: Label) -> None:
        self._check(name)
        self._items.append(_Reference(name, operands, to))

    def call(self, symbol: str, name: str = "call8") -> None:
        self._items.append(_Reference(name, (), symbol))

    def move(self, target: int, source: int) -> None:
        if target != source:
            self("mov.n", target, source)

    def constant(self, register: int, value: int) -> None:
        value = I32.wrap(value)
        if fits("movi", register, value):
            self("movi", register, value)
        else:
            self._items.append(_Reference("l32r", (register,), value))

    def add(self, target: int, source: int, amount: int) -> None:
        """Add a constant, in as many steps as it takes."""
        low = (amount + 128) % 256 - 128
        high = amount - low
        while high:
            step = min(max(high, -32768), 32512)
            self("addmi", target, source, step)
            source, high = target, high - step
        if low:
            self("addi", target, source, low)
        else:
            self.move(target, source)

    @contextmanager
    def repeat(self, count: int) -> Iterator[None]:
        """Run the body as often as register `count` says, which may be zero and may be lost.

        On a core with loops, this costs nothing if the body is short and holds no other loop.
        """
        self.place(Label())  # which keeps a barrier before the loop where it is
        first, start, end = len(self._items), Label(), Label()
        yield
        body = self._items[first:]
        is_straight = all(isinstance(item, bytes) for item in body)
        if Option.LOOPS in self.options and is_straight and sum(map(_size, body)) <= _LONGEST_LOOP:
            self._items.insert(first, _Reference("loopnez", (count,), end))
        else:
            self._items[first:first] = [_Reference("beqz", (count,), end), start]
            self("addi", count, count, -1)
            self.branch("bnez", count, to=start)
        self.place(end)

    def finish(self, name: str) -> Fragment:
        """Literals can only lie before the code that loads them, so the function starts after its pool."""
        references = [item for item in self._items if isinstance(item, _Reference)]
        literals = list(dict.fromkeys(each.target for each in references if each.name == "l32r"))
        pool = struct.pack(f"<{len(literals)}i", *literals)
        starts, labels = self._settle(len(pool))
        code, calls = bytearray(pool), []
        for item, start in zip(self._items, starts, strict=True):
            code += _nops(start - len(code))
            if isinstance(item, bytes):
                code += item
            elif isinstance(item, _Reference) and isinstance(item.target, Label):
                code += _branch(item, labels[item.target] - start - _BRANCH_BASE)
            elif isinstance(item, _Reference) and isinstance(item.target, str):
                calls.append(Call(start, item.target, _patch))
                code += encode(item.name, 0)
            elif isinstance(item, _Reference):
                code += _reaching("l32r", *item.operands, 4 * literals.index(item.target) - (start + 3 & ~3))
        return Fragment(name, bytes(code), {name: len(pool)}, calls)

    def routine(self) -> bytes:
        """Code that calls nothing and is entered at its first byte."""
        fragment = self.finish("routine")
        pool = fragment.labels["routine"]
        return (encode("j", pool) + b"\0" if pool else b"") + fragment.code

    def _check(self, name: str) -> None:
        option = FORMS[name].option
        if option is not None and option not in self.options:
            raise ValueError(f"`{name}` needs {option.value}")

    def _settle(self, start: int) -> tuple[list[int], dict[Label, int]]:
        """Where each item starts. Branches only ever grow, so this ends."""
        while True:
            starts = list(self._starts(start))
            labels = {item: at for item, at in zip(self._items, starts, strict=True) if isinstance(item, Label)}
            short = [
                item
                for item, at in zip(self._items, starts, strict=True)
                if isinstance(item, _Reference) and isinstance(item.target, Label)
                if item.name in OPPOSITE and not item.is_far
                if not fits(item.name, *item.operands, labels[item.target] - at - _BRANCH_BASE)
            ]
            if not short:
                return starts, labels
            for item in short:
                item.is_far = True

    def _starts(self, at: int) -> Iterator[int]:
        for item in self._items:
            if isinstance(item, _Reference) and item.name.startswith("loop"):
                # The first instruction of a loop's body must not straddle two words.
                at += next(padding for padding in (0, 2, 3) if (at + padding + _WIDE) % 4 <= 1)
            yield at
            at += _size(item)


def _size(item: bytes | _Reference | Label) -> int:
    return _WIDE * (1 + item.is_far) if isinstance(item, _Reference) else len(item) if isinstance(item, bytes) else 0


def _nops(size: int) -> bytes:
    return FORMS["nop" if size == _WIDE else "nop.n"].bits.to_bytes(size, "little") if size else b""


def _reaching(name: str, *operands: int) -> bytes:
    if not fits(name, *operands):
        raise LinkError(f"Xtensa's `{name}` cannot reach {abs(operands[-1]):,} bytes")
    return encode(name, *operands)


def _branch(item: _Reference, distance: int) -> bytes:
    if item.is_far:
        return encode(OPPOSITE[item.name], *item.operands, 2 * _WIDE - _BRANCH_BASE) + _reaching("j", distance - _WIDE)
    return _reaching(item.name, *item.operands, distance)


def _patch(code: bytearray, at: int, target: int) -> None:
    name = next(name for name in ("call4", "call8", "j") if code[at : at + _WIDE] == encode(name, 0))
    code[at : at + _WIDE] = _reaching(name, target - (at if name == "j" else at & ~3) - _BRANCH_BASE)
