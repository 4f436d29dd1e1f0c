"""Scales and zero points from ranges."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ...graph import Array, Quantisation, Tensor
from ...graph.arithmetic import to_integers

_SMALLEST_SPAN = 1e-20  # so that the product of two scales is still a normal float32


class Range(NamedTuple):
    low: float
    high: float

    @classmethod
    def of(cls, values: Array) -> Range:
        """It always holds zero, which padding and ReLU need to be exact."""
        return cls(float(values.min(initial=0)), float(values.max(initial=0)))

    @property
    def span(self) -> float:
        return self.high - self.low

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def including(self, other: Range) -> Range:
        return Range(min(self.low, other.low), max(self.high, other.high))

    def within(self, other: Range) -> Range:
        return Range(max(self.low, other.low), min(self.high, other.high))


NOTHING = Range(0.0, 0.0)
EVERYTHING = Range(-math.inf, math.inf)


class Grid(NamedTuple):
    """The real numbers that one tensor's integers stand for. Unlike `Quantisation`, it compares by value."""

    scale: float
    zero_point: int

    @classmethod
    def covering(cls, values: Range) -> Grid:
        if values.span < _SMALLEST_SPAN:
            values = Range(0.0, 1.0)
        scale = float(np.float32(values.span / 255))
        return cls(scale, min(max(round(-128 - values.low / scale), -128), 127))

    @classmethod
    def symmetric(cls, values: Range) -> Grid:
        return cls(float(np.float32((values.magnitude if values.span >= _SMALLEST_SPAN else 1) / 127)), 0)

    @classmethod
    def of(cls, tensor: Tensor) -> Grid:
        return cls(tensor.scale, tensor.zero_point)

    @property
    def range(self) -> Range:
        return Range((-128 - self.zero_point) * self.scale, (127 - self.zero_point) * self.scale)

    @property
    def quantisation(self) -> Quantisation:
        return Quantisation.per_tensor(self.scale, self.zero_point)


FRACTIONS = Grid(1 / 256, -128)  # from 0 to 1
SIGNED_FRACTIONS = Grid(1 / 128, 0)  # from -1 to 1


def finite(values: Array) -> Array:
    """With zero for NaN and infinity, which no range can hold."""
    return values if np.isfinite(values).all() else np.nan_to_num(values, posinf=0, neginf=0)


def to_reals(values: Array, tensor: Tensor) -> Array:
    reals = values.astype(np.float64)
    return (reals - tensor.zero_point) * tensor.scale if tensor.quantisation else reals


def on_grid(tensor: Tensor, grid: Grid, dtype: type = np.int8) -> Tensor:
    """An integer tensor in place of a float one."""
    data = None if tensor.data is None else to_integers(tensor.data, grid.scale, grid.zero_point, dtype)
    return Tensor(tensor.name, np.dtype(dtype), tensor.shape, grid.quantisation, data, tensor.is_variable)


def is_float(tensor: Tensor | None) -> bool:
    return tensor is not None and tensor.dtype.kind == "f"
