"""One small file for each kind of CPU."""

from __future__ import annotations

from ...graph.errors import TinyArenaError
from . import arm, host, rv32, xtensa
from .base import BoardTarget, Target

__all__ = ["ARCHS", "TARGETS", "Target", "find_target"]

TARGETS: dict[str, Target] = {target.name: target for module in (arm, rv32, xtensa, host) for target in module.TARGETS}
ARCHS = tuple(name for name, target in TARGETS.items() if isinstance(target, BoardTarget))


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise TinyArenaError(f"there is no machine code for the CPU '{name}'. Choose from {', '.join(ARCHS)}.")
    return TARGETS[name]
