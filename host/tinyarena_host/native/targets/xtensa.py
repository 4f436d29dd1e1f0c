"""The ESP32 family's Xtensa cores, in the windowed calling convention."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from tinyarena.kernels.fixed_point import scale_q31
from tinyarena.native import ESP32_S2

from ..ir import Function
from ..link import Fragment, link
from ..runtime.integers import scale_q31_by_halves
from ..xtensa.assembler import Assembler
from ..xtensa.emission import compile_function
from ..xtensa.encoding import Option
from ..xtensa.lowering import LIBRARY
from .base import BoardTarget, Symbols


@dataclass(frozen=True, eq=False, kw_only=True)
class XtensaTarget(BoardTarget):
    options: frozenset[Option]

    def compile(self, function: Function) -> Fragment:
        return compile_function(function, self.options)

    def join(self, entry: Fragment, find: Callable[[str], Fragment | None]) -> tuple[bytes, Symbols]:
        """The entry's literals lie before it, so the code starts with a jump."""
        start = Assembler(self.options)
        start.call(entry.name, "j")
        return link(start.finish("start"), find)


def _target(name: str, arch: int, family: str, options: frozenset[Option]) -> XtensaTarget:
    overrides = {scale_q31: scale_q31_by_halves}  # QEMU has no core with MULSH on which to test that
    return XtensaTarget(name=name, arch=arch, family=family, library=LIBRARY, overrides=overrides, options=options)


TARGETS = (
    _target("xtensawin", 10, "xtensa", frozenset(Option)),
    _target("esp32s2", ESP32_S2, "xtensa-base", frozenset()),
)
