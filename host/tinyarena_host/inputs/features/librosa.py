"""librosa's functions, as of version 0.11."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from . import parts
from .arguments import FLOAT32, Name, Refused, choice, float_type, imitates, real, require, switch, whole
from .recipe import Recipe, Samples

_WINDOWS: dict[str, parts.Shape] = {**parts.WINDOWS, "boxcar": np.ones, "ones": np.ones}
_PAD_MODES = {name: name for name in ("constant", "reflect", "edge", "symmetric")}
_CLIP = Samples()


@imitates("librosa.stft")
def stft(
    y: Any = _CLIP,
    *,
    n_fft: Any = 2048,
    hop_length: Any = None,
    win_length: Any = None,
    window: Any = "hann",
    center: Any = True,
    pad_mode: Any = "constant",
) -> Recipe:
    length = parts.transform_length("n_fft", n_fft)
    width = length if win_length is None else whole("win_length", win_length, 4, length)
    return parts.spectrum(
        y,
        parts.taper(choice("window", window, _WINDOWS), width, within=length),
        width // 4 if hop_length is None else whole("hop_length", hop_length, 1, parts.MOST_HOP),
        length,
        margin=length // 2 * switch("center", center),
        margin_mode=choice("pad_mode", pad_mode, _PAD_MODES),
        features_first=True,
    )


@imitates("librosa.melspectrogram")
def melspectrogram(
    y: Any = _CLIP,
    *,
    sr: Any = 22050,
    n_fft: Any = 2048,
    hop_length: Any = 512,
    win_length: Any = None,
    window: Any = "hann",
    center: Any = True,
    pad_mode: Any = "constant",
    power: Any = 2.0,
    n_mels: Any = 128,
    fmin: Any = 0,
    fmax: Any = None,
    htk: Any = False,
    norm: Any = "slaney",
    dtype: Any = FLOAT32,
) -> Recipe:
    float_type("dtype", dtype)
    recipe = stft(
        y, n_fft=n_fft, hop_length=hop_length, win_length=win_length, window=window, center=center, pad_mode=pad_mode
    )
    rate, length = parts.sample_rate("sr", sr), recipe.fft_length
    edges = parts.band_edges(("fmin", "fmax"), fmin, rate / 2 if fmax is None else fmax, 1e6)
    order = choice("norm", norm, {"slaney": None, None: None, 1: 1, 2: 2})
    bands = whole("n_mels", n_mels, 1, parts.MOST_BANDS)
    bank = parts.mel_bank(np.fft.rfftfreq(length, 1 / rate), edges, bands, switch("htk", htk), norm == "slaney")
    if order:
        bank /= np.maximum(np.linalg.norm(bank, order, axis=1, keepdims=True), 1e-30)
    return parts.magnitudes(recipe).raised(real("power", power, 0.25, 2)).filtered(bank, rate)


@imitates("librosa.power_to_db")
def power_to_db(S: Any = None, *, ref: Any = 1.0, amin: Any = 1e-10, top_db: Any = 80.0) -> Recipe:
    return _decibels(S, 10, ref, amin, top_db)


@imitates("librosa.amplitude_to_db")
def amplitude_to_db(S: Any = None, *, ref: Any = 1.0, amin: Any = 1e-5, top_db: Any = 80.0) -> Recipe:
    return _decibels(S, 20, ref, amin, top_db)


def _decibels(source: Any, per_decade: int, ref: Any, amin: Any, top_db: Any) -> Recipe:
    if isinstance(ref, Name):
        ref = choice("ref", ref, {Name("np.max"): None, Name("np.amax"): None})
    else:
        ref = real("ref", ref, 0, 1e30)
    top_db = None if top_db is None else real("top_db", top_db, 0, 1000)
    return parts.features(source).decibels(per_decade, real("amin", amin, 1e-30, 1e30), ref, top_db)


@imitates("librosa.mfcc")
def mfcc(
    y: Any = _CLIP,
    *,
    sr: Any = 22050,
    S: Any = None,
    n_mfcc: Any = 20,
    dct_type: Any = 2,
    norm: Any = "ortho",
    lifter: Any = 0,
    mel_norm: Any = "slaney",
    **keywords: Any,
) -> Recipe:
    if unknown := [name for name in keywords if S is not None or name not in (melspectrogram.__kwdefaults__ or {})]:
        raise Refused(f"the keyword {unknown[0]} is not supported", "Leave it out, if that changes no feature")
    source = parts.features(power_to_db(melspectrogram(y, sr=sr, norm=mel_norm, **keywords)) if S is None else S)
    choice("dct_type", dct_type, {2: None})
    count = min(whole("n_mfcc", n_mfcc, 1, parts.MOST_BANDS), source.bands)
    matrix = parts.cosines(count, source.bands, choice("norm", norm, {"ortho": True, None: False}))
    if real("lifter", lifter, 0, 1000):
        matrix *= 1 + lifter / 2 * np.sin(np.pi * np.arange(1, count + 1)[:, None] / lifter)
    return source.transformed(matrix)


@imitates("librosa.normalize")
def normalize(S: Any = _CLIP) -> Samples:
    require(isinstance(S, Samples), "only the samples can be normalised", "For the features, use --mean and --std")
    return replace(S, gain=1, peak="absolute")  # type: ignore[no-any-return]
