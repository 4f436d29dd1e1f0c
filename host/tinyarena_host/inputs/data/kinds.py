"""Tells which reader a file needs."""

from __future__ import annotations

import re

from ...graph.errors import TinyArenaError
from .sources import Source, first_bytes

_SUFFIXES = {
    "numpy": ".npy .npz",
    "raw": ".bin",
    "proto": ".pb",
    "table": ".csv .tsv .txt .log .dat .json .jsonl .ndjson",
    "image": ".png .jpg .jpeg .jfif .bmp .gif .tif .tiff .webp .pgm .ppm .pbm .pnm .avif .heic",
    "sound": ".wav .wave .flac .ogg .mp3 .aif .aiff .m4a",
}
KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_REFUSALS = {
    ".xlsx .xls .xlsm .ods .numbers": "is a spreadsheet. Save its sheet as CSV.",
    ".cbor": "is CBOR, which tinyarena does not read. Export or convert it to JSON or CSV.",
    ".tar .gz .tgz .xz .bz2 .7z .rar": "is an archive, but no zip. Unpack it, and pass what is inside.",
}
_SIGNATURES = {
    "numpy": rb"\x93NUMPY|PK\x03\x04",
    "sound": rb"RIFF....WAVE|fLaC|OggS",
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8|BM....\0\0\0\0|RIFF....WEBP",
}


def kind_of(source: Source) -> str:
    """By content where the format has a signature. Raw bytes may start with anything, so their name decides."""
    suffix = source.suffix.lower()
    for suffixes, refusal in _REFUSALS.items():
        if suffix in suffixes.split():
            raise TinyArenaError(f"{source} {refusal}")
    if KINDS.get(suffix) not in ("raw", "proto"):
        start = first_bytes(source, 12)
        for kind, signature in _SIGNATURES.items():
            if re.match(signature, start, re.DOTALL):
                return kind
    return KINDS.get(suffix, "table")
