"""Copies of adjacent bytes, such as those of a streaming model's state, and tables of bytes."""

from __future__ import annotations

from dataclasses import replace

from tinyarena.kernels.memory import Copy, copy_bytes
from tinyarena.kernels.subset import Ints
from tinyarena.kernels.unary import LookUp, look_up

from ...program.steps import ALIGNMENT, Step
from ..intrinsics import advance, as_int32, as_unaligned_int32, inline, unrolled
from ..target import Target
from .boards import board_variant
from .registry import specialise

_LEAST_BYTES_TO_UNROLL = 32


class WordCopy(Copy):
    is_anywhere: int  # the CPU takes words at any address
    is_long: int


@inline
def _copy_words(step: WordCopy, source: Ints, target: Ints, count: int) -> None:
    for at in unrolled(count):
        if step.is_anywhere:
            as_unaligned_int32(target)[at] = as_unaligned_int32(source)[at]
        else:
            as_int32(target)[at] = as_int32(source)[at]


def copy_by_words(step: WordCopy) -> None:
    source = advance(step.source, step.source_offset + step.row_start)
    target = advance(step.target, step.target_offset + step.row_start)
    size = step.row_end - step.row_start
    if not step.is_anywhere:
        for _ in range(min(-(step.source_offset + step.row_start) & 3, size)):
            target[0] = source[0]
            source, target, size = advance(source, 1), advance(target, 1), size - 1
    while step.is_long and size >= 32:
        _copy_words(step, source, target, 8)
        source, target, size = advance(source, 32), advance(target, 32), size - 32
    while size >= 4:
        _copy_words(step, source, target, 1)
        source, target, size = advance(source, 4), advance(target, 4), size - 4
    while size:
        size -= 1
        target[size] = source[size]


@board_variant(copy_bytes)
def _by_words(step: Step, cpu: Target, room: int) -> Step | None:
    if (step.number("source_offset") - step.number("target_offset")) % ALIGNMENT and not cpu.has_unaligned_words:
        return None
    constants = {"is_anywhere": cpu.has_unaligned_words, "is_long": step.rows >= 2 * _LEAST_BYTES_TO_UNROLL}
    return specialise(step, copy_by_words, constants)


def look_up_by_eights(step: LookUp) -> None:
    source, target = advance(step.source, step.row_start), advance(step.target, step.row_start)
    table, size = step.table, step.row_end - step.row_start
    while size >= 8:
        for at in unrolled(8):
            target[at] = table[source[at]]
        source, target, size = advance(source, 8), advance(target, 8), size - 8
    for at in range(size):
        target[at] = table[source[at]]


@board_variant(look_up)
def _by_eights(step: Step, cpu: Target, room: int) -> Step | None:
    return replace(step, kernel=look_up_by_eights) if step.rows >= _LEAST_BYTES_TO_UNROLL else None
