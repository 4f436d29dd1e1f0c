"""Weights packed as one record for each output channel, so that any range of channels is one run of bytes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...graph import Array, Tensor
from ...graph.errors import Unsupported
from ...graph.operands import expect, values_of
from ...program.steps import Constant, Origin, View, align
from .quant import REQUANTISE_REMEDY, quantisation_of


def channel_rows(weights: Tensor, channel_axis: int) -> Array:
    """The weights as a matrix with a row for each output channel."""
    return np.moveaxis(values_of(weights), channel_axis, 0).reshape(weights.shape[channel_axis], -1)


def channel_scales(weights: Tensor, channel_axis: int) -> Array:
    """Each output channel's weight scale, in double precision."""
    quantisation = quantisation_of(weights)
    if quantisation.is_per_axis and quantisation.axis != channel_axis:
        cause = f"'{weights.name}' has scales along axis {quantisation.axis}, not along its output channels"
        raise Unsupported(cause, REQUANTISE_REMEDY)
    return np.broadcast_to(quantisation.scales.astype(np.float64), weights.shape[channel_axis])


def pack_filters(weights: Tensor, channel_axis: int, before: Sequence[Array], after: Sequence[Array] = ()) -> View:
    """Records of: a value from each array in `before`, the weights padded to words, a value from each in `after`."""
    rows = np.ascontiguousarray(channel_rows(weights, channel_axis), weights.dtype).view(np.uint8)
    padded = np.pad(rows, ((0, 0), (0, align(rows.shape[1]) - rows.shape[1])))
    head, tail = ([_bytes_by_channel(values, len(rows)) for values in part] for part in (before, after))
    records = np.concatenate([*head, padded, *tail], axis=1)
    record_bytes = records.shape[1]

    others = weights.shape[:channel_axis] + weights.shape[channel_axis + 1 :]
    strides = list(np.empty(others, weights.dtype).strides)
    strides.insert(channel_axis, record_bytes)
    origin = Origin(weights, sum(part.shape[1] for part in head), tuple(strides))
    return View(Constant(records.tobytes(), record_bytes, origin), weights.dtype)


def _bytes_by_channel(values: Array, channels: int) -> Array:
    expect(values.size == channels, f"it has {values.size} biases or scales for {channels} channels")
    return np.ascontiguousarray(values).reshape(channels, 1).view(np.uint8)
