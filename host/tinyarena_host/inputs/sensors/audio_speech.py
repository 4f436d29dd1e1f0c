"""The built-in speech front end: 40 noise-reduced, gain-controlled log-mel features for each 30 ms of audio.

It gives the same bytes as TFLM's `audio_preprocessor_int8`, on which micro_speech and microWakeWord models rely.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...graph import Array, Graph, Operator, Quantisation, Shape, Tensor
from ...graph.errors import TinyArenaError

_WINDOW_MS = 30
_BANDS = 40
_LOWEST_HZ = 125
_HIGHEST_HZ = 7500
_SAMPLE_RATES = range(16_000, 48_001)
_WEIGHT_BITS = 12  # of the window and of the bands' slopes

_NOISE_RATES = {"": 0.025, "alternate_": 0.06}  # how fast the noise estimate follows even bands, and odd ones
_SIGNAL_FLOOR = 0.05
_RATE_BITS = 14
_NOISE_BITS = 10

_GAIN_STRENGTH = 0.95
_GAIN_OFFSET = 80
_GAIN_BITS = 21
_RATIO_BITS = 12

# Models are trained on the logarithms divided by 25.6. The 256 steps of an int8 cover 0 to 26 of that.
_LOG_SCALE = 64
_LOG_PER_UNIT = 25.6
_LOG_RANGE = round(26 * _LOG_PER_UNIT)


class _Chain:
    def __init__(self) -> None:
        self.operators: list[Operator] = []

    def add(self, kind: str, inputs: list[Tensor], *results: tuple[Any, Shape], **options: Any) -> list[Tensor]:
        outputs = [
            Tensor(f"speech/{len(self.operators)}:{index}", np.dtype(dtype), shape)
            for index, (dtype, shape) in enumerate(results)
        ]
        self.operators.append(Operator(kind, list(inputs), outputs, options))
        return outputs


def speech_graph(sample_rate: int) -> Graph:
    if sample_rate not in _SAMPLE_RATES:
        raise TinyArenaError(
            f"--frontend speech takes audio of {_SAMPLE_RATES[0]} to {_SAMPLE_RATES[-1]} Hz, not {sample_rate}. "
            "Leave out --sample-rate, or give the feature model that yours was trained with as --frontend."
        )
    size = sample_rate * _WINDOW_MS // 1000
    length_bits = (size - 1).bit_length()
    audio = Tensor("audio", np.dtype(np.int16), (size,))
    chain = _Chain()
    bands = _band_amplitudes(chain, audio, 1 << length_bits, sample_rate)
    # The transform divides by its length, and the root of the bands' weights gives some of that back.
    logarithms = _clean_logarithms(chain, bands, lost_bits=length_bits - _WEIGHT_BITS // 2)
    return Graph([audio], [_as_int8(chain, logarithms)], chain.operators)


def _constant(name: str, values: Any, dtype: Any = np.int16) -> Tensor:
    data = np.array(values, dtype)
    return Tensor(f"speech/{name}", data.dtype, data.shape, data=data)


def _band_amplitudes(chain: _Chain, audio: Tensor, length: int, sample_rate: int) -> Tensor:
    samples, bins = (np.int16, audio.shape), length // 2 + 1
    hann = np.sin(np.pi * (np.arange(audio.size) + 0.5) / audio.size) ** 2
    window = _constant("window", np.round(hann * 2**_WEIGHT_BITS))
    (frame,) = chain.add("SignalWindow", [audio, window], samples, shift=_WEIGHT_BITS)
    frame, places = chain.add("SignalFftAutoScale", [frame], samples, (np.int32, ()))
    spectrum = chain.add("SignalRfft", [frame], (np.int16, (2 * bins,)), fft_length=length)
    energy = chain.add("SignalEnergy", spectrum, (np.uint32, (bins,)), start_index=0, end_index=bins)
    tables = _mel_tables(bins, sample_rate / length)
    sums = chain.add("SignalFilterBank", energy + tables, (np.uint64, (_BANDS,)), num_channels=_BANDS)
    return chain.add("SignalFilterBankSquareRoot", [*sums, places], (np.uint32, (_BANDS,)))[0]


def _mel(hertz: Any) -> Array:
    """Rounded to float32 at each step, since the last bit of some weights depends on it."""
    ratio = np.asarray(hertz, np.float32) / np.float32(700)
    return np.asarray(np.log1p(ratio.astype(np.float64)), np.float32) * np.float32(1127)


def _mel_tables(bins: int, bin_hertz: float) -> list[Tensor]:
    """Triangles, evenly spaced in mel. Between two neighbouring peaks, one falls as the next rises."""
    lowest, highest = _mel(_LOWEST_HZ), _mel(_HIGHEST_HZ)
    peaks = lowest + (highest - lowest) / np.float32(_BANDS + 1) * np.arange(_BANDS + 2, dtype=np.float32)
    mels = _mel(np.arange(bins) * bin_hertz)
    edges = np.searchsorted(mels, peaks, side="right")
    edges[0] = round(1 + _LOWEST_HZ / bin_hertz)
    widths = np.diff(edges)
    below, above = np.repeat(peaks[:-1], widths), np.repeat(peaks[1:], widths)
    falling = ((above - mels[edges[0] : edges[-1]]) / (above - below)).astype(np.float64)
    return [
        _constant("falling", falling * 2**_WEIGHT_BITS),
        _constant("rising", (1 - falling) * 2**_WEIGHT_BITS),
        _constant("first_bins", edges[:-1]),
        _constant("first_weights", edges[:-1] - edges[0]),
        _constant("widths", widths),
    ]


def _clean_logarithms(chain: _Chain, bands: Tensor, lost_bits: int) -> Tensor:
    amplitudes, one = (np.uint32, bands.shape), 1 << _RATE_BITS
    options = {"num_channels": _BANDS, "min_signal_remaining": int(_SIGNAL_FLOOR * one), "clamping": False}
    options |= {"smoothing_bits": _NOISE_BITS, "spectral_subtraction_bits": _RATE_BITS}
    for prefix, rate in _NOISE_RATES.items():
        options |= {f"{prefix}smoothing": int(rate * one), f"{prefix}one_minus_smoothing": one - int(rate * one)}
    signal_and_noise = chain.add("SignalFilterBankSpectralSubtraction", [bands], amplitudes, amplitudes, **options)
    curve = _constant("gain", _gain_curve(_NOISE_BITS - lost_bits))
    shift = _GAIN_BITS - lost_bits - _RATIO_BITS
    ratios = chain.add("SignalPCAN", [*signal_and_noise, curve], amplitudes, snr_shift=shift)
    options = {"input_correction_bits": lost_bits, "output_scale": _LOG_SCALE}
    return chain.add("SignalFilterBankLog", ratios, (np.int16, bands.shape), **options)[0]


def _gain_curve(noise_bits: int) -> list[int]:
    """For each octave of the noise estimate, the parabola through the gains at its start, middle and end."""

    def gain(noise: float) -> int:
        return math.floor((1 << _GAIN_BITS) * math.pow(noise / (1 << noise_bits) + _GAIN_OFFSET, -_GAIN_STRENGTH) + 0.5)

    curve = [gain(0), gain(1)]
    for octave in range(1, 32):
        start, middle, end = (gain(2**octave * factor) for factor in (1, 1.5, 2))
        slope = 4 * middle - 3 * start - end
        curve += [start, slope, end - start - slope, 0]
    return curve[:-1]


def _as_int8(chain: _Chain, logarithms: Tensor) -> Tensor:
    wide = (np.int32, logarithms.shape)
    values = chain.add("CAST", [logarithms], wide)
    for kind, operand in (("MUL", 256), ("ADD", _LOG_RANGE // 2), ("DIV", _LOG_RANGE), ("ADD", -128), ("MINIMUM", 127)):
        values = chain.add(kind, [*values, _constant(str(operand), operand, np.int32)], wide)
    (features,) = chain.add("CAST", values, (np.int8, logarithms.shape))
    features.name = "features"
    features.quantisation = Quantisation.per_tensor(_LOG_RANGE / _LOG_PER_UNIT / 256, -128)
    return features
