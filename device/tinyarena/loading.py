"""Brings a model into RAM. Only loading needs this code, so the model drops the module again afterwards."""

import gc
import os
import struct
import sys
from array import array

from . import arena_file as fields
from .arena_file import ArenaFile
from .errors import ArenaError
from .extras import loader_of
from .kernels.convert import COPY_HELPER
from .model import _ON_BOARD, Model, _drop, _tidy
from .protocol import CURSOR_WORDS, LOADED, STREAMED
from .shape import flat_size
from .tensor import DTYPES, TYPECODES, Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

IS_TRANSIENT = True

# What weights="auto" leaves free for the user's program: a share of the heap, within limits.
LEAST_ROOM = 16 * 1024
MOST_ROOM = 48 * 1024
LISTENER_BYTES = 33 * 1024  # a model with a front end needs that too, and the module that runs it

_STEP_WORDS = 11
_WINDOW_WORDS = 3
_CODE_SIZES = (fields.CODE_BYTES, fields.STEPS_BYTES, fields.ARGUMENTS_BYTES)


def load(model: Model, path: "Any", weights: str, engine: str, loader: "Any", base: int) -> None:
    model._inputs = model._outputs = ()
    model._run, model._feeder, model._flight = None, None, [None]
    model._helpers, model._owns_stream, model._loader, model._base = {}, False, loader, base
    tidy, modules = _tidy, (_drop("loading"), _drop("extras"))
    try:
        try:
            window_bytes, shortage = _load(model, path, weights, engine)
        finally:
            for module in modules:
                if module:
                    module.__dict__.clear()  # or one number that looks like an address could keep it all
        # From here on this module has no globals, and a window can take the RAM that they had.
        if model._constants is None:
            tidy()
            try:
                model._constants = bytearray(window_bytes)
            except MemoryError:
                raise MemoryError(shortage)
        model.reset()
    except BaseException:
        model.close()
        raise


def _load(model: Model, path: "Any", weights: str, engine: str) -> tuple[int, str]:
    """All but the window for streamed weights. Returns its size, and what to say if it does not fit."""
    if weights not in ("auto", "ram", "file"):
        raise ValueError('weights must be "auto", "ram" or "file"')
    if engine not in ("auto", "native", "python"):
        raise ValueError('engine must be "auto", "native" or "python"')
    if "asyncio" in sys.modules:  # or the first `invoke_async` would keep other tasks waiting for this import
        from . import feeding  # noqa: F401
    _tidy()
    model._stream = path if hasattr(path, "readinto") else _open(path, weights)
    model._owns_stream = model._stream is not path
    file = ArenaFile(model._stream, model._base)
    _tidy()  # verifying leaves garbage all over the heap
    model.checksum = file.checksum
    # Where the labels are, and the checksum's place and bytes, by which to tell later that the file is the same.
    span, at = file.attachment_span("labels"), file._field(fields.CHECKSUM)
    model._labels = span + (at, file.read(at, 4)) if span and span[1] else None
    if file.attachment_span("task"):
        model._labels = False
    rest = _allocate(model, file, weights, engine)
    if file.number(fields.INPUT_BAND):  # now, so that not even the first inference allocates
        from .feeding import Feeder

        loader = loader_of(model)
        section = model.engine == "native" and file.native_section(COPY_HELPER, loader)
        if section:
            model._helpers[COPY_HELPER] = file.link(section, loader)
        model._feeder = Feeder(model)
    is_in_ram = model._constants is not None and not isinstance(model._constants, memoryview)
    if _ON_BOARD and model._owns_stream and is_in_ram:
        model._stream.close()
        model._stream, model._owns_stream = path if path[0] == "/" else os.getcwd().rstrip("/") + "/" + path, False
    return rest


def _open(path: "Any", weights: str) -> "Any":
    if _ON_BOARD:
        try:
            return open(path, "rb")
        except OSError:
            from .updating import reopen

            return reopen(path)
    if weights == "file":
        return open(path, "rb")
    from io import BytesIO

    with open(path, "rb") as file:  # so that the simulator keeps no file open
        return BytesIO(file.read())


def _allocate(model: Model, file: ArenaFile, weights: str, engine: str) -> tuple[int, str]:
    _tidy()
    section = _choose_section(model, file, engine)
    ram_bytes = section[fields.SECTION_RAM_BYTES] if section else file.number(fields.RAM_BYTES)
    code_bytes = sum(section[size] for size in _CODE_SIZES) if section else 0
    model._constants_at, all_weights = file.vector(fields.CONSTANTS)
    mapped = None if weights == "ram" else _mapped(file, model._constants_at, all_weights)
    least_weights = all_weights if weights == "ram" else 0 if mapped else file.number(fields.WINDOW_BYTES)

    later_bytes = LISTENER_BYTES if file.attachment_span("nested/frontend") else 0

    _tidy()
    free = gc.mem_free() if hasattr(gc, "mem_free") else 0x3FFFFFFF
    shortage = _shortage(ram_bytes + code_bytes + least_weights, max(ram_bytes, least_weights), free, weights)
    try:
        model._ram = bytearray(ram_bytes)  # the large block first, while the heap is least divided
        _load_code(model, file, section)  # before the weights, which can do with less: on an ESP32 they compete
        _load_tensors(model, file)
        spare = free - ram_bytes - code_bytes - all_weights - later_bytes
        try_ram = weights == "auto" and spare >= min(max(free // 4, LEAST_ROOM), MOST_ROOM)
        model._constants = mapped or _weight_block(all_weights, least_weights, try_ram)
    except MemoryError:
        model.close()
        raise MemoryError(shortage)

    model._cursor = array("i", [0] * CURSOR_WORDS)
    model._cursor[LOADED] = -1
    if model._constants is None:
        model._cursor[STREAMED] = 1
    elif not mapped:
        file.fill(model._constants_at, model._constants)
    if _ON_BOARD and section and file.attachment_span("cores"):
        try:
            from .cores import lend_core
        except ImportError:
            print("tinyarena: using one core, as tinyarena.cores is not installed")
        else:
            lend_core(model)
    return least_weights, shortage


def _choose_section(model: Model, file: ArenaFile, engine: str) -> "array[int] | None":
    loader = loader_of(model)
    section = file.native_section("model", loader) if loader and engine != "python" else None
    if not section and engine != "python":
        if loader:
            problem = "the arena has no machine code for this board: put it there with `tinyarena deploy`"
        else:
            problem = 'no native code can run here: use engine="python", or tinyarena_host.load() on a computer'
        if engine == "native":
            raise ArenaError(problem)
        if loader:
            print("tinyarena: using the slow python engine, as " + problem)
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


def _weight_block(size: int, least: int, is_wanted: bool) -> bytearray | None:
    """None if the weights are to be streamed."""
    try:
        return bytearray(size) if is_wanted or least >= size else None
    except MemoryError:
        if least >= size:
            raise
        return None


def _load_code(model: Model, file: ArenaFile, section: "array[int] | None") -> None:
    if section:
        model._run = file.link(section, loader_of(model))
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


def _load_tensors(model: Model, file: ArenaFile) -> None:
    tensors: list[Tensor] = []
    for name, element_type, shape, scale, zero_point, offset in file.tensors():
        tensor = Tensor()
        tensor.name, tensor.dtype, tensor.shape = name, DTYPES[element_type], shape
        tensor.scale, tensor._exact_scale, tensor.zero_point = struct.unpack("<f", scale)[0], scale, zero_point
        tensor._typecode = TYPECODES[element_type]
        tensor._itemsize = struct.calcsize(tensor._typecode)
        tensor._count = flat_size(shape)
        size = (not tensors and file.number(fields.INPUT_BAND)) or tensor._count * tensor._itemsize
        tensor._data = memoryview(model._ram)[offset : offset + size]
        tensors.append(tensor)
    input_count = file.number(fields.INPUT_COUNT)
    model._inputs = tuple(tensors[:input_count])
    model._outputs = tuple(tensors[input_count:])


def _shortage(needed: int, block: int, free: int, weights: str) -> str:
    message = "the model needs %d bytes of RAM, %d of them in one block, and %d are free" % (needed, block, free)
    if weights == "ram":
        return message + ': try weights="file"'
    return message + (": load it earlier, before the heap is divided" if free > needed else ": use a smaller model")
