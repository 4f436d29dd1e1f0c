"""Runs Arm and RISC-V machine code in Unicorn."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...graph.errors import TinyArenaError
from ...program.steps import align
from .emulated import ARGUMENTS, FUNCTION_OBJECT, EmulatedLoader, EmulationFault

_PAGE = 0x1000
_FIRMWARE, _CODE, _STACK, _DATA = 0x10000, 0x100000, 0x10000000, 0x20000000
_RETURN = _FIRMWARE + 0x10
STACK_BYTES = 0x1000  # less than any board's; the page below is not mapped
_ARM_MODELS = {"armv6m": "M0", "armv7m": "M3", "armv7em": "M4", "armv7emsp": "M4", "armv7emdp": "M7"}


@dataclass(frozen=True)
class _Cpu:
    """Unicorn's numbers for the registers."""

    arguments: list[int]
    preserved: list[int]
    stack: int
    link: int
    counter: int
    return_instruction: bytes
    mode_bit: int = 0


class UnicornLoader(EmulatedLoader):
    """`uc` is there for hooks, and `address` is where the code that was linked last starts."""

    data_address = _DATA

    def __init__(self, arch: str) -> None:
        super().__init__(arch)
        try:
            import unicorn
        except ImportError:
            raise TinyArenaError("emulating a CPU needs Unicorn. Install 'tinyarena[profile]' with pip.") from None
        self._unicorn: Any = unicorn
        self.uc, self._cpu = _arm(unicorn, _ARM_MODELS[arch]) if arch in _ARM_MODELS else _riscv(unicorn)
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
        try:
            uc.emu_start(address | cpu.mode_bit, _RETURN)
        except self._unicorn.UcError as error:
            offset = uc.reg_read(cpu.counter) - address
            raise EmulationFault(f"the {self.arch_name} code crashed near offset {offset:#x}: {error}.") from None
        if any(uc.reg_read(register) != value for register, value in preserved.items()):
            raise EmulationFault(f"the {self.arch_name} code did not restore its caller's registers.")
        return uc.reg_read(cpu.arguments[0]), bytes(uc.mem_read(_DATA, len(data)))

    def _map_code(self, address: int, code: bytes) -> int:
        size = align(len(code), _PAGE)
        self.uc.mem_map(address, size, self._unicorn.UC_PROT_READ | self._unicorn.UC_PROT_EXEC)
        self.uc.mem_write(address, code)
        return size


def _arm(unicorn: Any, model: str) -> tuple[Any, _Cpu]:
    names = unicorn.arm_const
    # Unicorn's flag for M-class CPUs would replace the model with an M33.
    uc = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
    uc.ctl_set_cpu_model(getattr(names, f"UC_CPU_ARM_CORTEX_{model}"))
    registers = [getattr(names, f"UC_ARM_REG_R{index}") for index in range(12)]
    special = names.UC_ARM_REG_SP, names.UC_ARM_REG_LR, names.UC_ARM_REG_PC
    return uc, _Cpu(registers[:4], registers[4:], *special, bytes.fromhex("7047"), mode_bit=1)


def _riscv(unicorn: Any) -> tuple[Any, _Cpu]:
    def registers(*names: str) -> list[int]:
        return [getattr(unicorn.riscv_const, f"UC_RISCV_REG_{name}") for name in names]

    uc = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    preserved = registers("GP", "TP", *(f"S{index}" for index in range(12)))
    stack, link, counter = registers("SP", "RA", "PC")
    return uc, _Cpu(registers("A0", "A1", "A2", "A3"), preserved, stack, link, counter, bytes.fromhex("8280"))
