"""Reductions over a constant set of axes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from tinyarena.kernels.reduction import find_extreme, fold_floats, fold_integers, sum_quantised
from tinyarena.kernels.subset import wrap_i32

from ..graph import Operator, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import reduced_axes, same_encoding
from ..program.builder import Builder
from ..program.steps import Kernel
from .registry import lowers
from .shared.elementwise import Fields, emit_choice, output_fields
from .shared.operands import require_one_type, require_size, require_unquantised
from .shared.quant import quantise_multiplier, require_per_tensor
from .shared.regions import dense_strides, require_few_axes

_AXES_OF_A_KIND = 3
_COST_PER_OUTPUT = 50
_COST_PER_RUN = 25
_COST_PER_ELEMENT = 10


@dataclass(frozen=True)
class _Layout:
    """Three kept and three reduced axes, as (size, stride)."""

    source: Tensor
    kept: list[tuple[int, int]]
    reduced: list[tuple[int, int]]

    @classmethod
    def of(cls, op: Operator) -> _Layout:
        source = op.input(0)
        if not source.size:
            raise Unsupported("it reduces an empty tensor", "Remove this operation from the model")
        axes = reduced_axes(op)
        marked = [(axis in axes, size) for axis, size in enumerate(source.shape) if size != 1]
        groups = [(mark, math.prod(size for _, size in run)) for mark, run in groupby(marked, lambda pair: pair[0])]
        require_few_axes(len(groups))
        sides: tuple[list[tuple[int, int]], ...] = ([(1, 0)] * _AXES_OF_A_KIND, [(1, 0)] * _AXES_OF_A_KIND)
        for (is_reduced, size), stride in zip(groups, dense_strides(tuple(size for _, size in groups)), strict=True):
            sides[is_reduced].append((size, stride))
        return cls(source, sides[0][-_AXES_OF_A_KIND:], sides[1][-_AXES_OF_A_KIND:])

    @property
    def count(self) -> int:
        """How many values make one output."""
        return math.prod(size for size, _ in self.reduced)

    def emit(self, builder: Builder, kernel: Kernel, output: Tensor, fields: Fields) -> None:
        require_one_type(self.source, output)
        require_size(output, self.source.size // self.count)
        (kept0, kept_stride0), (kept1, kept_stride1), (kept2, kept_stride2) = self.kept
        (reduced0, reduced_stride0), (reduced1, reduced_stride1), (run_size, run_stride) = self.reduced
        arguments = {
            "source": builder.read(self.source),
            "target": builder.write(output),
            "kept1": kept1,
            "kept2": kept2,
            "kept_stride0": kept_stride0,
            "kept_stride1": kept_stride1,
            "kept_stride2": kept_stride2,
            "runs": reduced0 * reduced1,
            "reduced1": reduced1,
            "run_size": run_size,
            "reduced_stride0": reduced_stride0,
            "reduced_stride1": reduced_stride1,
            "run_stride": run_stride,
            **fields,
        }
        cost = output.size * (_COST_PER_OUTPUT + reduced0 * reduced1 * (_COST_PER_RUN + _COST_PER_ELEMENT * run_size))
        emit_choice(builder, kernel, arguments, rows=kept0 * kept1, channels=kept2, cost=cost)


@lowers("MEAN", "SUM", types="int8 uint8 int16")
def lower_quantised_sum(builder: Builder, op: Operator) -> None:
    layout, source, output = _Layout.of(op), op.input(0), op.outputs[0]
    require_per_tensor(source, output)
    factor = source.scale / output.scale
    fields = output_fields(output, factor) | {"initial": wrap_i32(-source.zero_point * layout.count)}
    if op.kind == "MEAN":
        # The division joins the multiplier, which is shifted up first to keep its digits.
        multiplier, shift = quantise_multiplier(factor)
        places = min(layout.count.bit_length() - 1, 31 + shift)
        fields |= {"multiplier": (multiplier << places) // layout.count, "shift": shift - places}
    layout.emit(builder, sum_quantised, output, fields)


@lowers("MEAN", "SUM", "REDUCE_PROD", types="int32 int64 float32")
def lower_fold(builder: Builder, op: Operator) -> None:
    layout, output = _Layout.of(op), op.outputs[0]
    fields = {"multiplies": int(op.kind == "REDUCE_PROD"), "divisor": layout.count if op.kind == "MEAN" else 1}
    if output.dtype == np.float32:
        layout.emit(builder, fold_floats, output, fields)
    else:
        require_unquantised(op.input(0), output)
        layout.emit(builder, fold_integers, output, fields | {"is_wide": int(output.dtype == np.int64)})


@lowers("REDUCE_MAX", "REDUCE_MIN", types="int8 uint8 int16 int32 int64 float32")
@lowers("REDUCE_ANY", "REDUCE_ALL", types="bool")
def lower_extreme(builder: Builder, op: Operator) -> None:
    source, output = op.input(0), op.outputs[0]
    rescales = source.dtype.itemsize <= 2 and not same_encoding(source, output)
    found = builder.temporary(source.dtype, output.shape, source.quantisation) if rescales else output
    _Layout.of(op).emit(builder, find_extreme, found, {"takes_larger": int(op.kind in ("REDUCE_MAX", "REDUCE_ANY"))})
    if rescales:
        builder.lower(Operator("QUANTIZE", [found], [output]))
