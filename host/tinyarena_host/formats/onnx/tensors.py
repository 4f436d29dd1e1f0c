"""Element types, declared shapes and constants, which may lie in files beside the model."""

from __future__ import annotations

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from ...files import note_source
from ...graph import OPEN, Array, DType, Tensor
from ...graph.errors import TinyArenaError, Unsupported
from ...graph.limits import MOST_CONSTANT_BYTES, MOST_FILE_BYTES, Allowance, Damaged, check_shape
from ..flatbuffer import printable

FLOAT = np.dtype(np.float32)
OTHER_FLOATS = (np.dtype(np.float16), np.dtype(np.float64))
_HELD = [np.dtype(name) for name in ("int8", "uint8", "int16", "int32", "uint32", "int64", "float32", "bool")]


def decoded(value: str | bytes) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return value if isinstance(value, str) else value.decode(errors="replace")


def text(value: str | bytes) -> str:
    return printable(decoded(value))


def file_type(code: int) -> DType:
    try:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise Damaged(f"it has the unknown element type {code}") from None


def computed_type(dtype: DType) -> DType:
    return FLOAT if dtype in OTHER_FLOATS else dtype


def require_held(dtype: DType) -> DType:
    if dtype not in _HELD:
        kind = "strings, sequences or maps" if dtype.hasobject else f"the type {dtype.name}"
        raise Unsupported(f"it works on {kind}, which boards cannot hold", "Export the model with float32 or integers")
    return dtype


def as_constant(name: str, values: Array) -> Tensor:
    with np.errstate(all="ignore"):
        data = values.astype(computed_type(values.dtype), copy=False)
    return Tensor(name, data.dtype, data.shape, data=data)


def declared(value: Any) -> Tensor:
    """A tensor of the type and shape that a ValueInfoProto states."""
    name, stated = text(value.name), value.type.tensor_type
    if not stated.elem_type:
        return Tensor(name, np.dtype(object), ())
    sizes = [size.dim_value if size.HasField("dim_value") else OPEN for size in stated.shape.dim]
    shape = tuple(max(size, OPEN) for size in sizes)
    check_shape(shape, name)
    return Tensor(name, computed_type(file_type(stated.elem_type)), shape, has_shape=stated.HasField("shape"))


class Store:
    """Reads a model's constants, within the limits. A folder of a zip is given as its files."""

    def __init__(self, folder: Path | dict[str, bytes] | None) -> None:
        self._folder = folder
        self._constants = Allowance(MOST_CONSTANT_BYTES, "bytes of constants")
        self._external = Allowance(MOST_FILE_BYTES, "bytes of external data")

    def values(self, message: Any) -> Array:
        name, dtype = text(message.name), file_type(message.data_type)
        if min(message.dims, default=0) < 0:
            raise Damaged(f"tensor '{name}' has a negative size")
        check_shape(message.dims, name)
        size = math.prod(message.dims) * dtype.itemsize
        self._constants.spend(size)
        if message.data_location == onnx.TensorProto.EXTERNAL:
            message.raw_data = self._beside_the_model(
                {text(x.key): decoded(x.value) for x in message.external_data}, size
            )
            message.data_location = onnx.TensorProto.DEFAULT
        try:
            return np.asarray(onnx.numpy_helper.to_array(message))
        except (ValueError, TypeError, OverflowError):
            raise Damaged(f"the values of tensor '{name}' do not fit its type and shape") from None

    def _beside_the_model(self, entries: dict[str, str], size: int) -> bytes:
        location = entries.get("location", "")
        numbers = entries.get("offset", "0"), entries.get("length", str(size))
        if not all(number.isdecimal() and len(number) < 19 for number in numbers):
            raise Damaged("the place of its external data is no number")
        offset, length = map(int, numbers)
        self._external.spend(length)
        if isinstance(self._folder, dict) and (data := self._folder.get(location.removeprefix("./"))):
            return data[offset : offset + length]
        path = self._path_of(location)
        note_source(path, "weights")
        try:
            with path.open("rb") as file:
                if offset + length > os.fstat(file.fileno()).st_size:
                    raise Damaged(f"its weights lie beyond the end of {path.name!r}")
                file.seek(offset)
                return file.read(length)
        except OSError as error:
            raise TinyArenaError(f"cannot read the model's weights in {path}: {error.strerror}.") from None

    def _path_of(self, location: str) -> Path:
        where = f"the model keeps its weights in the file {location[:200]!r}"
        if not isinstance(self._folder, Path):
            raise TinyArenaError(f"{where}. Put both files in one folder, and pass the .onnx file there.")
        if not location or "\0" in location:
            raise Damaged("its external data has no file name")
        folder = Path(os.path.realpath(self._folder))
        path = Path(os.path.realpath(folder / location))
        if not path.is_relative_to(folder):
            raise TinyArenaError(
                f"{where}, which is outside the model's folder or a link that leads out of it. "
                "Export the model with its weights inside it or beside it, and copy files rather than link them."
            )
        if not os.path.isfile(path):
            raise TinyArenaError(f"{where}, which is missing. Copy it to {folder}, under that name.")
        return path
