"""torchaudio's transforms, as of version 2. Each gives a function, which the call may apply or leave as it is."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from . import parts
from .arguments import Name, Refused, choice, imitates, real, require, switch, whole
from .recipe import Recipe

Transform = Callable[[Any], Recipe]

_HANN = Name("torch.hann_window")
_WINDOWS = {Name(f"torch.{name}_window"): shape for name, shape in parts.WINDOWS.items()}
_PAD_MODES = {"reflect": "reflect", "constant": "constant", "replicate": "edge"}
_LEAST = 1e-10
_LOG_ADDEND = 1e-6


@imitates("torchaudio.Spectrogram")
def spectrogram(
    n_fft: Any = 400,
    win_length: Any = None,
    hop_length: Any = None,
    pad: Any = 0,
    window_fn: Any = _HANN,
    power: Any = 2.0,
    normalized: Any = False,
    wkwargs: Any = None,
    center: Any = True,
    pad_mode: Any = "reflect",
    onesided: Any = True,
) -> Transform:
    length = parts.transform_length("n_fft", n_fft)
    width = length if win_length is None else whole("win_length", win_length, 4, length)
    hop = width // 2 if hop_length is None else whole("hop_length", hop_length, 1, parts.MOST_HOP)
    is_known = wkwargs in (None, {}, {"periodic": True}, {"periodic": False})
    require(is_known, "that value of wkwargs is not supported", "Give only its key 'periodic'")
    window = parts.taper(choice("window_fn", window_fn, _WINDOWS), width, wkwargs != {"periodic": False}, length)
    energy = float((window**2).sum())
    window /= math.sqrt(
        choice("normalized", normalized, {False: 1, True: energy, "window": energy, "frame_length": length})
    )
    choice("onesided", onesided, {True: None})
    framing = {
        "zeros": whole("pad", pad, 0, parts.MOST_HOP),
        "margin": length // 2 * switch("center", center),
        "margin_mode": choice("pad_mode", pad_mode, _PAD_MODES),
        "features_first": True,
    }
    exponent = real("power", power, 0.25, 2)
    return lambda y: parts.magnitudes(parts.spectrum(y, window, hop, length, **framing)).raised(exponent)


@imitates("torchaudio.MelSpectrogram")
def mel_spectrogram(
    sample_rate: Any = 16000,
    n_fft: Any = 400,
    win_length: Any = None,
    hop_length: Any = None,
    f_min: Any = 0,
    f_max: Any = None,
    pad: Any = 0,
    n_mels: Any = 128,
    window_fn: Any = _HANN,
    power: Any = 2.0,
    normalized: Any = False,
    wkwargs: Any = None,
    center: Any = True,
    pad_mode: Any = "reflect",
    onesided: Any = None,
    norm: Any = None,
    mel_scale: Any = "htk",
) -> Transform:
    choice("onesided", onesided, dict.fromkeys((None, True, False)))  # the library ignores it
    powers = spectrogram(n_fft, win_length, hop_length, pad, window_fn, power, normalized, wkwargs, center, pad_mode)
    rate, length = parts.sample_rate("sample_rate", sample_rate), parts.transform_length("n_fft", n_fft)
    bank = parts.mel_bank(
        np.linspace(0, rate // 2, length // 2 + 1),
        parts.band_edges(("f_min", "f_max"), f_min, rate // 2 if f_max is None else f_max, 1e6),
        whole("n_mels", n_mels, 1, parts.MOST_BANDS),
        choice("mel_scale", mel_scale, {"htk": True, "slaney": False}),
        choice("norm", norm, {None: False, "slaney": True}),
    )
    return lambda y: powers(y).filtered(bank, rate)


@imitates("torchaudio.AmplitudeToDB")
def amplitude_to_db(stype: Any = "power", top_db: Any = None) -> Transform:
    per_decade = choice("stype", stype, {"power": 10, "magnitude": 20, "amplitude": 20})
    top_db = None if top_db is None else real("top_db", top_db, 0, 1000)
    return lambda source: parts.features(source).decibels(per_decade, _LEAST, 1, top_db)


@imitates("torchaudio.MFCC")
def mfcc(
    sample_rate: Any = 16000,
    n_mfcc: Any = 40,
    dct_type: Any = 2,
    norm: Any = "ortho",
    log_mels: Any = False,
    melkwargs: Any = None,
) -> Transform:
    require(isinstance(melkwargs, dict | None), "melkwargs is no dictionary", 'Write it as in {"n_fft": 400}')
    known = mel_spectrogram.__annotations__.keys() - {"sample_rate", "return"}
    if unknown := [name for name in melkwargs or {} if name not in known]:
        raise Refused(f"the keyword {unknown[0]} in melkwargs is not supported", "Leave it out")
    choice("dct_type", dct_type, {2: None})
    mel_bands = mel_spectrogram(sample_rate, **melkwargs or {})

    def transform(y: Any) -> Recipe:
        mels = mel_bands(y)
        mels = (
            mels.scaled(1, _LOG_ADDEND).logarithm()
            if switch("log_mels", log_mels)
            else amplitude_to_db(top_db=80)(mels)
        )
        is_orthonormal = choice("norm", norm, {"ortho": True, None: False})
        return mels.transformed(parts.cosines(whole("n_mfcc", n_mfcc, 1, mels.bands), mels.bands, is_orthonormal))

    return transform


@imitates("torch.Sequential")
def sequential(*transforms: Any) -> Transform:
    require(all(map(callable, transforms)), "it must be given torchaudio's transforms")
    return lambda y: parts.features(functools.reduce(lambda value, transform: transform(value), transforms, y))
