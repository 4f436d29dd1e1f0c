"""A model's subgraphs and operators."""

from __future__ import annotations

import numpy as np

from ...graph import Graph, Operator, Tensor, limits
from ...graph.errors import TinyArenaError
from ...graph.limits import Damaged
from ..flatbuffer import Table, pick, root_table
from ..labels import read_labels
from .composite import inline
from .dialect import Dialect
from .flex import defer_flex
from .opcodes import CIRCLE_OPERATORS
from .options import SUBGRAPH_OPTIONS, builtin_options, custom_options
from .rewritten import defer_rewrite
from .tensors import TensorReader

_OPCODES, _SUBGRAPHS, _BUFFERS, _METADATA, _SIGNATURES = 1, 2, 4, 6, 7  # Model
_TENSORS, _GRAPH_INPUTS, _GRAPH_OUTPUTS, _OPERATORS = range(4)  # SubGraph
_OPCODE, _INPUTS, _OUTPUTS, _CUSTOM_OPTIONS = 0, 1, 2, 5  # Operator
_LARGE_OPTIONS_OFFSET, _LARGE_OPTIONS_SIZE = 9, 10
_SECOND_OPTIONS_TYPE, _SECOND_OPTIONS = 11, 12
_COMPOSITE_OPTIONS, _DECOMPOSITION = 21, 1  # that table's number in the union, and its subgraph's slot
_OLD_CODE, _CUSTOM_NAME, _NEW_CODE = 0, 1, 3  # OperatorCode
_SIGNATURE_KEY, _SIGNATURE_SUBGRAPH = 2, 4  # SignatureDef
_ABSENT = -1

_BUILTIN_NAMES = frozenset(CIRCLE_OPERATORS.values())
_OLD_HYBRID_LAYERS = {"CONV_2D", "FULLY_CONNECTED", "EMBEDDING_LOOKUP", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"}


def read_tflite(data: bytes, dialect: Dialect, signature: str | None) -> Graph:
    model = root_table(data)
    if any(entry.string(0) == "COMPRESSION_METADATA" for entry in model.tables(_METADATA)):
        raise TinyArenaError("the model's weights are compressed for TFLM. Use the model from before the compression.")
    signatures = {
        entry.string(_SIGNATURE_KEY): entry.scalar(_SIGNATURE_SUBGRAPH, "I") for entry in model.tables(_SIGNATURES)
    }
    if signature is not None and signature not in signatures:
        remedy = f"Choose one of {', '.join(signatures)}" if signatures else "It has none, so leave out --signature"
        raise TinyArenaError(f"the model has no signature '{signature}'. {remedy}.")
    reader = _ModelReader(data, model, dialect)
    graph = reader.subgraph(0 if signature is None else signatures[signature], ())
    graph.problems = list(dict.fromkeys(reader.tensor_reader.problems))
    graph.labels = read_labels(data)
    if any(op.kind == "LOCAL_RESPONSE_NORMALIZATION" for part in graph.walk() for op in part.operators):
        graph.notes.append(
            "As in LiteRT's reference kernel, LOCAL_RESPONSE_NORMALIZATION leaves the last channel out of each window, "
            "so its results differ from TensorFlow's; for those, pass the model as ONNX or as a frozen GraphDef."
        )
    if signature is None and len(signatures) > 1:
        graph.notes.append(
            f"The model has the signatures {', '.join(signatures)}; "
            f"{min(signatures, key=signatures.__getitem__)} is used unless --signature names another."
        )
    return graph


class _ModelReader:
    def __init__(self, data: bytes, model: Table, dialect: Dialect) -> None:
        limits.check_limit(model.length(_BUFFERS), 2 * limits.MOST_TENSORS, "buffers")
        limits.check_limit(max(model.length(_OPCODES), model.length(_SUBGRAPHS)), limits.MOST_OPERATORS, "operators")
        self._data = data
        self._dialect = dialect
        self._kinds = [_operator_kind(code, dialect) for code in model.tables(_OPCODES)]
        self._subgraphs = model.tables(_SUBGRAPHS)
        self._operator_count = limits.Allowance(limits.MOST_OPERATORS, "operators")
        self._tensor_count = limits.Allowance(limits.MOST_TENSORS, "tensors")
        self.tensor_reader = TensorReader(data, model.tables(_BUFFERS), dialect)

    def subgraph(self, index: int, callers: tuple[int, ...]) -> Graph:
        """A new graph on each call, since each use may have its own shapes."""
        if index in callers:
            raise Damaged(f"subgraph {index} calls itself")
        limits.check_limit(len(callers), limits.MOST_NESTING, "levels of nested subgraphs")
        table: Table = pick(self._subgraphs, index, "subgraph")
        self._operator_count.spend(table.length(_OPERATORS))
        self._tensor_count.spend(table.length(_TENSORS))
        operators = table.tables(_OPERATORS)
        inputs = table.integers(_GRAPH_INPUTS)
        computed = {*inputs, *(number for operator in operators for number in operator.integers(_OUTPUTS))}
        tensors = _Tensors(self.tensor_reader, table.tables(_TENSORS), computed, index)
        return Graph(
            inputs=[tensors[number] for number in inputs],
            outputs=[tensors[number] for number in table.integers(_GRAPH_OUTPUTS)],
            operators=[op for operator in operators for op in self._inlined(operator, tensors, (*callers, index))],
        )

    def _inlined(self, table: Table, tensors: _Tensors, callers: tuple[int, ...]) -> list[Operator]:
        op = self._operator(table, tensors, callers)
        if op.kind != "STABLEHLO_COMPOSITE":
            return [op]
        options = table.table(_SECOND_OPTIONS)
        if options is None or table.scalar(_SECOND_OPTIONS_TYPE, "B") != _COMPOSITE_OPTIONS:
            raise Damaged(f"{op.label} names no subgraph")
        return inline(op, self.subgraph(options.scalar(_DECOMPOSITION, "i"), callers))

    def _operator(self, table: Table, tensors: _Tensors, callers: tuple[int, ...]) -> Operator:
        kind, is_custom = pick(self._kinds, table.scalar(_OPCODE, "I"), "opcode")
        op = Operator(
            kind,
            [None if number == _ABSENT else tensors[number] for number in table.integers(_INPUTS)],
            [tensors[number] for number in table.integers(_OUTPUTS)],
            custom_options(self._custom_bytes(table)) if is_custom else builtin_options(kind, table, self._dialect),
        )
        if kind == "ethos-u":  # its scratch operands have no source, which would pass for damage
            op.inputs = [tensors[number] for number in table.integers(_INPUTS) if number in tensors.computed]
        op.subgraphs = [self.subgraph(op.options.pop(option), callers) for option in SUBGRAPH_OPTIONS.get(kind, ())]
        if not self._dialect.is_circle:
            _mend_old_hybrid_weights(op)
        return defer_flex(op, self._custom_bytes(table)) if is_custom else defer_rewrite(op)

    def _custom_bytes(self, table: Table) -> memoryview:
        offset = table.scalar(_LARGE_OPTIONS_OFFSET, "Q")
        if offset > 1:
            return memoryview(self._data)[offset : offset + table.scalar(_LARGE_OPTIONS_SIZE, "Q")]
        return table.blob(_CUSTOM_OPTIONS)


class _Tensors:
    """A subgraph's tensors, read on first use so that a leftover one can do no harm."""

    def __init__(self, reader: TensorReader, tables: list[Table], computed: set[int], subgraph: int) -> None:
        self.tables = tables
        self._reader = reader
        self.computed = computed
        self._prefix = f"subgraph_{subgraph}/" if subgraph else ""
        self._read: dict[int, Tensor] = {}

    def __getitem__(self, number: int) -> Tensor:
        if number not in self._read:
            table = pick(self.tables, number, "tensor")
            self._read[number] = self._reader.read(table, f"{self._prefix}tensor_{number}", number in self.computed)
        return self._read[number]


def _mend_old_hybrid_weights(op: Operator) -> None:
    """Before the format had an int8 type, a float layer's signed weights were labelled uint8."""
    if op.kind in _OLD_HYBRID_LAYERS and op.outputs and op.outputs[0].dtype == np.float32:
        for tensor in op.inputs:
            if tensor and tensor.data is not None and tensor.dtype == np.uint8 and not tensor.zero_point:
                tensor.data = tensor.data.view(np.int8)
                tensor.dtype = tensor.data.dtype


def _operator_kind(table: Table, dialect: Dialect) -> tuple[str, bool]:
    """The operator's name, and whether it is a custom one."""
    old, new = table.scalar(_OLD_CODE, "b"), table.scalar(_NEW_CODE, "i")
    code = max(old, new)  # a writer may fill only one of the two
    if dialect.is_circle and min(old, new) < 0:
        code = new if new < 0 else old
    kind = dialect.operators.get(code, f"UNKNOWN_OPCODE_{code}")
    if kind != "CUSTOM":
        return kind, False
    name = table.string(_CUSTOM_NAME) or kind
    # A custom operator must not pass for the builtin of the same name.
    return (f"Custom{name}" if name in _BUILTIN_NAMES else name), True
