"""Convolution and dense layers. One instruction adds sixteen products, and four such sums share each load."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints

from ....program.steps import Scratch, Step, View
from ...intrinsics import advance, stack_words, store_address, unrolled
from ...target import Target
from ...variants.columns import WALK_WORDS, Columns, next_column, start_walk
from ...variants.convolutions import in_blocks
from ...variants.registry import specialise, variant
from .cpus import Helium
from .rounding import LANES, FourChannels, Output, channel_count, filter_constants, rounds
from .vectors import ADDRESS, ALL_LANES, VECTOR_BYTES, WORD, Routine, Value, constant, routine

_STAGING_ALLOWANCE = 2048  # scratch that a step may have even where the plan has no gap for it
_MOST_STRAIGHT_VECTORS = 8  # as far as a load's offset reaches
_VECTORS_A_ROUND = 4


def _column_bytes(out: Routine) -> int:
    return 4 * (out.constants["record_words"] - 3)


def _load_short(out: Routine, start: Value, size: int) -> Value:
    return out.load(start, VECTOR_BYTES, out.first_lanes(size, VECTOR_BYTES) if size < VECTOR_BYTES else None)


def _add_products(out: Routine, totals: list[Value], starts: list[Value], size: int) -> list[Value]:
    """The last vector ends where the column does, and the lanes that the one before had are masked."""
    for at in range(0, size, VECTOR_BYTES):
        repeated = max(at + VECTOR_BYTES - size, 0)
        if _column_bytes(out) < VECTOR_BYTES:
            shared, *others = (_load_short(out, start, size) for start in starts)
        else:
            mask = out.do("xor", out.first_lanes(repeated, VECTOR_BYTES), ALL_LANES) if repeated else None
            shared = out.load(out.at(starts[0], at - repeated), VECTOR_BYTES, mask)
            others = [out.load(out.at(start, at - repeated), VECTOR_BYTES) for start in starts[1:]]
        totals = [out.dot(total, shared, other) for total, other in zip(totals, others, strict=True)]
    return totals


def _dot_four(out: Routine, shared: Value, others: list[Value]) -> list[Value]:
    size, starts, totals = _column_bytes(out), [shared, *others], [WORD] * LANES
    if size > _MOST_STRAIGHT_VECTORS * VECTOR_BYTES:
        stride = _VECTORS_A_ROUND * VECTOR_BYTES
        with out.repeat(size // stride, *totals, *starts) as state:
            totals = _add_products(out, state[:LANES], state[LANES:], stride)
            starts = [out.at(start, stride) for start in state[LANES:]]
            state[:] = totals + starts
        size %= stride
    return _add_products(out, totals, starts, size)


def _write_block(out: Routine, addresses: Value, target: Value, pixels: Value) -> None:
    size, output = _column_bytes(out), Output(out)
    columns = [out.word(addresses, 4 * lane, ADDRESS) for lane in range(LANES)]
    held = [_load_short(out, column, size) for column in columns] if size <= VECTOR_BYTES else []
    places = out.do("smin", constant(range(LANES)), out.do("sub", pixels, 1))
    places = out.do("mul", places, out.field("out_channels"))
    with out.repeat(channel_count(out), out.field("words", ADDRESS), target) as state:
        record, target = state
        if held:
            weights = _load_short(out, out.at(record, 4), size + 8)  # the rest of the record meets zeros
            totals = [out.dot(WORD, weights, column) for column in held]
        else:
            totals = _dot_four(out, out.at(record, 4), columns)
        sums = out.do("add", out.gathered(totals), out.word(record, 0))
        out.scatter(target, places, output(sums, out.word(record, size + 4), out.word(record, size + 8)))
        state[:] = out.at(record, size + 12), out.at(target, 1)


def _write_pixel(out: Routine, column: Value, target: Value) -> None:
    count, output = channel_count(out), Output(out)
    with out.repeat(rounds(out, count, LANES), out.field("words", ADDRESS), target, count) as state:
        records, target, left = state
        four = FourChannels(out, records, left)
        four.store(target, _dot_four(out, column, four.weights), output)
        state[:] = four.next, out.at(target, LANES), out.do("sub", left, LANES)


@routine(_write_block)
def _multiply_block(step: Columns, addresses: Ints, target: Ints, pixels: int) -> None:
    """All channels of up to four pixels. With fewer, the last one's column repeats."""


@routine(_write_pixel)
def _multiply_pixel(step: Columns, column: Ints, target: Ints) -> None:
    """All channels of one pixel, four at a time."""


def convolve_blocks(step: Columns) -> None:
    walk, addresses = stack_words(WALK_WORDS), stack_words(LANES)
    if not step.is_flat:
        start_walk(step, walk, step.row_start)
    target = advance(step.target, step.row_start * step.out_channels + step.channel_start)
    for row in range(step.row_start, step.row_end, LANES):
        pixels = min(step.row_end - row, LANES)
        column = step.staging
        for pixel in unrolled(LANES):
            if pixel == 0 or pixel < pixels:
                column = next_column(step, walk, row + pixel, advance(step.staging, 4 * step.groups * pixel))
            store_address(addresses, pixel, column)
        _multiply_block(step, addresses, target, pixels)
        target = advance(target, LANES * step.out_channels)


def convolve_pixels(step: Columns) -> None:
    walk = stack_words(WALK_WORDS)
    if not step.is_flat:
        start_walk(step, walk, step.row_start)
    for row in range(step.row_start, step.row_end):
        target = advance(step.target, row * step.out_channels + step.channel_start)
        _multiply_pixel(step, next_column(step, walk, row, step.staging), target)


@variant(convolution.convolve, on=Helium)
def _by_dot_products(step: Step, cpu: Target, room: int) -> Step | None:
    blocks = in_blocks(step, cpu, room, convolve_blocks)
    if not blocks or step.view("target").dtype != np.int8:
        return None
    is_gathered = not blocks.number("is_adjacent") or blocks.number("has_border")
    staged = 4 * blocks.number("groups") if is_gathered else 0
    has_blocks = step.rows >= LANES and LANES * staged <= max(room, _STAGING_ALLOWANCE)
    staging = View(Scratch(staged * (LANES if has_blocks else 1)), np.dtype(np.int8))
    kernel = convolve_blocks if has_blocks else convolve_pixels
    return specialise(blocks, kernel, filter_constants(step), staging=staging, spread=staging)
