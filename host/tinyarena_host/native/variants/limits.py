"""Clamping, left out or made cheaper where the host knows the limits."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.subset import float32

from ...program.steps import Step
from ..intrinsics import inline


def integer_limits(step: Step) -> dict[str, int]:
    """As constants, if they are those of the type. Some CPUs clamp to them in one instruction."""
    limits, whole = {name: step.number(name) for name in ("low", "high")}, np.iinfo(step.view("target").dtype)
    return limits if (limits["low"], limits["high"]) == (whole.min, whole.max) else {}


def float_limits(step: Step) -> int:
    """How many of the limits can change a value, the lower first."""
    return 2 if step.arguments["high"] != np.inf else int(step.arguments["low"] != -np.inf)


@inline
def limit_float(value: float32, limits: int, low: float32, high: float32) -> float32:
    if limits:
        value = max(value, low)
    return min(value, high) if limits > 1 else value
