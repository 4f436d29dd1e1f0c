"""The state updates of integer LSTM and SVDF layers, under their usual scales."""

from __future__ import annotations

from tinyarena.kernels import recurrent
from tinyarena.kernels.fixed_point import clamp, requantise
from tinyarena.kernels.recurrent import IntegerCell, IntegerMemory
from tinyarena.kernels.subset import Ints, wrap_i32

from ...program.steps import Step
from ..intrinsics import advance, inline, unrolled
from ..target import Target
from .boards import board_variant
from .limits import integer_limits
from .registry import specialise
from .rescaling import is_normal, rescale_right

_HALF = 2**30  # as a multiplier
_LAST_TANH = 255 << 8


class UsualCell(IntegerCell):
    narrow_cpu: int


@inline
def _interpolate(table: Ints, magnitude: int, bits: int) -> int:
    entries = advance(table, magnitude >> bits)
    return (entries[0] << bits) + (magnitude & (1 << bits) - 1) * (entries[1] - entries[0])


@inline
def _gate(of_input: int, of_hidden: int, table: Ints) -> int:
    """`logistic_i16`, whose table such an argument cannot leave."""
    value = 3 * clamp(of_input + of_hidden, -0x8000, 0x7FFF)
    upper = _interpolate(table, abs(value), 9) + 512 >> 10
    return upper if value >= 0 else 0x8000 - upper


@inline
def _tanh(value: int, table: Ints) -> int:
    upper = (_interpolate(table, abs(value), 8) + 128 >> 8) - 0x8000 if abs(value) < _LAST_TANH else 0x7FFF
    return upper if value >= 0 else -upper


@inline
def _shifted(value: int, shift: int) -> int:
    """`requantise` by a power of two, within int16."""
    value = value + 1 >> 1
    return clamp(value + (value >> 31) + (1 << ~shift) >> -shift, -0x8000, 0x7FFF)


def update_cell(step: UsualCell) -> None:
    table = step.table
    for row in range(step.row_start, step.row_end):
        start = row * step.units
        target = advance(step.target, step.time[0] * step.time_stride + row * step.batch_stride - start)
        for at in range(start + step.channel_start, start + step.channel_end):
            keep = _gate(step.forget_of_input[at], step.forget_of_hidden[at], table)
            kept = _shifted(keep * step.cell[at], step.keep_shift)
            update = _tanh(3 * clamp(step.update_of_input[at] + step.update_of_hidden[at], -0x8000, 0x7FFF), table)
            added = _shifted(
                _gate(step.input_of_input[at], step.input_of_hidden[at], table) * update, step.update_shift
            )
            cell = clamp(kept + added, step.cell_low, step.cell_high)
            step.cell[at] = cell
            squashed = _tanh(cell * step.tanh_multiplier + (1 << step.tanh_places >> 1) >> step.tanh_places, table)
            shown = squashed * _gate(step.output_of_input[at], step.output_of_hidden[at], table)
            hidden = rescale_right(
                shown, step.hidden_multiplier, step.hidden_shift, step.hidden_zero_point, 0, step.narrow_cpu
            )
            step.hidden[at] = advance(target, at)[0] = clamp(hidden, step.low, step.high)


@board_variant(recurrent.update_cell)
def _usual_cell(step: Step, cpu: Target, room: int) -> Step | None:
    shifts = {f"{name}_shift": step.number(f"{name}_shift") for name in ("keep", "update")}
    is_usual = step.number("keep_multiplier") == step.number("update_multiplier") == _HALF and max(shifts.values()) < 0
    if not is_usual or not is_normal(step.number("hidden_multiplier")) or step.number("hidden_shift") >= 0:
        return None
    constants = {name: step.number(name) for name in ("tanh_multiplier", "tanh_places")} | integer_limits(step)
    return specialise(step, update_cell, {**constants, **shifts, "narrow_cpu": not cpu.has_high_multiply})


@inline
def _move_on(state: Ints, weights: Ints, at: int, zero: int) -> int:
    value = state[at + 1]
    state[at] = value
    return weights[at] * (value - zero)


@inline
def _filter(step: IntegerMemory, state: Ints, weights: Ints, feature: int) -> int:
    zero, half = step.state_zero_point, step.state_high + 1
    total, left = 0, step.length - 1
    while left >= 4:
        for at in unrolled(4):
            total = wrap_i32(total + _move_on(state, weights, at, zero))
        state, weights, left = advance(state, 4), advance(weights, 4), left - 4
    for at in range(left):
        total = wrap_i32(total + _move_on(state, weights, at, zero))
    state[left] = newest = (feature + zero + half & 2 * half - 1) - half
    return wrap_i32(total + weights[left] * (newest - zero))


def filter_memory(step: IntegerMemory) -> None:
    for row in range(step.row_start, step.row_end):
        record, start = 0, row * step.units
        for at in range(start + step.channel_start, start + step.channel_end):
            total = step.biases[record]
            for index in range(step.rank):
                feature = at * step.rank + index
                weights = advance(step.weights, (record + 1) * step.word_weights + index * step.length)
                state = advance(step.state, feature * step.length)
                total = wrap_i32(total + _filter(step, state, weights, step.features[feature]))
            value = requantise(total, step.multiplier, step.shift)
            step.target[at] = clamp(wrap_i32(value + step.output_zero_point), -128, 127)
            record += step.record_words


@board_variant(recurrent.filter_memory)
def _usual_memory(step: Step, cpu: Target, room: int) -> Step | None:
    constants = {name: step.number(name) for name in ("state_high", "word_weights")}
    constants |= {name: usual for name, usual in (("rank", 1), ("state_zero_point", 0)) if step.number(name) == usual}
    return specialise(step, filter_memory, constants)
