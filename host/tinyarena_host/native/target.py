"""What a CPU must tell of itself. No field that a wrong guess would spoil has a default."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from . import mpy
from .emulators.loader import EmulatedLoader, Run
from .entry import viper_entry
from .ir import I32, Function, reachable
from .link import Fragment, Patch, link
from .llvm.elf import read_fragment
from .llvm.machine import Machine
from .subset import Translator
from .subset.source import annotated_number, source_of

Python = Callable[..., Any]
Symbols = dict[str, int]

_MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class CycleRule:
    """An estimate for memory without wait states: the cycles beyond one for each instruction."""

    extra: Callable[[str, str], int]  # by an instruction's name and operands
    taken_branch: int

    def cycles(self, run: Run) -> int:
        return sum(1 + self.extra(*each) for each in run.instructions) + run.jumps * self.taken_branch


@dataclass(frozen=True, eq=False, kw_only=True)
class Target(ABC):
    """Variants register for a subclass, and serve its subclasses too."""

    name: str  # mpy-cross's
    arch: int  # MicroPython's number for it
    has_unaligned_words: bool
    has_high_multiply: bool  # an instruction gives the upper word of a product
    has_fpu: bool
    has_memory_to_spare: bool = False
    pointer_bytes: int = 4
    overrides: Mapping[Python, Python] = field(default_factory=dict)  # subset functions that this CPU does another way

    @abstractmethod
    def build(self, function: Function, bound: Mapping[str, Function]) -> tuple[bytes, Symbols]:
        """What a loader can link, and where each function starts in the code. `bound` defines the open names."""


@dataclass(frozen=True, eq=False, kw_only=True)
class BoardTarget(Target):
    cycle_rule: CycleRule
    library: Mapping[str, Python] = field(default_factory=dict)  # what the back end may call for lack of an instruction
    _fragments: dict[str, Fragment] = field(default_factory=dict, init=False, repr=False)

    @abstractmethod
    def loader(self) -> EmulatedLoader:
        """An emulator of this CPU."""

    @abstractmethod
    def compile(self, function: Function) -> Fragment:
        """A function, and the callees that are not separate."""

    def build(self, function: Function, bound: Mapping[str, Function]) -> tuple[bytes, Symbols]:
        entry = viper_entry(function)
        known = {each.symbol: each for each in reachable([entry, *bound.values()])} | dict(bound)

        def find(symbol: str) -> Fragment | None:
            if symbol in self.library:
                callees = reachable([library_function(self.library[symbol])])
                known.update({symbol: callees[0]} | {each.symbol: each for each in callees})
            return self._fragment(known[symbol]) if symbol in known and not known[symbol].is_open else None

        code, symbols = self.join(self._fragment(entry), find)
        return mpy.wrap(code, self.arch), symbols

    def join(self, entry: Fragment, find: Callable[[str], Fragment | None]) -> tuple[bytes, Symbols]:
        """Link the code so that it is entered at its first byte."""
        return link(entry, find)

    def _fragment(self, function: Function) -> Fragment:
        symbol = function.symbol
        if function.generator is not None and isinstance(function.routine, bytes | bytearray):
            return Fragment(symbol, bytes(function.routine), {symbol: 0})
        if symbol not in self._fragments:
            if len(self._fragments) >= _MOST_REMEMBERED:
                self._fragments.clear()
            self._fragments[symbol] = self.compile(function)
        return self._fragments[symbol]


@dataclass(frozen=True, eq=False, kw_only=True)
class LlvmBoardTarget(BoardTarget):
    machine: Machine
    patches: Mapping[int, Patch]  # by ELF relocation type

    def compile(self, function: Function) -> Fragment:
        return read_fragment(function.symbol, self.machine.object_code(function), self.patches)


@cache
def library_function(python: Python) -> Function:
    parameters = [annotated_number(each.annotation) or I32 for each in source_of(python).tree.args.args]
    return Translator({}).translate(python, parameters)
