"""The graph as an arena keeps it, so that a later release can lower it again.

It is zlib of: a 32-bit length, that much JSON, and a pool of bytes. An array in the JSON is a strided view of the pool
or of the arena's own constants, so weights are stored once however the kernels want them laid out.
"""

from __future__ import annotations

import json
import math
import struct
import zlib
from typing import Any, TypeVar

import numpy as np

from ..graph import Array, DType, Graph, Operator, Quantisation, Tensor, limits
from ..graph.limits import Damaged
from ..program.plan import Layout

ATTACHMENT = "source"
_NUMBER_KINDS = "biuf"
_TYPES = {np.dtype(code).name: np.dtype(code) for code in "?bBhHiIqQefdFDO"}
_MALFORMED = "its copy of the model is malformed"
_Value = TypeVar("_Value")


class _Encoder:
    def __init__(self, layout: Layout) -> None:
        self.pool = bytearray()
        self.indices: dict[Tensor, int] = {}
        self._constants = layout.constants.data
        self._origins = {
            constant.origin.tensor: {"constants": offset + constant.origin.offset, "strides": constant.origin.strides}
            for step in layout.constants.steps
            for constant, offset in step.offsets.items()
            if constant.origin
        }

    def graph(self, graph: Graph) -> dict[str, Any]:
        operators = [
            {
                "kind": op.kind,
                "inputs": [None if tensor is None else self._index(tensor) for tensor in op.inputs],
                "outputs": [*map(self._index, op.outputs)],
                "options": op.options,
                "subgraphs": [*map(self.graph, op.subgraphs)],
            }
            for op in graph.operators
        ]
        ports = {"inputs": [*map(self._index, graph.inputs)], "outputs": [*map(self._index, graph.outputs)]}
        return {**ports, "operators": operators}

    def _index(self, tensor: Tensor) -> int:
        return self.indices.setdefault(tensor, len(self.indices))

    def tensor(self, tensor: Tensor) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": tensor.name, "type": tensor.dtype.name, "shape": tensor.shape}
        if tensor.is_variable:
            entry["variable"] = True
        if tensor.data is not None and tensor.dtype.kind in _NUMBER_KINDS:
            entry["data"] = self._values(tensor, np.asarray(tensor.data, tensor.dtype))
        if quantisation := tensor.quantisation:
            entry["quantisation"] = {
                "count": len(quantisation.scales),
                "scales": self._pooled(quantisation.scales.astype(np.float32)),
                "zero_points": self._pooled(quantisation.zero_points.astype(np.int64)),
                "axis": quantisation.axis,
                "bits": quantisation.bits,
            }
        return entry

    def _values(self, tensor: Tensor, values: Array) -> dict[str, Any]:
        place = self._origins.get(tensor)
        if place and _array(place, tensor.dtype, tensor.shape, self._constants, b"").tobytes() == values.tobytes():
            return place
        return self._pooled(values)

    def _pooled(self, values: Array) -> dict[str, Any]:
        offset = len(self.pool)
        self.pool += values.tobytes()
        return {"pool": offset}


def encode_source(graph: Graph, layout: Layout) -> bytes:
    encoder = _Encoder(layout)
    document = {"graph": encoder.graph(graph), "tensors": [*map(encoder.tensor, encoder.indices)]}
    text = json.dumps(document, separators=(",", ":"), sort_keys=True, default=lambda value: value.tolist()).encode()
    return zlib.compress(struct.pack("<I", len(text)) + text + encoder.pool, 6)


def decode_source(source: bytes, constants: bytes) -> Graph:
    """Raises Damaged if the source is malformed."""
    try:
        data = zlib.decompressobj().decompress(source, limits.MOST_FILE_BYTES)
        end = 4 + int.from_bytes(data[:4], "little")
        document = json.loads(data[4:end])
    except (zlib.error, ValueError, RecursionError):
        raise Damaged(_MALFORMED) from None
    pool = data[end:]
    tensors = [_tensor(entry, constants, pool) for entry in _items(document, "tensors", dict)]
    return _graph(_get(document, "graph", dict), tensors, 0)


def _require(condition: object) -> None:
    if not condition:
        raise Damaged(_MALFORMED)


def _get(entry: Any, key: str, kind: type[_Value]) -> _Value:
    value = entry.get(key) if isinstance(entry, dict) else None
    if not isinstance(value, kind):
        raise Damaged(_MALFORMED)
    return value


def _items(entry: Any, key: str, kind: type[_Value]) -> list[_Value]:
    items = _get(entry, key, list)
    _require(all(type(item) is kind for item in items))
    return items


def _array(place: dict[str, Any], dtype: DType, shape: tuple[int, ...], constants: bytes, pool: bytes) -> Array:
    home, buffer = ("pool", pool) if "pool" in place else ("constants", constants)
    offset = _get(place, home, int)
    strides = place.get("strides")
    _require(strides is None or isinstance(strides, list | tuple))
    # numpy checks neither that the offset is positive nor that its own sums do not overflow.
    _require(all(type(step) is int and 0 <= step <= max(len(buffer), 8) for step in (offset, *(strides or ()))))
    _require(dtype.kind in _NUMBER_KINDS and math.prod(shape) <= len(buffer) and min(shape, default=0) >= 0)
    try:
        return np.ndarray(shape, dtype, buffer, offset, strides).copy()
    except (TypeError, ValueError):  # the view does not fit the buffer
        raise Damaged(_MALFORMED) from None


def _tensor(entry: dict[str, Any], constants: bytes, pool: bytes) -> Tensor:
    _require(_get(entry, "type", str) in _TYPES)
    dtype, shape = _TYPES[entry["type"]], tuple(_items(entry, "shape", int))
    tensor = Tensor(_get(entry, "name", str), dtype, shape, is_variable="variable" in entry)
    limits.check_shape(shape, tensor.name)
    if "data" in entry:
        tensor.data = _array(_get(entry, "data", dict), dtype, shape, constants, pool)
    if quantisation := entry.get("quantisation"):
        count = (max(_get(quantisation, "count", int), 1),)
        scales = _array(_get(quantisation, "scales", dict), _TYPES["float32"], count, constants, pool)
        zero_points = _array(_get(quantisation, "zero_points", dict), _TYPES["int64"], count, constants, pool)
        bits = None if quantisation.get("bits") is None else _get(quantisation, "bits", int)
        tensor.quantisation = Quantisation(scales, zero_points, _get(quantisation, "axis", int), bits)
    return tensor


def _graph(entry: dict[str, Any], tensors: list[Tensor], depth: int) -> Graph:
    def tensor(index: Any) -> Tensor:
        _require(type(index) is int and 0 <= index < len(tensors))
        return tensors[int(index)]

    limits.check_limit(depth, limits.MOST_NESTING, "levels of subgraphs")
    operators = [
        Operator(
            _get(op, "kind", str),
            [None if index is None else tensor(index) for index in _get(op, "inputs", list)],
            [*map(tensor, _get(op, "outputs", list))],
            _get(op, "options", dict),
            [_graph(subgraph, tensors, depth + 1) for subgraph in _items(op, "subgraphs", dict)],
        )
        for op in _items(entry, "operators", dict)
    ]
    return Graph([*map(tensor, _get(entry, "inputs", list))], [*map(tensor, _get(entry, "outputs", list))], operators)
