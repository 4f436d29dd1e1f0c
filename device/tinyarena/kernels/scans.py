"""Passes along one axis of a tensor: running sums, and the places of the largest values."""

from .subset import Step, Values, f32, int64, wrap_i32, wrap_i64


class Scan(Step):
    """The source is rows x `length` x `depth`, and the channels count through the depth."""

    source: Values
    target: Values
    length: int
    depth: int


class RunningSum(Scan):
    is_exclusive: int
    is_reversed: int


class RunningIntegerSum(RunningSum):
    is_wide: int


class FindPlace(Scan):
    takes_larger: int


class RankLargest(Scan):
    count: int


def _visited(step: RunningSum, row: int, channel: int, turn: int) -> int:
    return (row * step.length + (step.length - 1 - turn if step.is_reversed else turn)) * step.depth + channel


def accumulate_floats(step: RunningSum) -> None:
    for row in range(step.row_start, step.row_end):
        for channel in range(step.channel_start, step.channel_end):
            total = f32(0.0)
            for turn in range(step.length):
                at = _visited(step, row, channel, turn)
                before = total
                total = f32(total + step.source[at])
                step.target[at] = before if step.is_exclusive else total


def accumulate_integers(step: RunningIntegerSum) -> None:
    for row in range(step.row_start, step.row_end):
        for channel in range(step.channel_start, step.channel_end):
            total = int64(0)
            for turn in range(step.length):
                at = _visited(step, row, channel, turn)
                before = total
                total = wrap_i64(total + step.source[at])
                value = before if step.is_exclusive else total
                step.target[at] = value if step.is_wide else wrap_i32(value)


def find_place(step: FindPlace) -> None:
    """The index of the first of the largest or smallest values."""
    source = step.source
    for row in range(step.row_start, step.row_end):
        for channel in range(step.channel_start, step.channel_end):
            at = row * step.length * step.depth + channel
            best = source[at]
            place = 0
            for index in range(1, step.length):
                at += step.depth
                if source[at] > best if step.takes_larger else source[at] < best:
                    best = source[at]
                    place = index
            step.target[row * step.depth + channel] = place


def _ranks_before(source: Values, one: int, other: int) -> bool:
    """A total order: larger values first, NaN last, and equal values by their places."""
    if source[one] > source[other]:
        return True
    if source[one] < source[other]:
        return False
    is_number = source[one] == source[one]
    return one < other if is_number == (source[other] == source[other]) else is_number


def rank_largest(step: RankLargest) -> None:
    """The indices of the `count` largest values of each row, by insertion. The depth is one."""
    target = step.target
    for row in range(step.row_start, step.row_end):
        start = row * step.length
        first = row * step.count
        for index in range(step.length):
            slot = min(index, step.count)
            while slot > 0 and _ranks_before(step.source, start + index, start + target[first + slot - 1]):
                if slot < step.count:
                    target[first + slot] = target[first + slot - 1]
                slot -= 1
            if slot < step.count:
                target[first + slot] = index
