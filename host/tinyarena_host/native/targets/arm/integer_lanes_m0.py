"""int16, uint8, grouped and transposed layers on the Cortex-M0, for which LLVM finds too few registers.

Four channels go side by side, with their sums in the high registers. The weights keep their zero points, which are
taken off at the end, times the sum of the inputs.
"""

from __future__ import annotations

from functools import partial

from tinyarena.kernels.integer_products import sum_integer_products
from tinyarena.kernels.subset import Ints, wrap_i32

from ....program.steps import Step
from ...intrinsics import advance, assembled, inline, noinline, stack_words, unrolled
from ...target import Target
from ...variants.products.lane_sums import Lanes, scaling_of, sum_channels, zero_point_of
from ...variants.products.lanes import integers_in_lanes, sum_in_chunks, sum_in_lanes
from ...variants.products.pixels import ADJACENT, SCATTERED, sum_by_pixels
from ...variants.registry import geometry_of, specialise, variant
from .assembler import LR, NE, PC, SP, Thumb1
from .cpus import CortexM0

_LANES = 4
_LEAST_RUN = 4
# Words that the routine is given, and then those that it gives back.
_LENGTH, _RUNS, _INPUT_SKIP, _WEIGHT_SKIP, _STRIDE, _INPUT_OFFSET, _SUMS = range(7)
_INPUT_SUM = _SUMS + _LANES
_LOADS = {"int8": 0x5600, "uint8": 0x5C00, "int16": 0x5E00}  # at the sum of two registers


class M0Lanes(Lanes):
    input_bytes: int  # of one
    is_unsigned: int


def _runs_code(*_: object, inputs: str, weights: str) -> bytes:
    """(source, weights, words). The pointers stand at the end of a run, and an index counts up to zero."""
    code, source, pointers, index, value, product = Thumb1(), 0, (1, 4, 5, 6), 2, 3, 7
    words, sums, input_sum, offset, low = 2, (8, 9, 10, 11), 12, LR, (4, 5, 6, 7)
    code.push((*low, LR))
    for kept, total in zip(low, sums, strict=True):
        code.mov(kept, total)
    code.push((words, *low))
    code.ldr(value, words, 4 * _LENGTH)
    code.add(source, value)
    code.add(pointers[0], value)
    code.ldr(value, words, 4 * _STRIDE)
    for previous, pointer in zip(pointers, pointers[1:], strict=False):
        code.binary("adds", pointer, previous, value)
    code.ldr(value, words, 4 * _INPUT_OFFSET)
    code.mov(offset, value)
    code.immediate("movs", value, 0)
    for total in (*sums, input_sum):
        code.mov(total, value)

    next_run = code.here()
    code.ldr(index, words, 4 * _LENGTH)
    code.unary("negs", index, index)
    next_input = code.here()
    code.emit(_LOADS[inputs] | index << 6 | source << 3 | value)
    if inputs == "int16":
        code.immediate("adds", source, 1)  # and the index gives the other byte
    else:
        code.add(value, offset)
        code.add(input_sum, value)
    for pointer, total in zip(pointers, sums, strict=True):
        code.emit(_LOADS[weights] | index << 6 | pointer << 3 | product)
        code.unary("muls", product, value)
        code.add(total, product)
    code.immediate("adds", index, 1)
    code.branch_back(NE, next_input)
    code.ldr(words, SP, 0)
    for skip, moved in (_INPUT_SKIP, (source,)), (_WEIGHT_SKIP, pointers):
        code.ldr(value, words, 4 * skip)
        for pointer in moved:
            code.add(pointer, value)
    code.ldr(value, words, 4 * _RUNS)
    code.immediate("subs", value, 1)
    code.store(value, words, 4 * _RUNS)
    code.branch_back(NE, next_run)

    for kept, total in zip((value, *low), (*sums, input_sum), strict=True):
        code.mov(kept, total)
    code.immediate("adds", words, 4 * _SUMS)
    code.stm(words, (value, *low))
    code.pop((words, *low))
    for kept, total in zip(low, sums, strict=True):
        code.mov(total, kept)
    code.pop((*low, PC))
    return code.code()


@assembled(partial(_runs_code, inputs="int8", weights="int8"))
def _sum_int8_runs(source: Ints, weights: Ints, words: Ints) -> None: ...


@assembled(partial(_runs_code, inputs="uint8", weights="uint8"))
def _sum_uint8_runs(source: Ints, weights: Ints, words: Ints) -> None: ...


@assembled(partial(_runs_code, inputs="int16", weights="int8"))
def _sum_int16_runs(source: Ints, weights: Ints, words: Ints) -> None: ...


@noinline
def _sum_chunk(
    step: M0Lanes, source: Ints, weights: Ints, sums: Ints, channel: int, count: int, lines: int, columns: int
) -> None:
    """The routine's runs are the lines of a pixel or, if their columns lie apart, the columns of one line."""
    words, is_adjacent = stack_words(_INPUT_SUM + 1), step.spacing == ADJACENT
    if step.is_flat:
        lines = columns = 1
    else:
        words[_WEIGHT_SKIP] = step.weight_line if is_adjacent else step.weight_column
    length = words[_LENGTH] = step.group_inputs * (columns if is_adjacent else 1)
    if not step.is_flat:
        stride = step.input_line if is_adjacent else step.input_column
        words[_INPUT_SKIP] = stride if step.input_bytes == 1 else 2 * stride - length
    words[_STRIDE], words[_INPUT_OFFSET] = step.weight_channel, -step.input_zero_point
    while count >= _LANES and lines:
        scaling = scaling_of(step, channel)
        for line in range(1 if is_adjacent else lines):
            words[_RUNS] = lines if is_adjacent else columns
            inputs = source if is_adjacent else advance(source, line * step.input_line)
            taps = weights if is_adjacent else advance(weights, line * step.weight_line)
            if step.input_bytes == 2:
                _sum_int16_runs(inputs, taps, words)
            elif step.is_unsigned:
                _sum_uint8_runs(inputs, taps, words)
            else:
                _sum_int8_runs(inputs, taps, words)
            for lane in unrolled(_LANES):
                total = wrap_i32(words[_SUMS + lane] - words[_INPUT_SUM] * zero_point_of(step, scaling, lane))
                sums[lane] = wrap_i32(sums[lane] + total) if line else total
        weights, sums = advance(weights, _LANES * step.weight_channel), advance(sums, _LANES)
        channel, count = channel + _LANES, count - _LANES
    sum_channels(step, source, weights, sums, channel, count, lines, columns)


@inline
def _channels(
    step: M0Lanes, source: Ints, weights: Ints, target: Ints, first: int, count: int, lines: int, columns: int
) -> None:
    sum_in_chunks(step, source, weights, target, first, count, lines, columns, _sum_chunk)


def sum_in_high_registers(step: M0Lanes) -> None:
    sum_by_pixels(step, _channels)


@variant(sum_integer_products, on=CortexM0)
def _in_high_registers(step: Step, cpu: Target, room: int) -> Step | None:
    source, portable = step.view("source").dtype, integers_in_lanes(step, cpu, room)
    if not portable or portable.kernel is not sum_in_lanes or portable.number("spacing") == SCATTERED:
        return None
    if step.number("is_long") or step.view("weights").dtype.itemsize > 1 or step.number("group_outputs") < _LANES:
        return None
    run = step.number("group_inputs") * (
        geometry_of(step).filter_width if portable.number("spacing") == ADJACENT else 1
    )
    if run < _LEAST_RUN or (source.itemsize > 1 and step.number("has_zero_points")):
        return None
    constants = {"lanes": 1, "input_bytes": source.itemsize, "is_unsigned": source.kind == "u"}
    return specialise(portable, sum_in_high_registers, constants)
