"""Functions of one value: in float32, in plain integers, and quantised where sampling the real function is exact."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels import float_special, float_unary

from ..graph import Array, Operator, Tensor
from ..program.builder import Builder
from .arithmetic import clamp_integers
from .registry import lowers
from .shared.curves import Curve, emit_curve, rounded_once
from .shared.elementwise import emit_byte_function, emit_unary
from .shared.operands import new_constant, require_one_type, require_symmetric, require_unquantised
from .shared.quant import require_per_tensor

CLAMPS = {"RELU": (0.0, math.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}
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


@lowers(*CLAMPS, *_SIMPLE, *_BY_SERIES, types="float32")
def lower_float_function(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    require_one_type(source, output)
    first, second = CLAMPS.get(op.kind, (op.options.get("alpha", 0.0), 0.0))
    operation = float_unary.CLAMP if op.kind in CLAMPS else getattr(float_unary, op.kind)
    fields = {"operation": operation, "first_parameter": first, "second_parameter": second}
    cost = _COST_OF_SERIES if op.kind in _BY_SERIES else _COST_OF_SIMPLE
    emit_unary(builder, float_unary.map_floats, source, output, fields, cost)


@lowers("SIN", "COS", "GELU", types="float32")
def lower_special_function(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    require_one_type(source, output)
    operation = float_special.GELU_BY_TANH if op.options.get("approximate") else getattr(float_special, op.kind)
    emit_unary(builder, float_special.map_special, source, output, {"operation": operation}, _COST_OF_SPECIAL)


@lowers(*_CURVES, types="int8 uint8 int16")
def lower_sampled_function(builder: Builder, op: Operator) -> None:
    curve = _gelu_by_tanh if op.options.get("approximate") else _CURVES[op.kind]
    emit_curve(builder, op.input(0), op.outputs[0], curve)


@lowers("LOG", types="int8 uint8 int16", note="A quantised input of zero or less gives the lowest value.")
def lower_quantised_log(builder: Builder, op: Operator) -> None:
    output = op.outputs[0]
    lowest = np.float32(output.scale) * (np.iinfo(output.dtype).min - output.zero_point)
    emit_curve(builder, op.input(0), output, lambda values: np.where(values > 0, rounded_once(np.log)(values), lowest))


@lowers("SQRT", types="int8 int16", note="Quantised results are rounded down, as in LiteRT. A negative input gives 0.")
def lower_quantised_sqrt(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    require_one_type(source, output)
    require_per_tensor(source, output)
    require_symmetric(source, output)
    if source.dtype == np.int8:
        scale, output_scale = np.float32(source.scale), np.float32(output.scale)
        emit_byte_function(
            builder, source, output, lambda value: int(min(np.sqrt(scale * max(value, 0)) / output_scale, 256))
        )
        return
    # No table of straight lines follows the root near zero.
    steps: list[tuple[str, list[Tensor]]] = [
        ("DEQUANTIZE", []),
        ("RELU", []),
        ("SQRT", []),
        ("DIV", [new_constant(output.scale, np.float32)]),
    ]
    for kind, others in steps:
        result = builder.temporary(np.float32, source.shape)
        builder.lower(Operator(kind, [source, *others], [result]))
        source = result
    builder.lower(Operator("CAST", [source], [output]))


@lowers("NEG", "ABS", "SQUARE", "SIGN", types="int32 int64")
def lower_integer_function(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    require_unquantised(source, output)
    if op.kind == "SIGN":
        clamp_integers(builder, source, output, -1, 1)
    elif op.kind == "SQUARE":
        builder.lower(Operator("MUL", [source, source], [output]))
    else:
        negated = output if op.kind == "NEG" else builder.temporary(source.dtype, source.shape)
        builder.lower(Operator("SUB", [new_constant(0, source.dtype), source], [negated]))
        if op.kind == "ABS":
            builder.lower(Operator("MAXIMUM", [source, negated], [output]))
