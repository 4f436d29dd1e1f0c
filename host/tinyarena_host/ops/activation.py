"""Quantised functions of one value for which TFLM has fixed-point arithmetic of its own."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels.fixed_point import clamp, shift_right_rounding
from tinyarena.kernels.inverse_root import ROOT_BITS, inverse_root

from ..graph import Array, Operator, Tensor
from ..program.builder import Builder
from .functions import CLAMPS
from .lowering import lower_as
from .registry import QUANTISED, lowers
from .shared.curves import emit_curve
from .shared.elementwise import emit_byte_function, emit_rescale, emit_unary
from .shared.quant import (
    quantise_multiplier,
    quantised_ends,
    require_one_type,
    require_scale,
    require_symmetric,
    stored_range,
)

_COST_OF_ROOT = 400


@lowers("RELU6", types=QUANTISED, note="Follows LiteRT where the output has a scale of its own, which TFLM ignores.")
@lowers(*(kind for kind in CLAMPS if kind != "RELU6"), types=QUANTISED)
def lower_relu(builder: Builder, op: Operator) -> None:
    source, output = quantised_ends(op)
    emit_rescale(builder, source, output, source.scale / output.scale, limits=stored_range(CLAMPS[op.kind], output))


@lowers("LEAKY_RELU", types=QUANTISED)
def lower_leaky_relu(builder: Builder, op: Operator) -> None:
    source, output = quantised_ends(op)
    slope = source.scale * float(np.float32(op.options["alpha"])) / output.scale
    negative_side = (*quantise_multiplier(abs(slope)), -1 if slope < 0 else 1)
    emit_rescale(builder, source, output, source.scale / output.scale, negative_side=negative_side)


@lowers("ABS", types=QUANTISED)
def lower_abs(builder: Builder, op: Operator) -> None:
    if op.source.dtype == np.int16 and op.source.quantisation is None:
        _abs_of_plain_int16(builder, op.source, op.output)
        return
    source, output = quantised_ends(op)
    factor = source.scale / output.scale
    multiplier, shift = quantise_multiplier(factor)
    emit_rescale(builder, source, output, factor, negative_side=(-multiplier, shift, 1))


def _abs_of_plain_int16(builder: Builder, source: Tensor, output: Tensor) -> None:
    require_one_type(source, output)
    wide = lower_as(builder, "CAST", [source], builder.temporary(np.int32, source.shape))
    lower_as(builder, "CAST", [lower_as(builder, "ABS", [wide], builder.temporary(np.int32, source.shape))], output)


@lowers("RSQRT", types="int8 int16", note="A negative quantised input gives the highest value; TFLM stops instead.")
def lower_rsqrt(builder: Builder, op: Operator) -> None:
    source, output = quantised_ends(op)
    require_symmetric(source, output)
    require_scale(source)
    multiplier, shift = quantise_multiplier(1 / (math.sqrt(source.scale) * output.scale))
    fields = {
        "input_zero_point": source.zero_point,
        "multiplier": multiplier,
        "shift": max(shift - ROOT_BITS, -31),  # which already leaves nothing of a root
        "output_zero_point": output.zero_point,
        "high": int(np.iinfo(output.dtype).max),
    }
    emit_unary(builder, inverse_root, source, output, fields, _COST_OF_ROOT)


def _hard_swish(values: Array) -> Array:
    return np.asarray(values * np.clip(values + 3, 0, 6) / 6)


def _multiplier_q15(real: float) -> tuple[int, int]:
    multiplier, shift = quantise_multiplier(real)
    return min((multiplier + 0x8000) >> 16, 0x7FFF), shift


def _scale_q15(value: int, multiplier: int) -> int:
    return (value * multiplier + 0x4000) >> 15


def _doubled_q15(value: int, places: int) -> int:
    return clamp(value << places, -0x8000, 0x7FFF)


@lowers("HARD_SWISH", types=QUANTISED)
def lower_hard_swish(builder: Builder, op: Operator) -> None:
    source, output = quantised_ends(op)
    fine_scale = source.scale / 128
    multiplier, shift = _multiplier_q15(fine_scale / output.scale)
    if source.dtype == np.int16 or shift > 0:  # neither reference runs these
        emit_curve(builder, op, _hard_swish)
        return
    gate_multiplier, gate_shift = _multiplier_q15(fine_scale / (3 / 32768))

    def hard_swish(value: int) -> int:
        fine = value * 128
        # The gate is value / 3 in Q15, saturated, and then moved from -1...1 to 0...1.
        if gate_shift > 0:
            gate = _doubled_q15(_scale_q15(_doubled_q15(fine, gate_shift - 1), gate_multiplier), 1)
        else:
            gate = shift_right_rounding(_scale_q15(fine, gate_multiplier), -gate_shift)
        product = ((gate + 0x8000) >> 1) * _scale_q15(fine, multiplier)
        return shift_right_rounding(math.trunc(product / 0x8000), -shift)

    emit_byte_function(builder, source, output, hard_swish)
