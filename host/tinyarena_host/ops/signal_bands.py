"""Our own operators for the features of sound and vibration. `tinyarena.kernels.spectrum` explains the steps."""

from __future__ import annotations

import math

import numpy as np

from tinyarena.kernels import levels, spectrum, vibration

from ..graph import Array, Operator, Tensor
from ..graph.operands import expect, values_of
from ..program.builder import Builder
from ..program.steps import Argument, View
from .registry import lowers
from .shared.signal import define_signal, last_axis, option, typed

BAND_LEVELS = "TinyarenaBandLevels"
BAND_POWERS = "TinyarenaBandPowers"
LONGEST = 8192
LARGEST_FACTOR = 127  # a stage's time grows with its radix
LOWEST_LOG_POWER = -12

_SUM_BITS = 29
_COST_PER_POINT = 120

define_signal(BAND_LEVELS, "fft_length power signed_peak", "source window:1 bank:2?")
define_signal(BAND_POWERS, "fft_length", "source window:1 bank:2")


@lowers(BAND_LEVELS, types="int16", note="Ours, for `--frontend` with a library's call.")
def lower_band_levels(builder: Builder, op: Operator) -> None:
    """The samples stand for -1 to 1. Without a bank, each bin is a band."""
    power = option(op, "power", 1, 2 * spectrum.POWER_STEPS)
    _Spectra(builder, op, power).emit(op.source, 15, op.output, option(op, "signed_peak", 0, 1))


@lowers(BAND_POWERS, types="float32", note="Ours, for `--bands`.")
def lower_band_powers(builder: Builder, op: Operator) -> None:
    """For each row, less its mean: its RMS, and then the logarithm to base 10 of each band's power."""
    spectra = _Spectra(builder, op, 2 * spectrum.POWER_STEPS)
    rows, length = last_axis(op.source)
    samples, stored = builder.temporary(np.int32, (rows, length)), builder.temporary(np.int16, op.output.shape)
    exponents, deviations = builder.temporary(np.int32, (rows,)), builder.temporary(np.float32, (rows,))
    arguments: dict[str, Argument] = {"source": builder.read(op.source), "samples": builder.write(samples)}
    arguments |= {"exponents": builder.write(exponents), "deviations": builder.write(deviations), "length": length}
    builder.emit(vibration.centre, arguments, rows=rows)
    spectra.emit(samples, vibration.FULL_SCALE_BITS, stored, signed_peak=0)
    arguments = {"levels": builder.read(stored), "target": builder.write(typed(op.output, np.float32))}
    arguments |= {"exponents": builder.read(exponents), "deviations": builder.read(deviations)}
    builder.emit(vibration.log_powers, arguments | {"bands": spectra.bands, "floor": LOWEST_LOG_POWER}, rows=rows)


def radices(count: int) -> list[int]:
    """Of the stages that merge `count` points, in order. The first needs no rotations, so the dearest goes first."""
    found = []
    for radix in (4, *range(2, count + 1)):
        while count % radix == 0:
            found.append(radix)
            count //= radix
    return sorted(found, reverse=True)


class _Spectra:
    def __init__(self, builder: Builder, op: Operator, power: int) -> None:
        self.builder = builder
        self.power = power
        self.rows, self.samples = last_axis(op.source)
        self.length = option(op, "fft_length", max(self.samples, 4), LONGEST)
        self.count = self.length if self.length % 2 else self.length // 2
        self.window = values_of(typed(op["window"], np.float32, self.samples)).astype(np.float64)
        self.area = float(np.abs(self.window).sum())
        expect(0 < self.area < math.inf, "its window is empty or endless")
        expect(max(radices(self.count)) <= LARGEST_FACTOR, f"its length has a prime factor above {LARGEST_FACTOR}")
        self._read_bank(op.optional("bank"), self.length // 2 + 1)

    def _read_bank(self, bank: Tensor | None, bins: int) -> None:
        """Each band keeps only the weights from its first bin to its last."""
        self.spans, self.weights = [(first, 1) for first in range(bins)], np.ones(bins)
        if bank is not None:
            dense = values_of(typed(bank, np.float32)).astype(np.float64)
            is_sound = dense.shape[1] == bins and np.isfinite(dense).all() and dense.any() and dense.min() >= 0
            expect(is_sound, f"its bank does not have {bins} weights of at least 0 for each band")
            used = [np.flatnonzero(row) for row in dense]
            self.spans = [(int(each[0]), int(each[-1] - each[0]) + 1) if len(each) else (0, 0) for each in used]
            self.weights = np.concatenate([row[at : at + n] for row, (at, n) in zip(dense, self.spans, strict=True)])
        self.bands, self.bins = len(self.spans), max(map(sum, self.spans))

    def emit(self, source: Tensor, full_scale_bits: int, target: Tensor, signed_peak: int) -> None:
        builder = self.builder
        typed(target, np.int16, self.rows * (self.bands + 1))
        points = builder.temporary(np.int32, (self.rows, 2 * self.count))
        notes = builder.temporary(np.int32, (self.rows, spectrum.NOTES))
        bins = builder.temporary(np.int32, (self.rows, self.bins))
        cost = _COST_PER_POINT * self.rows * self.count

        arguments: dict[str, Argument] = {
            "source": builder.read(source),
            "window": builder.table(np.rint(self.window / self.area * 2**_SUM_BITS).astype(np.int32)),
            "places": builder.table(self._places()),
            "points": builder.rewrite(points),
            "notes": builder.write(notes),
        }
        arguments |= {"samples": self.samples, "elements": 2 * self.count, "signed_peak": signed_peak}
        builder.emit(spectrum.taper, arguments, rows=self.rows, cost=cost)
        self._merge(points, cost)

        arguments = {"points": builder.read(points), "target": builder.write(bins), "count": self.count}
        arguments["twiddles"] = self._twiddles(1 if self.length % 2 else self.count // 2 + 1, self.length)
        kernel = spectrum.bins_of_samples if self.length % 2 else spectrum.bins_of_pairs
        builder.emit(kernel, arguments | {"bins": self.bins, "power": self.power}, rows=self.rows, cost=cost)

        # The window was scaled to an area of 2**_SUM_BITS in 2**31, and the bins come out doubled.
        lost_bits = math.log2(self.area) + 31 - _SUM_BITS - 1 - full_scale_bits
        offset = lost_bits * self.power / spectrum.POWER_STEPS + math.log2(self.weights.max())
        weights = np.log2(np.maximum(self.weights / self.weights.max(), 2**-32)) * (levels.ONE >> spectrum.WEIGHT_SHIFT)
        arguments = {"source": builder.read(bins), "notes": builder.read(notes), "target": builder.write(target)}
        arguments["spans"] = builder.table(np.array(self.spans, np.uint16))
        arguments["weights"] = builder.table(np.rint(weights).astype(np.int16))
        arguments |= {"bins": self.bins, "bands": self.bands, "power": self.power, "offset": round(offset * levels.ONE)}
        builder.emit(spectrum.sum_bands, arguments, rows=self.rows, cost=cost)

    def _places(self) -> Array:
        """The points go in digit-reversed order. At an even length each holds two samples."""
        order = np.arange(self.count).reshape(radices(self.count)).transpose().ravel()
        starts = 2 * np.argsort(order)
        places = starts if self.length % 2 else np.add.outer(starts, [0, 1]).ravel()
        return np.asarray(places[: self.samples], np.uint16)

    def _merge(self, points: Tensor, cost: int) -> None:
        span = 1
        for radix in radices(self.count):
            twiddles = self._twiddles((radix - 1) * span + 1, radix * span)
            arguments: dict[str, Argument] = {
                "points": self.builder.rewrite(points),
                "twiddles": twiddles,
                "span": span,
            }
            if radix % 2:
                arguments |= {
                    "legs": self.builder.rewrite(self.builder.temporary(np.int32, (2 * radix,))),
                    "radix": radix,
                }
            kernel = {2: spectrum.merge_two, 4: spectrum.merge_four}.get(radix, spectrum.merge_odd)
            groups = self.rows * self.count // (span * radix)
            self.builder.emit(kernel, arguments, rows=groups, channels=span, cost=cost * radix // 8)
            span *= radix

    def _twiddles(self, count: int, steps_to_a_turn: int) -> View:
        angles = -2 * np.pi * np.arange(count) / steps_to_a_turn
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=1) * 2**spectrum.HALF_BITS
        high = np.rint(circle)
        low = np.rint((circle - high) * 2**spectrum.HALF_BITS)
        return self.builder.table(np.stack([high, low], axis=2).astype(np.int16))
