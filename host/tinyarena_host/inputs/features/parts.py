"""The windows, mel bands and cosine transform that the libraries share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...graph import Array
from ...ops.signal_bands import LARGEST_FACTOR, LONGEST, radices
from .arguments import Refused, real, require, whole
from .recipe import Recipe, Samples

MOST_BANDS = 512
MOST_HOP = 1_000_000

Shape = Callable[[int], Array]
WINDOWS: dict[str, Shape] = {
    "hann": np.hanning,
    "hamming": np.hamming,
    "blackman": np.blackman,
    "bartlett": np.bartlett,
}

# Slaney's scale is linear up to 1 kHz, where it has 15 mels, and then has 27 more for each factor of 6.4.
_SLANEY_KNEE = 15
_SLANEY_STEP = np.log(6.4) / 27


def sample_rate(name: str, value: Any) -> int:
    return whole(name, value, 100, 192_000)


def transform_length(name: str, value: Any) -> int:
    length = whole(name, value, 4, LONGEST)
    remedy = f"Give a length with no prime factor above {LARGEST_FACTOR}"
    require(max(radices(length)) <= LARGEST_FACTOR, f"{name}={length} would be too slow", remedy)
    return length


def band_edges(names: tuple[str, str], low: Any, high: Any, most: float) -> tuple[float, float]:
    high = real(names[1], high, 1, most)
    return real(names[0], low, 0, high - 0.5), high


def taper(shape: Shape, length: int, periodic: bool = True, within: int = 0) -> Array:
    """In the middle of `within` samples, if that is more."""
    spare = max(within - length, 0)
    return np.pad(shape(length + periodic)[:length], (spare // 2, spare - spare // 2))


def spectrum(samples: Any, window: Array, hop: int, fft_length: int, **framing: Any) -> Recipe:
    if not isinstance(samples, Samples) or samples.is_rectified:
        raise Refused("it must be given the samples, or nothing in their place")
    return Recipe(samples.peak, window, hop, fft_length, factor=samples.gain, **framing)


def magnitudes(recipe: Recipe) -> Recipe:
    require(recipe.power is None, "only a complex spectrum needs its absolute value")
    return replace(recipe, power=1, factor=abs(recipe.factor))


def features(value: Any) -> Recipe:
    if not isinstance(value, Recipe):
        raise Refused("it must be given a spectrogram", "Put the call that makes one inside it")
    return value


def htk_mels(hertz: Any) -> Array:
    return np.asarray(np.log1p(np.divide(hertz, 700)))


def triangles(places: Array, corners: Array) -> Array:
    """Bands by bins. Each band rises from one corner to the next, and falls to the one after."""
    rising = (places - corners[:-2, None]) / np.diff(corners)[:-1, None]
    falling = (corners[2:, None] - places) / np.diff(corners)[1:, None]
    return np.asarray(np.maximum(np.minimum(rising, falling), 0))


def mel_bank(hertz: Array, edges: tuple[float, float], bands: int, is_htk: bool, has_equal_areas: bool) -> Array:
    """As librosa and torchaudio have it: the corners are evenly spaced in mels, and the slopes straight in hertz."""
    if is_htk:
        corners = 700 * np.expm1(np.linspace(htk_mels(edges[0]), htk_mels(edges[1]), bands + 2))
    else:
        low, high = (
            x * _SLANEY_KNEE / 1000 if x < 1000 else _SLANEY_KNEE + np.log(x / 1000) / _SLANEY_STEP for x in edges
        )
        mels = np.linspace(low, high, bands + 2)
        corners = 1000 * np.where(
            mels < _SLANEY_KNEE, mels / _SLANEY_KNEE, np.exp((mels - _SLANEY_KNEE) * _SLANEY_STEP)
        )
    bank = triangles(hertz, corners)
    return np.asarray(bank * (2 / (corners[2:] - corners[:-2]))[:, None]) if has_equal_areas else bank


def cosines(count: int, bands: int, is_orthonormal: bool = False) -> Array:
    """The first rows of the DCT of type 2, scaled as SciPy scales them."""
    rows = np.arange(count)[:, None]
    matrix = 2 * np.cos(np.pi / bands * rows * (np.arange(bands) + 0.5))
    return np.asarray(matrix / np.sqrt(np.where(rows, 2, 4) * bands) if is_orthonormal else matrix)
