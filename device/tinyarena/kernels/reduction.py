"""Reductions over any axes of a tensor."""

from .fixed_point import clamp, requantise
from .subset import Step, Values, divide_f32, divide_truncating, f32, float32, int64, wrap_i32, wrap_i64


class Reduce(Step):
    """Kept and reduced axes alternate, at most three of each. The channels are the last kept axis, the rows the others.

    The values behind one output are `runs` runs of `run_size` values each.
    """

    source: Values
    target: Values
    kept1: int
    kept2: int
    kept_stride0: int
    kept_stride1: int
    kept_stride2: int
    runs: int
    reduced1: int
    run_size: int
    reduced_stride0: int
    reduced_stride1: int
    run_stride: int


class SumQuantised(Reduce):
    initial: int
    multiplier: int
    shift: int
    output_zero_point: int
    low: int
    high: int


class FoldFloats(Reduce):
    multiplies: int
    divisor: float32


class FoldIntegers(Reduce):
    multiplies: int
    divisor: int
    is_wide: int


class FindExtreme(Reduce):
    takes_larger: int


def _offset(index: int, inner_size: int, outer_stride: int, inner_stride: int) -> int:
    outer = index // inner_size if index >= inner_size else 0
    return outer * outer_stride + (index - outer * inner_size) * inner_stride


def _run_start(step: Reduce, row: int, channel: int, run: int) -> int:
    kept = _offset(row, step.kept1, step.kept_stride0, step.kept_stride1) + channel * step.kept_stride2
    return kept + _offset(run, step.reduced1, step.reduced_stride0, step.reduced_stride1)


def sum_quantised(step: SumQuantised) -> None:
    source = step.source
    stride = step.run_stride
    for row in range(step.row_start, step.row_end):
        for channel in range(step.channel_start, step.channel_end):
            total = step.initial
            for run in range(step.runs):
                at = _run_start(step, row, channel, run)
                for _ in range(step.run_size):
                    total = wrap_i32(total + source[at])
                    at += stride
            value = wrap_i32(requantise(total, step.multiplier, step.shift) + step.output_zero_point)
            step.target[row * step.kept2 + channel] = clamp(value, step.low, step.high)


def fold_floats(step: FoldFloats) -> None:
    for row in range(step.row_start, step.row_end):
        for channel in range(step.channel_start, step.channel_end):
            total = f32(1.0 if step.multiplies else 0.0)
            for run in range(step.runs):
                at = _run_start(step, row, channel, run)
                for _ in range(step.run_size):
                    total = f32(total * step.source[at]) if step.multiplies else f32(total + step.source[at])
                    at += step.run_stride
            step.target[row * step.kept2 + channel] = divide_f32(total, step.divisor)


def fold_integers(step: FoldIntegers) -> None:
    for row in range(step.row_start, step.row_end):
        for channel in range(step.channel_start, step.channel_end):
            total = int64(step.multiplies)
            for run in range(step.runs):
                at = _run_start(step, row, channel, run)
                for _ in range(step.run_size):
                    total = wrap_i64(total * step.source[at]) if step.multiplies else wrap_i64(total + step.source[at])
                    at += step.run_stride
            total = divide_truncating(total, step.divisor)
            step.target[row * step.kept2 + channel] = total if step.is_wide else wrap_i32(total)


def find_extreme(step: FindExtreme) -> None:
    for row in range(step.row_start, step.row_end):
        for channel in range(step.channel_start, step.channel_end):
            best = step.source[_run_start(step, row, channel, 0)]
            for run in range(step.runs):
                at = _run_start(step, row, channel, run)
                for _ in range(step.run_size):
                    value = step.source[at]
                    # A NaN loses to every number.
                    if (value > best if step.takes_larger else value < best) or best != best:
                        best = value
                    at += step.run_stride
            step.target[row * step.kept2 + channel] = best
