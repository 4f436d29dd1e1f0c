"""Max pooling of int8 on the Cortex-M4, M7 and M33, where SSUB8 and SEL take four channels at once."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tinyarena.kernels.pooling import Pool, max_pool
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import assembled
from ...target import Target
from ...variants.pools import max_pool_by_lines, unrolled_max_pool
from ...variants.registry import geometry_of, specialise, variant
from .assembler import GT, LR, PC, Thumb2
from .cpus import Dsp


def _largest_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, source, target, count). It works down from the last four channels, and ends with the first four."""
    code, (tap, source, target, at, largest, value, spare, done), depth, line_gap = Thumb2(), range(8), 12, LR
    code.push((largest, value, spare, done, LR))
    code.ldr(depth, 0, slots["in_channels"])
    code.ldr(line_gap, 0, slots["line_gap"])
    code.immediate("subs", at, 4)
    loop = code.here()
    code.binary("adds", tap, source, at)
    code.ldr(largest, tap, 0)
    for index in range(1, constants["filter_height"] * constants["filter_width"]):
        code.add(tap, depth if index % constants["filter_width"] else line_gap)
        code.ldr(value, tap, 0)
        code.max_bytes(largest, value, spare)
    code.str_indexed(largest, target, at)
    code.mov(done, at)
    code.immediate("subs", at, 4)
    code.branch_back(GT, loop)
    code.immediate("movs", at, 0)
    code.immediate("cmp", done, 0)
    code.branch_back(GT, loop)
    code.pop((largest, value, spare, done, PC))
    return code.code()


@assembled(_largest_code)
def _largest(step: Pool, source: Ints, target: Ints, count: int) -> None: ...


def _max_pool(step: Pool) -> None:
    max_pool_by_lines(step, _largest, 4)


@variant(max_pool, on=Dsp)
def _by_words(step: Step, cpu: Target, room: int) -> Step | None:
    unrolled = unrolled_max_pool(step, cpu, room)
    is_plain = step.view("source").dtype == np.int8 and (step.number("low"), step.number("high")) == (-128, 127)
    if not unrolled or not is_plain or step.channels < 4:
        return None
    window = geometry_of(step)
    return specialise(unrolled, _max_pool, {}, line_gap=(window.in_width - window.filter_width + 1) * step.channels)
