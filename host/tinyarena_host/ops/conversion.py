"""Changes of element type or scale."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels.casts import dequantise, quantise, truncate_floats, wrap_integers

from ..graph import Array, Operator, Tensor
from ..graph.arithmetic import broadcast_encoding, real_values, to_integers
from ..graph.operands import new_constant, values_of
from ..program.builder import Builder
from .comparison import compare_stored
from .registry import ALL_TYPES, TYPE, Trait, lowers
from .shared.elementwise import Fields, emit_rescale, emit_unary
from .shared.quant import require_per_tensor, require_size, require_type
from .shared.rules import define_elementwise
from .shared.strided import Strided, copy_out

_COST_PER_ELEMENT = 40


def _fold_quantise(op: Operator) -> Array | None:
    """Arithmetic on quantised values is left to the kernels, its one definition."""
    source, output = op.source, op.output
    if source.dtype != np.float32 or output.dtype.kind not in "iu" or not output.quantisation:
        return None
    scales, zero_points = broadcast_encoding(output, output.quantisation)
    return to_integers(values_of(source) / scales, 1.0, zero_points, output.dtype)


define_elementwise("QUANTIZE", fold=_fold_quantise, traits=Trait.FOLDS_SCALES)
define_elementwise("DEQUANTIZE", fold=lambda op: real_values(op.source), traits=Trait.FOLDS_SCALES | Trait.WIDENS)
define_elementwise(
    "CAST", np.asarray, options={"in_data_type": TYPE, "out_data_type": TYPE}, table=37, traits=Trait.WIDENS
)


@lowers("QUANTIZE", types="float32", note="Values out of range saturate, and NaN becomes the zero point.")
def lower_quantise(builder: Builder, op: Operator) -> None:
    output = op.output
    require_type(output, np.int8, np.uint8, np.int16)
    require_per_tensor(output)
    limits = np.iinfo(output.dtype)
    fields = {"scale": output.scale, "zero_point": output.zero_point, "low": limits.min, "high": limits.max}
    fraction, exponent = math.frexp(1 / output.scale)
    # With an extreme scale, the short cut would mistake infinities and denormals for ordinary numbers.
    fields |= {"reciprocal": int(fraction * 2**14), "exponent": 141 + 14 - exponent if abs(exponent) < 100 else 0}
    emit_unary(builder, quantise, op.source, output, fields, _COST_PER_ELEMENT)


@lowers("QUANTIZE", types="int8 uint8 int16 int32")
def lower_requantise(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_type(output, np.int8, np.uint8, np.int16, np.int32)
    require_per_tensor(source, output)
    emit_rescale(builder, source, output, source.scale / output.scale)


@lowers("DEQUANTIZE", types="int8 uint8 int16")
def lower_dequantise(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_type(output, np.float32)
    require_per_tensor(source)
    fields: Fields = {"scale": source.scale, "zero_point": source.zero_point}
    emit_unary(builder, dequantise, source, output, fields, _COST_PER_ELEMENT)


@lowers("CAST", types=ALL_TYPES, note="Scales are ignored. Integers wrap around, and floats saturate.")
def lower_cast(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_type(output, *ALL_TYPES.split())
    require_size(output, source.size)
    spare_bits = 64 - 8 * output.dtype.itemsize
    if source.dtype == output.dtype:
        copy_out(builder, Strided.of(source), output)
    elif output.dtype == np.bool_:
        compare_stored(builder, "NOT_EQUAL", source, new_constant(0, source.dtype), output)
    elif output.dtype == np.float32:
        emit_unary(builder, dequantise, source, output, {"scale": 1.0, "zero_point": 0}, _COST_PER_ELEMENT)
    elif source.dtype == np.float32:
        is_signed = int(output.dtype.kind == "i")
        fields = {"spare_bits": spare_bits - 1 + is_signed, "is_signed": is_signed}
        emit_unary(builder, truncate_floats, source, output, fields, _COST_PER_ELEMENT)
    else:
        _wrap(builder, source, output, spare_bits)


def _wrap(builder: Builder, source: Tensor, output: Tensor, spare_bits: int) -> None:
    reading, writing = builder.read(source), builder.write(output)
    if source.dtype.itemsize == output.dtype.itemsize:
        builder.copy(reading, writing, output.byte_size)
        return
    arguments: Fields = {
        "source": reading,
        "target": writing.as_type(f"i{output.dtype.itemsize}"),
        "spare_bits": spare_bits,
    }
    step = builder.emit(wrap_integers, arguments, rows=output.size, in_place=("source",))
    step.specialised = frozenset({"spare_bits"})
