"""Activation limits, and the ways between real numbers and stored ones."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from . import Array, Quantisation, Tensor
from .operands import expect, values_of

ACTIVATION_LIMITS = {
    "NONE": (-math.inf, math.inf),
    "RELU": (0.0, math.inf),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU_0_TO_1": (0.0, 1.0),
}


def round_half_away(values: Any) -> Array:
    """C's round(), where numpy rounds halves to even."""
    whole = np.trunc(values)
    return np.asarray(whole + np.trunc(2 * (values - whole)))


def to_integers(values: Any, scales: Array | float, zero_point: Array | int = 0, dtype: Any = np.int8) -> Array:
    """Divides in double precision, rounds as TFLite does, and saturates. NaN becomes the zero point."""
    limits = np.iinfo(dtype)
    steps = np.nan_to_num(np.asarray(values, np.float64) / scales)
    return np.asarray(np.clip(round_half_away(steps) + zero_point, limits.min, limits.max), dtype)


def real_values(tensor: Tensor) -> Array:
    """A constant's values in float32."""
    values, quantisation = values_of(tensor), tensor.quantisation
    if quantisation is None:
        expect(tensor.dtype.kind == "f", f"'{tensor.name}' has no scale")
        return values.astype(np.float32)
    scales, zero_points = broadcast_encoding(tensor, quantisation)
    return np.asarray((values.astype(np.float32) - zero_points.astype(np.float32)) * scales, np.float32)


def broadcast_encoding(tensor: Tensor, quantisation: Quantisation) -> tuple[Array, Array]:
    """The scales and the zero points, shaped to broadcast against the tensor's values."""
    scales, zero_points, axis = quantisation.scales, quantisation.zero_points, quantisation.axis
    fits = not quantisation.is_per_axis or (axis >= 0 and tensor.shape[axis:][:1] == scales.shape)
    expect(fits and scales.shape == zero_points.shape, f"the scales of '{tensor.name}' do not fit its shape")
    along_axis = [-1 if at == axis else 1 for at in range(len(tensor.shape))]
    return scales.reshape(along_axis), zero_points.reshape(along_axis)
