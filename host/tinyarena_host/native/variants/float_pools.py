"""Float pools with only their own measure and limits."""

from __future__ import annotations

from tinyarena.kernels.float_pooling import LARGEST, ROOT_MEAN_SQUARE, FloatPool, pool_floats
from tinyarena.kernels.pooling import covered_taps
from tinyarena.kernels.subset import Floats, divide_f32, f32, float32

from ...program.steps import Step
from ..intrinsics import advance, inline, noinline
from ..target import Target
from .boards import board_variant
from .limits import float_limits, limit_float
from .registry import specialise


class LimitedPool(FloatPool):
    limits: int


@inline
def _take(step: LimitedPool, result: float32, value: float32) -> float32:
    return max(result, value) if step.measure == LARGEST else f32(result + value)


@noinline
def _pool_pixel(step: LimitedPool, source: Floats, target: Floats, height: int, width: int) -> None:
    depth = step.in_channels
    skip = (step.in_width - width) * depth
    count = f32(max(height * width, 1))
    for channel in range(step.channel_start, step.channel_end):
        result = step.low if step.measure == LARGEST else f32(0.0)
        values, lines = advance(source, channel), height if width > 0 else 0
        while lines > 0:
            columns = width
            while True:
                result = _take(step, result, values[0])
                values, columns = advance(values, depth), columns - 1
                if not columns:
                    break
            values, lines = advance(values, skip), lines - 1
        if step.measure != LARGEST:
            result = divide_f32(result, count)
        target[channel] = limit_float(result, step.limits, step.low, step.high)


def pool(step: LimitedPool) -> None:
    for row in range(step.row_start, step.row_end):
        first, height, width = covered_taps(step, row)
        _pool_pixel(step, advance(step.source, first), advance(step.target, row * step.in_channels), height, width)


@board_variant(pool_floats)
def _one_measure(step: Step, cpu: Target, room: int) -> Step | None:
    if step.number("measure") == ROOT_MEAN_SQUARE:
        return None
    return specialise(step, pool, {"measure": step.number("measure"), "limits": float_limits(step)})
