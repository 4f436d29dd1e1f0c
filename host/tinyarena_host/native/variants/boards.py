"""Variants that the simulator goes without: it would spend more time compiling them than they save."""

from __future__ import annotations

from collections.abc import Callable

from ...program.steps import Kernel
from ..target import BoardTarget
from .registry import Tuner, variant


def board_variant(*kernels: Kernel) -> Callable[[Tuner], Tuner]:
    def register(tune: Tuner) -> Tuner:
        for kernel in kernels:
            variant(kernel, on=BoardTarget)(tune)  # type: ignore[type-abstract]
        return tune

    return register
