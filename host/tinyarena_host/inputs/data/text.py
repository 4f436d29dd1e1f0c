"""Decodes text files as editors, spreadsheets and serial terminals save them."""

from __future__ import annotations

import codecs
import re

from ...files import PathLike, read_file
from ...graph.errors import TinyArenaError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")  # in the capture of a terminal
_CONTROL = re.compile("[\0-\x08\x0e-\x1f]")


def read_text(path: PathLike, what: str) -> str:
    """The file's text, with no byte-order mark and with every line ended by a line feed alone."""
    data = read_file(path, what)
    text = _COLOUR_CODE.sub("", _decode(data).rstrip("\x1a"))  # DOS ends a file with Ctrl-Z
    text = re.sub("\r+\n|\r", "\n", text.replace("\ufeff", ""))
    if control := _CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise TinyArenaError(
            f"the {what} file {path} is not text: line {line} has the control character {ord(control[0])}. "
            "Save it as plain text or CSV, in UTF-8."
        )
    return text


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, "replace")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")  # what Excel and Notepad write on Western systems
