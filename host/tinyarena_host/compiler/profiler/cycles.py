"""What a run of instructions costs. Cycles are estimates for memory without wait states."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...graph.errors import TinyArenaError

_MULTIPLE = ("ldm", "stm", "push", "pop", "vldm", "vstm", "vpush", "vpop")
_RISCV_LOADS = ("lb", "lbu", "lh", "lhu", "lw", "c.lw", "c.lwsp")


@dataclass(frozen=True)
class Rule:
    """Cycles beyond one for each instruction. A load or store of several registers adds one for each."""

    store: int
    taken_branch: int
    divide: int = 6
    float_divide: int = 13


# The Arm rules are those by which the peer's cycles were estimated. RISC-V cores vary, and get the Cortex-M4's.
_RULES = {"thumb1": Rule(store=1, taken_branch=1)}
_USUAL_RULE = Rule(store=0, taken_branch=2)


class Costs:
    def __init__(self, family: str) -> None:
        try:
            import capstone
        except ImportError:
            raise TinyArenaError("profiling needs Capstone. Install 'tinyarena[profile]' with pip.") from None
        self.rule = _RULES.get(family, _USUAL_RULE)
        self._decoder: Any = (
            capstone.Cs(capstone.CS_ARCH_RISCV, capstone.CS_MODE_RISCV32 | capstone.CS_MODE_RISCVC)
            if family == "rv32"
            else capstone.Cs(capstone.CS_ARCH_ARM, capstone.CS_MODE_THUMB | capstone.CS_MODE_MCLASS)
        )

    def of_block(self, code: bytes) -> tuple[int, int]:
        """Instructions, and cycles without any taken branch."""
        extras = [self._extra(name, operands) for _, _, name, operands in self._decoder.disasm_lite(code, 0)]
        return len(extras), len(extras) + sum(extras)

    def _extra(self, name: str, operands: str) -> int:
        if name.startswith(_MULTIPLE):
            return operands.partition("{")[2].count(",") + 1
        if name.startswith(("ldrd", "strd")):
            return 2
        if name.startswith(("ldr", "vldr")) or name in _RISCV_LOADS:
            return 1
        if name.startswith(("str", "vstr")):
            return self.rule.store
        if name.startswith(("sdiv", "udiv", "div", "rem")):
            return self.rule.divide
        return self.rule.float_divide if name.startswith(("vdiv", "vsqrt")) else 0
