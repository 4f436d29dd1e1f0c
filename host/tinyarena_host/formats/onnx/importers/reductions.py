"""Reductions, running sums, and the places of the largest values."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ....graph import Operator, Tensor
from ....graph.operands import axis_of, integer, integers, with_size
from ...translate.layers import reduce
from ...translate.movement import fill, one_hot, reverse
from ..context import Context
from ..tensors import FLOAT
from .functions import real
from .normalising import along_rows
from .registry import Takes, imports

Reduction = Callable[[Context, Tensor, Sequence[int], bool], Tensor]
_LARGEST = float(np.finfo(FLOAT).max)
_OF_NOTHING = {
    "SUM": 0,
    "REDUCE_PROD": 1,
    "REDUCE_ANY": 0,
    "REDUCE_ALL": 1,
    "REDUCE_MAX": -np.inf,
    "REDUCE_MIN": np.inf,
}


def _over(e: Context, kind: str, x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    if x.size or kind not in _OF_NOTHING:
        return reduce(e, kind, x, axes, keep)
    shape = np.empty(x.shape).sum(tuple({axis_of(x, axis) for axis in axes}), keepdims=keep).shape
    nothing = _OF_NOTHING[kind]
    if x.dtype.kind == "i":
        nothing = min(max(nothing, np.iinfo(x.dtype).min), np.iinfo(x.dtype).max)
    return fill(e, shape, e.constant(nothing, x.dtype))


def _plain(kind: str, of_truth: str = "") -> Reduction:
    return lambda e, x, axes, keep: _over(e, of_truth if x.dtype == bool and of_truth else kind, x, axes, keep)


def _sum_of(before: str, after: str = "") -> Reduction:
    def reduction(e: Context, x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
        total = _over(e, "SUM", e.op(before, x) if before else x, axes, keep)
        return e.op(after, real(total)) if after else total

    return reduction


def _log_sum_exp(e: Context, x: Tensor, axes: Sequence[int], keep: bool) -> Tensor:
    peak = e.op("MINIMUM", e.op("MAXIMUM", _over(e, "REDUCE_MAX", real(x), axes, True), -_LARGEST), _LARGEST)
    logarithm = _sum_of("EXP", "LOG")(e, e.op("SUB", x, peak), axes, keep)
    return e.op("ADD", logarithm, e.reshape(peak, logarithm.shape))


_REDUCTIONS: dict[str, Reduction] = {
    "ReduceSum": _plain("SUM"),
    "ReduceMean": _plain("MEAN"),
    "ReduceProd": _plain("REDUCE_PROD"),
    "ReduceMax": _plain("REDUCE_MAX", "REDUCE_ANY"),
    "ReduceMin": _plain("REDUCE_MIN", "REDUCE_ALL"),
    "ReduceL1": _sum_of("ABS"),
    "ReduceL2": _sum_of("SQUARE", "SQRT"),
    "ReduceSumSquare": _sum_of("SQUARE"),
    "ReduceLogSum": _sum_of("", "LOG"),
    "ReduceLogSumExp": _log_sum_exp,
}


@imports(*_REDUCTIONS, takes=Takes.WIDE)
def _reduce(
    e: Context, x: Tensor, axes: Tensor | None = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Tensor:
    named = integers(axes) if axes else []
    return _REDUCTIONS[e.node.kind](
        e, x, named if named or noop_with_empty_axes else range(len(x.shape)), keepdims != 0
    )


def arg_extreme(e: Context, kind: str, x: Tensor, axis: int) -> Tensor:
    return e.op(kind, x, [axis_of(x, axis)], dtype=np.int64, output_type="INT64")


@imports("ArgMax", "ArgMin")
def _arg_extreme(e: Context, x: Tensor, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Tensor:
    kind, axis = "ARG_MAX" if e.node.kind == "ArgMax" else "ARG_MIN", axis_of(x, axis)
    if select_last_index:
        places = e.op("SUB", x.shape[axis] - 1, arg_extreme(e, kind, reverse(e, x, [axis]), axis))
    else:
        places = arg_extreme(e, kind, x, axis)
    return e.reshape(places, with_size(x.shape, axis, 1)) if keepdims else places


@imports("Hardmax")
def _hardmax(e: Context, x: Tensor, *, axis: int | None = None) -> Tensor:
    def of_rows(rows: Tensor) -> Tensor:
        on, off = e.constant(1, x.dtype), e.constant(0, x.dtype)
        return one_hot(e, arg_extreme(e, "ARG_MAX", rows, -1), rows.shape[-1], on, off, -1)

    return along_rows(e, x, axis, of_rows)


@imports("TopK", ranks="1+")
def _top_k(e: Context, x: Tensor, k: Tensor, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Tensor]:
    order = list(range(len(x.shape)))
    order[axis_of(x, axis)], order[-1] = order[-1], order[axis_of(x, axis)]

    def upside_down(values: Tensor) -> Tensor:
        """Its own inverse, and without overflow."""
        if largest:
            return values
        return e.op("NEG", values) if x.dtype == FLOAT else e.cast(e.op("SUB", -1, e.cast(values, np.int64)), x.dtype)

    operands = [upside_down(e.transpose(x, order)), e.constant(integer(k), np.int32)]
    values, places = (Tensor(e.name, dtype, (), has_shape=False) for dtype in (x.dtype, np.dtype(np.int32)))
    e.keep(Operator("TOPK_V2", [*operands], [values, places]))
    return [e.transpose(upside_down(values), order), e.cast(e.transpose(places, order), np.int64)]


@imports("CumSum", takes=Takes.WIDE)
def _running_sum(e: Context, x: Tensor, axis: Tensor, *, exclusive: int = 0, reverse: int = 0) -> Tensor:
    at = axis_of(x, integer(axis))
    if x.data is None or exclusive or reverse:
        return e.op("CUMSUM", x, [at], exclusive=bool(exclusive), reverse=bool(reverse))
    with np.errstate(all="ignore"):
        return e.constant(np.cumsum(x.data, at, x.dtype))  # exporters count positions in this way
