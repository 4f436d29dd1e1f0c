"""The int8 dense layers with int16 outputs that LSTM and SVDF layers are made of, on the Cortex-M4, M7 and M33."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tinyarena.kernels.convolution import Convolution, convolve
from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import advance, assembled, stack_words
from ...target import Target
from ...variants.limits import integer_limits
from ...variants.products.pixels import channel_values
from ...variants.registry import geometry_of, specialise, variant
from ...variants.rescaling import is_normal, rescale_any, rescale_right
from ...variants.rounding import GENERAL
from .cpus import Dsp
from .dsp_routines import dense_code

_CHUNK = 32  # channels whose sums are finished together
_FIELDS = ("source", "target", "words", "output_zero_point", "low", "high")


class WideDense(Convolution):
    """The layer has one row."""

    shares_right_shift: int  # all channels have one multiplier and one shift, which is below zero


@assembled(dense_code)
def _bare_sums(step: WideDense, filters: Ints, sums: Ints, end: Ints, column: Ints, zero_point: int) -> None: ...


def dense(step: WideDense) -> None:
    sums, records = stack_words(_CHUNK), step.words
    for first in range(step.channel_start, step.channel_end, _CHUNK):
        count = min(step.channel_end - first, _CHUNK)
        _bare_sums(step, records, sums, advance(sums, count), step.source, 0)
        target, multiplier, shift = (
            advance(step.target, first),
            records[step.record_words - 2],
            records[step.record_words - 1],
        )
        for at in range(count):
            if step.shares_right_shift:
                value = rescale_right(sums[at], multiplier, shift, step.output_zero_point, 0, 0)
            else:
                end = advance(records, (at + 1) * step.record_words)
                value = rescale_any(sums[at], advance(end, -2)[0], advance(end, -1)[0], step.output_zero_point, 0)
            target[at] = clamp(value, step.low, step.high)
        records = advance(records, _CHUNK * step.record_words)


@variant(convolve, on=Dsp)
def _into_int16(step: Step, cpu: Target, room: int) -> Step | None:
    window, size = geometry_of(step), step.number("record_words")
    if step.view("target").dtype.itemsize == 1 or window != window.dense(1, step.number("group_inputs"), step.channels):
        return None
    records = channel_values(step, "words", "record_words", size)
    assert records is not None
    scaling = records[:, -2:]
    reach = abs(records[:, 0].astype(np.float64)) + 128 * abs(records[:, 1:-2].view(np.int8).astype(int)).sum(axis=1)
    if not is_normal(scaling[:, 0].min()) or (reach * 2.0 ** np.maximum(scaling[:, 1], 0)).max() >= 2**30:
        return None
    constants = {
        **integer_limits(step),
        "shares_right_shift": (scaling == scaling[0]).all() and scaling[0, 1] < 0,
        "record_words": size,
        # For `dense_code`.
        "rounding": GENERAL,
        "dense_groups": size - 3,
        "has_fours": 1,
        "has_ones": step.channels % 4 > 0,
        "is_aligned": 1,
    }
    return specialise(replace(step, arguments={name: step.arguments[name] for name in _FIELDS}), dense, constants)
