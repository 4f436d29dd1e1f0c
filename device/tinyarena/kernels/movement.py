"""The strided copy behind every operator that only moves values."""

from .subset import Ints
from .walk import Walk, locate


class Move(Walk):
    source: Ints
    target: Ints
    source_offset: int
    target_offset: int


class DisplacedMove(Move):
    """A move from or to a place that is known only at run time."""

    displacement: Ints
    displaces_target: int


def _move(step: Move, source_offset: int, target_offset: int) -> None:
    source = step.source
    target = step.target
    source_stride = step.first4
    target_stride = step.second4
    for row in range(step.row_start, step.row_end):
        source_at, target_at = locate(step, row)
        source_at += source_offset
        target_at += target_offset
        for _ in range(step.channel_start, step.channel_end):
            target[target_at] = source[source_at]
            source_at += source_stride
            target_at += target_stride


def move(step: Move) -> None:
    _move(step, step.source_offset, step.target_offset)


def move_displaced(step: DisplacedMove) -> None:
    to_target = step.displacement[0] if step.displaces_target else 0
    _move(step, step.source_offset + step.displacement[0] - to_target, step.target_offset + to_target)
