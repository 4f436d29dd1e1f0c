"""Indices that come from data. None of them may lead out of its tensor."""

from ..protocol import BAD_INDEX, GO_ON
from .subset import Ints, Step, int32

# Words of an axis in FindOffsets.axes
_WRAP = 0  # added to a negative index
_HIGHEST = 1
_STRIDE = 2  # zero for an axis whose index means nothing
_AXIS_WORDS = 3


class Gather(Step):
    """A row picks one slice for each channel from `limit` slices. `batch_rows` rows share a list of indices."""

    source: Ints
    indices: Ints
    target: Ints
    batch_rows: int
    count: int
    limit: int
    slice_size: int


def gather(step: Gather) -> int:
    source = step.source
    target = step.target
    size = step.slice_size
    for row in range(step.row_start, step.row_end):
        first_index = row // step.batch_rows * step.count
        target_at = (row * step.count + step.channel_start) * size
        for channel in range(step.channel_start, step.channel_end):
            index = step.indices[first_index + channel]
            if index < 0 or index >= step.limit:
                return BAD_INDEX
            start = (row * step.limit + int32(index)) * size
            for at in range(start, start + size):
                target[target_at] = source[at]
                target_at += 1
    return GO_ON


class Embed(Step):
    """Gathering from a constant that may be too large for memory. A row is an index, and a channel a table's record."""

    records: Ints
    indices: Ints
    target: Ints
    limit: int
    record_size: int  # with its padding
    slice_size: int


def embed(step: Embed) -> int:
    for row in range(step.row_start, step.row_end):
        index = step.indices[row]
        if index < 0 or index >= step.limit:
            return BAD_INDEX
        if step.channel_start <= index and index < step.channel_end:
            start = (int32(index) - step.channel_start) * step.record_size
            for at in range(step.slice_size):
                step.target[row * step.slice_size + at] = step.records[start + at]
    return GO_ON


class FindOffsets(Step):
    """Each row turns `depth` coordinates into one offset."""

    coordinates: Ints
    axes: Ints
    target: Ints
    depth: int
    clamps: int  # whether a coordinate out of range is moved into range, or is a fault


def find_offsets(step: FindOffsets) -> int:
    for row in range(step.row_start, step.row_end):
        offset = 0
        for axis in range(step.depth):
            at = axis * _AXIS_WORDS
            wanted = step.coordinates[row * step.depth + axis]
            if wanted < 0:
                wanted += step.axes[at + _WRAP]
            index = int32(min(max(wanted, 0), step.axes[at + _HIGHEST]))
            if index != wanted and step.axes[at + _STRIDE] != 0 and not step.clamps:
                return BAD_INDEX
            offset += index * step.axes[at + _STRIDE]
        step.target[row] = offset
    return GO_ON
