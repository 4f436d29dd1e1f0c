"""The int8 sum, and pooling."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.add import HEADROOM, Add, add
from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.pooling import Pool, average_pool, covered_taps, max_pool
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import advance, stack_words
from ...target import Target
from ...variants.registry import geometry_of, specialise, variant
from .cpus import Helium
from .rounding import LANES, Output, channel_count, requantise, rounding_constants, rounds
from .vectors import ADDRESS, NOTHING, VECTOR_BYTES, Routine, Value, routine, zeros


def _write_sum(out: Routine) -> None:
    start, output = out.field("row_start"), Output(out)
    count = out.do("sub", out.field("row_end"), start)
    starts = [out.at(out.field(name, ADDRESS), start) for name in ("coarse", "fine", "target")]
    coarse_zero, fine_zero = out.field("coarse_zero_point"), out.field("fine_zero_point")
    fine_scale = out.field("fine_multiplier"), out.field("fine_shift")
    scale, shifts_fine = (out.field("multiplier"), out.field("shift")), out.constants["shifts_fine_right"]
    with out.repeat(rounds(out, count, LANES), *starts, count) as state:
        *starts, left = state
        mask = out.first_lanes(left, LANES)
        coarse, fine = (out.load(each, LANES, mask) for each in starts[:2])
        coarse = out.do("shl", out.do("sub", coarse, coarse_zero), HEADROOM - 1)
        fine = out.do("shl", out.do("sub", fine, fine_zero), HEADROOM)
        sums = out.do("add", coarse, requantise(out, fine, *fine_scale, shifts_fine, is_signed=True))
        out.store(starts[2], output(sums, *scale), mask)
        state[:] = *(out.at(each, LANES) for each in starts), out.do("sub", left, LANES)


@routine(_write_sum)
def _add_rows(step: Add) -> None: ...


def _add(step: Add) -> None:
    _add_rows(step)


@variant(add, on=Helium)
def _add_by_fours(step: Step, cpu: Target, room: int) -> Step | None:
    constants = rounding_constants(step, step.number("shift")) | {"shifts_fine_right": step.number("fine_shift") < 0}
    return specialise(step, _add, constants)


def _fold_taps(out: Routine, op: str, total: Value, source: Value, size: tuple[Value, Value], mask: Value) -> Value:
    """Over the taps of the given height and width."""
    depth = out.field("in_channels")
    line = out.do("mul", depth, out.field("in_width"))
    with out.repeat(size[0], total, source) as lines:
        with out.repeat(size[1], *lines) as taps:
            taps[:] = out.do(op, taps[0], out.load(taps[1], total.lanes, mask)), out.at(taps[1], depth)
        lines[:] = taps[0], out.at(lines[1], line)
    return lines[0]


def _write_largest(out: Routine, source: Value, target: Value, height: Value, width: Value) -> None:
    count, low, high = channel_count(out), out.spread(out.field("low"), VECTOR_BYTES), out.field("high")
    with out.repeat(rounds(out, count, VECTOR_BYTES), source, target, count) as state:
        source, target, left = state
        mask = out.first_lanes(left, VECTOR_BYTES)
        out.store(target, out.do("smin", _fold_taps(out, "smax", low, source, (height, width), mask), high), mask)
        state[:] = out.at(source, VECTOR_BYTES), out.at(target, VECTOR_BYTES), out.do("sub", left, VECTOR_BYTES)


def _write_totals(out: Routine, source: Value, totals: Value, height: Value, width: Value, left: Value) -> None:
    sums = _fold_taps(out, "add", zeros(LANES), source, (height, width), out.first_lanes(left, LANES))
    out.let(NOTHING, f"store {sums}, {totals}, align 4")


@routine(_write_largest)
def _largest_of_pixel(step: Pool, source: Ints, target: Ints, height: int, width: int) -> None: ...


@routine(_write_totals)
def _total_four(step: Pool, source: Ints, totals: Ints, height: int, width: int, left: int) -> None: ...


def _max_pool(step: Pool) -> None:
    for row in range(step.row_start, step.row_end):
        first, height, width = covered_taps(step, row)
        target = advance(step.target, row * step.in_channels + step.channel_start)
        _largest_of_pixel(step, advance(step.source, first + step.channel_start), target, height, width)


def _average_pool(step: Pool) -> None:
    totals = stack_words(LANES)
    for row in range(step.row_start, step.row_end):
        first, height, width = covered_taps(step, row)
        count = height * width
        for channel in range(step.channel_start, step.channel_end):
            lane = (channel - step.channel_start) % LANES
            if lane == 0:
                _total_four(
                    step, advance(step.source, first + channel), totals, height, width, step.channel_end - channel
                )
            total = totals[lane]
            magnitude = (abs(total) + (count >> 1)) // count
            value = magnitude if total > 0 else -magnitude
            step.target[row * step.in_channels + channel] = clamp(value, step.low, step.high)


def _suits_vectors(step: Step) -> bool:
    """The routines take bytes, and at least one tap."""
    window = geometry_of(step)
    last_top = (window.out_height - 1) * window.stride_y - window.pad_top
    last_left = (window.out_width - 1) * window.stride_x - window.pad_left
    starts_inside = window.pad_top < window.filter_height and window.pad_left < window.filter_width
    return (
        step.view("source").dtype == np.int8
        and starts_inside
        and last_top < window.in_height
        and last_left < window.in_width
    )


@variant(max_pool, on=Helium)
def _max_by_sixteens(step: Step, cpu: Target, room: int) -> Step | None:
    return specialise(step, _max_pool, {}) if _suits_vectors(step) else None


@variant(average_pool, on=Helium)
def _average_by_fours(step: Step, cpu: Target, room: int) -> Step | None:
    return specialise(step, _average_pool, {}) if _suits_vectors(step) else None
