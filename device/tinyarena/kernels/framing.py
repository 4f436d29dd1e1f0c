"""Cutting a stream of samples into frames, preparing them for a transform, and joining them again."""

from .fixed_point import clamp
from .subset import Ints, Step, Values, f32, leading_zeros, wrap_i16


class Window(Step):
    """A row is a frame, and a channel a sample."""

    source: Ints
    weights: Ints
    target: Ints
    size: int
    shift: int


def apply_window(step: Window) -> None:
    for row in range(step.row_start, step.row_end):
        first = row * step.size
        for sample in range(step.channel_start, step.channel_end):
            product = step.source[first + sample] * step.weights[sample]
            step.target[first + sample] = clamp(product >> step.shift, -0x8000, 0x7FFF)


class Headroom(Step):
    source: Ints
    places: Ints
    size: int


def find_headroom(step: Headroom) -> None:
    """How far every sample can be shifted left; 0 for silence."""
    peak = 0
    for index in range(step.size):
        sample = step.source[index]
        # TFLM keeps the peak in 16 bits, so a sample of -32768 makes it forget the earlier ones.
        if sample > peak:
            peak = sample
        elif -sample > peak:
            peak = wrap_i16(-sample)
    step.places[0] = leading_zeros(peak) - 17 if peak > 0 else 0


class Amplify(Step):
    source: Ints
    places: Ints
    target: Ints


def amplify(step: Amplify) -> None:
    factor = 1 << step.places[0]
    for row in range(step.row_start, step.row_end):
        step.target[row] = wrap_i16(step.source[row] * factor)


class Frames(Step):
    """A row is a stream: the `held` samples of its history, followed by `count * hop` new ones."""

    source: Ints
    history: Ints
    waits: Ints  # for each row, the frames to leave out before the next
    target: Ints
    is_valid: Ints
    held: int
    size: int
    hop: int
    count: int
    pause: int  # the frames to leave out after each


def _copy_stream(step: Frames, row: int, start: int, size: int, target: Ints, at: int) -> None:
    old = clamp(step.held - start, 0, size)
    for index in range(old):
        target[at + index] = step.history[row * step.held + start + index]
    first = row * step.count * step.hop + start - step.held
    for index in range(old, size):
        target[at + index] = step.source[first + index]


def cut_frames(step: Frames) -> None:
    for row in range(step.row_start, step.row_end):
        step.is_valid[0] = 1
        for frame in range(step.count):
            if step.waits[row] > 0:
                step.waits[row] -= 1
                step.is_valid[0] = 0
            else:
                step.waits[row] = step.pause
                _copy_stream(
                    step, row, frame * step.hop, step.size, step.target, (row * step.count + frame) * step.size
                )
        _copy_stream(step, row, step.count * step.hop, step.held, step.history, row * step.held)


class Prime(Step):
    source: Ints
    history: Ints
    is_primed: Ints
    size: int
    copies: int


def prime_history(step: Prime) -> None:
    """Fill the history with copies of the very first frame."""
    if step.is_primed[0] == 0:
        step.is_primed[0] = 1
        for copy in range(step.copies):
            for index in range(step.size):
                step.history[copy * step.size + index] = step.source[index]


class Overlap(Step):
    """A row is a stream. Its `pending` sums are those of the `size - hop` samples that later frames still add to."""

    source: Values
    pending: Values
    target: Values
    size: int
    hop: int
    count: int


def overlap_int16(step: Overlap) -> None:
    held = step.size - step.hop
    for row in range(step.row_start, step.row_end):
        for frame in range(row * step.count, (row + 1) * step.count):
            for index in range(step.size):
                earlier = step.pending[row * held + index] if index < held else 0
                total = clamp(earlier + step.source[frame * step.size + index], -0x8000, 0x7FFF)
                if index < step.hop:
                    step.target[frame * step.hop + index] = total
                else:
                    step.pending[row * held + index - step.hop] = total


def overlap_float(step: Overlap) -> None:
    held = step.size - step.hop
    for row in range(step.row_start, step.row_end):
        for frame in range(row * step.count, (row + 1) * step.count):
            for index in range(step.size):
                earlier = step.pending[row * held + index] if index < held else 0.0
                total = f32(earlier + step.source[frame * step.size + index])
                if index < step.hop:
                    step.target[frame * step.hop + index] = total
                else:
                    step.pending[row * held + index - step.hop] = total
