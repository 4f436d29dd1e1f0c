"""Runs kernels and helper functions as the plain Python that they are."""

from . import dispatch
from .kernels.subset import Step, bits_to_float
from .protocol import CHANNEL, CHANNEL_END, CONSTANTS_BASE, GO_ON, ROW, ROW_END, STEP
from .views import typed_view

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Types of an argument that is no array.
INTEGER = "-"
REAL = "."


def _find(name: str) -> "Any":
    module, function = name.split(".")
    return getattr(__import__("tinyarena.kernels." + module, None, None, (function,)), function)


def helper(name: str) -> "Callable[..., int]":
    """The function "module.function:typecodes", taking buffers of any type as native code does."""
    path, typecodes = name.split(":")
    function = _find(path)

    def call(*arguments: "Any") -> int:
        typed = [value if code == INTEGER else typed_view(value, 0, code) for value, code in zip(arguments, typecodes)]
        return function(*typed) or 0

    return call


class Engine:
    """Is called just as a model's native code is."""

    def __init__(self, signatures: str) -> None:
        lines = [line.split() for line in signatures.split("\n") if line]
        self._kernels = [(_find(line[0]), [(field[:-2], field[-1]) for field in line[1:]]) for line in lines]

    def __call__(
        self, cursor: "Any", steps: "Any", arguments: "Any", windows: "Any", ram: bytearray, constants: "Any"
    ) -> int:
        words, ram_words = typed_view(constants, 0, "i"), typed_view(ram, 0, "i")
        status = GO_ON
        while status == GO_ON:
            dispatch.begin_band(cursor, steps, ram_words)
            status = dispatch.begin_part(cursor, steps, windows, words)
            if status == GO_ON:
                status = dispatch.end_band(cursor, steps, self._run_part(cursor, steps, arguments, ram, constants))
        return status

    def _run_part(self, cursor: "Any", steps: "Any", arguments: "Any", ram: bytearray, constants: "Any") -> int:
        at = cursor[STEP] * dispatch.STEP_WORDS
        kernel, fields = self._kernels[steps[at + dispatch.KERNEL]]
        record = Step()
        record.row_start, record.row_end = cursor[ROW], cursor[ROW_END]
        record.channel_start, record.channel_end = cursor[CHANNEL], cursor[CHANNEL_END]
        for index, (name, code) in enumerate(fields):
            value = arguments[steps[at + dispatch.FIRST_ARGUMENT] + index]
            if code == REAL:
                value = bits_to_float(value)
            elif code != INTEGER:
                offset, home = value >> 2, value & 3
                if home == dispatch.BY_CHANNEL:
                    offset += cursor[CHANNEL] * steps[at + dispatch.CHANNEL_BYTES]
                if home == dispatch.IN_BAND:
                    value = typed_view(ram, offset + 4 - typed_view(ram, offset, "i")[0], code)
                elif home == dispatch.IN_RAM:
                    value = typed_view(ram, offset, code)
                else:
                    value = typed_view(constants, offset - cursor[CONSTANTS_BASE], code)
            setattr(record, name, value)
        return kernel(record) or GO_ON
