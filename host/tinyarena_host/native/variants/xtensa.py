"""Convolution for the ESP32 and ESP32-S3: the shared drivers around the MAC16 routines of `xtensa_routines`."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from tinyarena.kernels.subset import Ints

from ...program.steps import Step
from ..intrinsics import advance, as_int16, assembled, inline, noinline, unrolled
from ..xtensa.encoding import fits
from . import depthwise
from .blocks import BLOCK, Blocks, convolve_in_blocks, multiply_channels
from .depthwise import Depthwise, convolve_in_tiles
from .xtensa_routines import MOST_BLOCK_GROUPS, MOST_SHALLOW_GROUPS, block_code, single_code, slide_code, tap_offsets


@noinline
def _widen(column: Ints, wide: Ints, groups: int) -> None:
    end = 4 * groups
    for at in range(0, end, 4):
        for byte in unrolled(4):
            wide[byte % 2 * 2 + byte // 2] = advance(column, at)[byte]
        wide = advance(wide, 4)


@inline
def _spread(step: Blocks, first: Ints, second: Ints, pair: int) -> None:
    wide = advance(as_int16(step.spread), 8 * pair * step.groups)
    _widen(first, wide, step.groups)
    _widen(second, advance(wide, 4 * step.groups), step.groups)


@assembled(partial(block_code, pixels=BLOCK))
def _multiply_block(step: Blocks, filters: Ints, target: Ints, count: int) -> None: ...


@assembled(single_code)
def _multiply_single(step: Blocks, filters: Ints, target: Ints, count: int) -> None: ...


@inline
def _single(step: Blocks, column: Ints, target: Ints) -> None:
    _widen(column, as_int16(step.spread), step.groups)
    multiply_channels(step, target, 1, _multiply_single)


def convolve(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply_block, _single)


@assembled(slide_code)
def _slide(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int) -> None: ...


def convolve_depthwise(step: Depthwise) -> None:
    convolve_in_tiles(step, _slide)


def adapt(step: Step) -> Step:
    """Fit a step that has been tuned for `convolve` or for tiles to what the routines can do."""
    if step.kernel is convolve:
        groups = step.number("groups")
        changes = {"is_deep": int(groups > MOST_SHALLOW_GROUPS)}
        if groups > MOST_BLOCK_GROUPS:
            changes |= {"has_blocks": 0, "has_singles": 1}
        return replace(step, arguments=step.arguments | changes, specialised=step.specialised | changes.keys())
    if step.kernel is depthwise.convolve and step.number("is_unrolled"):
        offsets = tap_offsets({name: step.number(name) for name in step.specialised})
        if fits("l8ui", 0, 0, max(offsets)):
            return replace(step, kernel=convolve_depthwise)
    return step
