"""Reductions over a constant set of axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from tinyarena.kernels.reduction import find_extreme, fold_floats, fold_integers, sum_quantised
from tinyarena.kernels.subset import wrap_i32

from ..graph import Operator, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import named_axes, same_encoding, values_of
from ..program.builder import Builder
from ..program.steps import Kernel
from .int8.rules import Rescaling, Selecting
from .lowering import lower_as
from .registry import QUANTISED, Trait, define, lowers
from .shared.elementwise import Fields, emit_choice, output_fields
from .shared.quant import quantise_multiplier, require_one_type, require_per_tensor, require_size, require_unquantised
from .shared.strided import dense_strides, require_few_axes

_AXES_OF_A_KIND = 3
_COST_PER_OUTPUT = 50
_COST_PER_RUN = 25
_COST_PER_ELEMENT = 10


def _shape(op: Operator) -> Shape:
    axes, keeps = named_axes(op), op.options["keep_dims"]
    return tuple(1 if axis in axes else size for axis, size in enumerate(op.source.shape) if keeps or axis not in axes)


def _define(kind: str, function: Callable[..., Any], int8: Rescaling | None = None) -> None:
    def fold(op: Operator) -> Any:
        is_defined = op.source.size or function not in (np.mean, np.max, np.min)
        return function(values_of(op.source), axis=named_axes(op)) if is_defined else None

    parts = {"options": {"keep_dims": False}, "table": 27, "traits": Trait.FLAT}
    define(kind, operands="source axes", shape=_shape, fold=fold, int8=int8, **parts)


_define("MEAN", np.mean, Rescaling())
_define("SUM", np.sum, Rescaling())
_define("REDUCE_MAX", np.max, Selecting())
_define("REDUCE_MIN", np.min, Selecting())
_define("REDUCE_PROD", np.prod)
_define("REDUCE_ALL", np.all)
_define("REDUCE_ANY", np.any)


@dataclass(frozen=True)
class _Layout:
    """Three kept and three reduced axes, as (size, stride)."""

    source: Tensor
    kept: list[tuple[int, int]]
    reduced: list[tuple[int, int]]

    @classmethod
    def of(cls, op: Operator) -> _Layout:
        source = op.source
        if not source.size:
            raise Unsupported("it reduces an empty tensor", "Remove this operation from the model")
        axes = named_axes(op)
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


@lowers("MEAN", "SUM", types=QUANTISED)
def lower_quantised_sum(builder: Builder, op: Operator) -> None:
    layout, source, output = _Layout.of(op), op.source, op.output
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
    layout, output = _Layout.of(op), op.output
    fields = {"multiplies": int(op.kind == "REDUCE_PROD"), "divisor": layout.count if op.kind == "MEAN" else 1}
    if output.dtype == np.float32:
        layout.emit(builder, fold_floats, output, fields)
    else:
        require_unquantised(op.source, output)
        layout.emit(builder, fold_integers, output, fields | {"is_wide": int(output.dtype == np.int64)})


@lowers("REDUCE_MAX", "REDUCE_MIN", types="int8 uint8 int16 int32 int64 float32")
@lowers("REDUCE_ANY", "REDUCE_ALL", types="bool")
def lower_extreme(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    rescales = source.dtype.itemsize <= 2 and not same_encoding(source, output)
    found = builder.temporary(source.dtype, output.shape, source.quantisation) if rescales else output
    _Layout.of(op).emit(builder, find_extreme, found, {"takes_larger": int(op.kind in ("REDUCE_MAX", "REDUCE_ANY"))})
    if rescales:
        lower_as(builder, "QUANTIZE", [found], output)
