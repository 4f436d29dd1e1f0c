"""Reads a sound as a microphone would give it."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr

from ...files import read_file
from ...graph import Array
from ...graph.errors import TinyArenaError

_FULL_SCALE = 32768
_LOUDEST = 16  # float files may overshoot full scale a little; far beyond it, they were never scaled
_LOWEST_RATE = 100


def read_sound(path: Path, sample_rate: int) -> Array:
    """Mono int16 at `sample_rate`."""
    try:
        channels, rate = soundfile.read(io.BytesIO(read_file(path, "sound")), dtype="float64", always_2d=True)
    except (soundfile.SoundFileError, ValueError, MemoryError):
        raise TinyArenaError(f"{path} is damaged, or in an unknown sound format. Save it as a WAV file.") from None
    if channels.size == 0:
        raise TinyArenaError(f"{path} holds no sound. Record or copy it again.")
    if not np.abs(channels).max() <= _LOUDEST:
        raise TinyArenaError(f"{path} has float samples far beyond -1 to 1. Scale them, or save it as 16-bit PCM.")
    if rate < _LOWEST_RATE and rate != sample_rate:
        raise TinyArenaError(f"{path} claims a rate of {rate} Hz. Save it again, at {sample_rate} Hz.")
    # One microphone on a stereo bus leaves the other channel at zero, which must not halve the level.
    is_live = channels.any(axis=0)
    sound = channels[:, is_live].mean(axis=1) if is_live.any() else channels[:, 0]
    if rate != sample_rate:
        sound = soxr.resample(sound, rate, sample_rate)
    return np.asarray(np.clip(np.rint(sound * _FULL_SCALE), -_FULL_SCALE, _FULL_SCALE - 1), np.int16)
