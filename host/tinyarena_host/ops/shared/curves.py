"""Quantised forms of real functions of one value, sampled as LiteRT and TFLM sample them: in float32."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tinyarena.kernels.unary import look_up_between

from ...graph import Array, Operator, Tensor
from ...graph.arithmetic import round_half_away, to_integers
from ...program.builder import Builder
from .elementwise import byte_values, emit_table, emit_unary, saturate
from .quant import quantised_ends, require_symmetric

Curve = Callable[[Array], Array]  # from float32 values to float32 values

_SEGMENTS = 512
_FAR = 2.0**30
_COST_PER_ELEMENT = 18


def rounded_once(function: Callable[[Array], Array]) -> Curve:
    """As good as a C library's float function, and the same on every host."""
    return lambda values: function(values.astype(np.float64)).astype(np.float32)


def emit_curve(builder: Builder, op: Operator, curve: Curve) -> None:
    source, output = quantised_ends(op)
    require_symmetric(source, output)
    with np.errstate(all="ignore"):
        if source.dtype == np.int16:
            table = builder.table(sample_words(source, output, curve))
            emit_unary(builder, look_up_between, source, output, {"table": table}, _COST_PER_ELEMENT)
        else:
            emit_table(builder, source, output, _sample_bytes(source, output, curve))


def _finite(values: Array) -> Array:
    """Outside a function's domain, the result is the lowest value."""
    return np.asarray(np.clip(np.nan_to_num(values, nan=-_FAR), -_FAR, _FAR))


def _sample_bytes(source: Tensor, output: Tensor, curve: Curve) -> Array:
    reals = (np.array(byte_values(source)) - source.zero_point).astype(np.float32) * np.float32(source.scale)
    steps = _finite(curve(reals) * (np.float32(1) / np.float32(output.scale)))
    return to_integers(steps, 1.0, output.zero_point, output.dtype)


def sample_words(source: Tensor, output: Tensor, curve: Curve) -> Array:
    """The ends of straight segments, each moved by half of the error in its segment's middle."""
    int16_ends = np.array([-32768, 32767], np.float32)
    lowest, highest = int16_ends * np.float32(source.scale)
    to_steps = np.float32(65536) / np.diff(int16_ends * np.float32(output.scale))[0]
    width = (highest - lowest) / np.float32(_SEGMENTS)
    places = lowest + np.arange(_SEGMENTS + 1, dtype=np.float32) * width

    def steps_at(reals: Array) -> Array:
        return _finite(curve(reals) * to_steps)

    ends = steps_at(places)
    starts = round_half_away(ends[:-1])
    errors = round_half_away((ends[1:] + starts) / 2) - round_half_away(steps_at(places[:-1] + width / 2))
    last = round_half_away(steps_at(np.array([highest])))
    return saturate(np.concatenate([starts - round_half_away(errors / 2), last]), output)
