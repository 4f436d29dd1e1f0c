"""int16, uint8 and grouped layers on the SMLAD of the Cortex-M4, M7 and M33.

The inputs under the filter are widened to halfwords without their zero point, for four pixels at a time.
Each four of them become a word of the even ones and a word of the odd ones, since weights are widened that
way, and the words of the four pixels follow each other. UXTAB16 widens weights and takes off their zero point at once.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tinyarena.kernels.integer_products import sum_integer_products
from tinyarena.kernels.products import CONVOLUTION
from tinyarena.kernels.subset import Ints, wrap_i8, wrap_i32, wrap_u32

from ....program.steps import Scratch, Step, View, align
from ...intrinsics import advance, as_int8, as_int16, as_unaligned_int32, assembled, inline, noinline, stack_words
from ...target import Target
from ...variants.products.finishing import Finishing, finish_integers, finishing_constants, weight_zero_points
from ...variants.products.pixels import (
    ADJACENT,
    COLUMNS,
    FIRST_INPUT,
    FIRST_WEIGHT,
    LINES,
    WALK_WORDS,
    pixel_constants,
    start_walk,
    walk_on,
    without_unused_fields,
)
from ...variants.registry import geometry_of, specialise, variant
from .assembler import LR, LSL, NE, PC, SP
from .cpus import Dsp
from .integer_lanes import factors_fit_halves
from .wide_assembler import WideThumb

_BLOCK = 4
_SUMS = 64  # that are finished together
_ALLOWANCE = 3072  # scratch that a step may have, even where the plan has no gap for it
_GROUP_WORDS = 2 * _BLOCK  # of the scratch, for each word of weights
_ROUND_WORDS = 2
_SPEED_UP = 4  # over the plain kernel, at least

_INPUTS, _TOTALS = (0, 1, 2, 3), (4, 5, 6, 7)
_EVEN, _ODD, _FILTER, _SPREAD, _ZERO_POINTS, _SPREAD_END = 8, 9, 10, 11, 12, LR
_SAVED = (*range(4, 12), LR)


class Widened(Finishing):
    spread: Ints
    words: int  # of a channel's weights
    input_bytes: int  # of one
    input_flip: int  # makes bytes unsigned
    by_words: int  # every run of inputs is a multiple of four
    has_tail: int  # the last word of weights is not full
    # For the assembled routine.
    signed_weights: int
    has_weight_zero_points: int
    record_gap: int  # the bytes between one channel's weights and the next one's
    lead_words: int  # are taken in a straight line, and any rest in a loop
    has_loop: int


def _widen(code: WideThumb, constants: Mapping[str, int], target: int, word: int, odd_bytes: bool) -> None:
    addend = _ZERO_POINTS if constants["has_weight_zero_points"] else None
    code.widen_bytes(target, word, odd_bytes, bool(constants["signed_weights"]), addend)


def _block_products(code: WideThumb, constants: Mapping[str, int], words: int, is_first: bool) -> None:
    for word in range(words):
        code.ldr_advancing(_ODD, _FILTER)
        _widen(code, constants, _EVEN, _ODD, False)
        _widen(code, constants, _ODD, _ODD, True)
        for pixel, total in enumerate(_TOTALS):
            if pixel % 2 == 0:
                code.ldm(_SPREAD, _INPUTS)
            code.smlad(total, _EVEN, _INPUTS[pixel % 2 * 2], PC if is_first and not word else total)  # PC means none
            code.smlad(total, _ODD, _INPUTS[pixel % 2 * 2 + 1], total)


def _multiply_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, weights, sums, end of the sums)"""
    code = WideThumb()
    frame = sums, end, _ = 2, 3, _SPREAD
    code.push(_SAVED)
    code.mov(_FILTER, 1)
    code.ldr(_SPREAD, 0, slots["spread"])
    code.ldr(_SPREAD_END, 0, slots["words"])
    code.add_shifted(_SPREAD_END, _SPREAD, _SPREAD_END, LSL, (4 * _GROUP_WORDS).bit_length() - 1)
    code.push(frame)

    next_channel = code.here()
    if constants["has_weight_zero_points"]:
        code.load(_ZERO_POINTS, _FILTER, 4, offset=-4)
        code.negate(_ZERO_POINTS)
        code.pack_bottoms(_ZERO_POINTS, _ZERO_POINTS, _ZERO_POINTS)
    _block_products(code, constants, constants["lead_words"], True)
    if constants["has_loop"]:
        loop = code.here()
        _block_products(code, constants, _ROUND_WORDS, False)
        code.cmp(_SPREAD, _SPREAD_END)
        code.branch_back(NE, loop)
    code.add_constant(_FILTER, _FILTER, constants["record_gap"])
    code.ldm(SP, frame, advancing=False)
    code.stm(sums, _TOTALS)
    code.store(sums, SP, 0)
    code.cmp(sums, end)
    code.branch_back(NE, next_channel)
    code.drop_words(len(frame))
    code.pop((*_SAVED[:-1], PC))
    return code.code()


@assembled(_multiply_code)
def _multiply(step: Widened, weights: Ints, sums: Ints, end: Ints) -> None: ...


@inline
def _spread_words(step: Widened, source: Ints, spread: Ints, count: int) -> None:
    words = as_unaligned_int32(source)
    # The top bit of each half keeps it from borrowing from the other.
    offset = wrap_i32((0x8000 - step.input_zero_point - (step.input_flip & 0xFF)) * 0x10001)
    while True:
        if step.input_bytes == 1:
            word = words[0] ^ step.input_flip
            spread[0] = wrap_i32((word & 0xFF00FF) + offset ^ 0x80008000)
            spread[1] = wrap_i32((word >> 8 & 0xFF00FF) + offset ^ 0x80008000)
        else:
            first, second = words[0], words[1]
            spread[0] = first & 0xFFFF | wrap_i32(second << 16)
            spread[1] = first >> 16 & 0xFFFF | second & -0x10000
        words, spread = advance(words, step.input_bytes), advance(spread, _GROUP_WORDS)
        count -= 1
        if not count:
            break


@inline
def _spread_run(step: Widened, source: Ints, spread: Ints, at: int, length: int) -> None:
    """`length` inputs that meet the weights from `at` on."""
    spread = advance(spread, (at >> 2) * _GROUP_WORDS)
    if step.by_words:
        _spread_words(step, source, spread, length >> 2)
        return
    halves = advance(as_int16(spread), (at & 1) << 1 | (at >> 1 & 1))
    # A byte for each of the four places, with the bytes to the next one.
    moves = wrap_u32(4 * _GROUP_WORDS - 6 << 24 | 0x04FE04)
    moves = moves >> 8 * (at & 3) | wrap_u32(moves << (-8 * at & 31))
    while length:
        halves[0] = source[0] - step.input_zero_point
        halves, source = as_int16(advance(as_int8(halves), wrap_i8(moves))), advance(source, 1)
        moves = moves >> 8 | wrap_u32(moves << 24)
        length -= 1


@inline
def _clear(step: Widened, spread: Ints, first_word: int) -> None:
    for at in range(_GROUP_WORDS * first_word, _GROUP_WORDS * step.words, _GROUP_WORDS):
        spread[at] = spread[at + 1] = 0


@inline
def _spread_pixel(step: Widened, source: Ints, walk: Ints, spread: Ints) -> None:
    lines, columns, at = walk[LINES], walk[COLUMNS], walk[FIRST_WEIGHT]
    is_whole = lines == step.filter_height and columns == step.filter_width
    _clear(step, spread, step.words - step.has_tail if is_whole else 0)
    source = advance(source, walk[FIRST_INPUT])
    while lines:
        if step.spacing == ADJACENT:
            _spread_run(step, source, spread, at, columns * step.group_inputs)
        else:
            for run in range(columns):
                inputs = advance(source, run * step.input_column)
                _spread_run(step, inputs, spread, at + run * step.group_inputs, step.group_inputs)
        source, at, lines = advance(source, step.input_line), at + step.weight_line, lines - 1


@noinline
def _spread_pixels(step: Widened, source: Ints, walk: Ints, row: int, pixels: int) -> None:
    for pixel in range(pixels):
        spread = advance(step.spread, 2 * pixel)
        if not step.is_flat:
            walk_on(step, walk, row + pixel)
            _spread_pixel(step, source, walk, spread)
            continue
        if step.has_tail:
            _clear(step, spread, step.words - 1)
        _spread_run(step, advance(source, (row + pixel) * step.in_channels), spread, 0, step.group_inputs)


@noinline
def _finish(step: Widened, sums: Ints, target: Ints, first: int, count: int, pixels: int) -> None:
    finish_integers(step, sums, target, first, count, _BLOCK, pixels)


def sum_widened(step: Widened) -> None:
    """A last block with fewer pixels multiplies whatever the scratch holds, and drops those sums."""
    sums, walk = stack_words(_SUMS), stack_words(WALK_WORDS)
    start_walk(walk)
    count = step.channel_end - step.channel_start
    for row in range(step.row_start, step.row_end, _BLOCK):
        pixels = min(step.row_end - row, _BLOCK)
        target = advance(step.target, row * step.out_channels + step.channel_start)
        group = step.channel_start // step.group_outputs if step.is_grouped else 0
        first = 0
        while first < count:
            end = min((group + 1) * step.group_outputs - step.channel_start, count) if step.is_grouped else count
            if step.is_grouped:
                start_walk(walk)
            _spread_pixels(step, advance(step.source, group * step.group_inputs), walk, row, pixels)
            while first < end:
                size = min(end - first, _SUMS // _BLOCK)
                weights = advance(step.weights, first * step.weight_channel)
                _multiply(step, weights, sums, advance(sums, size * _BLOCK))
                _finish(step, sums, advance(target, first), first, size, pixels)
                first += size
            group += 1


def _pays(step: Step, by_words: bool) -> bool:
    """Widening an input must be shared by enough channels."""
    return step.number("group_outputs") >= (3 if by_words else 12) and _depth(step) >= 8


def _depth(step: Step) -> int:
    return geometry_of(step).taps * step.number("group_inputs")


@variant(sum_integer_products, on=Dsp)
def _widened(step: Step, cpu: Target, room: int) -> Step | None:
    source, weights, zero_points = step.view("source"), step.view("weights"), weight_zero_points(step)
    if step.number("form") != CONVOLUTION or step.number("is_long") or not step.number("weights_in_records"):
        return None
    if zero_points is None or (zero_points.any() and not step.number("scaling_in_records")):
        return None
    by_words = step.number("group_inputs") % 4 == 0
    words = align(_depth(step)) // 4
    scratch = Scratch(4 * _GROUP_WORDS * words)
    if pixel_constants(step)["is_depthwise"] or not factors_fit_halves(step) or not _pays(step, by_words):
        return None
    if min(step.row_block, step.rows + 1) < _BLOCK or scratch.size > max(room, _ALLOWANCE):
        return None
    lead = (words - 1) % _ROUND_WORDS + 1
    constants: dict[str, int] = {
        **pixel_constants(step, most_lanes=1),
        **finishing_constants(step, cpu),
        "input_bytes": source.dtype.itemsize,
        "input_flip": wrap_i32(0x80808080) if source.dtype == np.int8 else 0,
        "by_words": by_words,
        "has_tail": _depth(step) % 4 != 0,
        "signed_weights": weights.dtype == np.int8,
        "has_weight_zero_points": bool(zero_points.any()),
        "record_gap": step.number("weight_channel") - 4 * words,
        "lead_words": lead,
        "has_loop": lead < words,
    }
    spread = View(scratch, np.dtype(np.int32))
    tuned = specialise(step, sum_widened, constants, spread=spread, words=words)
    return without_unused_fields(replace(tuned, cost=step.cost // _SPEED_UP))
