"""What the lowerings of TFLM's Signal operators share."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import Operator, Tensor
from ...graph.errors import Unsupported
from ...graph.operands import expect
from ..registry import define

REMEDY = "Export the model again with tflite_micro's signal library, and check this operator's arguments"


def define_signal(kind: str, options: str = "", operands: str = "source", results: int = 1) -> None:
    """Its options are whole numbers, and all must be given."""
    define(kind, operands=operands, results=results, options=dict.fromkeys(options.split(), int))


def option(op: Operator, name: str, low: int = 0, high: int = 2**31 - 1) -> int:
    value = int(op.options[name])
    if not low <= value <= high:
        raise Unsupported(f"its option {name} is {value}, and must be a whole number from {low} to {high}", REMEDY)
    return value


def typed(tensor: Tensor, dtype: Any, size: int | None = None) -> Tensor:
    """Kernels trust their operands, and nothing infers a custom operator's shapes, so each is checked here."""
    if tensor.dtype != dtype:
        raise Unsupported(f"tensor '{tensor.name}' is {tensor.dtype.name}, not {np.dtype(dtype).name}", REMEDY)
    if size is not None and tensor.size != size:
        raise Unsupported(f"tensor '{tensor.name}' has {tensor.size} elements, not {size}", REMEDY)
    return tensor


def last_axis(tensor: Tensor) -> tuple[int, int]:
    """How many runs along the last axis the tensor has, and their length."""
    expect(tensor.shape and tensor.size, f"'{tensor.name}' has no samples")
    return tensor.size // tensor.shape[-1], tensor.shape[-1]


def state(op: Operator, dtype: Any, size: int, first_value: int = 0) -> Tensor:
    """Memory that the operator keeps from one inference to the next."""
    values = np.full(max(size, 1), first_value, dtype)
    return Tensor(f"{op.output.name}/state", values.dtype, values.shape, data=values, is_variable=True)
