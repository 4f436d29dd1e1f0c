"""Variants of the hot kernels, tuned for each CPU. Each gives the bits of its plain kernel, within the same sweeps."""

from __future__ import annotations

from tinyarena.kernels.add import add
from tinyarena.kernels.convolution import convolve
from tinyarena.kernels.pooling import max_pool

from ...program.steps import Step
from ..targets import Target
from .convolutions import FAMILIES, tune_convolution
from .elementwise import tune_add, tune_max_pool


def tune(step: Step, target: Target, room: int) -> Step:
    """The step as this CPU should run it, given `room` bytes of scratch that cost no RAM."""
    family = FAMILIES.get(target.family)
    if family is None:
        return step
    if step.kernel is convolve:
        return tune_convolution(step, family, room)
    if step.kernel is add:
        return tune_add(step, family.is_narrow)
    return tune_max_pool(step) if step.kernel is max_pool else step
