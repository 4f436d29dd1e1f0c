"""Checking that scales and zero points make sense, before rewrites and kernels depend on them."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from ...graph import OPEN, Quantisation, Tensor
from ...graph.errors import Problem

_REMEDY = "Quantise the model again with data like its real inputs, or export it again if the file is damaged"


def quantisation_problems(tensors: Iterable[Tensor]) -> list[Problem]:
    faults = ((tensor, _fault(tensor, tensor.quantisation)) for tensor in tensors if tensor.quantisation)
    return [Problem(f"tensor '{tensor.name}'", fault, _REMEDY) for tensor, fault in faults if fault]


def _fault(tensor: Tensor, quantisation: Quantisation) -> str | None:
    scales, zero_points = quantisation.scales, quantisation.zero_points
    if tensor.dtype.kind not in "iu":
        return None
    if len(scales) != len(zero_points):
        return f"it has {len(scales)} scales and {len(zero_points)} zero points"
    # A constant of zeros, such as a pruned channel or an initial state, may have the scale 0.
    is_valid = np.isfinite(scales) & (scales >= 0 if tensor.is_constant else scales > 0)
    if not is_valid.all():
        return f"it has the scale {scales[~is_valid][0]:g}, and a scale must be a positive number"
    limits = np.iinfo(tensor.dtype)
    is_valid = (zero_points >= limits.min) & (zero_points <= limits.max)
    if not is_valid.all():
        return f"its zero point {zero_points[~is_valid][0]} is outside the range of {tensor.dtype.name}"
    if quantisation.is_per_axis and tensor.has_shape:
        axis = quantisation.axis
        if not 0 <= axis < len(tensor.shape) or tensor.shape[axis] not in (len(scales), OPEN):
            return f"it has {len(scales)} scales along axis {axis} of the shape {list(tensor.shape)}"
    return None
