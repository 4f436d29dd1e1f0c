"""Reading and checking an operator's small operands."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import Quantisation, Shape, Tensor
from ...graph.errors import Unsupported
from ...graph.operands import axis_in
from .quant import REQUANTISE_REMEDY, constant_values, require_type


def constant_ints(tensor: Tensor) -> list[int]:
    values = constant_values(tensor)
    if values.size and values.dtype.kind not in "iu":
        raise ValueError(f"'{tensor.name}' must hold integers")
    return [int(value) for value in values.ravel()]


def constant_int(tensor: Tensor) -> int:
    values = constant_ints(tensor)
    if len(values) != 1:
        raise ValueError(f"'{tensor.name}' must hold one number, not {len(values)}")
    return values[0]


def new_constant(values: Any, dtype: Any, quantisation: Quantisation | None = None) -> Tensor:
    data = np.asarray(values, dtype)
    return Tensor("constant", data.dtype, data.shape, quantisation, data)


def around_axis(shape: Shape, axis: int) -> tuple[int, int, int]:
    """The sizes before, of and after an axis."""
    axis = axis_in(axis, len(shape))
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def require_size(tensor: Tensor, size: int) -> None:
    if tensor.size != size:
        raise ValueError(f"'{tensor.name}' has {tensor.size} elements, where {size} are called for")


def require_one_type(first: Tensor, *others: Tensor) -> None:
    for tensor in others:
        require_type(tensor, first.dtype)


def require_symmetric(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.dtype == np.int16 and tensor.zero_point:
            raise Unsupported(f"the int16 tensor '{tensor.name}' has a zero point other than 0", REQUANTISE_REMEDY)


def require_unquantised(*tensors: Tensor) -> None:
    for tensor in tensors:
        if tensor.quantisation is not None:
            raise Unsupported(f"the {tensor.dtype.name} tensor '{tensor.name}' must have no scale", REQUANTISE_REMEDY)
