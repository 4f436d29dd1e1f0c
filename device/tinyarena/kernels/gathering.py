"""Global pools that take their input a few pixels at a time, so that they can end a chain of bands."""

from .subset import Step, Values, divide_f32, f32, wrap_i32


class Gather(Step):
    """A row is one of the source's pixels. The target holds each channel's result for the pixels so far."""

    source: Values
    target: Values
    depth: int


class GatherSums(Gather):
    pixels: int
    divisor: int  # of the finished sums


class GatherExtremes(Gather):
    takes_larger: int


def gather_integers(step: GatherSums) -> None:
    source = step.source
    totals = step.target
    for channel in range(step.channel_start, step.channel_end):
        total = totals[channel] if step.row_start else 0
        for at in range(step.row_start * step.depth + channel, step.row_end * step.depth, step.depth):
            total = wrap_i32(total + source[at])
        if step.row_end == step.pixels and step.divisor > 1:
            magnitude = (abs(total) + (step.divisor >> 1)) // step.divisor
            total = magnitude if total > 0 else -magnitude
        totals[channel] = total


def gather_floats(step: GatherSums) -> None:
    source = step.source
    totals = step.target
    for channel in range(step.channel_start, step.channel_end):
        total = totals[channel] if step.row_start else f32(0.0)
        for at in range(step.row_start * step.depth + channel, step.row_end * step.depth, step.depth):
            total = f32(total + source[at])
        totals[channel] = divide_f32(total, f32(step.divisor)) if step.row_end == step.pixels else total


def gather_extremes(step: GatherExtremes) -> None:
    for channel in range(step.channel_start, step.channel_end):
        best = step.target[channel] if step.row_start else step.source[channel]
        for at in range(step.row_start * step.depth + channel, step.row_end * step.depth, step.depth):
            value = step.source[at]
            # A NaN loses to every number.
            if (value > best if step.takes_larger else value < best) or best != best:
                best = value
        step.target[channel] = best
