"""The CPU that this program runs on. Its section is a bundle of object files, which MCJIT links."""

from __future__ import annotations

import base64
import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

from ..ir import I32, Function, reachable
from ..llvm.machine import Machine, binding
from .base import Symbols, Target


@cache
def host_machine(checked: bool = False) -> Machine:
    llvm = binding()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot ask on every system; the CPU's name then implies them
        features = ""
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, is_host=True, checked=checked)


@dataclass(frozen=True)
class Bundle:
    entry: str
    is_array: list[bool]  # for each parameter
    has_result: bool
    is_model: bool
    objects: list[bytes]

    def pack(self) -> bytes:
        return json.dumps(vars(self) | {"objects": [base64.b64encode(each).decode() for each in self.objects]}).encode()

    @staticmethod
    def unpack(data: bytes) -> Bundle:
        fields = json.loads(data)
        return Bundle(**fields | {"objects": [base64.b64decode(each) for each in fields["objects"]]})


@dataclass(frozen=True, eq=False, kw_only=True)
class HostTarget(Target):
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


TARGETS = (
    HostTarget(name="host", arch=64, family="host", pointer_bytes=struct.calcsize("P")),
    HostTarget(name="host-checked", arch=65, family="host", pointer_bytes=struct.calcsize("P"), checked=True),
)
