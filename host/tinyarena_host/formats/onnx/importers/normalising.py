"""Softmax and the normalisations."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....graph import Tensor
from ....graph.operands import axis_of, expect
from ...translate.activations import power
from ...translate.layers import Window, moments_of, normalise, per_channel, pool, reduce
from ...translate.movement import pad, select
from ..context import Context
from ..tensors import FLOAT
from .functions import real
from .registry import choice, imports


def along_rows(
    e: Context, x: Tensor, axis: int | None, function: Callable[[Tensor], Tensor], opset: int | None = None
) -> Tensor:
    """Apply a function of the last axis. Before opset 13, a row was all from `axis` on."""
    if (opset or e.node.opset) < 13:
        at = axis_of(x, min(1, len(x.shape) - 1) if axis is None else axis)
        return e.reshape(function(e.reshape(x, (*x.shape[:at], math.prod(x.shape[at:])))), x.shape)
    at = axis_of(x, -1 if axis is None else axis)
    others = [*range(at), *range(at + 1, len(x.shape))]
    return e.transpose(function(e.transpose(x, [*others, at])), [*range(at), len(others), *range(at, len(others))])


@imports("Softmax", "LogSoftmax")
def _softmax(e: Context, x: Tensor, *, axis: int | None = None) -> Tensor:
    kind = "SOFTMAX" if e.node.kind == "Softmax" else "LOG_SOFTMAX"
    return along_rows(e, real(x), axis, lambda rows: e.op(kind, rows))


@imports("BatchNormalization")
def _batch_normalisation(
    e: Context,
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    is_test: int = 1,
    training_mode: int = 0,
) -> Tensor:
    choice("mode", "training" if training_mode or not is_test else "inference", "inference")
    axis = min(1, len(real(x).shape) - 1)
    scale, offset, mean, variance = (per_channel(e, real(each), x, axis) for each in (scale, offset, mean, variance))
    return normalise(e, x, (mean, variance), epsilon, scale, offset)


@imports("InstanceNormalization")
def _instance_normalisation(e: Context, x: Tensor, scale: Tensor, offset: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    moments = moments_of(e, real(x), range(2, len(x.shape)))
    return normalise(e, x, moments, epsilon, per_channel(e, scale, x, 1), per_channel(e, offset, x, 1))


@imports("GroupNormalization", ranks="2+")
def _group_normalisation(
    e: Context, x: Tensor, scale: Tensor, offset: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    """Opset 18 has a scale for each group, and later ones for each channel."""
    expect(num_groups > 0, "it has no groups")
    groups = e.reshape(real(x), (x.shape[0], num_groups, x.shape[1] // num_groups, *x.shape[2:]))
    scale, offset = (per_channel(e, e.reshape(each, (num_groups, -1)), groups, 1) for each in (scale, offset))
    moments = moments_of(e, groups, range(2, len(groups.shape)))
    return e.reshape(normalise(e, groups, moments, epsilon, scale, offset), x.shape)


@imports("LayerNormalization")
def _layer_normalisation(
    e: Context,
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Tensor]:
    mean, variance = moments_of(e, real(x), range(axis_of(x, axis), len(x.shape)))
    result = normalise(e, x, (mean, variance), epsilon, scale, offset)
    return [result, mean, e.op("RSQRT", e.op("ADD", variance, epsilon))]


@imports("RMSNormalization")
def _rms_normalisation(
    e: Context, x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    mean_square = reduce(e, "MEAN", e.op("SQUARE", real(x)), range(axis_of(x, axis), len(x.shape)), keep=True)
    return e.op("MUL", e.op("MUL", x, e.op("RSQRT", e.op("ADD", mean_square, epsilon))), scale)


def divided_by_norm(e: Context, x: Tensor, norm: Tensor) -> Tensor:
    """Zeros stay zeros."""
    return e.op("DIV", x, select(e, e.op("EQUAL", norm, 0.0, dtype=bool), e.constant(1, FLOAT), norm))


@imports("LpNormalization")
def lp_normalised(e: Context, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    choice("p", p, 1, 2)
    total = reduce(e, "SUM", e.op("ABS" if p == 1 else "SQUARE", real(x)), [axis], keep=True)
    return divided_by_norm(e, x, total if p == 1 else e.op("SQRT", total))


@imports("LRN", ranks="2+")
def _local_response(
    e: Context, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Tensor:
    """The mean over neighbouring channels is a pool along them."""
    expect(x.size and size > 0, "it has no channels to sum over")
    order = [0, *range(2, len(x.shape)), 1]
    pixels = e.transpose(real(x), order)
    squares = pad(
        e, e.reshape(e.op("SQUARE", pixels), (1, -1, x.shape[1], 1)), [0] * 4 + [(size - 1) // 2, size // 2, 0, 0]
    )
    means = e.reshape(pool(e, "AVERAGE_POOL_2D", squares, (1, size), Window((1, 1), "VALID")), pixels.shape)
    result = e.op("MUL", pixels, power(e, e.op("ADD", e.op("MUL", means, alpha), bias), -beta))
    return e.transpose(result, [order.index(axis) for axis in range(len(order))])
