"""Reductions over one run of values, such as the last axis or an image, with at most one kept axis before it."""

from __future__ import annotations

from tinyarena.kernels.reduction import find_extreme, fold_floats, sum_quantised

from ...program.steps import Step
from ..target import Target
from .boards import board_variant
from .registry import specialise


@board_variant(fold_floats, find_extreme, sum_quantised)
def _over_one_run(step: Step, cpu: Target, room: int) -> Step | None:
    if step.number("runs") > 1 or step.rows > step.number("kept1"):
        return None
    constants = {"runs": 1, "reduced1": 1, "reduced_stride0": 0, "reduced_stride1": 0, "kept1": 1, "kept_stride1": 0}
    constants |= {name: step.number(name) for name in ("multiplies", "takes_larger") if name in step.arguments}
    return specialise(step, step.kernel, constants, kept_stride0=step.number("kept_stride1"))
