"""Tensors: element types, shapes, quantisation and constant values."""

from __future__ import annotations

import dataclasses

import numpy as np

from ...graph import OPEN, Array, DType, Quantisation, Shape, Tensor, limits
from ...graph.errors import Problem, Unsupported
from ...graph.limits import Damaged
from ..flatbuffer import Table, pick
from .dialect import Dialect
from .sparse import stored_positions

_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTISATION, _IS_VARIABLE, _SPARSITY, _SIGNATURE = range(8)  # Tensor
_STORAGE = 10  # Circle: a compression method. TFLite: a buffer in another file
_MIN, _MAX, _SCALE, _ZERO_POINT, _SCHEME, _, _AXIS = range(7)  # QuantizationParameters
_DATA, _OFFSET, _SIZE = range(3)  # Buffer

_NOT_NUMBERS = ("STRING", "RESOURCE", "VARIANT")
_NARROW_BITS = {"INT4": 4, "UINT4": 4, "INT2": 2}
_WIDENED = {"INT4": "int8", "UINT4": "uint8", "INT2": "int8", "BFLOAT16": "float32"}
_UNKNOWN_TYPES = ("GGML", "MX", "FLOAT8")
_EXPORT_PLAINLY = "Export the model as float32, or with ordinary int8 quantisation"


class TensorReader:
    def __init__(self, data: bytes, buffers: list[Table], dialect: Dialect) -> None:
        self._data = data
        self._buffers = buffers
        self._dialect = dialect
        self._constant_bytes = limits.Allowance(limits.MOST_CONSTANT_BYTES, "bytes of constants")
        self.problems: list[Problem] = []

    def read(self, table: Table, default_name: str, is_computed: bool) -> Tensor:
        """`is_computed` is true of inputs and results, whose buffers mean nothing."""
        name = table.string(_NAME) or default_name
        type_name = self._dialect.types.get(table.scalar(_TYPE, "b"))
        if type_name is None:
            raise Damaged(f"tensor '{name}' has the unknown element type {table.scalar(_TYPE, 'b')}")
        tensor = Tensor(name, _dtype(type_name), _declared_shape(table, name, is_computed))
        tensor.is_variable = table.scalar(_IS_VARIABLE, "?", False) and not is_computed
        is_constant = not is_computed and not tensor.is_variable
        try:
            if type_name.startswith(_UNKNOWN_TYPES) or (type_name in _WIDENED and not is_constant):
                raise Unsupported(f"its element type {type_name} is not supported here", _EXPORT_PLAINLY)
            tensor.quantisation = self._quantisation(table.table(_QUANTISATION), tensor, _NARROW_BITS.get(type_name))
            if is_constant:
                tensor.data = self._values(table, tensor, type_name)
        except Unsupported as error:
            self.problems.append(Problem(f"tensor '{name}'", error.cause, error.remedy))
            if is_constant:
                self._constant_bytes.spend(tensor.byte_size)
                tensor.data = np.zeros(tensor.shape, tensor.dtype)  # so that the rest of the model can be checked
        if is_computed:
            tensor.shape = _with_open_dimensions(tensor.shape, table.integers(_SIGNATURE))
        return tensor

    def _quantisation(self, table: Table | None, tensor: Tensor, bits: int | None) -> Quantisation | None:
        if table is None or tensor.dtype.kind not in "iu":
            return None
        if scheme := table.scalar(_SCHEME, "B"):
            name = self._dialect.quantisation_schemes.get(scheme, "an unknown kind of")
            raise Unsupported(f"it has {name} quantisation, which is not supported", _EXPORT_PLAINLY)
        scales, zero_points = table.array(_SCALE, "f"), table.array(_ZERO_POINT, "q")
        if not len(scales) and self._dialect.is_circle and tensor.dtype.itemsize <= 2:
            scales, zero_points = _from_range(table.array(_MIN, "f"), table.array(_MAX, "f"), tensor.dtype, bits)
        if not len(scales) or (tensor.dtype.itemsize > 2 and not scales.any()):
            return None
        if len(zero_points) <= 1:
            zero_points = np.full(len(scales), zero_points[0] if len(zero_points) else 0, np.int64)
        quantisation = Quantisation(scales.copy(), zero_points.copy(), bits=bits)
        # Old converters wrote the filter's axis on a bias, which has only one.
        has_axis = quantisation.is_per_axis and len(tensor.shape) > 1
        return dataclasses.replace(quantisation, axis=table.scalar(_AXIS, "i")) if has_axis else quantisation

    def _values(self, table: Table, tensor: Tensor, type_name: str) -> Array | None:
        if table.scalar(_STORAGE, "b" if self._dialect.is_circle else "I"):
            cause = "it is compressed" if self._dialect.is_circle else "its values are in another file"
            raise Unsupported(cause, "Export the model as one file, with uncompressed weights")
        stored = self._buffer(table.scalar(_BUFFER, "I"))
        sparsity = table.table(_SPARSITY)
        if not stored and tensor.size and not sparsity:
            return None
        self._constant_bytes.spend(tensor.byte_size)
        if type_name in _NOT_NUMBERS:
            return np.full(tensor.shape, None, object)
        if sparsity is None:
            return _decode(stored, type_name, tensor.size, tensor.name).reshape(tensor.shape)
        positions = stored_positions(sparsity, tensor.shape)
        dense = np.zeros(tensor.size, tensor.dtype)
        dense[positions] = _decode(stored, type_name, len(positions), tensor.name)
        return dense.reshape(tensor.shape)

    def _buffer(self, index: int) -> memoryview:
        if index == 0 and not self._buffers:
            return memoryview(b"")
        buffer: Table = pick(self._buffers, index, "buffer")
        offset, size = buffer.scalar(_OFFSET, "Q"), buffer.scalar(_SIZE, "Q")
        if offset <= 1:  # 1 is the converter's placeholder
            return buffer.blob(_DATA)
        if offset + size > len(self._data):
            raise Damaged("its weights lie beyond its end")
        return memoryview(self._data)[offset : offset + size]


def _dtype(type_name: str) -> DType:
    if type_name in _NOT_NUMBERS:
        return np.dtype(object)
    return np.dtype("float32" if type_name.startswith(_UNKNOWN_TYPES) else _WIDENED.get(type_name, type_name.lower()))


def _declared_shape(table: Table, name: str, may_be_open: bool) -> Shape:
    shape = tuple(table.integers(_SHAPE))
    limits.check_shape(shape, name)
    if any(size < (OPEN if may_be_open else 0) for size in shape):
        raise Damaged(f"tensor '{name}' has the shape {list(shape)}")
    return shape


def _with_open_dimensions(shape: Shape, signature: list[int]) -> Shape:
    """Converters write 1 for an open size. Any other size was chosen on purpose, and stays."""
    if len(signature) != len(shape):
        return shape
    return tuple(
        OPEN if (size, declared) == (1, OPEN) else size for size, declared in zip(shape, signature, strict=True)
    )


def _from_range(lowest: Array, highest: Array, dtype: DType, bits: int | None) -> tuple[Array, Array]:
    """Scales and zero points for a range, widened to hold zero. Circle's int16 is symmetric."""
    if len(lowest) != len(highest) or not np.isfinite([lowest, highest]).all():
        raise Damaged("a tensor's minimum and maximum are no range")
    low, high = np.minimum(lowest, 0).astype(np.float64), np.maximum(highest, 0).astype(np.float64)
    steps = 2 ** (bits or 8 * dtype.itemsize) - 1
    if dtype == np.int16:
        return (np.maximum(-low, high) / (steps // 2)).astype(np.float32), np.zeros(len(low), np.int64)
    scales = (high - low) / steps
    least = 0 if dtype.kind == "u" else -(steps + 1) // 2
    zero_points = least + np.floor(-low / np.where(scales, scales, 1) + 0.5)
    return scales.astype(np.float32), zero_points.astype(np.int64)


def _decode(stored: memoryview, type_name: str, count: int, name: str) -> Array:
    dtype = _dtype(type_name)
    bits = _NARROW_BITS.get(type_name, 16 if type_name == "BFLOAT16" else 8 * dtype.itemsize)
    needed = (count * bits + 7) // 8
    # Some writers pad a buffer to their alignment.
    if not needed <= len(stored) <= -(-needed // 16) * 16:
        raise Damaged(f"tensor '{name}' has {len(stored):,} bytes of data, but its shape needs {needed:,}")
    if bits < 8:
        # Each field moves to the top of a byte, and the shift back extends its sign if the type has one.
        to_top = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
        return (np.frombuffer(stored, np.uint8)[:, None] << to_top).view(dtype).ravel()[:count] >> (8 - bits)
    if type_name == "BFLOAT16":
        return (np.frombuffer(stored, "<u2", count).astype(np.uint32) << 16).view(np.float32)
    if type_name == "BOOL":
        return np.asarray(np.frombuffer(stored, np.uint8, count) != 0)
    return np.require(np.frombuffer(stored, dtype, count), requirements="A")
