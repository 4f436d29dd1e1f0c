"""Arithmetic on two tensors, with broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tinyarena.kernels import binary
from tinyarena.kernels.float_binary import combine_floats
from tinyarena.kernels.integer_binary import combine_integers
from tinyarena.kernels.quantised_binary import add_broadcast, combine_aligned, divide, multiply, prelu

from ..graph import Array, Operator, Quantisation, Tensor
from ..graph.operands import expect, new_constant, present, values_of
from ..program.builder import Builder
from ..program.steps import Argument
from .add import add_same_shape
from .int8.rules import Rescaling
from .int8.scope import Scope
from .lowering import lower_as
from .registry import ACTIVATION, QUANTISED, Trait, lowers
from .shared.elementwise import emit_binary, output_fields
from .shared.quant import (
    activation_limits,
    activation_range,
    quantisation_of,
    quantise_multiplier,
    require_one_type,
    require_per_tensor,
    require_scale,
    require_symmetric,
    require_type,
    require_unquantised,
)
from .shared.rules import define_elementwise

_OPERATIONS = {
    "ADD": binary.ADD,
    "SUB": binary.SUBTRACT,
    "MUL": binary.MULTIPLY,
    "DIV": binary.DIVIDE,
    "SQUARED_DIFFERENCE": binary.SQUARED_DIFFERENCE,
    "FLOOR_DIV": binary.FLOOR_DIVIDE,
    "FLOOR_MOD": binary.FLOOR_MODULO,
    "PRELU": binary.PRELU,
    "POW": binary.POWER,
}
_COSTS = {"DIV": 150, "FLOOR_DIV": 150, "FLOOR_MOD": 200, "POW": 200}  # of one element
_USUAL_COST = 35
_COST_OF_SUM = 55
_COST_OF_ALIGNING = 90
_SMALL_QUOTIENTS = "a quotient of less than one step may come out as any value"


class _Int8Sum(Rescaling):
    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        left, right = present(op)
        terms = {"left": _bounded(scope, left, right, op.output), "right": _bounded(scope, right, left, op.output)}
        return super().convert(scope, op.replacing(None, **terms))


def _bounded(scope: Scope, term: Tensor, other: Tensor, total: Tensor) -> Tensor:
    """A constant as low as a mask's would drown the other term. It need only take the sum to its lowest value."""
    if term.data is None:
        return term
    lowest = scope.grids[total].range.low - scope.grid_of(other).range.high
    return replace(term, data=np.asarray(np.maximum(term.data, lowest))) if term.data.min(initial=0) < lowest else term


class _Int8Quotient(Rescaling):
    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        """A product, if the divisor is constant. Any other stays float, since a small one would round to zero."""
        divisor = op["right"]
        if divisor.data is None or not divisor.data.all():
            return None
        inverse = replace(divisor, data=np.asarray(1 / divisor.data))
        return super().convert(scope, replace(op.replacing(right=inverse), kind="MUL"))


def _dividing(of_floats: Callable[..., Any], of_integers: Callable[..., Any]) -> Callable[..., Any]:
    def divide(left: Array, right: Array) -> Any:
        expect(right.dtype.kind == "f" or right.all(), "it divides by zero")
        return (of_floats if left.dtype.kind == "f" else of_integers)(left, right)

    return divide


def _power(base: Array, power: Array) -> Any:
    expect(base.dtype.kind == "f" or (power >= 0).all(), "it raises an integer to a negative power")
    return np.power(base.astype(np.float64) if base.dtype.kind == "f" else base, power)


define_binary = partial(define_elementwise, operands="left right")
_SUM_OPTIONS = ACTIVATION | {"pot_scale_int16": True}
_quotient = _dividing(np.divide, lambda left, right: (left - np.fmod(left, right)) // right)
define_binary("ADD", np.add, options=_SUM_OPTIONS, table=11, traits=Trait.CLAMPS, int8=_Int8Sum())
define_binary("SUB", np.subtract, options=_SUM_OPTIONS, table=28, traits=Trait.CLAMPS, int8=Rescaling())
define_binary("MUL", np.multiply, options=ACTIVATION, table=21, traits=Trait.CLAMPS, int8=Rescaling())
define_binary("DIV", _quotient, options=ACTIVATION, table=29, int8=_Int8Quotient())
define_binary("FLOOR_DIV", _dividing(lambda left, right: np.floor(left / right), np.floor_divide))
define_binary("FLOOR_MOD", _dividing(np.mod, np.mod))
define_binary("POW", _power)
define_binary("SQUARED_DIFFERENCE", lambda left, right: np.square(left - right), int8=Rescaling())
define_elementwise("PRELU", operands="source slopes", int8=Rescaling())
for _kind in ("BITWISE_XOR", "RIGHT_SHIFT"):  # they do not run, but their shapes let the user cut after them
    define_binary(_kind)


@lowers(*_OPERATIONS, types="float32")
def lower_float_arithmetic(builder: Builder, op: Operator) -> None:
    (left, right), output = present(op), op.output
    require_one_type(left, right, output)
    low, high = activation_limits(op)
    fields = {"operation": _OPERATIONS[op.kind], "low": low, "high": high}
    emit_binary(builder, combine_floats, left, right, output, fields, _COSTS.get(op.kind, _USUAL_COST))


@lowers("ADD", types="int32 int64", note="int32 follows LiteRT: TFLM drops its fused activation.")
@lowers("DIV", "FLOOR_DIV", "FLOOR_MOD", types="int32 int64", note="Dividing an integer by zero is a fault.")
@lowers("SUB", "MUL", "SQUARED_DIFFERENCE", types="int32 int64")
def lower_integer_arithmetic(builder: Builder, op: Operator) -> None:
    left, right, output = op["left"], op["right"], op.output
    require_one_type(left, right, output)
    if op.kind == "MUL" and output.dtype == np.int32:
        _warn_of_ignored_scales(builder, op)
    else:
        require_unquantised(left, right, output)
    limits = activation_limits(op)
    result = output if limits == (-math.inf, math.inf) else builder.temporary(output.dtype, output.shape)
    fields = {"operation": _OPERATIONS[op.kind], "is_wide": int(output.dtype == np.int64)}
    emit_binary(builder, combine_integers, left, right, result, fields, _COSTS.get(op.kind, _USUAL_COST))
    if result is not output:
        clamp_integers(builder, result, output, *limits)


def _warn_of_ignored_scales(builder: Builder, op: Operator) -> None:
    """TFLM multiplies the stored values, which is right only if the output's scale is the product of the others."""
    operands = op["left"], op["right"], op.output
    require_per_tensor(*(tensor for tensor in operands if tensor.quantisation))
    left, right, output = (tensor.scale or 1.0 for tensor in operands)
    if any(tensor.zero_point for tensor in operands) or not math.isclose(left * right, output, rel_tol=1e-3):
        builder.notes.append(
            f"{op.label}: as in TFLM, an int32 product ignores scales and zero points, so its results are off; "
            "keep this product in int16 or float32."
        )


def clamp_integers(builder: Builder, source: Tensor, output: Tensor, low: float, high: float) -> None:
    raised = output if high == math.inf else builder.temporary(output.dtype, output.shape)
    lower_as(builder, "MAXIMUM", [source, new_constant(low, output.dtype)], raised)
    if raised is not output:
        lower_as(builder, "MINIMUM", [raised, new_constant(high, output.dtype)], output)


class Alignment(NamedTuple):
    """How two operands come to one scale, and how their result comes to the output's."""

    headroom: int  # bits by which each operand is shifted up first
    left_factor: float
    right_factor: float
    output_factor: float = 0.0


def _quantised_operands(op: Operator) -> tuple[Tensor, Tensor, Tensor]:
    operands = op["left"], op["right"], op.output
    require_one_type(*operands)
    require_per_tensor(*operands)
    require_scale(*present(op))
    return operands


def _scaling_fields(op: Operator, left: Tensor, right: Tensor, factor: float) -> dict[str, Argument]:
    output = op.output
    limits = (0, 1) if output.dtype == np.bool_ else activation_range(op, output)
    zero_points = {"left_zero_point": left.zero_point, "right_zero_point": right.zero_point}
    return output_fields(output, factor, limits) | zero_points


def _product_fields(op: Operator, left: Tensor, right: Tensor, factor: float) -> dict[str, Argument]:
    _, shift = quantise_multiplier(factor)
    return _scaling_fields(op, left, right, factor) | {"shifts_right": int(shift < 0)}


def emit_aligned(builder: Builder, op: Operator, operation: int, alignment: Alignment, orders: int = 0) -> None:
    left, right = op["left"], op["right"]
    fields = _scaling_fields(op, left, right, alignment.output_factor)
    fields |= {"operation": operation, "orders": orders, "headroom": alignment.headroom}
    fields["left_multiplier"], fields["left_shift"] = quantise_multiplier(alignment.left_factor)
    fields["right_multiplier"], fields["right_shift"] = quantise_multiplier(alignment.right_factor)
    emit_binary(builder, combine_aligned, left, right, op.output, fields, _COST_OF_ALIGNING)


@lowers("ADD", "SUB", types=QUANTISED)
def lower_quantised_sum(builder: Builder, op: Operator) -> None:
    left, right, output = _quantised_operands(op)
    if op.kind == "ADD" and output.dtype == np.int8 and left.size == right.size == output.size:
        add_same_shape(builder, op)
        return
    headroom = 15 if output.dtype == np.int16 else 20
    signed = [(left, 1), (right, 1 if op.kind == "ADD" else -1)]
    (fine, fine_sign), (coarse, coarse_sign) = sorted(signed, key=lambda term: term[0].scale)
    fields = _product_fields(op, coarse, fine, 2 * coarse.scale / (2**headroom * output.scale))
    fields |= {"left_factor": coarse_sign << (headroom - 1), "headroom": headroom, "right_sign": fine_sign}
    fields["right_multiplier"], fields["right_shift"] = quantise_multiplier(fine.scale / (2 * coarse.scale))
    emit_binary(builder, add_broadcast, coarse, fine, output, fields, _COST_OF_SUM)


@lowers("SQUARED_DIFFERENCE", types="int8 int16")
def lower_quantised_squared_difference(builder: Builder, op: Operator) -> None:
    left, right, output = _quantised_operands(op)
    require_symmetric(left, right, output)
    headroom = 0 if output.dtype == np.int16 else 7
    common = 2 * max(left.scale, right.scale)
    alignment = Alignment(headroom, left.scale / common, right.scale / common, common**2 / (4**headroom * output.scale))
    emit_aligned(builder, op, binary.SQUARED_DIFFERENCE, alignment)


@lowers("MUL", types=QUANTISED)
def lower_quantised_product(builder: Builder, op: Operator) -> None:
    left, right, output = _quantised_operands(op)
    require_symmetric(left, right, output)
    factor = left.scale * right.scale / output.scale
    emit_binary(builder, multiply, left, right, output, _product_fields(op, left, right, factor), _USUAL_COST)


@lowers("DIV", types=QUANTISED, note=f"Quantised, it keeps a fault of TFLM and LiteRT: {_SMALL_QUOTIENTS}.")
def lower_quantised_quotient(builder: Builder, op: Operator) -> None:
    left, right, output = _quantised_operands(op)
    require_symmetric(left, right, output)
    require_scale(right)
    factor = left.scale / (right.scale * output.scale)
    builder.notes.append(f"{op.label}: as in TFLM, {_SMALL_QUOTIENTS}; keep this division in float32 if that matters.")
    emit_binary(builder, divide, left, right, output, _scaling_fields(op, left, right, factor), _COSTS["DIV"])


@lowers("PRELU", types=QUANTISED, note="Slopes with a scale per channel, as Circle has them, become int16.")
def lower_quantised_prelu(builder: Builder, op: Operator) -> None:
    source, slopes, output = op.source, op["slopes"], op.output
    require_one_type(source, output)
    require_type(slopes, np.int8, np.uint8, np.int16)
    require_per_tensor(source, output)
    if quantisation_of(slopes).is_per_axis:
        slopes = _with_one_scale(slopes)
    if slopes.dtype == np.int16:
        require_symmetric(source, slopes)
    fields = _scaling_fields(op, source, slopes, source.scale * slopes.scale / output.scale)
    fields["positive_multiplier"], fields["positive_shift"] = quantise_multiplier(source.scale / output.scale)
    emit_binary(builder, prelu, source, slopes, output, fields, _COST_OF_SUM)


def _with_one_scale(tensor: Tensor) -> Tensor:
    quantisation = quantisation_of(tensor)
    along_axis = (-1,) + (1,) * (len(tensor.shape) - 1 - quantisation.axis)
    steps = values_of(tensor) - quantisation.zero_points.reshape(along_axis)
    reals = steps * quantisation.scales.astype(np.float64).reshape(along_axis)
    scale = float(np.float32(np.abs(reals).max() / 32767)) or 1.0
    return new_constant(np.round(reals / scale), np.int16, Quantisation.per_tensor(scale, 0))
