"""Chooses the steps that two cores share.

The cores take a step's rows a round at a time, divide the round between them by rows or by channels, and meet after it.
So the rows of a round are computed in no order, and the plan must keep the output that far behind the input.
"""

from __future__ import annotations

from dataclasses import replace

from .steps import Program, Step, align

_LEAST_COST = 4_000  # of a step that is worth waking the other core for
_ROUND_COST = 24_000  # which makes the meeting after it negligible, at a few hundred bytes of RAM
_TWO_BLOCKS = 8  # of the four rows that tuned convolutions take together


def with_shared_steps(program: Program) -> Program:
    return replace(program, steps=[replace(step, shared_rows=_round_rows(step)) for step in program.steps])


def _round_rows(step: Step) -> int:
    """Each output of a sliding filter depends on its input alone. Other kernels may rely on the order of their rows."""
    if step.geometry is None or step.cost < _LEAST_COST:
        return 0
    block = _TWO_BLOCKS if _TWO_BLOCKS % step.row_block == 0 else step.row_block
    return align(-(-_ROUND_COST * step.rows // step.cost), block)
