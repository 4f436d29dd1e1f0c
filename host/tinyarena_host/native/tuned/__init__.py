"""Variants of the hot kernels, tuned for each CPU."""

from __future__ import annotations

from ...lower.program import Step
from ..targets import Target


def tune(step: Step, target: Target, room: int) -> Step:
    """The step as this CPU should run it, given `room` bytes of scratch that cost no RAM."""
    return step
