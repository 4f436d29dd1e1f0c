"""Functions of one value: in float32, in plain integers, and quantised where sampling the real function is exact."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

from tinyarena.kernels import float_special, float_unary

from ..graph import Array, Operator
from ..graph.arithmetic import ACTIVATION_LIMITS
from ..graph.operands import new_constant
from ..program.builder import Builder
from .arithmetic import clamp_integers
from .int8.grids import FRACTIONS, SIGNED_FRACTIONS, Range
from .int8.rules import Rescaling, Selecting
from .lowering import lower_as
from .registry import QUANTISED, lowers
from .shared.curves import Curve, emit_curve, rounded_once
from .shared.elementwise import emit_byte_function, emit_unary
from .shared.quant import quantised_ends, require_one_type, require_symmetric, require_unquantised
from .shared.rules import clamped, define_elementwise, export_as_table, in_double, part_like

CLAMPS = {kind: limits for kind, limits in ACTIVATION_LIMITS.items() if kind != "NONE"}
_SIMPLE = ("LEAKY_RELU", "HARD_SWISH", "SQRT", "RSQRT", "SQUARE", "ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND")
_BY_SERIES = ("LOGISTIC", "TANH", "ELU", "EXP", "LOG")
_COST_OF_SIMPLE = 30
_COST_OF_SERIES = 80
_COST_OF_SPECIAL = 300

_erfc = rounded_once(np.vectorize(math.erfc, otypes=[np.float64]))
exp = rounded_once(np.exp)
tanh = rounded_once(np.tanh)


def _gelu(values: Array) -> Array:
    return np.asarray(0.5 * values * _erfc(values * -math.sqrt(0.5)))


def _gelu_by_tanh(values: Array) -> Array:
    cubic = values + 0.044715 * values * values * values
    return np.asarray(0.5 * values * (1 + tanh(math.sqrt(2 / math.pi) * cubic)))


_CURVES: dict[str, Curve] = {
    "ELU": lambda values: np.where(values < 0, exp(values) - 1, values),
    "EXP": exp,
    "SQUARE": np.square,
    "NEG": np.negative,
    "SIN": rounded_once(np.sin),
    "COS": rounded_once(np.cos),
    "GELU": _gelu,
}


def _is_approximate(op: Operator) -> bool:
    return op.kind == "GELU" and bool(op.options["approximate"])


def _export_clamp(op: Operator) -> list[Operator]:
    if op.source.dtype != np.float32:
        return export_as_table(op)
    low, high = (new_constant(limit, np.float32) for limit in CLAMPS[op.kind])
    capped = part_like(op.source, op.source.shape)
    return [Operator("MINIMUM", [op.source, high], [capped]), Operator("MAXIMUM", [capped, low], op.outputs)]


for _kind, _limits in CLAMPS.items():
    _fold = partial(clamped, activation=_kind)
    if _kind in ("RELU", "RELU6"):
        define_elementwise(_kind, _fold, int8=Selecting(Range(*_limits)))
    else:
        define_elementwise(_kind, _fold, int8=Rescaling(Range(*_limits)), export=_export_clamp)

_TABULATED: dict[str, Any] = {"int8": Rescaling(), "export": export_as_table}
define_elementwise("COS", in_double(np.cos), **_TABULATED)
define_elementwise("EXP", in_double(np.exp), **_TABULATED)
define_elementwise("GELU", options={"approximate": False}, table=116, **_TABULATED)
define_elementwise("LOG", in_double(np.log), **_TABULATED)
define_elementwise("NEG", np.negative, **_TABULATED)
define_elementwise("SIN", in_double(np.sin), **_TABULATED)
define_elementwise("SQRT", np.sqrt, **_TABULATED)
define_elementwise("SQUARE", np.square, **_TABULATED)
define_elementwise("ABS", np.abs, int8=Rescaling())
define_elementwise("ELU", int8=Rescaling())
define_elementwise("HARD_SWISH", int8=Rescaling())
define_elementwise("LEAKY_RELU", options={"alpha": 0.0}, table=75, int8=Rescaling())
define_elementwise("RSQRT", lambda values: 1 / np.sqrt(values), int8=Rescaling())
define_elementwise("LOGISTIC", in_double(lambda x: 1 / (1 + np.exp(-x))), int8=Rescaling(Range(-6.5, 6.5), FRACTIONS))
define_elementwise("TANH", in_double(np.tanh), int8=Rescaling(Range(-3.25, 3.25), SIGNED_FRACTIONS))
define_elementwise("CEIL", np.ceil)
define_elementwise("FLOOR", np.floor)
define_elementwise("ROUND", np.rint)
define_elementwise("SIGN", np.sign)


@lowers(*CLAMPS, *_SIMPLE, *_BY_SERIES, types="float32")
def lower_float_function(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_one_type(source, output)
    first, second = (op.options["alpha"], 0.0) if op.kind == "LEAKY_RELU" else CLAMPS.get(op.kind, (0.0, 0.0))
    operation = float_unary.CLAMP if op.kind in CLAMPS else getattr(float_unary, op.kind)
    fields = {"operation": operation, "first_parameter": first, "second_parameter": second}
    cost = _COST_OF_SERIES if op.kind in _BY_SERIES else _COST_OF_SIMPLE
    emit_unary(builder, float_unary.map_floats, source, output, fields, cost)


@lowers("SIN", "COS", "GELU", types="float32")
def lower_special_function(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_one_type(source, output)
    operation = float_special.GELU_BY_TANH if _is_approximate(op) else getattr(float_special, op.kind)
    emit_unary(builder, float_special.map_special, source, output, {"operation": operation}, _COST_OF_SPECIAL)


@lowers(*_CURVES, types=QUANTISED)
def lower_sampled_function(builder: Builder, op: Operator) -> None:
    emit_curve(builder, op, _gelu_by_tanh if _is_approximate(op) else _CURVES[op.kind])


@lowers("LOG", types=QUANTISED, note="A quantised input of zero or less gives the lowest value.")
def lower_quantised_log(builder: Builder, op: Operator) -> None:
    _, output = quantised_ends(op)
    lowest = np.float32(output.scale) * (np.iinfo(output.dtype).min - output.zero_point)
    emit_curve(builder, op, lambda values: np.where(values > 0, rounded_once(np.log)(values), lowest))


@lowers("SQRT", types="int8 int16", note="Quantised results are rounded down, as in LiteRT. A negative input gives 0.")
def lower_quantised_sqrt(builder: Builder, op: Operator) -> None:
    source, output = quantised_ends(op)
    require_symmetric(source, output)
    if source.dtype == np.int8:
        scale, output_scale = np.float32(source.scale), np.float32(output.scale)
        emit_byte_function(
            builder, source, output, lambda value: int(min(np.sqrt(scale * max(value, 0)) / output_scale, 256))
        )
        return
    # No table of straight lines follows the root near zero.
    for kind in ("DEQUANTIZE", "RELU", "SQRT", "DIV"):
        others = [new_constant(output.scale, np.float32)] if kind == "DIV" else []
        source = lower_as(builder, kind, [source, *others], builder.temporary(np.float32, source.shape))
    lower_as(builder, "CAST", [source], output)


@lowers("NEG", "ABS", "SQUARE", "SIGN", types="int32 int64")
def lower_integer_function(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_unquantised(source, output)
    if op.kind == "SIGN":
        clamp_integers(builder, source, output, -1, 1)
    elif op.kind == "SQUARE":
        lower_as(builder, "MUL", [source, source], output)
    else:
        negated = output if op.kind == "NEG" else builder.temporary(source.dtype, source.shape)
        lower_as(builder, "SUB", [new_constant(0, source.dtype), source], negated)
        if op.kind == "ABS":
            lower_as(builder, "MAXIMUM", [source, negated], output)
