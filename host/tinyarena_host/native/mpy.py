"""Wraps machine code as a MicroPython module whose one function is `run`, and unwraps it."""

from __future__ import annotations

import io

_VERSION, _SUB_VERSION, _SMALL_INT_BITS = 6, 3, 31
_FIRMWARE_ARCH = 15  # the bits above tell apart cores that MicroPython takes for the same
_QSTRS = (b"run", b"run")  # the source file's name, which nothing shows, and the function's
_FUNCTION_TABLE = 0  # the kind of constant that stands for the firmware's table of functions
_BYTECODE, _VIPER, _HAS_CHILDREN = 0, 2, 4
_MODULE = bytes(
    [
        *(0x00, 0x02, 0x00),  # prelude: one word of stack, no arguments; one byte of names: qstr 0
        *(0x32, 0x00),  # MAKE_FUNCTION from child 0
        *(0x16, 0x01),  # STORE_NAME qstr 1
        *(0x51, 0x63),  # LOAD_CONST_NONE, RETURN_VALUE
    ]
)


def wrap(code: bytes, arch: int) -> bytes:
    return _head(arch) + _unsigned(len(code) << 3 | _VIPER) + code + _unsigned(0)  # no scope flags


def unwrap(module: bytes, arch: int) -> bytes:
    stream = io.BytesIO(module[len(_head(arch)) :])
    kind_and_size = 0
    for byte in iter(lambda: stream.read(1), b""):
        kind_and_size = kind_and_size << 7 | byte[0] & 0x7F
        if byte[0] < 0x80:
            break
    code = stream.read(kind_and_size >> 3)
    if wrap(code, arch) != module:
        raise ValueError("this is not a module of our machine code for that CPU")
    return code


def _head(arch: int) -> bytes:
    header = bytes([ord("M"), _VERSION, (arch & _FIRMWARE_ARCH) << 2 | _SUB_VERSION, _SMALL_INT_BITS, len(_QSTRS), 1])
    qstrs = b"".join(_unsigned(len(name) << 1) + name + b"\0" for name in _QSTRS)
    module = _unsigned(len(_MODULE) << 3 | _HAS_CHILDREN | _BYTECODE) + _MODULE
    return header + qstrs + bytes([_FUNCTION_TABLE]) + module + _unsigned(1)


def _unsigned(value: int) -> bytes:
    """Seven bits a byte, the highest first."""
    shifts = range(max(value.bit_length() - 1, 0) // 7 * 7, -1, -7)
    return bytes(value >> shift & 0x7F | (0x80 if shift else 0) for shift in shifts)
