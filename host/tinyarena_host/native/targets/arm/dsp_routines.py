"""The inner loops of convolution on SMLAD, which makes two products of 16-bit halves in one instruction.

SXTB16 widens a word's even bytes or its odd ones. Loads bound these loops, so each keeps as many sums as the registers
hold: three pixels by two channels, or one pixel by four channels.

The three pixels' columns are first widened into a stream. For each word of a column, a group, it has the three even
words, the three odd words and the size of a channel's record, for which no register is left. In the last group that
size is negative, and ends the loop. So one copy of the code serves every layer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...variants.rounding import GENERAL, SIGNED
from .assembler import ALWAYS, ASR, EQ, GE, GT, LR, LT, NE, PC, SP, Thumb2

Fields = Mapping[str, int]

PIXELS = 3
GROUP_WORDS = 2 * PIXELS + 1
UNROLLED_GROUPS = 8
# Words of the frame that `block_code` takes. A pixel that a block lacks has offset 0, and the first overwrites it.
SECOND_OFFSET, THIRD_OFFSET, ZERO_POINT, CHANNELS, SKIPPED_GROUPS, RECORD_BYTES, STREAM, FRAME_WORDS = range(8)

_SAVED = (*range(4, 12), LR)
_RESTORED = (*range(4, 12), PC)


def prepare_rescaling(code: Thumb2, multiplier: int, power: int, one: int) -> None:
    """From a channel's multiplier and shift, make the doubled multiplier and 2**(32 + shift)."""
    code.add(multiplier, multiplier)
    code.add_constant(power, power, 32)
    code.lsl(power, one, power)


def rescale(code: Thumb2, total: int, multiplier: int, power: int, zero_point: int, rounding: int) -> None:
    """Both roundings are SMMLARs: first as in `scale_by_high_word`, then by the power of two."""
    code.smmlar(total, total, multiplier, total)
    if rounding == SIGNED:
        code.add_shifted(total, total, total, ASR, 31)
    code.smmlar(total, total, power, zero_point)
    code.ssat_byte(total)


def _put_in_stream(code: Thumb2, word: int, spare: int, stream: int) -> None:
    code.sxtb16(spare, word, odd_bytes=True)
    code.store(spare, stream, 4 * PIXELS)
    code.sxtb16(spare, word, odd_bytes=False)
    code.str_advancing(spare, stream, 4 * GROUP_WORDS)


def widen_runs_code(constants: Fields, slots: Fields) -> bytes:
    """(source, stream, groups, runs, gap) for one pixel. `gap` is the bytes to skip after each run."""
    code, (source, stream, groups, runs, left, word) = Thumb2(), range(6)

    def widen(count: int, condition: int) -> None:
        loop = code.here()
        for _ in range(count):
            code.ldr_advancing(word, source)
            _put_in_stream(code, word, 12, stream)
        code.immediate("subs", left, count)
        code.branch_back(condition, loop)

    code.push((4, 5))
    next_run = code.here()
    code.mov(left, groups)
    code.immediate("subs", left, 4)
    is_short = code.branch_forward(LT)
    widen(4, GE)
    code.land(is_short)
    code.immediate("adds", left, 4)
    is_done = code.branch_forward(EQ)
    widen(1, NE)
    code.land(is_done)
    code.ldr(left, SP, 8)
    code.add(source, left)
    code.immediate("subs", runs, 1)
    code.branch_back(NE, next_run)
    code.pop((4, 5))
    code.mov(PC, LR)
    return code.code()


def widen_pixels_code(constants: Fields, slots: Fields) -> bytes:
    """(source, stream, groups, second, third). The last two are the offsets of those pixels' columns."""
    code, (source, stream, groups, second), third, word, half = Thumb2(), range(4), 12, 4, LR
    code.ldr(third, SP, 0)
    code.push((word, LR))
    loop = code.here()
    for pixel, offset in (2, third), (1, second):
        code.ldr_indexed(word, source, offset)
        for is_odd in (False, True):
            code.sxtb16(half, word, is_odd)
            code.store(half, stream, 4 * (pixel + PIXELS * is_odd))
    code.ldr_advancing(word, source)
    _put_in_stream(code, word, half, stream)
    code.immediate("subs", groups, 1)
    code.branch_back(NE, loop)
    code.pop((word, PC))
    return code.code()


def widen_window_code(constants: Fields, slots: Fields) -> bytes:
    """(step, corner, stream) for a small filter, whose lines may end in the middle of a group."""
    code, (word, corner, stream, spare) = Thumb2(), range(4)
    taps = [y * constants["pitch"] + x for y in range(constants["lines"]) for x in range(constants["line_bytes"])]
    for first in range(0, len(taps), 4):
        code.ldr(word, corner, taps[first])
        for at in range(first + 1, min(first + 4, len(taps))):
            if taps[at] != taps[at - 1] + 1:
                code.ldr(spare, corner, taps[at])
                code.bfi(word, spare, 8 * (at - first))
        _put_in_stream(code, word, spare, stream)
    code.mov(PC, LR)
    return code.code()


_INPUTS, _HALF, _STREAM, _SUMS, _WEIGHTS, _FILTER = (0, 1, 2), 3, 4, ((5, 6, 7), (8, 9, 10)), (11, 12), LR


def _block_products(code: Thumb2, channels: int, is_first: bool = False) -> None:
    """One group. `_HALF` holds the size of a record before and after. All sums start from the bias in the last."""
    if channels == 2:
        code.ldr_indexed(_WEIGHTS[1], _FILTER, _HALF)
    code.ldr_advancing(_WEIGHTS[0], _FILTER)
    for is_odd in (False, True):
        code.ldm(_STREAM, (*_INPUTS, _HALF) if is_odd else _INPUTS)
        for word, sums in zip(_WEIGHTS[:channels], _SUMS, strict=False):
            weights = word if is_odd else _HALF
            code.sxtb16(weights, word, is_odd)
            for inputs, total in zip(_INPUTS, sums, strict=True):
                code.smlad(total, weights, inputs, sums[-1] if is_first and not is_odd else total)


def _block_outputs(code: Thumb2, channels: int, rounding: int) -> None:
    second, third, zero_point, one, target = range(5)
    code.ldm(_FILTER, _WEIGHTS, advancing=False)
    code.sub(_FILTER, _FILTER, _HALF)
    code.ldm(SP, range(5), advancing=False)
    for channel, sums in enumerate(_SUMS[:channels]):
        if channel:
            code.ldm(_FILTER, _WEIGHTS)
        if rounding == GENERAL:
            for total in sums:
                code.str_advancing(total, target)
            continue
        prepare_rescaling(code, *_WEIGHTS, one)
        for total in sums:
            rescale(code, total, *_WEIGHTS, zero_point, rounding)
        code.strb_indexed(sums[2], target, third)
        code.strb_indexed(sums[1], target, second)
        code.strb_advancing(sums[0], target)


def _start_block(code: Thumb2, channels: int) -> None:
    code.ldrd(_HALF, _STREAM, SP, 28)
    if channels == 2:
        code.ldr_indexed(_SUMS[1][-1], _FILTER, _HALF)
    code.ldr_advancing(_SUMS[0][-1], _FILTER)
    _block_products(code, channels, is_first=True)


def block_code(constants: Fields, slots: Fields) -> bytes:
    """(step, filters, target, frame). With GENERAL rounding it takes one or two channels, and stores the bare sums.

    The stack has the two offsets, the zero point, 1, the target, the last channel's target, the way into the unrolled
    loop, the size of a record and the stream.
    """
    code, group, target, last, entrance = Thumb2(), Thumb2(), 4, 5, 6
    _block_products(group, 2)
    code.push(_SAVED)
    code.mov(_FILTER, 1)
    code.mov(target, 2)
    code.ldm(3, (0, 1, 2, last, entrance, 7, 8), advancing=False)
    code.add(last, target)
    code.immediate("subs", last, 1)
    code.immediate("movs", 3, len(group.code()))
    code.unary("muls", entrance, 3)
    code.immediate("movs", 3, 1)
    code.add(entrance, 3)  # as a Thumb address
    code.push((7, 8))
    code.add(entrance, PC)  # which is four bytes on, where the loop starts
    start = code.branch_forward(ALWAYS)

    loop = code.here()
    for _ in range(UNROLLED_GROUPS):
        _block_products(code, 2)
    code.immediate("cmp", _HALF, 0)
    code.branch_back(GT, loop)
    _block_outputs(code, 2, constants["rounding"])
    code.store(target, SP, 16)
    code.ldr(0, SP, 20)
    next_pair = code.here()
    code.cmp(target, 0)
    has_no_pair = code.branch_forward(GE)
    _start_block(code, 2)
    code.ldr(PC, SP, 24)

    code.land(start)
    code.push(range(7))
    code.ldr(0, SP, 20)
    code.branch_back(ALWAYS, next_pair)

    code.land(has_no_pair)
    is_done = code.branch_forward(NE)
    _start_block(code, 1)
    test, loop = code.branch_forward(ALWAYS), code.here()
    _block_products(code, 1)
    code.land(test)
    code.immediate("cmp", _HALF, 0)
    code.branch_back(GT, loop)
    _block_outputs(code, 1, constants["rounding"])
    code.land(is_done)
    code.drop_words(9)
    code.pop(_RESTORED)
    return code.code()


_WORDS, _SPARE, _RECORD, _COLUMN, _COLUMN_END = (8, 9), 10, 11, 12, LR


def _hops(channels: int, record_bytes: int, onward: int) -> list[int]:
    """From each channel's record to the next, and from the last to `onward` bytes after where the first began."""
    return [*[record_bytes] * (channels - 1), onward - (channels - 1) * record_bytes]


def _dense_products(code: Thumb2, sums: Sequence[int], groups: int, constants: Fields) -> None:
    for first in range(0, groups, 2):
        count = min(groups - first, 2)
        odd_inputs = (1, 3)[:count]
        for loaded in [odd_inputs] if constants["is_aligned"] else zip(odd_inputs):
            code.load_moving(loaded, _COLUMN, 4 * len(loaded))
        for odd in odd_inputs:
            code.sxtb16(odd - 1, odd, odd_bytes=False)
            code.sxtb16(odd, odd, odd_bytes=True)
        for total, hop in zip(sums, _hops(len(sums), 4 * constants["dense_groups"] + 12, 4 * count), strict=True):
            code.load_moving(_WORDS[:count], _RECORD, hop)
            for inputs in range(2 * count):
                code.sxtb16(_SPARE, _WORDS[inputs // 2], odd_bytes=inputs % 2 == 1)
                code.smlad(total, _SPARE, inputs, total)


def _dense_channels(code: Thumb2, sums: Sequence[int], per_round: int, constants: Fields) -> None:
    """Leaves the target in r2 and its end in r3."""
    groups, rounding, (zero_point, one, target, end) = constants["dense_groups"], constants["rounding"], range(4)
    record_bytes = 4 * groups + 12
    for total, hop in zip(sums, _hops(len(sums), record_bytes, 4), strict=True):
        code.load_moving((total,), _RECORD, hop)
    _dense_products(code, sums, groups % per_round, constants)
    if groups >= per_round:
        loop = code.here()
        _dense_products(code, sums, per_round, constants)
        code.cmp(_COLUMN, _COLUMN_END)
        code.branch_back(NE, loop)
    code.ldm(SP, (zero_point, one, target, end, _COLUMN), advancing=False)
    for total in sums:
        code.load_moving(_WORDS, _RECORD, 8 if total == sums[-1] else record_bytes)
        if rounding == GENERAL:
            code.str_advancing(total, target)
        else:
            prepare_rescaling(code, *_WORDS, one)
            rescale(code, total, *_WORDS, zero_point, rounding)
            code.strb_advancing(total, target)
    code.store(target, SP, 8)


def dense_code(constants: Fields, slots: Fields) -> bytes:
    """(step, filters, target, end, column, zero_point). With GENERAL rounding the target takes the bare sums.

    The column is widened as it is read, which needs no scratch.
    """
    code, size = Thumb2(), 4 if constants["rounding"] == GENERAL else 1
    code.push(_SAVED)
    code.mov(_RECORD, 1)
    code.ldrd(_COLUMN, 0, SP, 4 * len(_SAVED))
    code.add_constant(_COLUMN_END, _COLUMN, 4 * constants["dense_groups"])
    code.immediate("movs", 1, 1)
    code.push((0, 1, 2, 3, _COLUMN))
    # Each with its groups in a round. Single channels get little code where only an odd range would need them.
    fours, ones = (4, 4 if constants["dense_groups"] >= 16 else 2), (1, 1 + constants["has_ones"])
    for channels, per_round in (fours, ones) if constants["has_fours"] else (ones,):
        test, loop = code.branch_forward(ALWAYS), code.here()
        _dense_channels(code, range(4, 4 + channels), per_round, constants)
        code.land(test)
        code.binary("subs", 0, 3, 2)
        code.immediate("cmp", 0, channels * size)
        code.branch_back(GE, loop)
    code.drop_words(5)
    code.pop(_RESTORED)
    return code.code()
