"""Runs machine code in Unicorn."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from ...graph.errors import TinyArenaError
from ...program.steps import align
from .loader import ARGUMENTS, FUNCTION_OBJECT, EmulatedLoader, EmulationFault, Run

_PAGE = 0x1000
_FIRMWARE, _CODE, _STACK, _DATA = 0x10000, 0x100000, 0x10000000, 0x20000000
_RETURN = _FIRMWARE + 0x10
STACK_BYTES = 0x1000  # less than any board's; the page below is not mapped


@dataclass(frozen=True)
class Core:
    """A CPU in Unicorn's and Capstone's terms."""

    uc: Any
    disassembler: Callable[[Any], Any]  # given the module `capstone`
    arguments: list[int]
    preserved: list[int]
    stack: int
    link: int
    counter: int
    return_instruction: bytes
    mode_bit: int = 0


def _optional(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise TinyArenaError(
            f"emulating a CPU needs {module.title()}. Install 'tinyarena[profile]' with pip."
        ) from None


class UnicornLoader(EmulatedLoader):
    """`uc` is there for hooks, and `address` is where the code that was linked last starts."""

    data_address = _DATA

    def __init__(self, name: str, arch: int, make_core: Callable[[Any], Core]) -> None:
        """`make_core` is given the module `unicorn`."""
        super().__init__(name, arch)
        unicorn = self._unicorn = _optional("unicorn")
        self._cpu = make_core(unicorn)
        self.uc = self._cpu.uc
        self.address = self._code_end = _CODE
        self._data_bytes = 0
        self.identity_address = _FIRMWARE | self._cpu.mode_bit
        self._map_code(_FIRMWARE, self._cpu.return_instruction)
        self.uc.mem_map(_STACK, STACK_BYTES, unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE)

    def load(self, code: bytes) -> int:
        self.address = self._code_end + 4  # no board promises a better alignment
        self._code_end += self._map_code(self._code_end, bytes(4) + code)
        return self.address

    def execute(self, address: int, data: bytes, argument_count: int) -> tuple[int, bytes]:
        uc, cpu = self.uc, self._cpu
        if len(data) > self._data_bytes:
            more = align(len(data), _PAGE) - self._data_bytes
            uc.mem_map(_DATA + self._data_bytes, more, self._unicorn.UC_PROT_READ | self._unicorn.UC_PROT_WRITE)
            self._data_bytes += more
        uc.mem_write(_DATA, data)
        preserved = {register: 0x5A5A0000 + register for register in cpu.preserved} | {cpu.stack: _STACK + STACK_BYTES}
        arguments = zip(cpu.arguments, (_DATA + FUNCTION_OBJECT, argument_count, 0, _DATA + ARGUMENTS), strict=True)
        for register, value in [*preserved.items(), *arguments, (cpu.link, _RETURN | cpu.mode_bit)]:
            uc.reg_write(register, value)
        trace: list[tuple[int, int]] = []
        if self.runs is not None:
            hook = uc.hook_add(self._unicorn.UC_HOOK_BLOCK, lambda _, start, size, __: trace.append((start, size)))
            uc.ctl_flush_tb()  # code that has run already was translated without the hook
        try:
            uc.emu_start(address | cpu.mode_bit, _RETURN)
        except self._unicorn.UcError as error:
            offset = uc.reg_read(cpu.counter) - address
            raise EmulationFault(f"the {self.arch_name} code crashed near offset {offset:#x}: {error}.") from None
        if self.runs is not None:
            uc.hook_del(hook)
            self._count(trace, self.runs)
        if any(uc.reg_read(register) != value for register, value in preserved.items()):
            raise EmulationFault(f"the {self.arch_name} code did not restore its caller's registers.")
        return uc.reg_read(cpu.arguments[0]), bytes(uc.mem_read(_DATA, len(data)))

    def _count(self, trace: list[tuple[int, int]], runs: Counter[Run]) -> None:
        decode = self._cpu.disassembler(_optional("capstone")).disasm_lite
        for ((start, size), (following, _)), times in Counter(zip(trace, [*trace[1:], (0, 0)], strict=True)).items():
            instructions = tuple(each[2:] for each in decode(bytes(self.uc.mem_read(start, size)), 0))
            runs[Run(start - self.address, instructions, following != start + size)] += times

    def _map_code(self, address: int, code: bytes) -> int:
        size = align(len(code), _PAGE)
        self.uc.mem_map(address, size, self._unicorn.UC_PROT_READ | self._unicorn.UC_PROT_EXEC)
        self.uc.mem_write(address, code)
        return size
