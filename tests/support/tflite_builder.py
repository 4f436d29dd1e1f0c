"""Build .tflite and .circle files in a few lines, with the formats' own bindings and none of our reader's code.

    model = ModelBuilder()
    x = model.input((1, 8, 8, 3), "int8", scale=0.05, zero_point=-3)
    weights = model.constant(filters, scale=[0.01, 0.02], axis=0)
    y = model.output((1, 8, 8, 2), "int8", scale=0.1)
    model.op("CONV_2D", [x, weights, None], [y], padding="SAME", fused_activation_function="RELU")
    data = model.build()

Options go by the schema's field names, with enumerations as strings. Strides and softmax's beta default to 1.
Control flow: `body = model.subgraph()`, fill it likewise, and pass `body_subgraph_index=body.index`.
A kind that is no builtin becomes a custom operator, and its options a FlexBuffer map.
"""

import functools
import inspect
import types
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated
from flatbuffers import flexbuffers

# Operators whose option table is not named after them.
_TABLES = {
    "Pool2D": "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D",
    "Reducer": "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_ANY REDUCE_ALL",
    "Conv3D": "CONV_3D_TRANSPOSE",
    "L2Norm": "L2_NORMALIZATION",
    "MaximumMinimum": "MAXIMUM MINIMUM",
    "SequenceRNN": "UNIDIRECTIONAL_SEQUENCE_RNN",
}
_ENUMERATIONS = {
    "padding": "Padding",
    "fused_activation_function": "ActivationFunctionType",
    "mode": "MirrorPadMode",
    "weights_format": "FullyConnectedOptionsWeightsFormat",
    "kernel_type": "LSTMKernelType",
}
_ONE_BY_DEFAULT = ("strideW", "strideH", "strideD", "beta")
_LARGEST_OLD_OPCODE = 127


@dataclass(frozen=True, eq=False)
class TensorRef:
    index: int
    shape: tuple
    dtype: str
    scale: Any
    zero_point: Any
    raw: Any  # the bindings' TensorT, for tests that need an unusual field


class SubgraphBuilder:
    def __init__(self, schema, model):
        self.schema = schema
        self.model = model  # the bindings' ModelT
        self.index = len(model.subgraphs)
        self.raw = schema.SubGraphT()
        self.raw.tensors, self.raw.inputs, self.raw.outputs, self.raw.operators = [], [], [], []
        model.subgraphs.append(self.raw)

    def tensor(self, shape, dtype="float32", scale=None, zero_point=0, axis=0, name=None):
        """An intermediate. `dtype` may also be "int4" or "resource". An open dimension is -1."""
        dtype = dtype if isinstance(dtype, str) else np.dtype(dtype).name
        shape = tuple(int(size) for size in shape)
        raw = self.schema.TensorT()
        index = len(self.raw.tensors)
        raw.name = name if name is not None else f"t{index}" + (f"_{self.index}" if self.index else "")
        raw.type = getattr(self.schema.TensorType, dtype.upper())
        raw.shape = [1 if size == -1 else size for size in shape]
        raw.shapeSignature = list(shape) if -1 in shape else None
        raw.hasRank = True
        if scale is not None:
            raw.quantization = self.schema.QuantizationParametersT()
            raw.quantization.scale = np.atleast_1d(np.asarray(scale, np.float32))
            raw.quantization.zeroPoint = np.broadcast_to(zero_point, raw.quantization.scale.shape).astype(np.int64)
            raw.quantization.quantizedDimension = axis
        self.raw.tensors.append(raw)
        return TensorRef(index, shape, dtype, scale, zero_point, raw)

    def input(self, *arguments, **keywords):
        """A new tensor that is also the next input."""
        tensor = self.tensor(*arguments, **keywords)
        self.raw.inputs.append(tensor.index)
        return tensor

    def output(self, shape_or_tensor, *arguments, **keywords):
        """Make an existing tensor, or a new one, the next output."""
        exists = isinstance(shape_or_tensor, TensorRef)
        tensor = shape_or_tensor if exists else self.tensor(shape_or_tensor, *arguments, **keywords)
        self.raw.outputs.append(tensor.index)
        return tensor

    def variable(self, *arguments, **keywords):
        tensor = self.tensor(*arguments, **keywords)
        tensor.raw.isVariable = True
        return tensor

    def constant(self, values, dtype=None, scale=None, zero_point=0, axis=0, name=None):
        """Without `dtype`, an array keeps its type, and Python numbers become int32 or float32."""
        if dtype is None:
            found = np.asarray(values).dtype.name
            is_numpy = isinstance(values, np.ndarray | np.generic)
            dtype = found if is_numpy else {"int64": "int32", "float64": "float32"}.get(found, found)
        tensor = self.tensor(np.shape(values), dtype, scale, zero_point, axis, name)
        is_packed = tensor.dtype in ("int4", "uint4")
        stored = _pack_nibbles(values) if is_packed else np.asarray(values, dtype).tobytes()
        tensor.raw.buffer = self.buffer(stored)
        return tensor

    def buffer(self, stored):
        buffer = self.schema.BufferT()
        buffer.data = np.frombuffer(stored, np.uint8)
        self.model.buffers.append(buffer)
        return len(self.model.buffers) - 1

    def op(self, kind, inputs, outputs, *, intermediates=(), version=1, custom_options=None, **options):
        """Add an operator and return its first output. An absent optional input is None."""
        op = self.schema.OperatorT()
        op.inputs = [-1 if tensor is None else tensor.index for tensor in inputs]
        op.outputs = [tensor.index for tensor in outputs]
        op.intermediates = [tensor.index for tensor in intermediates] or None
        op.opcodeIndex = self._opcode(kind, version)
        if hasattr(self.schema.BuiltinOperator, kind):
            self._set_options(op, kind, options)
        elif custom_options is not None or options:
            encoded = (
                custom_options if isinstance(custom_options, bytes) else flexbuffers.Dumps(custom_options or options)
            )
            op.customOptions = np.frombuffer(bytes(encoded), np.uint8)
        self.raw.operators.append(op)
        return outputs[0] if outputs else None

    def _opcode(self, kind, version):
        code = self.schema.OperatorCodeT()
        is_builtin = hasattr(self.schema.BuiltinOperator, kind)
        code.builtinCode = getattr(self.schema.BuiltinOperator, kind if is_builtin else "CUSTOM")
        code.deprecatedBuiltinCode = min(code.builtinCode, _LARGEST_OLD_OPCODE)
        code.customCode = None if is_builtin else kind
        code.version = version
        known = [vars(other) for other in self.model.operatorCodes]
        if vars(code) in known:
            return known.index(vars(code))
        self.model.operatorCodes.append(code)
        return len(known)

    def _set_options(self, op, kind, options):
        stem = next((table for table, kinds in _TABLES.items() if kind in kinds.split()), kind.replace("_", ""))
        tables = {name.lower(): name for name in vars(self.schema.BuiltinOptions)}
        name = tables.get(f"{stem}options".lower())
        if name is None:
            assert not options, f"{kind} takes no options"
            return
        op.builtinOptionsType = getattr(self.schema.BuiltinOptions, name)
        op.builtinOptions = table = getattr(self.schema, f"{name}T")()
        for field in _ONE_BY_DEFAULT:
            if hasattr(table, field):
                setattr(table, field, 1)
        for key, value in options.items():
            first, *rest = key.split("_")
            field = first + "".join(word.title() for word in rest)
            assert hasattr(table, field), f"{name} has no field {key}"
            enumeration = "TensorType" if key.endswith("_type") and key not in _ENUMERATIONS else _ENUMERATIONS.get(key)
            if enumeration and isinstance(value, str):
                value = getattr(getattr(self.schema, enumeration), value)
            setattr(table, field, value)


class ModelBuilder(SubgraphBuilder):
    """The model, and its first subgraph."""

    def __init__(self, circle=False):
        schema = _circle_schema() if circle else schema_py_generated
        model = schema.ModelT()
        model.version = 0 if circle else 3
        model.subgraphs, model.operatorCodes, model.buffers = [], [], [schema.BufferT()]
        self.identifier = b"CIR0" if circle else b"TFL3"
        super().__init__(schema, model)

    def subgraph(self):
        return SubgraphBuilder(self.schema, self.model)

    def signature(self, key, subgraph):
        definition = self.schema.SignatureDefT()
        definition.signatureKey, definition.subgraphIndex = key, subgraph.index
        definition.inputs = [self._tensor_map(f"in{n}", index) for n, index in enumerate(subgraph.raw.inputs)]
        definition.outputs = [self._tensor_map(f"out{n}", index) for n, index in enumerate(subgraph.raw.outputs)]
        self.model.signatureDefs = [*(self.model.signatureDefs or []), definition]

    def build(self):
        builder = flatbuffers.Builder(1024)
        builder.Finish(self.model.Pack(builder), self.identifier)
        return bytes(builder.Output())

    def _tensor_map(self, name, index):
        entry = self.schema.TensorMapT()
        entry.name, entry.tensorIndex = name, index
        return entry


def sparse_model(dense, block, order, index_type, circle=False):
    """Stores a matrix in blocks of `block` columns, with its second level compressed."""
    model = ModelBuilder(circle)
    blocks = dense.reshape(len(dense), -1, block).transpose(*order, 2)
    is_stored = blocks.any(axis=2)
    levels = [model.schema.DimensionMetadataT() for _ in range(3)]
    levels[0].denseSize, levels[2].denseSize = len(blocks), block
    compressed = levels[1]
    compressed.format = model.schema.DimensionType.SPARSE_CSR
    compressed.arraySegmentsType = compressed.arrayIndicesType = getattr(model.schema.SparseIndexVector, index_type)
    compressed.arraySegments, compressed.arrayIndices = (getattr(model.schema, f"{index_type}T")() for _ in range(2))
    compressed.arraySegments.values = [0, *np.cumsum(is_stored.sum(axis=1)).tolist()]
    compressed.arrayIndices.values = np.nonzero(is_stored)[1].tolist()
    tensor = model.constant(blocks[is_stored])
    tensor.raw.shape, tensor.raw.sparsity = list(dense.shape), model.schema.SparsityParametersT()
    sparsity = tensor.raw.sparsity
    sparsity.traversalOrder, sparsity.blockMap, sparsity.dimMetadata = [*order, 2], [1], levels
    model.op("DENSIFY", [tensor], [model.output(dense.shape, dense.dtype)])
    return model, compressed


@functools.cache
def _circle_schema():
    """Circle's bindings have a module for each class. Gather the classes, as LiteRT's have them."""
    from circle_schema import circle

    modules = [module for module in vars(circle).values() if inspect.ismodule(module)]
    return types.SimpleNamespace(
        **dict(pair for module in modules for pair in inspect.getmembers(module, inspect.isclass))
    )


def _pack_nibbles(values):
    nibbles = np.asarray(values).astype(np.uint8).ravel() & 15
    nibbles = np.append(nibbles, np.zeros(len(nibbles) % 2, np.uint8))
    return (nibbles[0::2] | nibbles[1::2] << 4).tobytes()
