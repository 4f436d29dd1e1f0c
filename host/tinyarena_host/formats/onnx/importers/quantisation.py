"""Quantised operators. Each is its float operator between conversions, which `integers` then runs in int8."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ....graph import DType, Quantisation, Tensor
from ....graph.errors import BadOperands
from ....graph.operands import axis_of, expect, number, values_of
from ...translate.layers import per_channel, reduce
from ...translate.movement import gather, select
from ..context import Context
from ..integers import INT8, UINT8, Grid, dequantised, labelled, quantised, remember_stored
from ..tensors import FLOAT, computed_type, file_type
from . import windows
from .functions import real
from .normalising import along_rows
from .products import multiplied
from .registry import Takes, call, choice, imports, not_supported

# By type: its bits, whether it is signed, and the type that holds it on a board.
_INTEGERS = {
    "int2": (2, True, np.int8),
    "uint2": (2, False, np.uint8),
    "int4": (4, True, np.int8),
    "uint4": (4, False, np.uint8),
    "int8": (8, True, np.int8),
    "uint8": (8, False, np.uint8),
    "int16": (16, True, np.int16),
    "uint16": (16, False, np.int32),
    "int32": (32, True, np.int32),
}


def _as_floats(e: Context, x: Tensor) -> Tensor:
    if x.dtype.name not in _INTEGERS:
        raise not_supported(f"quantisation to {x.dtype.name}")
    return e.cast(labelled(e, x, None), FLOAT)


def _grid(dtype: DType, scale: Tensor, zero_point: Tensor | None) -> Grid | None:
    """If it is one that the integer kernels take."""
    parts = [scale, *([zero_point] if zero_point else [])]
    if dtype not in (INT8, UINT8) or not all(part.is_constant and part.size == 1 for part in parts):
        return None
    offset = (int(values_of(zero_point).item()) if zero_point else 0) - 128 * (dtype == UINT8)
    return Grid(number(scale), offset) if 0 < number(scale) < math.inf and -128 <= offset < 128 else None


def _spread(e: Context, values: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """Scales or zero points, so that they broadcast against `x`."""
    if values.size == 1:
        return e.reshape(values, ())
    if block_size:
        return gather(e, values, e.constant(np.arange(x.shape[axis_of(x, axis)]) // block_size, np.int32), axis)
    expect(len(values.shape) > 1 or values.size == x.shape[axis_of(x, axis)], "its scales do not fit its input")
    return per_channel(e, values, x, axis) if len(values.shape) == 1 else values


@imports("QuantizeLinear", "com.microsoft.QuantizeLinear", takes=Takes.ANYTHING)
def _quantise(
    e: Context,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    dtype = zero_point.dtype if zero_point else file_type(output_dtype) if output_dtype else UINT8
    if dtype.name not in _INTEGERS or dtype == np.int32:
        raise not_supported(f"quantisation to {dtype.name}")
    x = x if x.dtype == FLOAT else _as_floats(e, x)
    if grid := _grid(dtype, real(scale), zero_point):
        return quantised(e, x, grid, dtype)
    steps = e.op("ROUND", e.op("DIV", x, _spread(e, scale, x, axis, block_size)))
    if zero_point:
        steps = e.op("ADD", steps, _spread(e, _as_floats(e, zero_point), x, axis, block_size))
    bits, is_signed, holder = _INTEGERS[dtype.name]
    low = -(2 ** (bits - 1)) * is_signed
    return e.cast(e.op("MINIMUM", e.op("MAXIMUM", steps, low), low + 2**bits - 1), holder)


@imports("DequantizeLinear", "com.microsoft.DequantizeLinear", takes=Takes.ANYTHING)
def _dequantise(
    e: Context,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    if output_dtype:
        choice("output type", computed_type(file_type(output_dtype)).name, "float32")
    if grid := _grid(x.dtype, real(scale), zero_point):
        return dequantised(e, labelled(e, x, grid))
    result = e.op("MUL", _steps(e, x, zero_point, axis, block_size), _spread(e, scale, x, axis, block_size))
    if result.is_constant and x.dtype.itemsize == 1 and not block_size and len(scale.shape) < 2:
        scales = values_of(scale).ravel()
        offsets = values_of(_as_floats(e, zero_point)).ravel().astype(np.int64) if zero_point else np.zeros(1, np.int64)
        if np.isfinite(scales).all() and (scales > 0).all() and offsets.size in (1, scales.size):
            encoding = Quantisation(scales, np.resize(offsets, scales.shape), axis_of(x, axis) if scale.size > 1 else 0)
            remember_stored(e, result, values_of(x).astype(_INTEGERS[x.dtype.name][2]), encoding)
    return result


def _steps(e: Context, x: Tensor, zero_point: Tensor | None, axis: int, block_size: int = 0) -> Tensor:
    """How far each value is from its zero point, in floats."""
    offset = zero_point and _spread(e, _as_floats(e, zero_point), x, axis, block_size)
    return e.op("SUB", _as_floats(e, x), offset) if offset else _as_floats(e, x)


def _bias(e: Context, bias: Tensor | None, scale: Tensor, weight_scale: Tensor) -> Tensor | None:
    return bias and e.op("MUL", _as_floats(e, bias), e.op("MUL", e.reshape(scale, (-1,)), weight_scale))


@imports("QLinearConv", takes=Takes.ANYTHING)
def _convolution(
    e: Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    y_scale: Tensor,
    y_zero: Tensor,
    bias: Tensor | None = None,
    **attributes: Any,
) -> Tensor:
    operands = [_dequantise(e, x, x_scale, x_zero), _dequantise(e, w, w_scale, w_zero, axis=0)]
    (result,) = call(e, "Conv", [*operands, _bias(e, bias, x_scale, w_scale)], attributes)
    return _quantise(e, result, y_scale, y_zero)


@imports("com.microsoft.QGemm", takes=Takes.ANYTHING)
def _gemm(
    e: Context,
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    c: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Tensor:
    operands = [_dequantise(e, a, a_scale, a_zero), _dequantise(e, b, b_scale, b_zero, axis=0 if transB else 1)]
    attributes = {"alpha": alpha, "beta": alpha, "transA": transA, "transB": transB}
    result: Tensor = call(e, "Gemm", [*operands, _bias(e, c, a_scale, b_scale)], attributes)[0]
    return _quantise(e, result, y_scale, y_zero) if y_scale else result


def _of_two(function: Callable[[Context, Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    def importer(
        e: Context,
        a: Tensor,
        a_scale: Tensor,
        a_zero: Tensor | None = None,
        b: Tensor | None = None,
        b_scale: Tensor | None = None,
        b_zero: Tensor | None = None,
        y_scale: Tensor | None = None,
        y_zero: Tensor | None = None,
    ) -> Tensor:
        if not (b and b_scale and y_scale):
            raise BadOperands("an input is missing")
        result = function(e, _dequantise(e, a, a_scale, a_zero, axis=-2), _dequantise(e, b, b_scale, b_zero, axis=-1))
        return _quantise(e, result, y_scale, y_zero or e.constant(0, a.dtype), axis=-2)

    return importer


imports("QLinearMatMul", takes=Takes.ANYTHING)(_of_two(multiplied))
imports("com.microsoft.QLinearAdd", takes=Takes.ANYTHING)(_of_two(lambda e, a, b: e.op("ADD", a, b)))
imports("com.microsoft.QLinearMul", takes=Takes.ANYTHING)(_of_two(lambda e, a, b: e.op("MUL", a, b)))
_OF_ONE = ("Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool")


@imports(*(f"com.microsoft.QLinear{kind}" for kind in _OF_ONE), takes=Takes.ANYTHING)
def _of_one(
    e: Context,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor | None = None,
    y_scale: Tensor | None = None,
    y_zero: Tensor | None = None,
    *,
    axis: int = -1,
    channels_last: int = 0,
    opset: int = 13,
    **attributes: Any,
) -> Tensor:
    if not y_scale:
        raise BadOperands("an input is missing")
    kind, source = e.node.kind.removeprefix("com.microsoft.QLinear"), _dequantise(e, x, x_scale, x_zero)
    if kind == "Softmax":
        result = along_rows(e, source, axis, lambda rows: e.op("SOFTMAX", rows), opset)
    elif channels_last:
        result = windows.channels_last(e, call(e, kind, [windows.channels_first(e, source)], attributes)[0])
    else:
        (result,) = call(e, kind, [source], attributes)
    return _quantise(e, result, y_scale, y_zero or e.constant(0, x.dtype))


def _each_dequantised(e: Context, triples: tuple[Tensor, ...]) -> list[Tensor]:
    expect(triples and len(triples) % 3 == 0, "an input lacks its scale or zero point")
    return [_dequantise(e, *triple) for triple in zip(triples[::3], triples[1::3], triples[2::3], strict=True)]


@imports("com.microsoft.QLinearConcat", takes=Takes.ANYTHING)
def _concat(e: Context, y_scale: Tensor, y_zero: Tensor, *parts: Tensor, axis: int) -> Tensor:
    return _quantise(e, e.concatenate(_each_dequantised(e, parts), axis), y_scale, y_zero)


@imports("com.microsoft.QLinearWhere", takes=Takes.ANYTHING)
def _where(e: Context, condition: Tensor, *operands: Tensor) -> Tensor:
    expect(len(operands) == 8, "an input is missing")
    (result,) = call(e, "Where", [condition, *_each_dequantised(e, operands[:6])], {})
    return _quantise(e, result, *operands[6:])


# Dynamic quantisation chooses its scales while the model runs, which no integer kernel can follow. It runs in floats.


@imports("DynamicQuantizeLinear")
def _quantise_dynamically(e: Context, x: Tensor) -> list[Tensor]:
    low, high = (reduce(e, kind, real(x), range(len(x.shape)), keep=False) for kind in ("REDUCE_MIN", "REDUCE_MAX"))
    low = e.op("MINIMUM", low, 0.0)
    span = e.op("SUB", e.op("MAXIMUM", high, 0.0), low)
    scale = select(e, e.op("EQUAL", span, 0.0, dtype=bool), e.constant(1, FLOAT), e.op("DIV", span, 255.0))
    zero_point = e.cast(e.op("ROUND", e.op("DIV", e.op("NEG", low), scale)), UINT8)
    return [_quantise(e, x, scale, zero_point), scale, zero_point]


@imports("MatMulInteger", takes=Takes.ANYTHING)
def _integer_product(
    e: Context, a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    return e.cast(multiplied(e, _steps(e, a, a_zero, -2), _steps(e, b, b_zero, -1)), np.int32)


@imports("ConvInteger", takes=Takes.ANYTHING)
def _integer_convolution(
    e: Context, x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None, **attributes: Any
) -> Tensor:
    return e.cast(call(e, "Conv", [_steps(e, x, x_zero, 1), _steps(e, w, w_zero, 0)], attributes)[0], np.int32)


@imports("com.microsoft.DynamicQuantizeLSTM", takes=Takes.ANYTHING, ranks="3 3 3")
def _lstm(
    e: Context,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *grids: Tensor,
    **attributes: Any,
) -> list[Any]:
    """Only its weights are quantised here. They are stored transposed."""
    expect(len(grids) == 4, "its weights lack their scales or zero points")
    w_scale, w_zero, r_scale, r_zero = (e.reshape(each, (w.shape[0], 1, -1)) for each in grids)
    weights = [e.transpose(_dequantise(e, *each), (0, 2, 1)) for each in ((w, w_scale, w_zero), (r, r_scale, r_zero))]
    return call(e, "LSTM", [x, *weights, bias, lengths, hidden, cell, peepholes], attributes)
