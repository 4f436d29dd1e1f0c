"""The element types that sensor data can fill, and how real numbers become them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...graph import Array, Tensor
from ...graph.arithmetic import round_half_away
from ...graph.errors import TinyArenaError

# The helpers move a float as the word that holds it, so that one kernel serves every type.
CARRIERS = {"int8": "b", "uint8": "B", "int16": "h", "float32": "i"}


def to_elements(values: Array, tensor: Tensor) -> Array:
    """Real numbers in the tensor's own type: quantised in float32, halves away from zero, and saturated."""
    if tensor.dtype.kind in "fb":
        with np.errstate(over="ignore"):
            return values.astype(tensor.dtype)
    if tensor.scale:
        with np.errstate(over="ignore"):
            values = values.astype(np.float32) / np.float32(tensor.scale)
    steps = values.astype(np.float64)
    limits = np.iinfo(tensor.dtype)
    highest = min(float(limits.max), np.nextafter(2.0**63, 0))
    rounded = round_half_away(np.nan_to_num(steps)) + tensor.zero_point
    return np.asarray(np.clip(rounded, limits.min, highest), tensor.dtype)


def to_real(values: Array, tensor: Tensor) -> Array:
    """What the tensor's elements stand for. Those of a tensor that is not quantised stay as they are."""
    if not tensor.scale or tensor.dtype.kind == "f":
        return values
    return np.asarray((values.astype(np.float64) - tensor.zero_point) * tensor.scale, np.float32)


def per_channel(values: Sequence[float] | None, default: float, channels: int, flag: str) -> Array:
    if values is not None and len(values) not in (1, channels):
        wanted = "one" if channels == 1 else f"one, or {channels}: one for each channel"
        raise TinyArenaError(f"{flag} has {len(values)} values, which does not suit the model's input. Give {wanted}.")
    return np.broadcast_to(np.array(values or default, np.float64), channels)
