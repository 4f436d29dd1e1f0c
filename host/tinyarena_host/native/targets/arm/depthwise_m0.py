"""Depthwise convolution on the Cortex-M0.

Only unsigned bytes load from a constant offset, so the tile holds the inputs plus 128, and the bias makes up for that.
A channel's bias, weights and scaling are widened onto the stack, from where LDM fetches three at a time.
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
from .assembler import LR, NE, SP, Thumb1
from .cpus import CortexM0
from .paired_m0 import enter, leave, load_field, split_scaling, store_output

_SUM, _VALUE, _CHANNEL, _TARGET, _TILE, _WEIGHTS = 0, 1, 2, 3, 4, (5, 6, 7)
_STRIDE, _END, _RECORD, _FIRST_TILE, _SPAN = 8, 9, 10, 11, 12
_TILES_END_AT, _CHANNEL_AT = 4, 8  # on the stack, after the zero point
_ARGUMENTS_AT = 36  # above what `enter` pushes


def _widen_channel(code: Thumb1, offsets: list[int]) -> None:
    """The weights go in the order of their inputs in the tile."""
    code.mov(_CHANNEL, _RECORD)
    code.ldm(_CHANNEL, (_SUM,))
    for tap, offset in enumerate(offsets):
        register = _VALUE if tap else 6
        code.ldrb(register, _CHANNEL, tap)
        code.unary("sxtb", register, register)
        code.store(register, SP, _CHANNEL_AT + 4 + 4 * sorted(offsets).index(offset))
        if tap:
            code.add(6, _VALUE)
    code.shift("lsls", 6, 6, 7)
    code.binary("subs", _SUM, _SUM, 6)
    code.store(_SUM, SP, _CHANNEL_AT)
    code.move_by(_CHANNEL, -(-len(offsets) // 4) * 4)
    code.ldm(_CHANNEL, (5, 7))
    code.mov(_RECORD, _CHANNEL)
    split_scaling(code)
    for index, register in enumerate(_WEIGHTS, 1 + len(offsets)):
        code.store(register, SP, _CHANNEL_AT + 4 * index)


def _products(code: Thumb1, offsets: list[int], onward: int) -> None:
    """Moves the tile's register `onward`, early if that brings the next input within reach."""
    moved = 0
    code.stack_address(_CHANNEL, _CHANNEL_AT)
    for tap, offset in enumerate(sorted(offsets)):
        if tap % 3 == 0:
            code.ldm(_CHANNEL, (_SUM,) * (tap == 0) + _WEIGHTS[: len(offsets) - tap])
        if offset - moved >= 32:
            place = onward if 0 <= offset - onward < 32 else offset
            code.move_by(_TILE, place - moved)
            moved = place
        code.ldrb(_VALUE, _TILE, offset - moved)
        code.unary("muls", _VALUE, _WEIGHTS[tap % 3])
        code.add(_SUM, _VALUE)
    code.move_by(_TILE, onward - moved)


def _slide_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, tile, record, target, count, lanes)"""
    code, offsets = Thumb1(), tap_offsets(constants)
    frame_words = _CHANNEL_AT // 4 + 1 + len(offsets) + len(_WEIGHTS)
    enter(code)
    code.mov(_FIRST_TILE, 1)
    code.mov(_RECORD, 2)
    code.ldr(4, SP, _ARGUMENTS_AT)
    code.ldr(5, SP, _ARGUMENTS_AT + 4)
    code.reserve_words(frame_words)
    code.add(5, 1)
    code.store(5, SP, _TILES_END_AT)
    load_field(code, 6, slots["out_channels"])
    code.mov(_STRIDE, 6)
    code.unary("muls", 4, 6)
    code.mov(_SPAN, 4)
    load_field(code, 6, slots["output_zero_point"])
    code.store(6, SP, 0)
    code.add(6, 6)
    code.immediate("adds", 6, 1)
    code.mov(LR, 6)

    next_lane = code.here()
    _widen_channel(code, offsets)
    code.mov(_TILE, _FIRST_TILE)
    code.mov(_END, _TARGET)
    code.add(_END, _SPAN)
    loop = code.here()
    _products(code, offsets, constants["stride_x"] * constants["filter_height"] * LANES)
    store_output(code, constants["rounding"], scaling=_CHANNEL)
    code.add(_TARGET, _STRIDE)
    code.cmp(_TARGET, _END)
    code.branch_back(NE, loop)
    code.mov(0, _SPAN)
    code.binary("subs", _TARGET, _TARGET, 0)
    code.immediate("movs", 0, 1)
    code.add(_TARGET, 0)
    code.add(_FIRST_TILE, 0)
    code.ldr(0, SP, _TILES_END_AT)
    code.cmp(0, _FIRST_TILE)
    code.branch_back(NE, next_lane)
    code.drop_words(frame_words)
    return leave(code)


@assembled(_slide_code)
def _slide(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int, lanes: int) -> None: ...


def _convolve(step: Depthwise) -> None:
    convolve_in_tiles(step, _slide)


@variant(convolution.convolve, on=CortexM0)
def _from_the_stack(step: Step, cpu: Target, room: int) -> Step | None:
    tiled = in_tiles(step, cpu, room)
    if not tiled or not tiled.number("is_unrolled") or tiled.number("is_clamped"):
        return None
    return specialise(tiled, _convolve, {"stride_x": geometry_of(step).stride_x, "flip": -128})
