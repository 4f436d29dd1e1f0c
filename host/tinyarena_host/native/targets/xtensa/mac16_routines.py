"""The inner loops for the ESP32 and ESP32-S3, on MAC16: a product of 16-bit halves and a load in one instruction.

Masking a word of weights, or the word shifted by a byte, gives two of them as halves that are 256 times too large.
The accumulator has 40 bits, so the sum comes out exact after a shift. Inputs are spread to halves in the same order:
the even bytes of a word, then the odd ones.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ....program.steps import align
from ...variants.depthwise import LANES, tap_offsets
from ...variants.rounding import GENERAL, SIGNED
from .assembler import SP, Assembler
from .backend.emission import SAVE_AREA
from .encoding import Option

Fields = Mapping[str, int]

MOST_BLOCK_GROUPS = 160  # a block's routine keeps one channel's widened weights on the stack
MOST_SHALLOW_GROUPS = 127  # up to which a sum fits the accumulator's low word

_HIGH_BYTES = 0xFF00FF00
_STEP, _FILTERS, _TARGET, _COUNT = 2, 3, 4, 5
_GROUPS, _MASK, _INPUTS, _WEIGHTS, _OUTPUT = 6, 7, 8, 9, 15
_FACTOR_LOW, _FACTOR_HIGH, _SUM, _SPARE, _ZERO_POINT = 10, 11, 12, 13, 14
_BIAS = _MASK  # the two are never needed at once
_M0, _M1, _M2, _M3 = range(4)


def _begin(local_bytes: int, slots: Fields) -> Assembler:
    code = Assembler(frozenset(Option))
    code("entry", SP, align(local_bytes + SAVE_AREA, 16))
    code("l32i", _ZERO_POINT, _STEP, slots["output_zero_point"])
    code("add", _ZERO_POINT, _ZERO_POINT, _ZERO_POINT)
    code("addi", _ZERO_POINT, _ZERO_POINT, 1)
    return code


def _end(code: Assembler) -> bytes:
    code("retw.n")
    return code.routine()


def _split_weights(code: Assembler, record: int, offset: int, even: int, odd: int) -> None:
    code("l32i", odd, record, offset)
    code("slli", even, odd, 8)
    code("and", even, even, _MASK)
    code("and", odd, odd, _MASK)


def _load_scaling(code: Assembler, record: int, offset: int) -> None:
    """The multiplier as two signed halves, and the shift, less one place, in the shift register."""
    code("l32i", _FACTOR_HIGH, record, offset)
    code("l32i", _SPARE, record, offset + 4)
    code("sext", _FACTOR_LOW, _FACTOR_HIGH, 15)
    code("sub", _FACTOR_HIGH, _FACTOR_HIGH, _FACTOR_LOW)
    code("extui", _FACTOR_HIGH, _FACTOR_HIGH, 16, 16)
    code("addi", _SPARE, _SPARE, 1)
    code("ssl", _SPARE)  # which negates it; no usual shift is -1


def _read_sum(code: Assembler, is_deep: bool) -> None:
    code("rsr.acclo", _SUM)
    if is_deep:
        code("rsr.acchi", _SPARE)
        code("srli", _SUM, _SUM, 8)
        code("slli", _SPARE, _SPARE, 24)
        code("or", _SUM, _SUM, _SPARE)
    else:
        code("srai", _SUM, _SUM, 8)
    code("add", _SUM, _SUM, _BIAS)


def _requantise(code: Assembler, rounding: int) -> None:
    """`usual_output`, saturated to int8. With signed halves, the middle products add up within one word."""
    high, low, middle = _SUM, _SPARE, _WEIGHTS
    code("sext", low, _SUM, 15)
    code("sub", high, _SUM, low)
    code("mull", middle, low, _FACTOR_LOW)
    code("srai", high, high, 16)
    code("mull", low, low, _FACTOR_HIGH)
    code("srai", middle, middle, 16)
    code("add", middle, middle, low)
    code("mull", low, high, _FACTOR_LOW)
    code("mull", high, high, _FACTOR_HIGH)
    code("add", middle, middle, low)
    code("addmi", middle, middle, 0x4000)
    code("srai", middle, middle, 15)
    code("addx2", _SUM, high, middle)
    if rounding == SIGNED:
        code("srai", _SPARE, _SUM, 31)
        code("add", _SUM, _SUM, _SPARE)
    code("sra", _SUM, _SUM)
    code("add", _SUM, _SUM, _ZERO_POINT)
    code("srai", _SUM, _SUM, 1)
    code("clamps", _SUM, _SUM, 7)


def _store(code: Assembler, rounding: int, target: int, pixel: int) -> None:
    if rounding == GENERAL:
        code("s32i", _SUM, _TARGET, 4 * pixel)
    else:
        _requantise(code, rounding)
        code("s8i", _SUM, target, 0)


def _start_inputs(code: Assembler, slots: Fields) -> None:
    """A load advances its pointer first. The loops stay two words ahead, and so read that far past their inputs."""
    code("l32i", _INPUTS, _STEP, slots["spread"])
    code("addi", _INPUTS, _INPUTS, -4)
    code("ldinc", _M0, _INPUTS)
    code("ldinc", _M1, _INPUTS)


def _finish_record(code: Assembler) -> None:
    """Given the bias's address in `_OUTPUT`, and `_FILTERS` at the last word of the weights."""
    code("l32i", _BIAS, _OUTPUT, 0)
    _load_scaling(code, _FILTERS, 4)
    code("addi", _FILTERS, _FILTERS, 12)


def _rounds(code: Assembler, constants: Fields) -> Iterator[int]:
    """The caller writes the code for as many groups as this yields. Together they make a column."""
    if constants["lead_groups"]:
        yield 1
    if constants["loop_groups"]:
        code("srli", _INPUTS, _GROUPS, 1)
        with code.repeat(_INPUTS):
            yield 2


def block_code(constants: Fields, slots: Fields, pixels: int) -> bytes:
    """(step, filters, target, count): widens a channel's weights once, and then takes one instruction a product."""
    code = _begin(8 * MOST_BLOCK_GROUPS, slots)
    code("l32i", _GROUPS, _STEP, slots["groups"])
    with code.repeat(_COUNT):
        code.constant(_MASK, _HIGH_BYTES)
        code.move(_OUTPUT, _FILTERS)
        code.move(_WEIGHTS, SP)
        for groups in _rounds(code, constants):
            for group in range(groups):
                _split_weights(code, _FILTERS, 4 + 4 * group, _SUM, _SPARE)
                code("s32i", _SUM, _WEIGHTS, 8 * group, on_stack=True)
                code("s32i", _SPARE, _WEIGHTS, 8 * group + 4, on_stack=True)
            code("addi", _FILTERS, _FILTERS, 4 * groups)
            code("addi", _WEIGHTS, _WEIGHTS, 8 * groups)
        _finish_record(code)
        _start_inputs(code, slots)
        for pixel in range(pixels):
            code("addi", _WEIGHTS, SP, -4)
            code("ldinc", _M2, _WEIGHTS)
            code("mul.aa.hh", _GROUPS, _GROUPS)  # zero
            with code.repeat(_GROUPS):
                code("mula.dd.ll.ldinc", _M3, _WEIGHTS, _M0, _M2)
                code("mula.dd.hh.ldinc", _M0, _INPUTS, _M0, _M2)
                code("mula.dd.ll.ldinc", _M2, _WEIGHTS, _M1, _M3)
                code("mula.dd.hh.ldinc", _M1, _INPUTS, _M1, _M3)
            _read_sum(code, bool(constants["is_deep"]))
            if pixel:
                code("l32i", _SPARE, _STEP, slots["out_channels"])
                code("add", _OUTPUT, _OUTPUT if pixel > 1 else _TARGET, _SPARE)
            _store(code, constants["rounding"], _OUTPUT if pixel else _TARGET, pixel)
        code("addi", _TARGET, _TARGET, 1)
    return _end(code)


def single_code(constants: Fields, slots: Fields) -> bytes:
    """(step, filters, target, count) for one pixel, whose weights are used once and so widened on the way."""
    code = _begin(0, slots)
    code("l32i", _GROUPS, _STEP, slots["groups"])
    with code.repeat(_COUNT):
        code.constant(_MASK, _HIGH_BYTES)
        code.move(_OUTPUT, _FILTERS)
        _start_inputs(code, slots)
        code("movi", _SUM, 0)
        code("mul.aa.ll", _SUM, _SUM)
        with code.repeat(_GROUPS):  # not unrolled, since QEMU 7.2 then miscomputes it unless it runs in single steps
            _split_weights(code, _FILTERS, 4, _SUM, _SPARE)
            code("addi", _FILTERS, _FILTERS, 4)
            for inputs, weights in ((_M0, _SUM), (_M1, _SPARE)):
                code("mula.da.ll", inputs, weights)
                code("mula.da.hh.ldinc", inputs, _INPUTS, inputs, weights)
        _finish_record(code)
        _read_sum(code, is_deep=True)
        _store(code, constants["rounding"], _TARGET, 0)
        code("addi", _TARGET, _TARGET, 1)
    return _end(code)


def slide_code(constants: Fields, slots: Fields) -> bytes:
    """(step, tile, record, target, count). Eight weights stay in the unit's registers, and the rest on the stack."""
    tile, record, target, count = range(3, 7)
    tile_stride, target_stride = _OUTPUT, _INPUTS
    offsets = tap_offsets(constants)
    groups = align(len(offsets)) // 4
    code = _begin(8 * groups, slots)
    code.constant(_MASK, _HIGH_BYTES)
    for group in range(groups):
        _split_weights(code, record, 4 + 4 * group, _SUM, _SPARE)
        for pair, register in enumerate((_SUM, _SPARE)[: len(offsets) - 4 * group], 2 * group):
            code(*((f"wsr.m{pair}", register) if pair <= _M3 else ("s32i", register, SP, 4 * pair)))
    code("l32i", _BIAS, record, 0)
    # The tile's bytes are 128 too high.
    code("movi", _SUM, -128)
    for tap in range(len(offsets)):
        _multiply_tap(code, tap, _SUM, spare=_SPARE)
    _read_sum(code, is_deep=False)
    code.move(_BIAS, _SUM)
    _load_scaling(code, record, 4 + 4 * groups)
    code("l32i", target_stride, _STEP, slots["out_channels"])
    code("l32i", tile_stride, _STEP, slots["stride_x"])
    code("movi", _SPARE, constants["filter_height"] * LANES)
    code("mull", tile_stride, tile_stride, _SPARE)
    with code.repeat(count):
        _tile_products(code, tile, offsets, spare=record)
        _read_sum(code, is_deep=False)
        _requantise(code, constants["rounding"])
        if constants["is_clamped"]:
            for limit, name in (("low", "max"), ("high", "min")):
                code("l32i", _SPARE, _STEP, slots[limit])
                code(name, _SUM, _SUM, _SPARE)
        code("s8i", _SUM, target, 0)
        code("add", tile, tile, tile_stride)
        code("add", target, target, target_stride)
    return _end(code)


def _tile_products(code: Assembler, tile: int, offsets: list[int], spare: int) -> None:
    """Three taps at a time, so that no instruction waits for a load."""
    inputs = (_SUM, _SPARE, _WEIGHTS)
    for first in range(0, len(offsets), len(inputs)):
        taps = list(zip(range(first, len(offsets)), inputs, strict=False))
        for tap, register in taps:
            code("l8ui", register, tile, offsets[tap])
        for tap, register in taps:
            _multiply_tap(code, tap, register, spare)


def _multiply_tap(code: Assembler, tap: int, register: int, spare: int) -> None:
    verb, pair, half = "mula" if tap else "mul", tap // 4 * 2 + tap % 2, "lh"[tap // 2 % 2]
    if pair <= _M1:
        code(f"{verb}.da.{half}l", pair, register)
    elif pair <= _M3:
        code(f"{verb}.ad.l{half}", register, pair)
    else:
        code("l32i", spare, SP, 4 * pair)
        code(f"{verb}.aa.l{half}", register, spare)
