"""What a library computes from a clip, in a form that is the same for all of them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...graph import Array
from .arguments import Refused, require


@dataclass(frozen=True)
class Samples:
    """The clip itself, as -1 to 1 times `gain`."""

    gain: float = 1
    peak: str | None = None  # "signed" or "absolute", if it is divided by that peak
    is_rectified: bool = False


@dataclass(frozen=True, eq=False)
class Recipe:
    """The fields are in the order in which they apply. The last step is `factor * value + bias`."""

    peak: str | None
    window: Array  # as long as a frame
    hop: int
    fft_length: int
    zeros: int = 0  # before and after the clip
    margin: int = 0  # outside those, for centred frames
    margin_mode: str = "constant"  # as numpy.pad names it
    pads_end: bool = False
    power: float | None = None  # of the magnitudes; None while the spectrum is complex
    bank: Array | None = None  # bands by bins
    floor: float = 0
    addend: float = 0
    is_logarithm: bool = False  # to base 2
    range: float | None = None  # how far a logarithm may lie below the clip's highest
    is_relative: bool = False  # the highest is subtracted
    matrix: Array | None = None  # features by bands
    factor: float = 1
    bias: Array = field(default_factory=lambda: np.zeros(1))  # one, or one for each feature
    rate: int | None = None
    features_first: bool = False  # the library's array is features by frames

    @property
    def bands(self) -> int:
        return self.fft_length // 2 + 1 if self.bank is None else len(self.bank)

    @property
    def features(self) -> int:
        return self.bands if self.matrix is None else len(self.matrix)

    @property
    def depends_on_window(self) -> bool:
        return bool(self.peak or self.is_relative or self.range is not None)

    @property
    def head_start(self) -> int:
        """The zeros before a stream that put its frames where a clip's are."""
        lead = self.zeros + self.margin
        return lead - max((lead - len(self.window)) // self.hop + 1, 0) * self.hop

    def shortest(self, frames: int) -> int:
        """The samples of the shortest clip in which the library finds so many frames."""
        extra = 2 * (self.zeros + self.margin) + (len(self.window) - 1) * self.pads_end
        return (frames - 1) * self.hop + len(self.window) - extra

    def padded(self, pcm: Array, least_frames: int) -> Array:
        """The clip as the library frames it, after silence has made it long enough."""
        missing = max(self.shortest(least_frames) - len(pcm), 0)
        mode: Any = self.margin_mode
        framed = np.pad(np.pad(pcm, (self.zeros, self.zeros + missing)), self.margin, mode)
        return np.pad(framed, (0, (len(self.window) - 1) * self.pads_end))

    def real(self) -> Recipe:
        require(self.power is not None, "the spectrum is still complex", "Put it in tf.abs()")
        return self

    def _plain(self, what: str) -> Recipe:
        is_plain = not (self.real().is_logarithm or self.floor or self.bias.any()) and self.factor > 0
        require(is_plain, f"{what} must come before any logarithm, limit or sum")
        return self

    def raised(self, exponent: float) -> Recipe:
        require(self._plain("a power").bank is None, "a power must come before the mel bands")
        power = (self.power or 0) * exponent
        require(0 < power <= 2 and power * 128 % 1 == 0, f"power={power:g} is not supported", "Give 0.5, 1, 1.5 or 2")
        return replace(self, power=power, factor=self.factor**exponent)

    def filtered(self, bank: Array, rate: int) -> Recipe:
        require(self._plain("mel bands").bank is None, "the spectrum has mel bands already")
        if bank.shape[1] != self.bands:
            raise Refused(f"the mel bands are for {bank.shape[1]} bins", f"Give num_spectrogram_bins={self.bands}")
        require(bank.any(), "no mel band holds a bin of the spectrum", "Check the frequencies")
        return replace(self, bank=bank, rate=rate)

    def scaled(self, factor: float, bias: float = 0) -> Recipe:
        return replace(self.real(), factor=self.factor * factor, bias=self.bias * factor + bias)

    def at_least(self, floor: float) -> Recipe:
        require(not self.real().is_logarithm and self.factor > 0, "a lower limit must come before the logarithm")
        return replace(self, floor=max(self.floor, (floor - self.bias[0]) / self.factor))

    def logarithm(self, base: float = math.e) -> Recipe:
        is_positive = not self.real().is_logarithm and self.factor > 0 and self.bias[0] >= 0
        require(is_positive, "it would take the logarithm of numbers that may be negative")
        addend, bias = self.bias[0] / self.factor, np.array([math.log(self.factor, base)])
        return replace(self, is_logarithm=True, addend=addend, factor=math.log(2, base), bias=bias)

    def decibels(self, per_decade: float, floor: float, reference: float | None, top_db: float | None) -> Recipe:
        """A reference of None is the clip's highest value."""
        found = self.at_least(floor).logarithm(10).scaled(per_decade)
        found = replace(found, range=None if top_db is None else top_db / found.factor)
        if reference is None:
            return replace(found, is_relative=True, bias=np.zeros(1))
        return found.scaled(1, -per_decade * math.log10(max(floor, abs(reference))))

    def transformed(self, matrix: Array) -> Recipe:
        require(self.is_logarithm and self.matrix is None, "cepstral coefficients need the bands' logarithms")
        return replace(self, matrix=matrix, bias=matrix.sum(axis=1) * self.bias)

    def picked(self, features: slice) -> Recipe:
        if self.matrix is None or not len(self.matrix[features]):
            raise Refused("a slice may only pick some of the cepstral coefficients")
        return replace(self, matrix=self.matrix[features], bias=self.bias[features])
