"""Copying and filling adjacent memory."""

from .subset import Ints, Step


class Copy(Step):
    source: Ints
    target: Ints
    source_offset: int
    target_offset: int


def copy_bytes(step: Copy) -> None:
    source = step.source
    target = step.target
    source_offset = step.source_offset
    target_offset = step.target_offset
    for row in range(step.row_start, step.row_end):
        target[target_offset + row] = source[source_offset + row]


class Fill(Step):
    target: Ints
    word: int


def fill_words(step: Fill) -> None:
    for row in range(step.row_start, step.row_end):
        step.target[row] = step.word
