"""TensorFlow's two ways to features: the functions of `tf.signal`, and the operators AudioSpectrogram and Mfcc."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...graph import Array
from ...ops.signal_bands import LONGEST
from . import parts
from .arguments import FLOAT32, Name, Refused, choice, float_type, imitates, require, switch, whole
from .recipe import Recipe, Samples

_HANN = Name("tf.hann_window")
_WINDOWS: dict[Name | None, parts.Shape] = {_HANN: np.hanning, Name("tf.hamming_window"): np.hamming, None: np.ones}
_MFCC_FLOOR = 1e-12
_CLIP = Samples()


@dataclass(frozen=True, eq=False)
class Bank:
    weights: Array  # bands by bins
    rate: int


def _next_power_of_two(size: int) -> int:
    return 1 << (size - 1).bit_length()


@imitates("tf.stft")
def stft(
    signals: Any = _CLIP,
    frame_length: Any = None,
    frame_step: Any = None,
    fft_length: Any = None,
    window_fn: Any = _HANN,
    pad_end: Any = False,
) -> Recipe:
    length = None if fft_length is None else parts.transform_length("fft_length", fft_length)
    width = whole("frame_length", frame_length, 4, length or LONGEST)
    window = parts.taper(choice("window_fn", window_fn, _WINDOWS), width, periodic=width % 2 == 0)
    hop = whole("frame_step", frame_step, 1, parts.MOST_HOP)
    return parts.spectrum(
        signals, window, hop, length or _next_power_of_two(width), pads_end=switch("pad_end", pad_end)
    )


@imitates("tf.linear_to_mel_weight_matrix")
def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: Any = 125.0,
    upper_edge_hertz: Any = 3800.0,
    dtype: Any = FLOAT32,
) -> Bank:
    float_type("dtype", dtype)
    rate = parts.sample_rate("sample_rate", sample_rate)
    edges = parts.band_edges(("lower_edge_hertz", "upper_edge_hertz"), lower_edge_hertz, upper_edge_hertz, rate / 2)
    bins = whole("num_spectrogram_bins", num_spectrogram_bins, 3, LONGEST // 2 + 1)
    return Bank(_bank(bins, rate, edges, whole("num_mel_bins", num_mel_bins, 1, parts.MOST_BANDS)), rate)


def _bank(bins: int, rate: int, edges: tuple[float, float], bands: int) -> Array:
    """The slopes are straight in mels."""
    corners = np.linspace(parts.htk_mels(edges[0]), parts.htk_mels(edges[1]), bands + 2)
    return parts.triangles(parts.htk_mels(np.linspace(0, rate / 2, bins)), corners)


@imitates("tf.tensordot", "tf.matmul")
def tensordot(a: Any = None, b: Any = None, axes: Any = 1) -> Recipe:
    choice("axes", axes, {1: None})
    if not isinstance(b, Bank):
        raise Refused("a spectrogram can only be multiplied by tf.signal.linear_to_mel_weight_matrix(...)")
    return parts.features(a).filtered(b.weights, b.rate)


@imitates("tf.mfccs_from_log_mel_spectrograms")
def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any = None) -> Recipe:
    source = parts.features(log_mel_spectrograms)
    require(source.bands <= parts.MOST_BANDS, f"it takes at most {parts.MOST_BANDS} bands", "Give it mel bands")
    return source.transformed(parts.cosines(source.bands, source.bands) / math.sqrt(2 * source.bands))


@imitates("tf.AudioSpectrogram", "tf.audio_spectrogram")
def audio_spectrogram(
    input: Any = _CLIP, window_size: Any = None, stride: Any = None, magnitude_squared: Any = False
) -> Recipe:
    width = whole("window_size", window_size, 4, LONGEST)
    hop = whole("stride", stride, 1, parts.MOST_HOP)
    recipe = parts.spectrum(input, parts.taper(np.hanning, width), hop, _next_power_of_two(width))
    return parts.magnitudes(recipe).raised(2 if switch("magnitude_squared", magnitude_squared) else 1)


@imitates("tf.Mfcc", "tf.mfcc")
def mfcc(
    spectrogram: Any = None,
    sample_rate: Any = None,
    upper_frequency_limit: Any = 4000,
    lower_frequency_limit: Any = 20,
    filterbank_channel_count: Any = 40,
    dct_coefficient_count: Any = 13,
) -> Recipe:
    source, rate = parts.features(spectrogram).raised(0.5), parts.sample_rate("sample_rate", sample_rate)
    names = ("lower_frequency_limit", "upper_frequency_limit")
    edges = parts.band_edges(names, lower_frequency_limit, upper_frequency_limit, rate / 2)
    bands = whole("filterbank_channel_count", filterbank_channel_count, 1, parts.MOST_BANDS)
    bank = _bank(source.bands, rate, edges, bands)
    bank[:, : int(1.5 + edges[0] * source.fft_length / rate)] = 0  # as in HTK, the bin nearest to the edge is left out
    logarithms = source.filtered(bank, rate).at_least(_MFCC_FLOOR).logarithm()
    return mfccs_from_log_mel_spectrograms(logarithms).picked(
        slice(whole("dct_coefficient_count", dct_coefficient_count, 1, bands))
    )
