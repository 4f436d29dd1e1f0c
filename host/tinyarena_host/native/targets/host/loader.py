"""Runs the host's own machine code."""

from __future__ import annotations

import base64
import ctypes
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any, BinaryIO

import numpy as np

from tinyarena.native import CONVENTION
from tinyarena.protocol import OVERFLOW

from ...llvm.machine import Machine, binding

_NO_BYTES = ctypes.c_char * 0


@cache
def host_machine(checked: bool = False) -> Machine:
    llvm = binding()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot ask on every system; the CPU's name then implies them
        features = ""
    return Machine(llvm.get_process_triple(), llvm.get_host_cpu_name(), features, is_host=True, checked=checked)


@dataclass(frozen=True)
class Bundle:
    entry: str
    is_array: list[bool]  # for each parameter
    has_result: bool
    is_model: bool
    objects: list[bytes]

    def pack(self) -> bytes:
        return json.dumps(vars(self) | {"objects": [base64.b64encode(each).decode() for each in self.objects]}).encode()

    @staticmethod
    def unpack(data: bytes) -> Bundle:
        fields = json.loads(data)
        return Bundle(**fields | {"objects": [base64.b64decode(each) for each in fields["objects"]]})


class HostLoader:
    """Only for sections that this process has compiled: it runs whatever it is given."""

    convention = CONVENTION

    def __init__(self, name: str, arch: int, checked: bool) -> None:
        self.arch_name = name
        self.archs = (arch,)
        self._checked = checked

    def link(self, file: BinaryIO, offset: int, size: int) -> Callable[..., int]:
        file.seek(offset)
        return _link(bytes(file.read(size)), self._checked)


class _HostFunction:
    def __init__(self, bundle: Bundle, checked: bool) -> None:
        llvm = binding()
        # The engine owns the code's memory, its module and its target machine.
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), host_machine().create())
        for data in bundle.objects:
            self._engine.add_object_file(llvm.ObjectFileRef.from_data(data))
        self._engine.finalize_object()
        types = [ctypes.c_void_p if is_array else ctypes.c_int32 for is_array in [True] * checked + bundle.is_array]
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32 if bundle.has_result else None, *types)
        self._function = prototype(self._engine.get_function_address(bundle.entry))
        self._is_model = bundle.is_model

    def call(self, *arguments: Any) -> int:
        return self._function(*map(_pass, arguments)) or 0

    def call_checked(self, *arguments: Any) -> int:
        """A model answers a fault with a status. Any int may be a helper's result, so it raises instead."""
        place = ctypes.c_char_p()
        result = self._function(ctypes.byref(place), *map(_pass, arguments)) or 0
        if place.value is None:
            return result
        message = f"{place.value.decode()}: a value is out of range"
        if not self._is_model:
            raise OverflowError(message)
        logging.getLogger(__name__).error(message)
        return OVERFLOW


@lru_cache(maxsize=64)
def _link(code: bytes, checked: bool) -> Callable[..., int]:
    function = _HostFunction(Bundle.unpack(code), checked)
    return function.call_checked if checked else function.call


def _pass(argument: Any) -> Any:
    if isinstance(argument, int | bytes):
        return argument
    if isinstance(argument, np.integer):  # which has a buffer too
        return int(argument)
    try:
        return _NO_BYTES.from_buffer(argument)
    except TypeError:  # read-only
        return np.frombuffer(argument, np.uint8).ctypes.data
