"""Chooses a variant for each int8 convolution, and works out its record and scratch."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ...program.steps import Argument, Kernel, Scratch, Step, View
from . import depthwise, dsp, dsp_depthwise, paired, paired_m0, paired_rv32, vectors, xtensa
from .blocks import BLOCK
from .columns import BY_ALIGNED_WORDS, BY_ANY_WORDS, BY_BYTES
from .rounding import GENERAL, has_odd_shifts, rounding_of

# Scratch that a step may always have, even where the plan has no gap for it.
_BLOCK_ALLOWANCE = 3072
_DENSE_ALLOWANCE = 768
_LONGEST_SHORT_LINE = 16  # in copies
_MOST_UNROLLED_TAPS = 25
_MOST_OUTPUTS_IN_TILE = 48
_INT8, _INT32 = np.dtype(np.int8), np.dtype(np.int32)


@dataclass(frozen=True)
class Family:
    kernel: Kernel
    has_unaligned_words: bool = False
    widens_singles: bool = False
    without_scratch: Kernel | None = None  # slower, for a dense layer whose widened input would take too much
    unrolling: int = 0  # of its assembled loops, in words of a column
    least_lead: int = 0
    has_memory_to_spare: bool = False
    is_narrow: bool = False  # it has no high multiply
    adapt: Callable[[Step], Step] = lambda step: step  # has the last word on each variant


FAMILIES = {
    "dsp": Family(
        dsp.convolve,
        has_unaligned_words=True,
        widens_singles=True,
        without_scratch=dsp.convolve_without_scratch,
        unrolling=4,
        least_lead=1,
        adapt=dsp_depthwise.adapt,
    ),
    "thumb1": Family(paired_m0.convolve, unrolling=2, is_narrow=True),
    "thumb2": Family(paired.convolve, has_unaligned_words=True),
    "rv32": Family(paired_rv32.convolve, unrolling=1),
    "xtensa": Family(
        xtensa.convolve, widens_singles=True, without_scratch=paired.convolve, is_narrow=True, adapt=xtensa.adapt
    ),
    "xtensa-base": Family(paired.convolve, is_narrow=True),
    "host": Family(vectors.convolve, has_unaligned_words=True, widens_singles=True, has_memory_to_spare=True),
}


def tune_convolution(step: Step, family: Family, room: int) -> Step:
    if step.number("group_inputs") == step.number("in_channels"):
        return family.adapt(_in_blocks(step, family, room))
    return family.adapt(_in_tiles(step, family)) if step.number("group_inputs") == 1 else step


def _variant(step: Step, kernel: Kernel, fields: Mapping[str, Argument], constants: Mapping[str, int]) -> Step:
    arguments = {**step.arguments, **fields, **{name: int(value) for name, value in constants.items()}}
    return replace(step, kernel=kernel, arguments=arguments, specialised=frozenset(constants))


def _copying(step: Step, family: Family) -> int:
    if family.has_unaligned_words:
        return BY_ANY_WORDS
    return BY_ALIGNED_WORDS if step.number("in_channels") % 4 == 0 else BY_BYTES


def _is_clamped(step: Step) -> bool:
    return (step.number("low"), step.number("high")) != (-128, 127)


def _gathering(step: Step, family: Family) -> dict[str, int]:
    n = step.number
    reach_y = (n("out_height") - 1) * n("stride_y") + (n("filter_height") - 1) * n("dilation_y")
    reach_x = (n("out_width") - 1) * n("stride_x") + (n("filter_width") - 1) * n("dilation_x")
    has_border = n("pad_top") > 0 or n("pad_left") > 0 or reach_y >= n("in_height") or reach_x >= n("in_width")
    is_spaced = n("dilation_x") > 1 and n("filter_width") > 1
    has_whole_lines = n("filter_width") == n("in_width") and n("dilation_y") == 1
    is_adjacent = not is_spaced and (n("filter_height") == 1 or has_whole_lines)
    keeps_places = (n("in_height"), n("in_width")) == (n("out_height"), n("out_width")) and not has_border
    copying, line = _copying(step, family), n("filter_width") * n("in_channels")
    is_short = not is_adjacent and line <= _LONGEST_SHORT_LINE * (1 if copying == BY_BYTES else 4)
    return {
        "is_flat": keeps_places and n("filter_height") * n("filter_width") == 1,
        "is_adjacent": is_adjacent,
        "has_border": has_border,
        "is_spaced": is_spaced,
        "copying": copying,
        "short_line": line if is_short else 0,
    }


def _unrolling(groups: int, per_round: int, least_lead: int) -> dict[str, int]:
    lead = (groups - least_lead) % per_round + least_lead if per_round else 0
    return {"lead_groups": lead, "loop_groups": per_round if lead < groups else 0}


def _in_blocks(step: Step, family: Family, room: int) -> Step:
    gathering = _gathering(step, family)
    groups = step.number("record_words") - 3
    column = 4 * groups
    staged = 0 if gathering["is_adjacent"] and not gathering["has_border"] else column
    fits_blocks = family.has_memory_to_spare or 2 * BLOCK * column + 2 * staged <= max(room, _BLOCK_ALLOWANCE)
    has_blocks = step.rows >= BLOCK and fits_blocks
    is_long_dense = step.rows == 1 and 2 * column + staged > max(room, _DENSE_ALLOWANCE)
    if is_long_dense and family.without_scratch:
        family = replace(family, kernel=family.without_scratch, widens_singles=False)
    spread = 2 * column * (BLOCK if has_blocks else family.widens_singles)
    scratch = Scratch(spread + staged * (2 if has_blocks else 1))
    fields: dict[str, Argument] = {
        "spread": View(scratch, _INT32),
        "staging": View(scratch, _INT8, spread),
        "groups": groups,
    }
    constants = {
        **gathering,
        "rounding": GENERAL if has_odd_shifts(step) else rounding_of(step),
        "is_clamped": _is_clamped(step),
        **_unrolling(groups, family.unrolling * (1 if has_blocks else 2), family.least_lead),
        "has_blocks": has_blocks,
        "has_singles": not has_blocks or step.rows % BLOCK > 0,
    }
    if family.has_memory_to_spare:
        constants["groups"] = groups
    return _variant(step, family.kernel, fields, constants)


def _in_tiles(step: Step, family: Family) -> Step:
    n = step.number
    most_outputs = min(step.row_block, _MOST_OUTPUTS_IN_TILE)
    width = (most_outputs - 1) * n("stride_x") + (n("filter_width") - 1) * n("dilation_x") + 1
    tile = View(Scratch(width * n("filter_height") * depthwise.LANES), _INT32)
    is_unrolled = n("filter_height") * n("filter_width") <= _MOST_UNROLLED_TAPS
    shape = ("filter_height", "filter_width", "dilation_x", "record_words") if is_unrolled else ()
    constants = {
        **{name: n(name) for name in (*shape, "group_outputs")},
        "rounding": rounding_of(step),
        "has_odd_shifts": has_odd_shifts(step),
        "is_clamped": _is_clamped(step),
        "copying": _copying(step, family),
        "is_unrolled": is_unrolled,
        "narrow_cpu": family.is_narrow,
    }
    return _variant(step, depthwise.convolve, {"tile": tile, "most_outputs": most_outputs}, constants)
