"""The CPU that this program runs on. Its section is a bundle of object files, which MCJIT links."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ...ir import I32, Function, reachable
from ...target import Symbols, Target
from .loader import Bundle, HostLoader, host_machine


@dataclass(frozen=True, eq=False, kw_only=True)
class Host(Target):
    checked: bool
    pointer_bytes: int = struct.calcsize("P")
    has_unaligned_words: bool = True
    has_high_multiply: bool = True
    has_fpu: bool = True
    has_memory_to_spare: bool = True

    def loader(self) -> HostLoader:
        return HostLoader(self.name, self.arch, self.checked)

    def build(self, function: Function, bound: Mapping[str, Function]) -> tuple[bytes, Symbols]:
        machine = host_machine(self.checked)
        roots = [*(_named(name, each) for name, each in bound.items()), function]
        callees = [each for each in reachable(roots) if each.is_separate and not each.is_open]
        units = {each.symbol: each for each in [*callees, *roots]}
        objects = [machine.object_code(each) for each in units.values()]
        is_array = [parameter.type != I32 for parameter in function.parameters]
        return Bundle(function.symbol, is_array, bool(function.results), bool(bound), objects).pack(), {}


def _named(name: str, function: Function) -> Function:
    renamed = replace(function)
    renamed.symbol = name
    return renamed


HOST = Host(name="host", arch=64, checked=False)
CHECKED_HOST = Host(name="host-checked", arch=65, checked=True)
TARGETS = (HOST, CHECKED_HOST)
