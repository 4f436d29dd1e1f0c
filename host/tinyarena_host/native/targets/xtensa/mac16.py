"""Convolution for the ESP32 and ESP32-S3: the shared drivers around the MAC16 routines of `mac16_routines`."""

from __future__ import annotations

from functools import partial

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import advance, as_int16, assembled, inline, noinline
from ...target import Target
from ...variants.blocks import BLOCK, Blocks, convolve_in_blocks, multiply_channels
from ...variants.convolutions import in_blocks, in_tiles, is_long_dense
from ...variants.depthwise import Depthwise, convolve_in_tiles, each_lane, tap_offsets
from ...variants.registry import specialise, variant
from .cpus import Mac16
from .encoding import fits
from .mac16_routines import MOST_BLOCK_GROUPS, MOST_SHALLOW_GROUPS, block_code, single_code, slide_code


@noinline
def _widen(column: Ints, wide: Ints, groups: int) -> None:
    end = 4 * groups
    for at in range(0, end, 4):
        group = advance(column, at)
        wide[0], wide[1], wide[2], wide[3] = group[0], group[2], group[1], group[3]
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


@inline
def _slide_lanes(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int, lanes: int) -> None:
    each_lane(step, tile, record, target, count, lanes, _slide)


def convolve_depthwise(step: Depthwise) -> None:
    convolve_in_tiles(step, _slide_lanes)


@variant(convolution.convolve, on=Mac16)
def _blocks_on_mac16(step: Step, cpu: Target, room: int) -> Step | None:
    blocks = in_blocks(step, cpu, room, convolve, widens_singles=True)
    if not blocks or is_long_dense(step, cpu, room):
        return None
    groups = blocks.number("groups")
    changes = {"is_deep": int(groups > MOST_SHALLOW_GROUPS), "lead_groups": groups % 2, "loop_groups": groups > 1}
    if groups > MOST_BLOCK_GROUPS:
        changes["has_blocks"] = 0
    return specialise(blocks, convolve, changes)


@variant(convolution.convolve, on=Mac16)
def _tiles_on_mac16(step: Step, cpu: Target, room: int) -> Step | None:
    tiled = in_tiles(step, cpu, room)
    if not tiled or not tiled.number("is_unrolled"):
        return None
    offsets = tap_offsets({name: tiled.number(name) for name in tiled.specialised})
    return specialise(tiled, convolve_depthwise, {"flip": -128}) if fits("l8ui", 0, 0, max(offsets)) else None
