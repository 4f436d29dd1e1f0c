"""The host's half of quantised arithmetic: multipliers and limits from real scales, and checks of tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import Array, Operator, Quantisation, Tensor
from ...graph.arithmetic import ACTIVATION_LIMITS, round_half_away, to_integers
from ...graph.errors import Unsupported
from ...graph.operands import expect

_LARGEST_SHIFT = 30
REQUANTISE_REMEDY = "Convert the model again with full-integer quantisation and a representative data set"


def quantise_multipliers(reals: Array) -> tuple[Array, Array]:
    """Q31 multipliers and shifts such that real = multiplier * 2**(shift - 31)."""
    if not np.isfinite(reals).all():
        raise Unsupported("the ratio of its scales is not a finite number", REQUANTISE_REMEDY)
    fractions, shifts = np.frexp(np.asarray(reals, np.float64))
    multipliers = round_half_away(fractions * 2.0**31).astype(np.int64)
    carried = multipliers == 2**31
    multipliers, shifts = np.where(carried, 2**30, multipliers), shifts + carried
    vanishing = shifts < -31
    return np.where(vanishing, 0, multipliers).astype(np.int32), np.where(vanishing, 0, shifts).astype(np.int32)


def rescaling(reals: Array) -> tuple[Array, Array]:
    """`quantise_multipliers` for the kernels' `requantise`, which cannot shift by a whole word."""
    multipliers, shifts = quantise_multipliers(reals)
    if (shifts > _LARGEST_SHIFT).any() or (multipliers < 0).any():
        raise Unsupported("its output scale is out of all proportion to its input scales", REQUANTISE_REMEDY)
    return multipliers, shifts


def quantise_multiplier(real: float) -> tuple[int, int]:
    """One multiplier and shift, ready for `requantise`."""
    multipliers, shifts = rescaling(np.array([real]))
    return int(multipliers[0]), int(shifts[0])


def quantisation_of(tensor: Tensor) -> Quantisation:
    if tensor.quantisation is None:
        raise Unsupported(f"tensor '{tensor.name}' is {tensor.dtype.name} but has no scale", REQUANTISE_REMEDY)
    return tensor.quantisation


def require_per_tensor(*tensors: Tensor) -> None:
    for tensor in tensors:
        if quantisation_of(tensor).is_per_axis:
            raise Unsupported(f"tensor '{tensor.name}' has a scale per channel, not one in all", REQUANTISE_REMEDY)


def require_scale(*tensors: Tensor) -> None:
    """A constant of zeros may have the scale 0, by which nothing can be divided."""
    if not any(tensor.scale for tensor in tensors):
        raise Unsupported(f"tensor '{tensors[0].name}' has the scale 0", REQUANTISE_REMEDY)


def require_type(tensor: Tensor, *types: Any) -> None:
    if tensor.dtype not in [np.dtype(dtype) for dtype in types]:
        wanted = " or ".join(np.dtype(dtype).name for dtype in types)
        raise Unsupported(f"tensor '{tensor.name}' is {tensor.dtype.name}, not {wanted}", REQUANTISE_REMEDY)


def activation_limits(op: Operator) -> tuple[float, float]:
    """The real limits of the operator's fused activation."""
    if op.activation not in ACTIVATION_LIMITS:
        raise _unsupported_activation(op)
    return ACTIVATION_LIMITS[op.activation]


def require_no_activation(op: Operator) -> None:
    if op.activation != "NONE":
        raise _unsupported_activation(op)


def _unsupported_activation(op: Operator) -> Unsupported:
    return Unsupported(f"the fused activation {op.activation} is not supported", "Make it a layer of its own")


def stored_range(limits: tuple[float, float], output: Tensor) -> tuple[int, int]:
    """The stored values that stand for real limits. TFLM divides in float32, which decides ties."""
    with np.errstate(over="ignore"):
        steps = np.array(limits, np.float32) / np.float32(output.scale or 1.0)
    low, high = to_integers(steps, 1.0, output.zero_point, output.dtype)
    return int(low), int(high)


def activation_range(op: Operator, output: Tensor) -> tuple[int, int]:
    return stored_range(activation_limits(op), output)


def require_size(tensor: Tensor, size: int) -> None:
    expect(tensor.size == size, f"'{tensor.name}' has {tensor.size} elements, where {size} are called for")


def require_one_type(first: Tensor, *others: Tensor) -> None:
    for tensor in others:
        require_type(tensor, first.dtype)


def quantised_ends(op: Operator) -> tuple[Tensor, Tensor]:
    """The source and the output, which must have one type, and each one scale."""
    require_one_type(op.source, op.output)
    require_per_tensor(op.source, op.output)
    return op.source, op.output


def require_symmetric(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.dtype == np.int16 and tensor.zero_point:
            raise Unsupported(f"the int16 tensor '{tensor.name}' has a zero point other than 0", REQUANTISE_REMEDY)


def require_unquantised(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.quantisation is not None:
            raise Unsupported(f"the {tensor.dtype.name} tensor '{tensor.name}' must have no scale", REQUANTISE_REMEDY)
