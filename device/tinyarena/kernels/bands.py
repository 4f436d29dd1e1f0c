"""The steps that pace a chain of layers, which runs in rounds of a few lines. docs/memory.md explains bands.

A chain's clock counts the lines of its input. Every tensor has `(time - lag) // period` of its lines finished.
"""

from ..protocol import CLOCK_FIRST_ROW, CLOCK_ROW_END, CLOCK_TIME, GO_ON, JUMP, NEED_INPUT
from .subset import Ints, Step


class Round(Step):
    clock: Ints
    pace: int  # the time that a round takes
    end: int


def next_round(step: Round) -> int:
    time = step.clock[CLOCK_TIME] + step.pace
    step.clock[CLOCK_TIME] = time
    return JUMP if time < step.end else GO_ON


class Band(Step):
    """Describes the tensor that the following step writes."""

    clock: Ints
    band: Ints  # how many of the tensor's bytes have been dropped, then those that it holds
    pace: int
    lag: int
    period: int
    lines: int
    line_bytes: int  # 0 if the tensor is held whole
    kept_bytes: int  # of earlier lines, which a reader still needs
    line_rows: int
    skipped_rows: int  # for the lines before the step's first, as below a margin
    rows: int


def _finished_lines(step: Band, time: int) -> int:
    return min(max(time - step.lag, 0) // step.period, step.lines)


def next_band(step: Band) -> int:
    """Make room for the tensor's next lines, and say which rows compute them. Jump over the step if none do."""
    clock = step.clock
    first = _finished_lines(step, clock[CLOCK_TIME])
    end = _finished_lines(step, clock[CLOCK_TIME] + step.pace)
    if first == end:
        return JUMP
    if step.line_bytes:
        band = step.band
        written = first * step.line_bytes
        dropped = (written - step.kept_bytes) & ~3  # whole words, so that the tensor stays aligned
        if first and step.kept_bytes:
            distance = (dropped - band[0]) >> 2
            for at in range(1, (written - dropped + 7) >> 2 if distance else 0):
                band[at] = band[at + distance]
        band[0] = dropped
    first_row = max(first * step.line_rows - step.skipped_rows, 0)
    row_end = min(end * step.line_rows - step.skipped_rows, step.rows)
    clock[CLOCK_FIRST_ROW] = first_row
    clock[CLOCK_ROW_END] = row_end
    return GO_ON if first_row < row_end else JUMP


class Fetch(Step):
    """A row is a byte of the input."""

    target: Ints


def fetch_input(step: Fetch) -> int:
    """The model writes the rows itself, from the caller's source."""
    return NEED_INPUT
