"""Fourier transforms, whose complex values are pairs along a last axis, and the mel filter bank."""

from __future__ import annotations

import math

import numpy as np

from ....graph import Operator, Tensor
from ....graph.errors import Unsupported
from ....graph.limits import check_shape
from ....graph.operands import axis_of, expect, integer, number
from ...translate.layers import dense
from ...translate.movement import along, gather, pad, pick, reverse
from ..context import Context
from ..tensors import FLOAT, computed_type, file_type
from .functions import real
from .registry import choice, imports

_LONGEST_AS_MATRIX = 1024


@imports("DFT")
def _dft(
    e: Context,
    x: Tensor,
    length: Tensor | None = None,
    axis: Tensor | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    at = axis_of(_signal(x), integer(axis) if axis else 1 if e.node.opset < 20 else -2)
    last = len(x.shape) - 2
    expect(at <= last, "its axis is that of the real and imaginary parts")
    order = list(range(last + 2))
    order[at], order[last] = last, at
    x, to_real = e.transpose(x, order), bool(inverse and onesided)
    points = integer(length) if length else 2 * (x.shape[-2] - 1) if to_real else x.shape[-2]
    expect(points > 0 and not (to_real and x.shape[-1] == 1), f"it cannot transform {list(x.shape)} at {points} points")
    x = _mirrored(e, _fitted(e, x, points // 2 + 1), points) if to_real else _fitted(e, x, points)
    result = _transform(e, _conjugate(e, x) if inverse else x, bool(onesided and not inverse))
    if inverse:
        result = e.op("DIV", e.slice(result, along(result, -1, slice(1))) if to_real else _conjugate(e, result), points)
    return e.transpose(result, order)


@imports("STFT")
def _stft(
    e: Context,
    x: Tensor,
    step: Tensor,
    window: Tensor | None = None,
    length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    x = e.reshape(x, (*x.shape, 1)) if len(x.shape) == 2 else x  # PyTorch leaves the last axis out
    expect(len(_signal(x).shape) == 3, f"its signal has the shape {list(x.shape)}")
    (batch, samples, parts), hop = x.shape, integer(step)
    points = integer(length) if length else window.size if window else samples
    fits = hop > 0 and 0 < points <= samples and (not window or window.size == points)
    expect(fits, f"frames of {points} samples, {hop} apart, do not fit its window or its {samples} samples")
    # Whole blocks of samples are gathered, which takes a far shorter table than single ones.
    block, count = math.gcd(hop, points), (samples - points) // hop + 1
    check_shape((count, points), e.name)
    blocks = e.reshape(e.slice(x, along(x, 1, slice((count - 1) * hop + points))), (batch, -1, block * parts))
    places = np.arange(count)[:, None] * (hop // block) + np.arange(points // block)
    frames = e.reshape(gather(e, blocks, e.constant(places, np.int32), 1), (batch, count, points, parts))
    if window:
        frames = e.op("MUL", frames, e.reshape(real(window), (points, 1)))
    return _transform(e, frames, bool(onesided))


def _signal(x: Tensor) -> Tensor:
    expect(len(real(x).shape) > 1 and x.shape[-1] in (1, 2) and x.size, f"its signal has the shape {list(x.shape)}")
    return x


def _fitted(e: Context, x: Tensor, points: int) -> Tensor:
    missing = max(points - x.shape[-2], 0)
    return pad(e, e.slice(x, along(x, -2, slice(points))), [0, 0] * (len(x.shape) - 2) + [0, missing, 0, 0])


def _conjugate(e: Context, x: Tensor) -> Tensor:
    return e.op("MUL", x, e.constant([1, -1], FLOAT)) if x.shape[-1] == 2 else x


def _mirrored(e: Context, half: Tensor, points: int) -> Tensor:
    """The whole spectrum of a real signal."""
    inner = e.slice(half, along(half, -2, slice(1, (points + 1) // 2)))
    return e.concatenate([half, _conjugate(e, reverse(e, inner, [-2]))], -2)


def _transform(e: Context, x: Tensor, is_onesided: bool) -> Tensor:
    """That of a complex signal is the real part's plus i times the imaginary part's."""
    spectra = [_of_real(e, pick(e, x, part, -1)) for part in range(x.shape[-1])]
    result, *imaginary = spectra if is_onesided else [_mirrored(e, half, x.shape[-2]) for half in spectra]
    return e.op("SUB", result, _conjugate(e, reverse(e, imaginary[0], [-1]))) if imaginary else result


def _of_real(e: Context, x: Tensor) -> Tensor:
    points = x.shape[-1]
    shape = (*x.shape[:-1], points // 2 + 1, 2)
    if points >= 4 and points % 2 == 0 and pow(2 * 3 * 5, 32, points) == 0:
        spectrum = Tensor(f"{e.name}/spectrum", FLOAT, (*x.shape[:-1], points + 2))
        return e.reshape(e.keep(Operator("SignalRfft", [x], [spectrum], {"fft_length": points}))[0], shape)
    if points > _LONGEST_AS_MATRIX:
        cause = (
            f"its length {points} is over {_LONGEST_AS_MATRIX}, and not even or no product of twos, threes and fives"
        )
        raise Unsupported(cause, "Use a length such as 2,048")
    angles = np.outer(np.arange(points // 2 + 1), np.arange(points)) % points * (2 * math.pi / points)
    waves = np.stack([np.cos(angles), -np.sin(angles)], axis=1).reshape(-1, points)
    return e.reshape(dense(e, x, e.constant(waves, FLOAT)), shape)


@imports("MelWeightMatrix")
def _mel_weights(
    e: Context, bands: Tensor, length: Tensor, rate: Tensor, low: Tensor, high: Tensor, *, output_datatype: int = 1
) -> Tensor:
    """Triangles between whole bins, as ONNX defines them."""
    choice("output type", computed_type(file_type(output_datatype)).name, "float32")
    count, points, hertz = integer(bands), integer(length), integer(rate)
    expect(
        min(count, points, hertz) > 0 and 0 <= number(low) < number(high) < math.inf, "its sizes make no filter bank"
    )
    check_shape((points // 2 + 1, count), e.name)
    lowest, highest = (math.log10(1 + number(edge) / 700) for edge in (low, high))
    edges = (points + 1) * 700 * (10 ** np.linspace(lowest, highest, count + 2, endpoint=False) - 1) // hertz
    bins, starts, peaks, ends = np.arange(points // 2 + 1)[:, None], edges[:-2], edges[1:-1], edges[2:]
    slopes = np.where(bins < peaks, (bins - starts) / (peaks - starts), (ends - bins) / (ends - peaks))
    return e.constant(np.where(bins == peaks, 1, np.maximum(slopes, 0)), FLOAT)
