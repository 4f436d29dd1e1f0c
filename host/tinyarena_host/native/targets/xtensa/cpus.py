"""The ESP32 family's Xtensa cores, in the windowed calling convention."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tinyarena.kernels.fixed_point import scale_q31
from tinyarena.native import ESP32_S2

from ...emulators.loader import EmulatedLoader
from ...ir import Function
from ...link import Fragment, link
from ...runtime.integers import scale_q31_by_halves
from ...target import BoardTarget, CycleRule, Symbols
from .assembler import Assembler
from .backend.emission import compile_function
from .backend.lowering import LIBRARY
from .emulator import XtensaLoader, user_mode
from .encoding import Option


@dataclass(frozen=True, eq=False, kw_only=True)
class Xtensa(BoardTarget):
    options: frozenset[Option]
    core: str  # QEMU's

    def loader(self) -> EmulatedLoader:
        return XtensaLoader(self.name, self.arch, user_mode(self.core))

    def compile(self, function: Function) -> Fragment:
        return compile_function(function, self.options)

    def join(self, entry: Fragment, find: Callable[[str], Fragment | None]) -> tuple[bytes, Symbols]:
        """The entry's literals lie before it, so the code starts with a jump."""
        start = Assembler(self.options)
        start.call(entry.name, "j")
        return link(start.finish("start"), find)


class Mac16(Xtensa):
    """The ESP32 and ESP32-S3, which have every `Option`."""


_COMMON: dict[str, Any] = {
    "library": LIBRARY,
    "has_unaligned_words": False,
    "has_high_multiply": False,  # QEMU has no core with MULSH on which to test that
    "overrides": {scale_q31: scale_q31_by_halves},
    "cycle_rule": CycleRule(lambda name, operands: 0, taken_branch=0),  # we know no better
}

TARGETS = (
    Mac16(name="xtensawin", arch=10, core="de233_fpu", options=frozenset(Option), has_fpu=True, **_COMMON),
    Xtensa(name="esp32s2", arch=ESP32_S2, core="sample_controller", options=frozenset(), has_fpu=False, **_COMMON),
)
