"""Tensors as the file stores them. What a quantised constant means depends on the operator that reads it."""

from __future__ import annotations

import math
from functools import cached_property

import numpy as np

from ...graph import OPEN, Array, DType, Quantisation, Tensor
from ...graph.errors import Unsupported
from ...graph.limits import MOST_RANK, Allowance, Damaged, check_limit, check_shape
from ..flatbuffer import Table
from .encodings import unpack_bits, unpack_indexed, unpack_sparse

NCHW, KCHW = 0, 5

# The codes 31, 36 and 41 are "int", "uint" and "float" of the default width.
_TYPE_NAMES = "bool int32 int8 int16 int32 int64 uint32 uint8 uint16 uint32 uint64 float32 float16 float32 float64"
TYPES = {code: np.dtype(name) for code, name in enumerate(_TYPE_NAMES.split(), start=30)}

_TYPE, _DIMENSIONS, _FORMAT, _DATA, _PARAMETERS, _CLUSTERS, _NAME, _HUFFMAN, _COMPRESSION, _EXTERNAL = (
    1, 2, 3, 6, 7, 8, 9, 10, 11, 12,
)  # fmt: skip
_SCALE, _ZERO_POINT, _BITS, _INITIALISED, _VARIANCE_CORRECTION, _MEAN_CORRECTION = 0, 1, 5, 6, 7, 8
_COMPRESSIONS = dict(enumerate(["NONE", "INDEXING", "SPARSE", "FSE", "BITPACKING", "FSE_INT", "FSE_INFER"]))
_LARGEST_VARIANCE_CORRECTION = 10


def running_type(code: int) -> DType:
    """Every width of float runs as float32."""
    dtype = TYPES.get(code, np.dtype(object))
    return np.dtype(np.float32) if dtype.kind == "f" else dtype


class Stored:
    def __init__(self, table: Table, index: int, allowance: Allowance) -> None:
        self.name = table.string(_NAME) or f"tensor_{index}"
        self.dtype = running_type(table.scalar(_TYPE, "i"))
        self.format = table.scalar(_FORMAT, "i")
        check_limit(table.length(_DIMENSIONS), MOST_RANK, f"dimensions in tensor '{self.name}'")
        self.shape = tuple(max(size, OPEN) for size in table.integers(_DIMENSIONS))
        check_shape(self.shape, self.name)
        self._table = table
        self._allowance = allowance
        self._constants: dict[tuple[int, bool], Tensor] = {}

    @property
    def has_data(self) -> bool:
        return bool(self._table.length(_DATA) or self._table.length(_EXTERNAL)) or 0 in self.shape

    @cached_property
    def _parameters(self) -> list[Table]:
        return self._table.tables(_PARAMETERS)

    def _column(self, slot: int, code: str, default: float) -> Array:
        return np.array([parameters.scalar(slot, code, default) for parameters in self._parameters])

    @cached_property
    def quantisation(self) -> Quantisation | None:
        """Float tensors and indices may carry parameters too, and `inited` may be false for those that count."""
        is_narrow = self.dtype.name in ("int8", "uint8") or (self.dtype == np.int16 and self.has_data)
        return self._stored_quantisation(0) if is_narrow and self._parameters else None

    @property
    def has_blank_parameters(self) -> bool:
        first = self._parameters[0]
        return first.scalar(_SCALE, "d", 1) == 1 and not first.scalar(_ZERO_POINT, "i") and not self._is_initialised

    @property
    def _is_initialised(self) -> bool:
        return bool(self._parameters and self._parameters[0].scalar(_INITIALISED, "?"))

    def _stored_quantisation(self, axis: int) -> Quantisation:
        with np.errstate(over="ignore"):
            scales = self._column(_SCALE, "d", 1).astype(np.float32)
        return Quantisation(scales, self._column(_ZERO_POINT, "i", 0).astype(np.int64), axis)

    def declared(self) -> Tensor:
        """An input, or a result whose shape and quantisation the translation will overwrite."""
        return Tensor(self.name, self.dtype, self.shape, self.quantisation, has_shape=bool(self.shape))

    def constant(self, axis: int, stays_quantised: bool, is_weight: bool) -> Tensor:
        """`axis` is that of the channels. `is_weight` says that int32 values are quantised, not indices."""
        is_quantised = bool(self.quantisation or (self._parameters and is_weight and self.dtype == np.int32))
        key = (axis if len(self._parameters) > 1 else 0, is_quantised and stays_quantised)
        if key not in self._constants:
            self._constants[key] = self._interpret(key[0], is_quantised, stays_quantised)
        return self._constants[key]

    def _interpret(self, axis: int, is_quantised: bool, stays_quantised: bool) -> Tensor:
        values, quantisation = self.values, None
        if self._table.length(_CLUSTERS) and self.dtype == np.int8:
            values = self._table.array(_CLUSTERS, "f")[values.astype(np.int32) + 128]
        elif is_quantised:
            channels = len(self._parameters)
            axis = axis % max(len(self.shape), 1)
            if channels > 1 and self.shape[axis : axis + 1] != (channels,):
                raise Damaged(f"'{self.name}' has {channels} scales, which do not fit its shape {list(self.shape)}")
            if stays_quantised:
                quantisation = self._stored_quantisation(axis)
            else:
                values = self._dequantise(axis)
        return Tensor(self.name, values.dtype, self.shape, quantisation, values)

    def _dequantise(self, axis: int) -> Array:
        self._allowance.spend(4 * self.values.size)
        per_channel = [-1 if at == axis else 1 for at in range(len(self.shape))]
        scales, zero_points = self._column(_SCALE, "d", 1), self._column(_ZERO_POINT, "i", 0)
        offsets = np.zeros(len(scales))
        with np.errstate(all="ignore"):
            if len(scales) > 1:
                corrections = self._column(_VARIANCE_CORRECTION, "f", 1)
                is_sane = (corrections >= 0) & (corrections <= _LARGEST_VARIANCE_CORRECTION)
                scales, offsets = scales * np.where(is_sane, corrections, 1), self._column(_MEAN_CORRECTION, "f", 0)
            centred = self.values - zero_points.reshape(per_channel)
            return np.asarray(centred * scales.reshape(per_channel) + offsets.reshape(per_channel), np.float32)

    def refusal(self) -> Unsupported | None:
        """Why a constant's values cannot be read."""
        again = "Convert the model again with enable_encode=false, and with fixed-width weights or none"
        if self._table.length(_EXTERNAL):
            return Unsupported("its weights are in an external file", "Convert a model that is small enough for one")
        if self.dtype.kind == "O":
            code = self._table.scalar(_TYPE, "i")
            return Unsupported(f"a constant of MindSpore's type {code} is not supported", "Export a model of numbers")
        if self._table.scalar(_HUFFMAN, "?"):
            return Unsupported("its weights use Huffman coding, which is not supported", again)
        if self._compression not in ("NONE", "BITPACKING", "INDEXING", "SPARSE"):
            return Unsupported(f"its weights use {self._compression} coding, which is not supported", again)
        return None

    @property
    def _compression(self) -> str:
        code = self._table.scalar(_COMPRESSION, "i")
        return _COMPRESSIONS.get(code, f"an unknown (number {code})")

    @cached_property
    def values(self) -> Array:
        """A constant's stored numbers, unpacked."""
        if refusal := self.refusal():
            raise refusal
        if OPEN in self.shape:
            raise Damaged(f"the constant '{self.name}' has no fixed shape")
        count, data = math.prod(self.shape), self._table.blob(_DATA)
        self._allowance.spend(count * self.dtype.itemsize)
        stored_type = TYPES[self._table.scalar(_TYPE, "i")]
        bits = self._parameters[0].scalar(_BITS, "i", 8) if self._parameters and self.dtype.kind == "i" else 0
        is_packed = bits % 8 != 0 and self.dtype.itemsize <= 2
        if self._compression in ("INDEXING", "SPARSE") or is_packed:
            values = self._unpack(data, count, bits)
        elif len(data) == count * stored_type.itemsize:
            values = np.frombuffer(data, np.uint8 if stored_type.kind == "b" else stored_type.newbyteorder("<"))
        else:
            raise Damaged(f"'{self.name}' has {len(data):,} bytes for {count:,} values of {stored_type.name}")
        with np.errstate(over="ignore"):
            return values.astype(self.dtype).reshape(self.shape)

    def _unpack(self, data: memoryview, count: int, bits: int) -> Array:
        if not 1 <= bits <= min(16, 8 * self.dtype.itemsize):
            raise Damaged(f"'{self.name}' packs {self.dtype.name} values into {bits} bits")
        if self._compression == "INDEXING":
            return unpack_indexed(data, count, bits)
        if self._compression == "SPARSE":
            return unpack_sparse(data, count, bits, self._column(_ZERO_POINT, "i", 0))
        return unpack_bits(data, count, bits)
