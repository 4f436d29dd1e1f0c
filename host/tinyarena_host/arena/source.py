"""The graph as an arena keeps it, so that a later release can lower it again.

It is zlib of: a 32-bit length, that much JSON, and a pool of bytes. An array in the JSON is a strided view of the pool
or of the arena's own constants, so weights are stored once however the kernels want them laid out.
"""

from __future__ import annotations

import json
import math
import struct
import zlib
from typing import Any

import numpy as np

from ..graph import Array, Graph, Operator, Quantisation, Tensor, limits
from ..program.plan import Layout

ATTACHMENT = "source"
_NUMBER_KINDS = "biuf"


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
    """Raises one of Python's own errors if the source is malformed."""
    data = zlib.decompressobj().decompress(source, limits.MOST_FILE_BYTES)
    end = 4 + struct.unpack_from("<I", data)[0]
    document, pool = json.loads(data[4:end]), data[end:]
    tensors = {index: _tensor(entry, constants, pool) for index, entry in enumerate(document["tensors"])}
    return _graph(document["graph"], tensors)


def _array(place: dict[str, Any], dtype: Any, shape: tuple[int, ...], constants: bytes, pool: bytes) -> Array:
    buffer, offset = (pool, place["pool"]) if "pool" in place else (constants, place["constants"])
    strides = place.get("strides")
    # numpy checks neither that the offset is positive nor that its own sums do not overflow.
    is_near = all(isinstance(step, int) and 0 <= step <= max(len(buffer), 8) for step in (offset, *(strides or ())))
    is_small = math.prod(shape) <= len(buffer) and min(shape, default=0) >= 0
    if np.dtype(dtype).kind not in _NUMBER_KINDS or not is_near or not is_small:
        raise ValueError("an array does not fit the file")
    return np.ndarray(shape, dtype, buffer, offset, strides).copy()


def _tensor(entry: dict[str, Any], constants: bytes, pool: bytes) -> Tensor:
    dtype = np.dtype(np.sctypeDict[entry["type"]])
    tensor = Tensor(str(entry["name"]), dtype, tuple(map(int, entry["shape"])), is_variable="variable" in entry)
    if "data" in entry:
        tensor.data = _array(entry["data"], dtype, tensor.shape, constants, pool)
    if quantisation := entry.get("quantisation"):
        count = (max(quantisation["count"], 1),)
        scales = _array(quantisation["scales"], np.float32, count, constants, pool)
        zero_points = _array(quantisation["zero_points"], np.int64, count, constants, pool)
        bits = quantisation["bits"]
        tensor.quantisation = Quantisation(scales, zero_points, int(quantisation["axis"]), bits and int(bits))
    return tensor


def _graph(entry: dict[str, Any], tensors: dict[int, Tensor]) -> Graph:
    operators = [
        Operator(
            str(op["kind"]),
            [None if index is None else tensors[index] for index in op["inputs"]],
            [tensors[index] for index in op["outputs"]],
            dict(op["options"]),
            [_graph(subgraph, tensors) for subgraph in op["subgraphs"]],
        )
        for op in entry["operators"]
    ]
    return Graph(
        [tensors[index] for index in entry["inputs"]], [tensors[index] for index in entry["outputs"]], operators
    )
