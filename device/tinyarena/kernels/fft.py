"""What the fixed-point and float Fourier transforms share.

A real transform of 2n samples is a complex one of n points, each two adjacent elements. The points are put in
digit-reversed order, and then each step is one stage, which merges `radix` neighbouring spectra of `span` points in
place. A last step separates the spectra of the even and the odd samples. The inverse does that part first.
"""

from .subset import Ints, Step, Values


class Reorder(Step):
    """A row is one transform, and a channel one point of the target."""

    source: Ints
    order: Ints
    target: Ints
    source_length: int
    target_length: int


class Stage(Step):
    """A row is one group of spectra to merge, and a channel one of the `span` butterflies in it."""

    points: Values
    twiddles: Values  # cosine and sine, in `radix * span` steps to a turn
    span: int
    inverse: int
    bits: int


class Halves(Step):
    """A row is one transform. Channel `k` is the points `k` and `count - k`."""

    source: Values
    twiddles: Values
    target: Values
    count: int
    bits: int


def reorder(step: Reorder) -> None:
    """Samples beyond the source's length are zero."""
    source = step.source
    target = step.target
    length = step.source_length
    for row in range(step.row_start, step.row_end):
        first = row * length
        for point in range(step.channel_start, step.channel_end):
            sample = 2 * step.order[point]
            at = row * step.target_length + 2 * point
            target[at] = source[first + sample] if sample < length else 0
            target[at + 1] = source[first + sample + 1] if sample + 1 < length else 0
