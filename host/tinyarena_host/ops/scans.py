"""Running sums, sums of many tensors, and the places of the largest values."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from tinyarena.kernels.scans import accumulate_floats, accumulate_integers, find_place, rank_largest

from ..graph import Operator, Quantisation, Shape, Tensor
from ..graph.errors import BadOperands, Unsupported
from ..graph.operands import around_axis, axis_of, expect, integer, present, same_encoding, sizes, values_of, with_size
from ..program.builder import Builder
from ..program.steps import Kernel
from .gather import emit_gather
from .int8.rules import Inheriting, Rescaling
from .lowering import lower_as
from .registry import TYPE, Trait, define, definition_of, lowers
from .shared.elementwise import Fields, emit_choice, emit_rescale
from .shared.quant import (
    REQUANTISE_REMEDY,
    require_one_type,
    require_per_tensor,
    require_size,
    require_type,
    require_unquantised,
)
from .shared.rules import by_element, same_shape

_NUMBERS = "int8 uint8 int16 int32 int64 float32"
_SUM_BITS = 19  # the fraction bits with which TFLM sums int8 values
_EXTRA_ZERO_POINT = "the int8 form subtracts the input's zero point once too often"
_COST_PER_ELEMENT = 20


def _emit_scan(
    builder: Builder, kernel: Kernel, source: Tensor, axis: int, output: Tensor, fields: Fields, passes: int = 1
) -> None:
    rows, length, depth = around_axis(source.shape, axis)
    expect(length, "its axis is empty")
    arguments: Fields = {
        "source": builder.read(source),
        "target": builder.write(output),
        "length": length,
        "depth": depth,
    }
    cost = _COST_PER_ELEMENT * passes * source.size
    emit_choice(builder, kernel, {**arguments, **fields}, rows=rows, channels=depth, cost=cost)


def _axis(op: Operator) -> int:
    return axis_of(op.source, integer(op["axis"]))


def _place_shape(op: Operator) -> Shape:
    expect(op.source.shape[_axis(op)], "it searches an empty dimension")
    return with_size(op.source.shape, _axis(op))


def _top_shapes(op: Operator) -> list[Shape]:
    shape, (count,) = op.source.shape, sizes(op["count"], 1)
    expect(count <= shape[-1], f"it wants {count} of {shape[-1]} values")
    return [(*shape[:-1], count)] * 2


def _sum_shape(op: Operator) -> Shape:
    expect(all(term.shape == op.source.shape for term in present(op)), "its inputs differ in shape")
    return op.source.shape


_PLACE: dict[str, Any] = {"options": {"output_type": TYPE}, "traits": Trait.FLAT, "int8": Rescaling()}
_define_place = partial(define, operands="source axis", shape=_place_shape, **_PLACE)
_define_place("ARG_MAX", table=40, fold=lambda op: np.argmax(values_of(op.source), _axis(op)))
_define_place("ARG_MIN", table=57, fold=lambda op: np.argmin(values_of(op.source), _axis(op)))
define("TOPK_V2", operands="source:1+ count", results=2, shape=_top_shapes, int8=Inheriting())
define("CUMSUM", operands="source axis", options={"exclusive": False, "reverse": False}, table=102, shape=same_shape)
define("ADD_N", operands="terms...", shape=_sum_shape, fold=by_element(lambda first, *rest: sum(rest, first)))


@lowers("ARG_MAX", "ARG_MIN", types=f"{_NUMBERS} bool")
def lower_arg_extreme(builder: Builder, op: Operator) -> None:
    source, axis, output = op.source, _axis(op), op.output
    require_type(output, np.int32, np.int64)
    rows, _, depth = around_axis(source.shape, axis)
    require_size(output, rows * depth)
    _emit_scan(builder, find_place, source, axis, output, {"takes_larger": int(op.kind == "ARG_MAX")})


@lowers("TOPK_V2", types=_NUMBERS)
def lower_top_k(builder: Builder, op: Operator) -> None:
    source, count, (values, indices) = op.source, integer(op["count"]), op.outputs
    require_type(indices, np.int16, np.int32)
    rows, length, _ = around_axis(source.shape, -1)
    if not 0 < count <= length <= np.iinfo(indices.dtype).max + 1:
        raise BadOperands(f"it cannot give the {indices.dtype.name} indices of the {count} largest of {length} values")
    require_size(indices, rows * count)
    _emit_scan(builder, rank_largest, source, -1, indices, {"count": count}, passes=1 + count)
    emit_gather(builder, source, indices, values, (rows, length, 1), batches=rows)


@lowers("CUMSUM", types="int32 int64 float32")
def lower_cumsum(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_one_type(source, output)
    require_size(output, source.size)
    fields = {"is_exclusive": int(op.options["exclusive"]), "is_reversed": int(op.options["reverse"])}
    kernel: Kernel = accumulate_floats
    if output.dtype != np.float32:
        require_unquantised(source, output)
        kernel, fields["is_wide"] = accumulate_integers, int(output.dtype == np.int64)
    _emit_scan(builder, kernel, source, _axis(op), output, fields)


@lowers("ADD_N", types="int32 float32")
def lower_add_n(builder: Builder, op: Operator) -> None:
    (total, *terms), output = present(op), op.output
    if not terms:
        lower_as(builder, "RESHAPE", [total], output)
    for count, term in enumerate(terms, 1):
        following = output if count == len(terms) else builder.temporary(output.dtype, output.shape)
        total = lower_as(builder, "ADD", [total, term], following)


@lowers("CUMSUM", "ADD_N", types="int8", note=f"As in TFLM, {_EXTRA_ZERO_POINT}.")
def lower_quantised_sums(builder: Builder, op: Operator) -> None:
    """Widen the terms, sum them as plain int32 values, and bring the sum to the output's scale."""
    first, output = op.source, op.output
    terms = present(op) if op.kind == "ADD_N" else [first]
    require_one_type(output, *terms)
    require_per_tensor(output, *terms)
    if not all(same_encoding(term, first) for term in terms):
        raise Unsupported("its inputs differ in scale or zero point", REQUANTISE_REMEDY)
    if first.zero_point:
        builder.notes.append(f"{op.label}: as in TFLM, {_EXTRA_ZERO_POINT}; keep this sum in float32 for true results.")
    widened: list[Tensor | None] = []
    for term in terms:
        wide = builder.temporary(np.int32, term.shape, Quantisation.per_tensor(1.0, 0))
        emit_rescale(builder, term, wide, 2.0**_SUM_BITS)
        wide.quantisation = None
        widened.append(wide)
    total = builder.temporary(np.int32, output.shape)
    lower_as(
        builder,
        op.kind,
        widened + op.inputs[len(terms) :],
        total,
        **{name: op.options[name] for name in definition_of(op).options},
    )
    total.quantisation = Quantisation.per_tensor(1.0, first.zero_point << _SUM_BITS)
    emit_rescale(builder, total, output, first.scale / (2**_SUM_BITS * output.scale))
