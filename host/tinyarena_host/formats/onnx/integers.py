"""Running in integers what a quantised file spells out in floats.

ONNX writes an integer layer as DequantizeLinear, the float layer and QuantizeLinear. Each is translated as it stands.
At QuantizeLinear we look back at how its input was made, and compute the same from the stored values, in int8. The
float operators are then unread, and the simplifier drops them. Whatever has no integer form stays as it was written.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...graph import Operator, Quantisation, Tensor
from ...graph.operands import present, values_of
from ...ops.registry import Trait, definition_of, has, is_weighted
from .context import Context
from .tensors import FLOAT

INT8, UINT8 = np.dtype(np.int8), np.dtype(np.uint8)
_MOST_DEPTH = 24  # operators between a DequantizeLinear and a QuantizeLinear

# These choose among their source's values, so it makes no difference whether rounding comes before or after them.
_CHOOSING = {"RESHAPE", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "GATHER", "GATHER_ND", "PAD", "MIRROR_PAD", "TILE"}
_CHOOSING |= {"BROADCAST_TO", "MAX_POOL_2D", "REDUCE_MAX", "REDUCE_MIN", "RESIZE_NEAREST_NEIGHBOR"}
_CHOOSING_AMONG_SEVERAL = {"CONCATENATION", "PADV2", "MAXIMUM", "MINIMUM", "SELECT_V2"}
_CLAMPING = {"RELU", "RELU6", "RELU_N1_TO_1"}
_RESCALING = {"ADD", "SUB", "MUL", "PRELU", "MEAN", "SUM", "BATCH_MATMUL"}
_RESCALING |= {"LEAKY_RELU", "ELU", "GELU", "HARD_SWISH"}


class Grid(NamedTuple):
    """The scale and zero point of an int8 tensor."""

    scale: float
    zero_point: int

    @classmethod
    def of(cls, x: Tensor) -> Grid:
        return cls(x.scale, x.zero_point - 128 * (x.dtype == UINT8))

    def encoding(self, dtype: np.dtype[np.generic] = INT8) -> Quantisation:
        return Quantisation.per_tensor(self.scale, self.zero_point + 128 * (dtype == UINT8))


_PROBABILITIES = Grid(1 / 256, -128)


def labelled(e: Context, x: Tensor, grid: Grid | None) -> Tensor:
    """The same bytes with this scale, or as plain integers."""
    if (Grid.of(x) if x.quantisation else None) == grid:
        return x
    encoding = grid.encoding(x.dtype) if grid else None
    if x.is_constant:
        return replace(x, quantisation=encoding)
    if grid and not x.quantisation and x not in e.trace.producers and x not in e.trace.read:
        x.quantisation = encoding  # an input of the model, whose user should know its scale
        return x
    return e.emit("CAST", [x], x.dtype, encoding, {})[0]


def dequantised(e: Context, x: Tensor) -> Tensor:
    if not x.is_constant:
        before = e.trace.producers.get(x)
        is_copy = before and before.kind == "QUANTIZE" and (before.source.dtype, x.dtype) == (INT8, UINT8)
        return e.emit("DEQUANTIZE", [before.source if before and is_copy else x], FLOAT, None, {})[0]
    steps = values_of(x).astype(FLOAT) - np.float32(x.zero_point)
    real = Tensor(x.name, FLOAT, x.shape, data=np.asarray(steps * np.float32(x.scale)))
    remember_stored(e, real, values_of(x), Grid.of(x).encoding(x.dtype))
    return real


def remember_stored(e: Context, real: Tensor, values: np.ndarray, encoding: Quantisation) -> None:
    """Keep the int8 form of a constant: without zero points if it can do without, since that is what is tuned."""
    along_axis = [-1 if axis == encoding.axis and encoding.is_per_axis else 1 for axis in range(values.ndim)]
    steps = values.astype(np.int32) - encoding.zero_points.reshape(along_axis)
    if steps.min(initial=0) >= -128 and steps.max(initial=0) <= 127:
        data, zero_points = steps, 0 * encoding.zero_points
    else:
        offset = 128 * (values.dtype == UINT8)
        data, zero_points = values.astype(np.int32) - offset, encoding.zero_points - offset
    encoding = replace(encoding, zero_points=zero_points)
    e.trace.stored[real] = Tensor(real.name, INT8, real.shape, encoding, np.asarray(data, INT8))


def quantised(e: Context, x: Tensor, grid: Grid, dtype: np.dtype[np.generic] = INT8) -> Tensor:
    result = _rounded(e, x, grid, 0)
    return result if dtype == INT8 else _converted(e, result, grid, dtype)


def _converted(e: Context, x: Tensor, grid: Grid, dtype: np.dtype[np.generic] = INT8) -> Tensor:
    if x.dtype == dtype and Grid.of(x) == grid:
        return x
    if x.is_constant:
        real = values_of(dequantised(e, x) if x.quantisation else x)
        encoding, limits = grid.encoding(dtype), np.iinfo(dtype.name)
        with np.errstate(all="ignore"):
            steps = np.rint(np.nan_to_num(real / np.float32(grid.scale))) + encoding.zero_points[0]
        return Tensor(x.name, dtype, x.shape, encoding, np.asarray(np.clip(steps, limits.min, limits.max), dtype))
    made: Tensor = e.once((x, grid, dtype), lambda: e.emit("QUANTIZE", [x], dtype, grid.encoding(dtype), {})[0])
    return made


def _rounded(e: Context, x: Tensor, grid: Grid, depth: int) -> Tensor:
    return (not x.is_constant and _computed(e, x, grid, depth)) or _converted(e, x, grid)


def _stored(e: Context, x: Tensor, depth: int = 0) -> Tensor | None:
    """The int8 tensor, with one scale, whose real values are exactly those of `x`."""
    if x.is_constant:
        stored = e.trace.stored.get(x)
        return stored if stored and stored.quantisation and not stored.quantisation.is_per_axis else None
    op = e.trace.producers.get(x)
    if op is None or depth > _MOST_DEPTH:
        return None
    if op.kind == "DEQUANTIZE":
        return _converted(e, op.source, Grid.of(op.source))
    source = _stored(e, op.source, depth + 1) if op.kind in _CHOOSING else None
    return source and e.once((x, "stored"), lambda: _again(e, op.replacing(source=source), Grid.of(source)))


def _again(e: Context, op: Operator, grid: Grid) -> Tensor:
    result = e.emit(op.kind, op.inputs, INT8, grid.encoding(), op.options)[0]
    result.name = op.output.name
    return result


def _with_floats(op: Operator, convert: Callable[[Tensor], Tensor | None]) -> Operator | None:
    """The operator on other operands, if there is one for each float."""
    operands = {x: convert(x) if x.dtype == FLOAT else x for x in present(op)}
    return replace(op, inputs=[x and operands[x] for x in op.inputs]) if all(operands.values()) else None


def _computed(e: Context, x: Tensor, grid: Grid, depth: int) -> Tensor | None:
    """`x` on this grid, if integer operators can compute it."""
    op = e.trace.producers.get(x)
    if op is None or depth > _MOST_DEPTH:
        return None
    if stored := _stored(e, x):
        return _converted(e, stored, grid)
    result: Tensor | None = e.once((x, grid), lambda: _in_integers(e, op, grid, depth + 1))
    return result


def _in_integers(e: Context, op: Operator, grid: Grid, depth: int) -> Tensor | None:
    if op.kind in _CHOOSING | _CLAMPING:
        source = _computed(e, op.source, grid, depth)
        return source and _again(e, op.replacing(source=source), grid)
    if has(op, Trait.ELEMENTWISE) and (looked_up := _looked_up(e, op, grid)):
        return looked_up
    if op.kind in _CHOOSING_AMONG_SEVERAL:
        has_integers = any(_computed(e, x, grid, depth) for x in present(op) if x.dtype == FLOAT)
        rounded = _with_floats(op, lambda x: _rounded(e, x, grid, depth)) if has_integers else None
        return _again(e, rounded, grid) if rounded else None
    if layer := (op if is_weighted(op) else _with_bias(e, op)):
        return _layer(e, layer, grid)
    stored = _with_floats(op, lambda x: _stored(e, x))
    if stored is None:
        return None
    if op.kind in _RESCALING:
        return _again(e, stored, grid)
    if op.kind == "SOFTMAX":
        return _softmax(e, stored, grid)
    if op.kind == "AVERAGE_POOL_2D" and op.options["padding"] == "VALID" and Grid.of(stored.source) != grid:
        return _average(e, stored, grid)
    if op.kind in ("AVERAGE_POOL_2D", "RESIZE_BILINEAR"):
        return _converted(e, _again(e, stored, Grid.of(stored.source)), grid)
    return None


def _with_bias(e: Context, op: Operator) -> Operator | None:
    """The dense layer that a MatMul and the Add after it are."""
    if op.kind != "ADD":
        return None
    product, bias = sorted(present(op), key=lambda x: x.is_constant)
    layer = e.trace.producers.get(product)
    if layer is None or layer.kind != "FULLY_CONNECTED" or layer.optional("bias") or bias.shape != product.shape[-1:]:
        return None
    return layer.replacing(bias=bias)


def _layer(e: Context, op: Operator, grid: Grid) -> Tensor | None:
    source, weights, bias = _stored(e, op.source), e.trace.stored.get(op["weights"]), op.optional("bias")
    if not source or not weights or not weights.quantisation or (bias and not bias.is_constant):
        return None
    if weights.quantisation.is_per_axis and weights.quantisation.axis != definition_of(op).channel_axis:
        return None
    if bias:
        scales = source.scale * weights.quantisation.scales.astype(np.float64)
        with np.errstate(all="ignore"):
            steps, encoding = np.rint(values_of(bias) / scales), scales.astype(FLOAT)
        if not (abs(steps) < 2**31).all() or not np.isfinite(encoding).all():
            return None
        data = steps.astype(np.int32)
        bias = Tensor(bias.name, data.dtype, data.shape, Quantisation(encoding, np.zeros(len(scales), np.int64)), data)
    return _again(e, op.replacing(source=source, weights=weights, bias=bias), grid)


def _softmax(e: Context, op: Operator, grid: Grid) -> Tensor:
    """The kernel has its own scales. Its finer one loses nothing on the way to the file's."""
    if grid == _PROBABILITIES:
        return _again(e, op, grid)
    fine = Quantisation.per_tensor(2.0**-16, -(2**15))
    return _converted(e, e.emit(op.kind, op.inputs, np.dtype(np.int16), fine, op.options)[0], grid)


def _average(e: Context, op: Operator, grid: Grid) -> Tensor:
    """A pool cannot change the scale, and a depthwise convolution can, with one rounding."""
    taps = op.options["filter_height"], op.options["filter_width"]
    ones = np.ones((1, *taps, op.source.shape[3]), INT8)
    weights = Tensor(f"{e.name}/ones", INT8, ones.shape, Quantisation.per_tensor(1 / math.prod(taps), 0), ones)
    options = {name: op.options[name] for name in ("padding", "stride_h", "stride_w")} | {"depth_multiplier": 1}
    return _again(e, Operator("DEPTHWISE_CONV_2D", [op.source, weights], op.outputs, options), grid)


def _looked_up(e: Context, op: Operator, grid: Grid) -> Tensor | None:
    """Any function of one int8 value is a table, which folding works out."""
    sources: set[Tensor] = set()
    samples: dict[Tensor, Tensor | None] = {}

    def sample(x: Tensor, depth: int) -> Tensor | None:
        if x.is_constant:
            return e.reshape(x, ()) if x.size == 1 else None
        if stored := _stored(e, x):
            sources.add(stored)
            return dequantised(e, replace(stored, shape=(256,), data=np.arange(-128, 128, dtype=INT8)))
        step = e.trace.producers.get(x)
        if step is None or depth > _MOST_DEPTH or not has(step, Trait.ELEMENTWISE) or step.kind == "QUANTIZE":
            return None
        if x not in samples:
            operands = [sample(operand, depth + 1) for operand in present(step)]
            is_known = all(operands) and definition_of(step).fold
            samples[x] = e.emit(step.kind, operands, x.dtype, None, step.options)[0] if is_known else None
        return samples[x]

    real = sample(op.output, 0)
    if not real or not real.is_constant or [source.shape for source in sources] != [op.output.shape]:
        return None
    table = values_of(_converted(e, real, grid)).tolist()
    return _again(e, Operator("BYTE_TABLE", [*sources], op.outputs, {"values": table}), grid)
