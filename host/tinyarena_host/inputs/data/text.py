"""Decodes text files as editors, spreadsheets and serial terminals save them."""

from __future__ import annotations

import codecs
import math
import re
import unicodedata

from charset_normalizer import CharsetMatch, from_bytes

from ...graph.errors import TinyArenaError
from .sources import Source, read_source

MOST_JSON_BYTES = 32 << 20
_UNICODE = ["ascii", "utf_8", "utf_16", "utf_32"]
# Among more of them, a header or a few labels are too little text to choose by.
_CODE_PAGES = {"cp1252": "Windows-1252 (Western)", "cp1251": "Windows-1251 (Cyrillic)"}
_GARBLED = re.compile("[À-ÿ]{3}")  # another alphabet, read as Western
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # in the capture of a terminal
_CONTROL = re.compile("[\0-\x08\x0e-\x1f]")
_REMEDY = "Save it as plain text or CSV, in UTF-8."


def read_text(path: Source, what: str, notes: list[str], most_bytes: int | None = None) -> str:
    """The file's text, with no byte-order mark and with every line ended by a line feed alone."""
    data = read_source(path, what, most_bytes).removeprefix(codecs.BOM_UTF8)
    readings = from_bytes(data, cp_isolation=[*_UNICODE, *_CODE_PAGES], threshold=math.inf, language_threshold=math.inf)
    reading = max(readings, key=_preference, default=None)
    if reading is None:
        raise TinyArenaError(f"the {what} file {path} is not text in any encoding that tinyarena reads. {_REMEDY}")
    text = _COLOUR_CODE.sub("", str(reading).rstrip("\x1a"))  # DOS ends a file with Ctrl-Z
    text = re.sub("\r+\n|\r", "\n", text.replace("\ufeff", ""))
    text = unicodedata.normalize("NFC", text)  # macOS stores accents apart
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise TinyArenaError(
            f"the {what} file {path} is not text: line {line} has the control character {ord(control[0])}. {_REMEDY}"
        )
    if reading.encoding not in _UNICODE:
        guess = next(name for page, name in _CODE_PAGES.items() if page in reading.could_be_from_charset)
        notes.append(f"{path} is not UTF-8, and was read as {guess}. If that is wrong, save it as UTF-8.")
    return text


def _preference(reading: CharsetMatch) -> tuple[bool, bool, bool]:
    """The library's scores are made for prose: they take "café" for Cyrillic, and even UTF-8's "→"."""
    return reading.encoding in _UNICODE, not _GARBLED.search(str(reading)), reading.encoding == "cp1252"
