"""Depthwise convolution with small filters on the Cortex-M4, M7 and M33.

A channel's weights stay in registers, two to each. Every input is loaded once, and goes into all the outputs that
need it, whose partial sums move up one register as the filter slides on.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import assembled
from ...target import Target
from ...variants.convolutions import in_tiles
from ...variants.depthwise import LANES, Depthwise, convolve_in_tiles
from ...variants.registry import geometry_of, specialise, variant
from .assembler import LR, NE, PC, SP, Thumb2
from .cpus import Dsp
from .dsp_routines import prepare_rescaling, rescale

_VALUE, _TILE, _RECORD, _TARGET, _POWER, _MULTIPLIER, _BIAS = 0, 1, 2, 3, 12, 11, LR
_SHARED = (4, 5, 6, 7, 8, 9, 10, _RECORD)  # by weights, then by partial sums, which start once the record is read
_SAVED = (*range(4, 12), LR)
# The stack has the zero point, the first lane's tile and record, and then these.
_STRIDE, _END, _SPAN, _TILES_END = 4, 5, 6, 7
_FRAME = (_VALUE, _TILE, _RECORD, _STRIDE, _END, _SPAN, _TILES_END)


@dataclass(frozen=True)
class _Filter:
    height: int
    width: int
    stride: int

    @classmethod
    def of(cls, constants: Mapping[str, int]) -> _Filter:
        return cls(constants["filter_height"], constants["filter_width"], constants["stride_x"])

    @property
    def weight_registers(self) -> int:
        """For each word of weights, one with its even bytes and, if it has any, one with its odd bytes."""
        taps = self.height * self.width
        return taps // 4 * 2 + min(taps % 4, 2)

    @property
    def partial_sums(self) -> int:
        return -(-self.width // self.stride)

    @property
    def fits(self) -> bool:
        reach = max(self.width, self.stride) * self.height * LANES
        return self.weight_registers + self.partial_sums <= len(_SHARED) and reach < 256


def _take_columns(code: Thumb2, shape: _Filter, output: int) -> None:
    """Add the columns that complete an output. With `output` below 0, prime the sums of the first outputs instead.

    Sum `ahead` belongs to the output that many further on. The tile's register stays at output 0 while priming.
    """
    sums = _SHARED[shape.weight_registers :][: shape.partial_sums]
    begun, last = set(), (shape.width - 1, shape.height - 1)
    for x in range(max(shape.width - shape.stride, -output * shape.stride, 0), shape.width):
        for y in range(shape.height):
            if output < 0:
                code.ldrsb(_VALUE, _TILE, ((output * shape.stride + x) * shape.height + y) * LANES)
            else:
                gap = max(shape.stride - shape.width, 0) * shape.height if (x, y) == last else 0
                code.ldrsb_advancing(_VALUE, _TILE, (1 + gap) * LANES)
            for ahead in range(-output, min(x // shape.stride + 1, len(sums))):
                tap = y * shape.width + x - ahead * shape.stride
                addend = sums[ahead] if ahead in begun else _BIAS if tap == 0 else sums[ahead + 1]
                code.smlab(sums[ahead], _VALUE, _SHARED[tap // 4 * 2 + tap % 2], tap & 2 > 0, addend)
                begun.add(ahead)


def _load_channel(code: Thumb2, shape: _Filter) -> None:
    registers = _SHARED[: shape.weight_registers]
    code.ldr_advancing(_BIAS, _RECORD)
    code.ldm(_RECORD, (*registers[::2], _MULTIPLIER, _POWER), advancing=False)
    for at in range(0, len(registers), 2):
        if at + 1 < len(registers):
            code.sxtb16(registers[at + 1], registers[at], odd_bytes=True)
        code.sxtb16(registers[at], registers[at], odd_bytes=False)
    code.immediate("movs", _VALUE, 1)
    prepare_rescaling(code, _MULTIPLIER, _POWER, one=_VALUE)


def _slide_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, tile, record, target, count, lanes)"""
    code, shape = Thumb2(), _Filter.of(constants)
    total = _SHARED[shape.weight_registers]
    code.push(_SAVED)
    code.ldrd(_SPAN, _TILES_END, SP, 4 * len(_SAVED))
    code.ldr(_STRIDE, 0, slots["out_channels"])
    code.ldr(_VALUE, 0, slots["output_zero_point"])
    code.unary("muls", _SPAN, _STRIDE)
    code.binary("adds", _END, _TARGET, _SPAN)
    code.add(_TILES_END, _TILE)
    code.push(_FRAME)

    next_lane = code.here()
    _load_channel(code, shape)
    for output in range(1 - shape.partial_sums, 0):
        _take_columns(code, shape, output)
    code.add_constant(_TILE, _TILE, max(shape.width - shape.stride, 0) * shape.height * LANES)
    loop = code.here()
    _take_columns(code, shape, 0)
    code.ldr(_VALUE, SP, 0)
    rescale(code, total, _MULTIPLIER, _POWER, _VALUE, constants["rounding"])
    code.strb_at(total, _TARGET)
    code.ldrd(_VALUE, total, SP, 4 * _FRAME.index(_STRIDE))
    code.add(_TARGET, _VALUE)
    code.cmp(_TARGET, total)
    code.branch_back(NE, loop)

    code.ldm(SP, _FRAME, advancing=False)
    for register, amount in (_TILE, 1), (_RECORD, 4 * constants["record_words"]), (_END, 1):
        code.immediate("adds", register, amount)
        code.store(register, SP, 4 * _FRAME.index(register))
    code.binary("subs", _TARGET, _END, _SPAN)
    code.cmp(_TILE, _TILES_END)
    code.branch_back(NE, next_lane)
    code.drop_words(len(_FRAME))
    code.pop((*_SAVED[:-1], PC))
    return code.code()


@assembled(_slide_code)
def _slide(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int, lanes: int) -> None: ...


def _convolve(step: Depthwise) -> None:
    convolve_in_tiles(step, _slide)


@variant(convolution.convolve, on=Dsp)
def _in_registers(step: Step, cpu: Target, room: int) -> Step | None:
    window, tiled = geometry_of(step), in_tiles(step, cpu, room)
    fits = _Filter(window.filter_height, window.filter_width, window.stride_x).fits
    if not tiled or not fits or tiled.number("is_clamped") or tiled.number("tap_distance") > 1:
        return None
    return specialise(tiled, _convolve, {"stride_x": window.stride_x})
