"""ROMFS images. MicroPython's extmod/vfs_rom.c defines the format: nested records of a kind, a size and a payload."""

from __future__ import annotations

from collections.abc import Mapping

_MAGIC = b"\xd2\xcd\x31"
_PADDING, _DATA, _FOLDER, _FILE = 1, 2, 4, 5
_ALIGNMENT = 8
_SIZE_BYTES = 4  # a number may have leading zeros, and a fixed width makes every offset known in advance
_HEAD_BYTES = 1 + _SIZE_BYTES


def _number(value: int) -> bytes:
    return bytes(value >> 7 * place & 0x7F | (0x80 if place else 0) for place in reversed(range(_SIZE_BYTES)))


def _record(kind: int, payload: bytes) -> bytes:
    return bytes([kind]) + _number(len(payload)) + payload


def _padding(offset: int) -> bytes:
    """A record that moves `offset` on to a multiple of the alignment."""
    size = -(offset + 2) % _ALIGNMENT
    return bytes([_PADDING, size]) + bytes(size)


def _entries(files: Mapping[str, bytes], offset: int) -> bytes:
    """The records of one folder, for that offset in the image."""
    records = b""
    for name in dict.fromkeys(path.partition("/")[0] for path in files if path):
        label = _number(len(name.encode())) + name.encode()
        inside = offset + len(records) + _HEAD_BYTES + len(label)
        if name in files:
            records += _padding(inside + _HEAD_BYTES) + _record(_FILE, label + _record(_DATA, files[name]))
        else:
            children = {path[len(name) + 1 :]: data for path, data in files.items() if path.startswith(name + "/")}
            records += _record(_FOLDER, label + _entries(children, inside))
    return records


def make_image(files: Mapping[str, bytes]) -> bytes:
    """Every file starts on a multiple of 8 bytes. A path that ends in a slash is a folder."""
    start = len(_MAGIC) + _SIZE_BYTES
    records = _entries(files, start)
    records += _padding(start + len(records))
    return _MAGIC + _number(len(records)) + records
