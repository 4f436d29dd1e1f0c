"""Steps that walk through two arrays. Most need few of the five axes, and a field that is a constant costs no time."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tinyarena.kernels.binary import compare, select, take_extreme
from tinyarena.kernels.float_binary import combine_floats
from tinyarena.kernels.integer_binary import combine_integers
from tinyarena.kernels.movement import move, move_displaced
from tinyarena.kernels.quantised_binary import divide

from ...program.steps import Kernel, Step
from ..target import Target
from .boards import board_variant
from .registry import specialise

_SIDES = ("first", "second")


def on_few_axes(step: Step, kernel: Kernel) -> Step:
    """The outermost axis in use becomes axis 0, which has no size. Those between get a size of 1, and so no code."""
    outermost = next((axis for axis in range(4) if any(step.number(f"{side}{axis}") for side in _SIDES)), 4)
    constants = {f"{side}4": step.number(f"{side}4") for side in _SIDES if step.number(f"{side}4") in (0, 1)}
    fields = {}
    if outermost == 4:
        constants |= {f"{side}0": 0 for side in _SIDES} | ({"size4": 0} if step.rows == 1 else {})
    elif _outer_size(step, outermost) == 1:
        fields = {f"{side}0": step.number(f"{side}{outermost}") for side in _SIDES}
    else:
        outermost = 0  # an axis further out repeats the walk
    for axis in range(1, min(outermost, 3) + 1):
        constants |= {f"size{axis}": 1} | {f"{side}{axis}": 0 for side in _SIDES}
    return specialise(step, kernel, constants, **fields)


def _outer_size(step: Step, axis: int) -> int:
    """Of the axes before this one, together."""
    return step.rows // int(np.prod([step.number(f"size{inner}") for inner in range(max(axis, 1), 4)])) if axis else 1


@board_variant(move, move_displaced, compare, select, take_extreme, combine_integers, divide)
def _few_axes(step: Step, cpu: Target, room: int) -> Step | None:
    return on_few_axes(step, step.kernel)


@board_variant(combine_floats)
def _floats_on_few_axes(step: Step, cpu: Target, room: int) -> Step | None:
    tuned = on_few_axes(step, step.kernel)
    infinite = {name for name in ("low", "high") if np.isinf(step.arguments[name])}  # type: ignore[arg-type]
    return replace(tuned, specialised=tuned.specialised | infinite)
