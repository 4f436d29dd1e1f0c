"""The host's half of quantised arithmetic: real scales become integer multipliers and limits."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import Array, Operator, Quantisation, Tensor
from ...graph.errors import Unsupported

_ACTIVATION_LIMITS = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
}
_LARGEST_SHIFT = 30
REQUANTISE_REMEDY = "Convert the model again with full-integer quantisation and a representative data set"


def round_half_away(values: Any) -> Array:
    """C's round(), where numpy rounds halves to even."""
    whole = np.trunc(values)
    return np.asarray(whole + np.trunc(2 * (values - whole)))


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


def require_type(tensor: Tensor, *types: Any) -> None:
    if tensor.dtype not in [np.dtype(dtype) for dtype in types]:
        wanted = " or ".join(np.dtype(dtype).name for dtype in types)
        raise Unsupported(f"tensor '{tensor.name}' is {tensor.dtype.name}, not {wanted}", REQUANTISE_REMEDY)


def constant_values(tensor: Tensor) -> Array:
    if tensor.data is None or not tensor.is_constant:
        raise Unsupported(f"tensor '{tensor.name}' must be a constant", "Export the model with this operand fixed")
    return tensor.data


def activation_limits(op: Operator) -> tuple[float, float]:
    """The real limits of the operator's fused activation."""
    name = op.options.get("fused_activation_function", "NONE")
    if name not in _ACTIVATION_LIMITS:
        raise Unsupported(f"the fused activation {name} is not supported", "Make the activation a layer of its own")
    return _ACTIVATION_LIMITS[name]


def activation_range(op: Operator, output: Tensor) -> tuple[int, int]:
    """The stored values between which the operator's fused activation keeps `output`."""
    limits = np.iinfo(output.dtype)
    # TFLM divides in float32, which decides ties.
    steps = np.array(activation_limits(op), np.float32) / np.float32(output.scale or 1.0)
    stored = round_half_away(np.clip(steps.astype(np.float64), -(2.0**40), 2.0**40)) + output.zero_point
    low, high = np.clip(stored, limits.min, limits.max)
    return int(low), int(high)
