"""Models that are kept as arrays of bytes in C, C++ or Arduino source."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..graph.limits import Damaged

_COMMENT_OR_STRING = re.compile(rb'//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\\n]|\\.)*"?)', re.S)
_DIRECTIVE = re.compile(rb"^[ \t]*#[^\n]*", re.M)
_INITIALISER = re.compile(rb"\{([^{}]{16,})(\}?)")
_NAME = re.compile(rb"\b(\w+)(?:\s*\[[^\[;]*|[=\s{]*)$")
_BARE_LIST = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=0[xX][0-9a-fA-F]{2},)")
_NUMBERS = re.compile(rb"\{\s*(?:(?:0[xX][0-9a-fA-F]{1,2}|-?\d{1,3})[uU]?\s*,\s*){8}")
_MOST_DECLARATION_BYTES = 300
_LEAST_TEXT_BYTES = 200  # no model is shorter, and a table may have a million rows
_SPELLINGS = {
    f"{number}{suffix}".encode(): value % 256
    for value in range(-128, 256)
    for number in (value, *([f"0x{value:x}", f"0x{value:02x}"] if value >= 0 else []))
    for suffix in ("", "u")
}
_BYTES_AT_ONCE = 1 << 20


def as_source(data: bytes) -> bytes | None:
    """Without comments and directives, if the data is text that holds an array of numbers."""
    if data[:2] in (b"\xff\xfe", b"\xfe\xff"):  # as PowerShell saves the output of xxd
        data = data.decode("utf-16", errors="replace").encode()
    if bare := _BARE_LIST.match(data):  # as xxd writes what comes through a pipe, for an #include between braces
        data = b"{%b}" % data[bare.end() :]
    if b"\0" in data[:4096] or b"{" not in data:
        return None
    source = _DIRECTIVE.sub(b"", _COMMENT_OR_STRING.sub(lambda match: match[1] or b" ", data))
    return source if _NUMBERS.search(source) else None


def byte_arrays(source: bytes) -> Iterator[tuple[str, bytes]]:
    """Each array whose items are all bytes, and enough for a model, with its name."""
    for match in _INITIALISER.finditer(source):
        if not match[2] and _NUMBERS.match(source, match.start(1) - 1):
            raise Damaged("its last array has no end")
        if len(match[1]) >= _LEAST_TEXT_BYTES and (values := _bytes_of(match[1])):
            name = _NAME.search(source[max(match.start() - _MOST_DECLARATION_BYTES, 0) : match.start()])
            yield name[1].decode() if name else "array", values


def _bytes_of(items: bytes) -> bytes | None:
    """In pieces, since a list of all the items would take ten times the memory of the text."""
    values, items, start = bytearray(), items.translate(None, b" \t\r\n\\").lower().rstrip(b",") + b",", 0
    while start < len(items):
        end = items.index(b",", min(start + _BYTES_AT_ONCE, len(items) - 1))
        found = [*map(_SPELLINGS.get, items[start:end].split(b","))]
        if None in found:
            return None
        values.extend(value for value in found if value is not None)
        start = end + 1
    return bytes(values)
