"""The TFLite FlatBuffer. Tables are given as dictionaries from slot number to field."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers

from ...graph import Array, Graph, Operator, Quantisation, Tensor
from ...ops.registry import Reals, definition_of
from .dialect import TFLITE
from .options import SUBGRAPH_OPTIONS, Field, table_of
from .support import needs_litert

_SCHEMA_VERSION = 3
_ALIGNMENT = 16
_LARGEST_OLD_OPCODE = 127
_OPCODES = {name: code for code, name in TFLITE.operators.items()}
_TYPE_CODES = {name: code for code, name in TFLITE.types.items()}
_SCALAR_KINDS = {int: "Int32", float: "Float32", bool: "Bool"}

_Field = tuple[str, Any]  # the flatbuffers package's name for the type, and the value
_OFFSET = "UOffsetTRelative"


def write_tflite(graph: Graph) -> bytes:
    """`graph` is simplified, and can run."""
    return _Writer(_legalised(graph)).finish()


def export_notes(graph: Graph) -> list[str]:
    """How the file that `write_tflite` gives differs from the model, or asks more than TFLM has."""
    notes = []
    if lacking := sorted({needs_litert(op) or "" for part in _legalised(graph).walk() for op in part.operators} - {""}):
        notes.append(f"The saved TFLite file has {', '.join(lacking)}, so it needs LiteRT: TFLM may not run it.")
    if any(op.kind == "TinyarenaReset" for op in graph.operators):
        notes.append("A TFLite file cannot say --stateless, so reset its interpreter before each inference.")
    return notes


def _legalised(graph: Graph) -> Graph:
    """With what TFLite cannot say, or TFLM cannot run, as operators that give the same bytes."""
    operators = (replace(op, subgraphs=[*map(_legalised, op.subgraphs)]) for op in graph.operators)
    return replace(graph, operators=[part for op in operators for part in _exported(op)])


def _exported(op: Operator) -> list[Operator]:
    export = definition_of(op).export
    parts = export(op) if export else [op]
    return [each for part in parts for each in ([part] if part.kind == op.kind else _exported(part))]


class _Writer:
    def __init__(self, model: Graph) -> None:
        self._builder = flatbuffers.Builder()
        self._graphs = {graph: index for index, graph in enumerate(model.walk())}
        self._kinds: dict[str, int] = {}
        self._buffers: dict[bytes, int] = {b"": 0}

    def finish(self) -> bytes:
        subgraphs = self._tables([self._subgraph(graph) for graph in self._graphs])
        opcodes = self._tables([self._opcode(kind) for kind in self._kinds])
        buffers = self._tables([self._buffer(data) for data in self._buffers])
        fields = {0: ("Uint32", _SCHEMA_VERSION), 1: opcodes, 2: subgraphs, 3: self._string("tinyarena"), 4: buffers}
        self._builder.Finish(self._table(fields)[1], file_identifier=b"TFL3")
        return bytes(self._builder.Output())

    def _subgraph(self, graph: Graph) -> _Field:
        places = {tensor: index for index, tensor in enumerate(graph.tensors())}
        return self._table(
            {
                0: self._tables([self._tensor(tensor) for tensor in places]),
                1: self._integers([places[tensor] for tensor in graph.inputs]),
                2: self._integers([places[tensor] for tensor in graph.outputs]),
                3: self._tables([self._operator(op, places) for op in graph.operators]),
            }
        )

    def _tensor(self, tensor: Tensor) -> _Field:
        data = tensor.data.tobytes() if tensor.data is not None and tensor.is_constant else b""
        type_name = "RESOURCE" if tensor.dtype.kind == "O" else tensor.dtype.name.upper()
        fields = {
            0: self._integers(tensor.shape),
            1: ("Int8", _TYPE_CODES[type_name]),
            2: ("Uint32", self._buffers.setdefault(data, len(self._buffers))),
            3: self._string(tensor.name),
            5: ("Bool", tensor.is_variable),
            8: ("Bool", True),  # an empty shape is a scalar's, not an unknown one
        }
        return self._table(fields | ({4: self._quantisation(tensor.quantisation)} if tensor.quantisation else {}))

    def _quantisation(self, quantisation: Quantisation) -> _Field:
        scales, zero_points = quantisation.scales.astype("<f4"), quantisation.zero_points.astype("<i8")
        return self._table({2: self._vector(scales), 3: self._vector(zero_points), 6: ("Int32", quantisation.axis)})

    def _operator(self, op: Operator, places: dict[Tensor, int]) -> _Field:
        fields = {
            0: ("Uint32", self._kinds.setdefault(op.kind, len(self._kinds))),
            1: self._integers([places[tensor] if tensor else -1 for tensor in op.inputs]),
            2: self._integers([places[tensor] for tensor in op.outputs]),
        }
        number, declarations = table_of(op.kind, TFLITE)
        if number:
            fields |= {3: ("Uint8", number), 4: self._options(op, declarations)}
        elif op.kind not in _OPCODES:
            fields[5] = self._vector(np.frombuffer(flexbuffers.Dumps(op.options), np.uint8))
        return self._table(fields)

    def _options(self, op: Operator, fields: list[Field]) -> _Field:
        indices = zip(SUBGRAPH_OPTIONS.get(op.kind, ()), (self._graphs[part] for part in op.subgraphs), strict=True)
        options = op.options | dict(indices)
        return self._table({field.slot: self._option(field, options[field.name]) for field in fields})

    def _option(self, field: Field, value: Any) -> _Field:
        if field.choices:
            return "Int8", next(code for code, name in field.choices.items() if name == value)
        if field.kind in _SCALAR_KINDS:
            return _SCALAR_KINDS[field.kind], value
        if field.kind is Reals:
            return self._vector(np.array(value, "<f4"))
        return self._string(value) if field.kind is str else self._integers(value)

    def _opcode(self, kind: str) -> _Field:
        code = _OPCODES.get(kind, _OPCODES["CUSTOM"])
        fields = {0: ("Int8", min(code, _LARGEST_OLD_OPCODE)), 3: ("Int32", code)}
        return self._table(fields | ({} if kind in _OPCODES else {1: self._string(kind)}))

    def _buffer(self, data: bytes) -> _Field:
        if not data:
            return self._table({})
        self._builder.Prep(_ALIGNMENT, len(data))
        return self._table({0: (_OFFSET, self._builder.CreateByteVector(data))})

    def _table(self, fields: dict[int, _Field]) -> _Field:
        self._builder.StartObject(max(fields, default=-1) + 1)
        for slot, (kind, value) in fields.items():
            getattr(self._builder, f"Prepend{kind}")(value)
            self._builder.Slot(slot)
        return _OFFSET, self._builder.EndObject()

    def _tables(self, tables: list[_Field]) -> _Field:
        self._builder.StartVector(4, len(tables), 4)
        for _, offset in reversed(tables):
            self._builder.PrependUOffsetTRelative(offset)
        return _OFFSET, self._builder.EndVector()

    def _vector(self, values: Array) -> _Field:
        return _OFFSET, self._builder.CreateNumpyVector(values)

    def _integers(self, values: Any) -> _Field:
        return self._vector(np.array(values, "<i4"))

    def _string(self, text: str) -> _Field:
        return _OFFSET, self._builder.CreateString(text)
