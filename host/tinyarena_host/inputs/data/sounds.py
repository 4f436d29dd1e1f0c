"""Reads a sound as a microphone would give it."""

from __future__ import annotations

import io
import struct

import numpy as np
import soundfile
import soxr

from ...graph import Array
from ...graph.errors import TinyArenaError
from .sources import NoSamples, Source, read_source

_FULL_SCALE = 32768
_LOUDEST = 16  # float files may overshoot full scale a little; far beyond it, they were never scaled
_LOWEST_RATE = 100
_CHUNKED = {b"RIFF": "<4sI", b"RIFX": ">4sI", b"FORM": ">4sI"}
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe give about 2 or 4 GB


def read_sound(path: Source, sample_rate: int, notes: list[str] | None = None) -> Array:
    """Mono int16 at `sample_rate`."""
    data = read_source(path, "sound")
    try:
        channels, rate = soundfile.read(io.BytesIO(data), dtype="float64", always_2d=True)
    except (soundfile.SoundFileError, ValueError, MemoryError):
        raise TinyArenaError(f"{path} is damaged, or in an unknown sound format. Save it as a WAV file.") from None
    if channels.size == 0:
        raise NoSamples(f"{path} holds no sound", "Record or copy it again.")
    if notes is not None and (share := _share_present(data)) < 1:
        seconds = len(channels) / rate
        notes.append(
            f"{path} is cut short: it has {seconds:.3g} s of the {seconds / share:.3g} s that its header gives."
        )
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


def _share_present(data: bytes) -> float:
    """Of the sound that a WAV or AIFF file's header promises. The library reads what is there, and says nothing."""
    form = _CHUNKED.get(data[:4])
    at = 12
    while form and at + 8 < len(data):
        name, size = struct.unpack_from(form, data, at)
        at += 8
        if name in (b"data", b"SSND"):
            return (len(data) - at) / size if 0 < size < _UNKNOWN_SIZE else 1
        at += size + size % 2
    return 1
