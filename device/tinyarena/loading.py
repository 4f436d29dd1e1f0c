"""Brings a model into RAM. Only loading needs this code, so the model drops the module again afterwards."""

import gc
import struct
from array import array

from . import arena_file as fields
from .arena_file import ArenaError, ArenaFile
from .model import _ON_BOARD, Model, _tidy
from .protocol import CURSOR_WORDS, LOADED, STREAMED
from .tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# What weights="auto" leaves free for the user's program: a share of the heap, within limits.
LEAST_ROOM = 16 * 1024
MOST_ROOM = 48 * 1024
_LISTENER_BYTES = 33 * 1024  # a model with a front end needs that too, and the module that runs it

_STEP_WORDS = 10
_WINDOW_WORDS = 3
_TENSOR_BYTES = 48
_CODE_SIZES = (fields.CODE_BYTES, fields.STEPS_BYTES, fields.ARGUMENTS_BYTES)


def load(model: Model, path: "Any", base: int, weights: str, engine: str) -> None:
    if weights not in ("auto", "ram", "file"):
        raise ValueError('weights must be "auto", "ram" or "file"')
    if engine not in ("auto", "native", "python"):
        raise ValueError('engine must be "auto", "native" or "python"')
    if _ON_BOARD and model._loader is None and engine != "python":
        _tidy()
        from .native import board_loader

        model._loader = board_loader()
    _tidy()
    if not hasattr(path, "readinto"):
        path = model._owned_stream = _open(path, weights)
    file = model._file = ArenaFile(path, base)
    model.checksum = file.checksum
    _allocate(model, weights, engine)


def _open(path: "Any", weights: str) -> "Any":
    if _ON_BOARD:
        try:
            return open(path, "rb")
        except OSError:
            from .extras import reopen

            return reopen(path)
    if weights == "file":
        return open(path, "rb")
    from io import BytesIO

    with open(path, "rb") as file:  # so that the simulator keeps no file open
        return BytesIO(file.read())


def _allocate(model: Model, weights: str, engine: str) -> None:
    file = model._file
    section = _choose_section(model, engine)
    ram_bytes = section[fields.SECTION_RAM_BYTES] if section else file.number(fields.RAM_BYTES)
    code_bytes = sum(section[size] for size in _CODE_SIZES) if section else 0
    model._constants_at, all_weights = file.vector(fields.CONSTANTS)
    mapped = None if weights == "ram" else _mapped(file, model._constants_at, all_weights)
    least_weights = all_weights if weights == "ram" else 0 if mapped else file.number(fields.WINDOW_BYTES)

    later_bytes = _LISTENER_BYTES if file.attachment_span("nested/frontend") else 0

    _tidy()
    free = gc.mem_free() if hasattr(gc, "mem_free") else 0x3FFFFFFF
    try:
        model._ram = bytearray(ram_bytes)  # the large block first, while the heap is least divided
        spare = free - ram_bytes - code_bytes - all_weights - later_bytes
        try_ram = weights == "auto" and spare >= min(max(free // 4, LEAST_ROOM), MOST_ROOM)
        model._constants = mapped or _weight_block(all_weights if try_ram else least_weights, least_weights)
        _load_code(model, section)
        _load_tensors(model)
    except MemoryError:
        model.close()
        needed = ram_bytes + code_bytes + least_weights
        raise MemoryError(_shortage(needed, max(ram_bytes, least_weights), free, weights))

    model._cursor = array("i", [0] * CURSOR_WORDS)
    model._cursor[LOADED] = -1
    if len(model._constants) < all_weights:
        model._cursor[STREAMED] = 1
    elif not mapped:
        file.fill(model._constants_at, model._constants)


def _choose_section(model: Model, engine: str) -> "array[int] | None":
    loader = model._loader
    section = model._file.native_section("model", loader) if loader and engine != "python" else None
    if not section and engine != "python":
        if loader:
            problem = "the arena has no machine code for this board: put it there with `tinyarena deploy`"
        else:
            problem = 'no native code can run here: use engine="python", or tinyarena_host.load() on a computer'
        if engine == "native":
            raise ArenaError(problem)
        if loader:
            print("tinyarena: using the slow python engine, as " + problem)
    if not section:
        model._loader = None
    model.engine = "native" if section else "python"
    return section


def _mapped(file: ArenaFile, at: int, size: int) -> "Any":
    """The constants where they lie in ROMFS, if the file is there and aligned."""
    try:
        from uctypes import addressof

        view = memoryview(file.stream)[at : at + size]
    except (ImportError, TypeError):
        return None
    return view if size and addressof(view) % 4 == 0 else None


def _weight_block(wanted: int, least: int) -> bytearray:
    try:
        return bytearray(wanted)
    except MemoryError:
        return bytearray(least)


def _load_code(model: Model, section: "array[int] | None") -> None:
    file = model._file
    if section:
        model._run = file.link(section, model._loader)
        model._steps = file.words(file.blob(section[fields.STEPS_AT]), section[fields.STEPS_BYTES] // 4)
        model._arguments = file.words(file.blob(section[fields.ARGUMENTS_AT]), section[fields.ARGUMENTS_BYTES] // 4)
    else:
        try:
            from .python_engine import Engine

            model._run = Engine(file.read(*file.vector(fields.KERNELS)).decode())
        except ImportError:
            raise ArenaError("the python engine is not installed for this model: deploy it with `--engine python`")
        model._steps = file.vector_words(fields.STEPS, _STEP_WORDS)
        model._arguments = file.vector_words(fields.ARGUMENTS, 1)
    model._windows = file.vector_words(fields.WINDOWS, _WINDOW_WORDS)
    model._reset_steps = file.number(fields.RESET_STEPS)
    model._step_count = file.vector(fields.STEPS)[1]


def _load_tensors(model: Model) -> None:
    file = model._file
    at, count = file.vector(fields.TENSORS)
    tensors = []
    for index in range(count):
        entry = struct.unpack("<4If7i", file.read(at + index * _TENSOR_BYTES, _TENSOR_BYTES))
        name_at, name_size, element_type, offset, scale, zero_point, rank = entry[:7]
        name = file.read(file.blob(name_at), name_size).decode()
        shape = entry[len(entry) - rank :]
        tensors.append(Tensor(name, element_type, shape, scale, zero_point, memoryview(model._ram)[offset:]))
    input_count = file.number(fields.INPUT_COUNT)
    model.inputs = tuple(tensors[:input_count])
    model.outputs = tuple(tensors[input_count:])


def _shortage(needed: int, block: int, free: int, weights: str) -> str:
    message = "the model needs %d bytes of RAM, %d of them in one block, and %d are free" % (needed, block, free)
    if weights == "ram":
        return message + ': try weights="file"'
    return message + (": load it earlier, before the heap is divided" if free > needed else ": use a smaller model")
