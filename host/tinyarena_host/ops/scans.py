"""Running sums, sums of many tensors, and the places of the largest values."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.scans import accumulate_floats, accumulate_integers, find_place, rank_largest

from ..graph import Operator, Quantisation, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import same_encoding
from ..program.builder import Builder
from ..program.steps import Kernel
from .gather import emit_gather
from .registry import lowers
from .shared.elementwise import Fields, emit_choice, emit_rescale
from .shared.operands import around_axis, constant_int, require_one_type, require_size, require_unquantised
from .shared.quant import REQUANTISE_REMEDY, require_per_tensor, require_type

_NUMBERS = "int8 uint8 int16 int32 int64 float32"
_SUM_BITS = 19  # the fraction bits with which TFLM sums int8 values
_EXTRA_ZERO_POINT = "the int8 form subtracts the input's zero point once too often"
_COST_PER_ELEMENT = 20


def _emit_scan(
    builder: Builder, kernel: Kernel, source: Tensor, axis: int, output: Tensor, fields: Fields, passes: int = 1
) -> None:
    rows, length, depth = around_axis(source.shape, axis)
    if not length:
        raise ValueError("its axis is empty")
    arguments: Fields = {
        "source": builder.read(source),
        "target": builder.write(output),
        "length": length,
        "depth": depth,
    }
    cost = _COST_PER_ELEMENT * passes * source.size
    emit_choice(builder, kernel, {**arguments, **fields}, rows=rows, channels=depth, cost=cost)


@lowers("ARG_MAX", "ARG_MIN", types=f"{_NUMBERS} bool")
def lower_arg_extreme(builder: Builder, op: Operator) -> None:
    source, axis, output = op.input(0), constant_int(op.input(1)), op.outputs[0]
    require_type(output, np.int32, np.int64)
    rows, _, depth = around_axis(source.shape, axis)
    require_size(output, rows * depth)
    _emit_scan(builder, find_place, source, axis, output, {"takes_larger": int(op.kind == "ARG_MAX")})


@lowers("TOPK_V2", types=_NUMBERS)
def lower_top_k(builder: Builder, op: Operator) -> None:
    source, count, (values, indices) = op.input(0), constant_int(op.input(1)), op.outputs
    require_type(indices, np.int16, np.int32)
    rows, length, _ = around_axis(source.shape, -1)
    if not 0 < count <= length <= np.iinfo(indices.dtype).max + 1:
        raise ValueError(f"it cannot give the {indices.dtype.name} indices of the {count} largest of {length} values")
    require_size(indices, rows * count)
    _emit_scan(builder, rank_largest, source, -1, indices, {"count": count}, passes=1 + count)
    emit_gather(builder, source, indices, values, (rows, length, 1), batches=rows)


@lowers("CUMSUM", types="int32 int64 float32")
def lower_cumsum(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    require_one_type(source, output)
    require_size(output, source.size)
    fields = {"is_exclusive": int(op.options.get("exclusive", 0)), "is_reversed": int(op.options.get("reverse", 0))}
    kernel: Kernel = accumulate_floats
    if output.dtype != np.float32:
        require_unquantised(source, output)
        kernel, fields["is_wide"] = accumulate_integers, int(output.dtype == np.int64)
    _emit_scan(builder, kernel, source, constant_int(op.input(1)), output, fields)


@lowers("ADD_N", types="int32 float32")
def lower_add_n(builder: Builder, op: Operator) -> None:
    total, output = op.input(0), op.outputs[0]
    if len(op.inputs) == 1:
        builder.lower(Operator("RESHAPE", [total], [output]))
    for index in range(1, len(op.inputs)):
        require_size(op.input(index), output.size)
        following = output if index == len(op.inputs) - 1 else builder.temporary(output.dtype, output.shape)
        builder.lower(Operator("ADD", [total, op.input(index)], [following]))
        total = following


@lowers("CUMSUM", "ADD_N", types="int8", note=f"As in TFLM, {_EXTRA_ZERO_POINT}.")
def lower_quantised_sums(builder: Builder, op: Operator) -> None:
    """Widen the terms, sum them as plain int32 values, and bring the sum to the output's scale."""
    first, output = op.input(0), op.outputs[0]
    terms = [op.input(index) for index in range(len(op.inputs) if op.kind == "ADD_N" else 1)]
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
    builder.lower(Operator(op.kind, widened + op.inputs[len(terms) :], [total], op.options))
    total.quantisation = Quantisation.per_tensor(1.0, first.zero_point << _SUM_BITS)
    emit_rescale(builder, total, output, first.scale / (2**_SUM_BITS * output.scale))
