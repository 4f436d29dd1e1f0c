"""Arithmetic on two quantised values where every rescaling but PRELU's positive one shifts right, as is usual."""

from __future__ import annotations

from tinyarena.kernels import binary, quantised_binary
from tinyarena.kernels.fixed_point import INT32_MAX, clamp
from tinyarena.kernels.quantised_binary import Aligned, Prelu, Sum
from tinyarena.kernels.subset import wrap_i32
from tinyarena.kernels.walk import locate

from ...program.steps import Kernel, Step
from ..intrinsics import advance, inline
from ..target import Target
from .boards import board_variant
from .limits import integer_limits
from .products.pixels import Routine
from .registry import specialise
from .rescaling import is_normal, rescale_any, rescale_right
from .walks import on_few_axes


class Pairs(Sum, Aligned, Prelu):
    """Only the fields of the step's own kernel are there."""

    narrow_cpu: int
    is_one_row: int


@inline
def _each_pair(step: Pairs, combine: Routine) -> None:
    row = 0 if step.is_one_row else step.row_start
    while True:
        left_at, right_at = locate(step, row)
        left, right = advance(step.left, left_at), advance(step.right, right_at)
        target = advance(step.target, row * step.size4 + step.channel_start)
        count = step.channel_end - step.channel_start
        while True:
            value = combine(step, left[0] - step.left_zero_point, right[0] - step.right_zero_point)
            target[0] = clamp(value, step.low, step.high)
            left, right, target = advance(left, step.first4), advance(right, step.second4), advance(target, 1)
            count -= 1
            if not count:
                break
        row += 1
        if step.is_one_row or row == step.row_end:
            break


@inline
def _output(step: Pairs, value: int) -> int:
    return rescale_right(value, step.multiplier, step.shift, step.output_zero_point, 0, step.narrow_cpu)


@inline
def _aligned(step: Pairs, value: int, multiplier: int, shift: int) -> int:
    return rescale_right(value << step.headroom, multiplier, shift, 0, 0, step.narrow_cpu)


@inline
def _product(step: Pairs, left: int, right: int) -> int:
    return _output(step, left * right)


@inline
def _sum(step: Pairs, left: int, right: int) -> int:
    right = _aligned(step, right, step.right_multiplier, step.right_shift)
    return _output(step, left * step.left_factor + right * step.right_sign)


@inline
def _squared_difference(step: Pairs, left: int, right: int) -> int:
    left = _aligned(step, left, step.left_multiplier, step.left_shift)
    right = _aligned(step, right, step.right_multiplier, step.right_shift)
    square = wrap_i32((left - right) * (left - right))
    return rescale_right(square, step.multiplier, step.shift, step.output_zero_point, 1, step.narrow_cpu)


@inline
def _prelu(step: Pairs, value: int, slope: int) -> int:
    if value < 0:
        return _output(step, value * slope)
    return rescale_any(value, step.positive_multiplier, step.positive_shift, step.output_zero_point, step.narrow_cpu)


def multiply(step: Pairs) -> None:
    _each_pair(step, _product)


def add(step: Pairs) -> None:
    _each_pair(step, _sum)


def square_differences(step: Pairs) -> None:
    _each_pair(step, _squared_difference)


def prelu(step: Pairs) -> None:
    _each_pair(step, _prelu)


def _tuned(step: Step, cpu: Target, kernel: Kernel, **constants: int) -> Step:
    multipliers = [step.number(name) for name in step.arguments if name.endswith("multiplier")]
    if step.number("shift") >= 0 or not all(map(is_normal, multipliers)):
        return on_few_axes(step, step.kernel)
    constants |= {"narrow_cpu": not cpu.has_high_multiply, "is_one_row": step.rows == 1, **integer_limits(step)}
    # A half is the one aligning factor with no shift. On even values, nearly one and a shift give the same.
    halves: dict[str, int] = {}
    for side in ("left", "right"):
        if step.arguments.get(f"{side}_shift") == 0:
            halves |= {f"{side}_multiplier": INT32_MAX, f"{side}_shift": -1}
    return specialise(on_few_axes(step, kernel), kernel, constants, **halves)


@board_variant(quantised_binary.multiply)
def _usual_product(step: Step, cpu: Target, room: int) -> Step | None:
    return _tuned(step, cpu, multiply)


@board_variant(quantised_binary.add_broadcast)
def _usual_sum(step: Step, cpu: Target, room: int) -> Step | None:
    return _tuned(step, cpu, add, left_factor=step.number("left_factor"), right_sign=step.number("right_sign"))


@board_variant(quantised_binary.combine_aligned)
def _usual_squared_difference(step: Step, cpu: Target, room: int) -> Step | None:
    if step.number("operation") == binary.COMPARE or step.view("target").dtype.itemsize > 1:
        return on_few_axes(step, step.kernel)
    return _tuned(step, cpu, square_differences)


@board_variant(quantised_binary.prelu)
def _usual_prelu(step: Step, cpu: Target, room: int) -> Step | None:
    return _tuned(step, cpu, prelu) if step.number("positive_shift") < 14 else on_few_axes(step, step.kernel)
