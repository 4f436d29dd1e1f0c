"""Operators over the last axis: softmax, log-softmax and L2 normalisation."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from tinyarena.kernels.float_normalising import log_softmax_floats, normalise_floats, softmax_floats
from tinyarena.kernels.normalising import log_softmax, normalise, softmax_i16
from tinyarena.kernels.softmax import softmax

from ..graph import Array, Operator, Quantisation, Tensor
from ..graph.errors import Unsupported
from ..program.builder import Builder
from ..program.steps import Argument, Kernel, Sweep
from .int8.grids import EVERYTHING, FRACTIONS, SIGNED_FRACTIONS, Grid, Range
from .int8.rules import Need, Rescaling
from .int8.scope import Scope
from .registry import ACTIVATION, define, lowers
from .shared.curves import Curve, rounded_once, sample_words
from .shared.exponential import difference_scaling, softmax_exponentials
from .shared.quant import (
    REQUANTISE_REMEDY,
    quantise_multiplier,
    require_no_activation,
    require_per_tensor,
    require_size,
    require_type,
)
from .shared.rules import same_shape

_COST_PER_ELEMENT = 120
_COST_PER_ROW = 400
_COST_PER_BYTE = 70  # in the softmax of 8-bit tensors
_COST_PER_ROW_OF_BYTES = 200
_SOFTMAX_DEPTH = 16  # 6 would do for the calibration samples; the rest is for others
_INT16_STEPS = 65535
_INT16_SOFTMAX_RANGE = 10.0  # exp(-10) counts as zero
_LONGEST_SUM = 2**15  # of squared bytes or of Q15 values, in 32 bits


class _Int8Softmax(Rescaling):
    def need(self, scope: Scope, op: Operator, onward: Need | None) -> Need:
        """A score far below the best of its row, such as attention's mask of -1e9, has no weight however low it is."""
        beta, peak = op.options["beta"], scope.calibration.lowest_peaks.get(op.source)
        if beta <= 0 or peak is None:
            return EVERYTHING
        return Range(min(peak - (_SOFTMAX_DEPTH + math.log(op.source.shape[-1])) / beta, 0), math.inf)


_define = partial(define, operands="source:1+", shape=same_shape)
_define("SOFTMAX", options={"beta": 1.0}, table=9, int8=_Int8Softmax(output=FRACTIONS))
_define("LOG_SOFTMAX", int8=Rescaling(output=Grid(16 / 256, 127)))
_define("L2_NORMALIZATION", options=ACTIVATION, table=12, int8=Rescaling(output=SIGNED_FRACTIONS))


@lowers("SOFTMAX", types="int8 uint8")
def lower_softmax(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_type(output, source.dtype, np.int16)
    require_size(output, source.size)
    bits, low = 8 * output.dtype.itemsize, int(np.iinfo(output.dtype).min)
    _require_output(op, 2.0**-bits, low)
    exponentials = softmax_exponentials(float(np.float32(op.options["beta"])) * source.scale)
    depth = source.shape[-1]
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "exponentials": builder.table(exponentials),
        "target": builder.write(output),
        "last_entry": len(exponentials) - 1,
        "depth": depth,
        "output_bits": bits,
        "low": low,
    }
    rows = source.size // depth
    builder.emit(softmax, arguments, rows=rows, cost=_COST_PER_BYTE * source.size + _COST_PER_ROW_OF_BYTES * rows)


@lowers("SOFTMAX", types="float32")
def lower_float_softmax(builder: Builder, op: Operator) -> None:
    _emit(builder, op, softmax_floats, {"beta": op.options["beta"]})


@lowers("LOG_SOFTMAX", "L2_NORMALIZATION", types="float32")
def lower_float_vectors(builder: Builder, op: Operator) -> None:
    _emit(builder, op, log_softmax_floats if op.kind == "LOG_SOFTMAX" else normalise_floats, {})


@lowers("SOFTMAX", types="int16")
def lower_wide_softmax(builder: Builder, op: Operator) -> None:
    source = op.source
    _require_output(op, 2.0**-15, 0)
    _require_short_rows(source)
    beta = float(np.float32(op.options["beta"]))
    multiplier, shift = quantise_multiplier(source.scale * beta / (_INT16_SOFTMAX_RANGE / _INT16_STEPS))
    exponentials = _q15_table(np.exp, -_INT16_SOFTMAX_RANGE, 0.0)
    reciprocals = _q15_table(lambda values: 1 / (1 + values), 0.0, 1.0)
    tables = {"exponentials": builder.table(exponentials), "reciprocals": builder.table(reciprocals)}
    _emit(builder, op, softmax_i16, {**tables, "multiplier": multiplier, "shift": shift})


def _q15_table(curve: Curve, lowest: float, highest: float) -> Array:
    """A function between two limits, for `interpolate`."""
    step = (highest - lowest) / _INT16_STEPS
    source, output = (
        Tensor("", np.dtype(np.int16), (), Quantisation.per_tensor(scale, 0)) for scale in (step, 2 / _INT16_STEPS)
    )
    return sample_words(source, output, rounded_once(lambda values: curve(values + lowest + 2**15 * step)))


@lowers("LOG_SOFTMAX", types="int8 uint8", note="uint8 follows LiteRT. Right also where TFLM overflows: 4,096 classes.")
def lower_log_softmax(builder: Builder, op: Operator) -> None:
    source = op.source
    high = int(np.iinfo(source.dtype).max)
    _require_output(op, 1 / 16, high)
    multiplier, shift, radius = difference_scaling(source.scale)
    inverse_multiplier, inverse_shift = quantise_multiplier(2 ** (31 - shift) / multiplier)
    exponentials = softmax_exponentials(source.scale)
    arguments: dict[str, Argument] = {
        "exponentials": builder.table(exponentials),
        "last_entry": len(exponentials) - 1,
        "multiplier": multiplier,
        "shift": shift,
        "inverse_multiplier": inverse_multiplier,
        "inverse_shift": inverse_shift,
        "radius": radius,
        "high": high,
    }
    _emit(builder, op, log_softmax, arguments)


@lowers("L2_NORMALIZATION", types="int8 uint8", note="uint8 follows LiteRT.")
def lower_normalisation(builder: Builder, op: Operator) -> None:
    source = op.source
    middle = int(np.iinfo(source.dtype).min) + 128
    _require_output(op, 1 / 128, middle)
    _require_short_rows(source)
    _emit(builder, op, normalise, {"input_zero_point": source.zero_point, "output_zero_point": middle})


def _require_output(op: Operator, scale: float, zero_point: int) -> None:
    output = op.output
    require_per_tensor(op.source, output)
    if output.zero_point != zero_point or not math.isclose(output.scale, scale, rel_tol=1e-3):
        cause = f"its output must have the scale 1/{1 / scale:.0f} and the zero point {zero_point}"
        raise Unsupported(cause, REQUANTISE_REMEDY)


def _require_short_rows(source: Tensor) -> None:
    if source.shape[-1] > _LONGEST_SUM:
        raise Unsupported(f"its last axis is longer than {_LONGEST_SUM}", "Keep this operator in float32")


def _emit(builder: Builder, op: Operator, kernel: Kernel, arguments: dict[str, Argument]) -> None:
    source, output = op.source, op.output
    require_type(output, source.dtype)
    require_no_activation(op)
    require_size(output, source.size)
    depth = source.shape[-1]
    rows = source.size // depth
    starts = np.arange(rows) * depth * source.dtype.itemsize
    builder.emit(
        kernel,
        {"source": builder.read(source), "target": builder.write(output), "depth": depth, **arguments},
        rows=rows,
        cost=_COST_PER_ELEMENT * source.size + _COST_PER_ROW * rows,
        sweeps={"source": Sweep(starts, starts + depth * source.dtype.itemsize)},
    )
