"""Depthwise convolution on the Cortex-M4, M7 and M33, for filters whose weights outnumber the registers.

Two words of the tile are shuffled to a pair of taps for each of four channels, for SMLAD. The four channels' biases,
widened weights and scalings wait on the stack, in the order of their use.
"""

from __future__ import annotations

from collections.abc import Mapping

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import assembled
from ...target import Target
from ...variants.convolutions import in_tiles
from ...variants.depthwise import LANES, Depthwise, convolve_in_tiles, tap_offsets
from ...variants.registry import geometry_of, specialise, variant
from .assembler import GE, LR, NE, PC, SP, Thumb2
from .cpus import Dsp
from .dsp_routines import prepare_rescaling, rescale

_WEIGHTS, _STREAM, _SUMS, _FIRST, _SECOND, _SPARE, _TILE, _TARGET = (0, 1, 2, 3), 4, (5, 6, 7, 8), 9, 10, 11, 12, LR
_ROW = 4 * LANES  # on the stack: a word for each channel


def _pairs(offsets: list[int]) -> list[list[int]]:
    """The inputs of each word's even weights and of its odd ones."""
    return [offsets[first : first - first % 4 + 4 : 2] for first in range(len(offsets)) if first % 4 < 2]


def _widen_channels(code: Thumb2, pairs: int, record: int, lanes: int) -> None:
    """A row of biases, a row for each pair, rows of multipliers and powers, and one of offsets in the target.

    A channel that is missing repeats the one before, offset included. Its inputs are wrong, so it is stored first.
    """
    column, left, one, lane, word, half = 0, 1, 4, 5, 6, 7
    code.mov(column, SP)
    code.immediate("movs", lane, 0)
    code.immediate("movs", one, 1)
    code.immediate("movs", left, LANES)
    loop = code.here()
    code.mov(_SPARE, record)
    code.ldr_advancing(word, _SPARE)
    code.store(word, column, 0)
    for pair in range(pairs):
        if pair % 2 == 0:
            code.ldr_advancing(word, _SPARE)
        code.sxtb16(half, word, odd_bytes=pair % 2 == 1)
        code.store(half, column, _ROW * (1 + pair))
    code.ldm(_SPARE, (word, half))
    prepare_rescaling(code, word, half, one)
    for row, register in enumerate((word, half, lane), 1 + pairs):
        code.store(register, column, _ROW * row)
    code.cmp(lane, lanes)
    is_last = code.branch_forward(GE)
    code.mov(record, _SPARE)
    code.immediate("adds", lane, 1)
    code.land(is_last)
    code.immediate("adds", column, 4)
    code.immediate("subs", left, 1)
    code.branch_back(NE, loop)


def _products(code: Thumb2, pair: list[int]) -> None:
    for register, offset in zip((_FIRST, _SECOND), pair, strict=False):
        code.ldr(register, _TILE, offset)
    code.ldm(_STREAM, _WEIGHTS)
    code.pack_halves(_SPARE, _FIRST, _SECOND, tops=False)
    code.pack_halves(_SECOND, _FIRST, _SECOND, tops=True)
    for lane, (weights, total) in enumerate(zip(_WEIGHTS, _SUMS, strict=True)):
        code.sxtb16(_FIRST, (_SPARE, _SECOND)[lane // 2], odd_bytes=lane % 2 == 1)
        code.smlad(total, _FIRST, weights, total)


def _slide_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, tile, record, target, count, lanes)"""
    code, pairs = Thumb2(), _pairs(tap_offsets(constants))
    zero_point_at = _ROW * (len(pairs) + 4)
    code.push((*range(4, 12), LR))
    code.mov(_TILE, 1)
    code.mov(_TARGET, 3)
    code.ldrd(7, 3, SP, 36)
    code.ldr(5, 0, slots["output_zero_point"])
    code.ldr(6, 0, slots["out_channels"])
    code.mla(7, 7, 6, _TARGET)
    code.push((5, 6, 7))
    code.reserve_words(zero_point_at // 4)
    code.immediate("subs", 3, 1)
    _widen_channels(code, len(pairs), record=2, lanes=3)

    loop = code.here()
    code.mov(_STREAM, SP)
    code.ldm(_STREAM, _SUMS)
    for pair in pairs:
        _products(code, pair)
    code.add_constant(_TILE, _TILE, constants["stride_x"] * constants["filter_height"] * LANES)
    code.ldm(_STREAM, _WEIGHTS)
    code.ldr(_FIRST, SP, zero_point_at)
    for multiplier, total in zip(_WEIGHTS, _SUMS, strict=True):
        code.ldr_advancing(_SPARE, _STREAM)
        rescale(code, total, multiplier, _SPARE, _FIRST, constants["rounding"])
    code.ldm(_STREAM, _WEIGHTS)
    for offset, total in zip(_WEIGHTS[::-1], _SUMS[::-1], strict=True):
        code.strb_indexed(total, _TARGET, offset)
    code.ldrd(0, 1, _STREAM, 4)
    code.add(_TARGET, 0)
    code.cmp(_TARGET, 1)
    code.branch_back(NE, loop)
    code.drop_words(zero_point_at // 4 + 3)
    code.pop((*range(4, 12), PC))
    return code.code()


@assembled(_slide_code)
def _slide(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int, lanes: int) -> None: ...


def _convolve(step: Depthwise) -> None:
    convolve_in_tiles(step, _slide)


@variant(convolution.convolve, on=Dsp)
def _by_fours(step: Step, cpu: Target, room: int) -> Step | None:
    """Asked after the variant that keeps the weights in registers."""
    tiled = in_tiles(step, cpu, room)
    if not tiled or not tiled.number("is_unrolled") or tiled.number("is_clamped") or tiled.number("has_odd_shifts"):
        return None
    reach = max(tap_offsets({name: tiled.number(name) for name in tiled.specialised}))
    if step.number("group_outputs") > 1 or step.channels < LANES or reach > 4095:
        return None
    return specialise(tiled, _convolve, {"stride_x": geometry_of(step).stride_x})
