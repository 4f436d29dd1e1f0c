"""Branches and loops. Each kernel has one row and one channel."""

from ..protocol import GO_ON, JUMP
from .subset import Ints, Step


class Branch(Step):
    condition: Ints
    wanted: int


def jump_if(step: Branch) -> int:
    """Jump if the condition's truth is `wanted`: 1 or 0."""
    truth = 1 if step.condition[0] != 0 else 0
    return JUMP if truth == step.wanted else GO_ON


class Count(Step):
    counter: Ints
    period: int


def count_round(step: Count) -> int:
    """Count a visit, and jump on all but each `period`-th, which sets the counter back to zero."""
    count = step.counter[0] + 1
    if count < step.period:
        step.counter[0] = count
        return JUMP
    step.counter[0] = 0
    return GO_ON
