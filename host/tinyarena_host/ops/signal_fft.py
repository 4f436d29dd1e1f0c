"""The real Fourier transform and its inverse. `tinyarena.kernels.fft` explains the steps."""

from __future__ import annotations

import math
from collections.abc import Iterable
from types import ModuleType

import numpy as np

from tinyarena.kernels import fft_fixed, fft_float
from tinyarena.kernels.fft import reorder

from ..graph import Array, DType, Operator, Tensor
from ..graph.errors import Unsupported
from ..program.builder import Builder
from ..program.steps import Argument, Kernel, View
from .registry import lowers
from .shared.signal import REMEDY, define_signal, last_axis, option, typed

_TYPES = "int16 int32 float32"
_NOTE = "The length must be even, at least 4, and a product of twos, threes and fives."
_MERGES = {4: "merge_four", 2: "merge_two", 3: "merge_three", 5: "merge_five"}  # rounding depends on this order
_LONGEST = 1 << 17  # so that the order of the points fits 16 bits
_COST_PER_POINT = 150


define_signal("SignalRfft", "fft_length")
define_signal("SignalIrfft", "fft_length")


@lowers("SignalRfft", types=_TYPES, note=_NOTE)
def lower_rfft(builder: Builder, op: Operator) -> None:
    source = op.source
    rows, samples = last_axis(source)
    transform = _Transform(builder, op, rows, inverse=False)
    if samples > transform.length:
        raise Unsupported(f"its input has {samples} samples, more than its length of {transform.length}", REMEDY)
    output = typed(op.output, source.dtype, rows * (transform.length + 2))
    points = builder.temporary(source.dtype, (rows, transform.length))
    transform.merge(source, samples, points)
    transform.halves(transform.kernels.separate, points, output)


@lowers("SignalIrfft", types=_TYPES, note=_NOTE)
def lower_irfft(builder: Builder, op: Operator) -> None:
    source = op.source
    rows, _ = last_axis(source)
    transform = _Transform(builder, op, rows, inverse=True)
    typed(source, source.dtype, rows * (transform.length + 2))
    output = typed(op.output, source.dtype, rows * transform.length)
    points = builder.temporary(source.dtype, (rows, transform.length))
    transform.halves(transform.kernels.join, source, points)
    transform.merge(points, transform.length, output)
    if source.dtype == np.float32:
        arguments: dict[str, Argument] = {"values": builder.rewrite(output), "divisor": transform.length}
        builder.emit(fft_float.divide, arguments, rows=output.size)


class _Transform:
    def __init__(self, builder: Builder, op: Operator, rows: int, inverse: bool) -> None:
        self.builder = builder
        self.rows = rows
        self.inverse = inverse
        self.dtype = op.source.dtype
        self.kernels: ModuleType = fft_float if self.dtype == np.float32 else fft_fixed
        self.length = option(op, "fft_length", 4, _LONGEST)
        self.count = self.length // 2
        self.radices = _radices(self.length)

    def merge(self, source: Tensor, samples: int, points: Tensor) -> None:
        """The complex transform, from `source` to `points`."""
        carrier = f"i{self.dtype.itemsize}"
        order = np.arange(self.count, dtype=np.uint16).reshape(self.radices[::-1]).transpose()
        arguments: dict[str, Argument] = {
            "source": self.builder.read(source).as_type(carrier),
            "order": self.builder.table(order),
            "target": self.builder.rewrite(points).as_type(carrier),
            "source_length": samples,
            "target_length": self.length,
        }
        self.builder.emit(reorder, arguments, rows=self.rows, channels=self.count)
        span = 1
        for radix in reversed(self.radices):
            groups = self.count // (span * radix)
            used = range(0, (radix - 1) * span * groups + 1, groups)
            twiddles = self._twiddles(2 * math.pi * index / self.count for index in used)
            arguments = {"points": self.builder.rewrite(points), "twiddles": twiddles, "span": span}
            arguments["inverse"] = self.inverse
            self._emit(getattr(self.kernels, _MERGES[radix]), arguments, self.rows * groups, span)
            span *= radix

    def halves(self, kernel: Kernel, source: Tensor, target: Tensor) -> None:
        pairs = self.count // 2 + 1
        arguments: dict[str, Argument] = {
            "source": self.builder.read(source),
            "twiddles": self._twiddles(math.pi * (index / self.count + 0.5) for index in range(pairs)),
            "target": self.builder.write(target),
            "count": self.count,
        }
        self._emit(kernel, arguments, self.rows, pairs)

    def _emit(self, kernel: Kernel, arguments: dict[str, Argument], rows: int, channels: int) -> None:
        arguments["bits"] = 8 * self.dtype.itemsize
        cost = _COST_PER_POINT * self.rows * self.count
        self.builder.emit(kernel, arguments, rows=rows, channels=channels, cost=cost).specialised = frozenset({"bits"})

    def _twiddles(self, angles: Iterable[float]) -> View:
        sign = 1 if self.inverse else -1
        circle = np.array([(math.cos(angle), sign * math.sin(angle)) for angle in angles])
        return self.builder.table(_as_fractions(circle, self.dtype))


def _as_fractions(values: Array, dtype: DType) -> Array:
    return (values if dtype == np.float32 else np.floor(values * np.iinfo(dtype).max + 0.5)).astype(dtype)


def _radices(length: int) -> list[int]:
    """Of the stages, from the last to the first."""
    radices, rest = [], length // 2
    for radix in _MERGES:
        while rest % radix == 0:
            radices.append(radix)
            rest //= radix
    if rest != 1 or length % 2:
        raise Unsupported(
            f"its length of {length} is odd or has a prime factor above 5, which TFLM cannot run either",
            f"Use a length of {1 << length.bit_length()}",
        )
    return radices
