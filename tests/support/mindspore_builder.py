"""Builds small MindSpore Lite files.

model = MindSporeBuilder()
x = model.input((1, 4))
data = model.finish(model.node("Activation", [x], activation="TANH"))
"""

import flatbuffers
import numpy as np

from tinyarena_host.formats.mindspore.primitives import ENUMERATIONS, KINDS, fields_of

NCHW, NHWC = 0, 1
TYPE_CODES = {"bool": 30, "int8": 32, "int16": 33, "int32": 34, "int64": 35, "uint8": 37, "float16": 42, "float32": 43}
COMPRESSIONS = {"NONE": 0, "INDEXING": 1, "SPARSE": 2, "FSE": 3, "BITPACKING": 4}
_SCALARS = {"long": "Int64", "int": "Int32", "float": "Float32", "bool": "Bool"}


class MindSporeBuilder:
    """Tensors and nodes are their indices. A table is {slot: value}, where a scalar is a (type, number) pair."""

    def __init__(self):
        self.tensors, self.nodes, self.inputs = [], [], []

    def tensor(self, shape=None, dtype="float32", scale=None, zero_point=0, layout=NHWC, bits=8, slots=None):
        fields = {0: ("Int32", 2), 1: ("Int32", TYPE_CODES[dtype]), 3: ("Int32", layout), 9: f"t{len(self.tensors)}"}
        if shape is not None:
            fields[2] = np.array(shape, np.int32)
        if scale is not None:
            pairs = zip(*map(np.ravel, np.broadcast_arrays(scale, zero_point)), strict=True)
            fields[7] = [{0: ("Float64", s), 1: ("Int32", z), 5: ("Int32", bits), 6: ("Bool", True)} for s, z in pairs]
        self.tensors.append(fields | (slots or {}))
        return len(self.tensors) - 1

    def input(self, shape, dtype="float32", **keywords):
        self.inputs.append(self.tensor(shape, dtype, **keywords))
        return self.inputs[-1]

    def constant(self, values, encoded=None, compression="NONE", **keywords):
        """Python's own numbers become int32 or float32. `encoded` replaces the plain bytes."""
        array = np.asarray(values)
        if not isinstance(values, np.ndarray):
            array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
        index = self.tensor(array.shape, array.dtype.name, **keywords)
        data = np.frombuffer(array.tobytes() if encoded is None else encoded, np.uint8)
        self.tensors[index] |= {0: ("Int32", 0), 6: data, 11: ("Int32", COMPRESSIONS[compression])}
        return index

    def node(self, kind, inputs, outputs=None, slots=None, **attributes):
        """An input that is no index becomes a constant. `slots` holds attributes that tinyarena does not read."""
        inputs = [x if isinstance(x, int) else self.constant(x) for x in inputs]
        outputs = outputs or [self.tensor()]
        declared = fields_of(kind)
        fields = {declared[name][0]: _attribute(declared[name][1], value) for name, value in attributes.items()}
        code = next(code for code, name in KINDS.items() if name == kind)
        primitive = {0: ("Uint8", code), 1: fields | (slots or {})}
        self.nodes.append({0: f"{kind}-{len(self.nodes)}", 2: primitive, 3: _indices(inputs), 4: _indices(outputs)})
        if self.tensors[outputs[0]][1][1] == TYPE_CODES["int8"] and kind != "QuantDTypeCast":
            self.nodes[-1][5] = ("Int32", 5)
        return outputs[0] if len(outputs) == 1 else outputs

    def finish(self, *outputs, identifier=b"MSL2", version="MindSpore Lite 2.0.0", subgraphs=None, slots=None):
        """`subgraphs` lists (inputs, outputs, nodes) for each."""
        everything = _indices(range(len(self.tensors)))
        parts = [
            {0: f"part{index}", 1: _indices(sources), 2: _indices(results), 3: _indices(nodes), 4: everything}
            for index, (sources, results, nodes) in enumerate(
                [(self.inputs, outputs, range(len(self.nodes)))] if subgraphs is None else subgraphs
            )
        ]
        root = {1: version, 3: _indices(self.inputs), 4: _indices(outputs), 6: self.nodes, 7: self.tensors, 8: parts}
        builder = flatbuffers.Builder()
        builder.Finish(_write(builder, root | (slots or {})), file_identifier=identifier)
        return bytes(builder.Output())


def _indices(values):
    return np.array(list(values), np.uint32)


def _attribute(field_type, value):
    if field_type in ENUMERATIONS:
        return "Int8", ENUMERATIONS[field_type].index(value) if isinstance(value, str) else value
    if field_type in _SCALARS:
        return _SCALARS[field_type], value
    if field_type == "rows":
        return {0: [{0: np.array(row, np.int64)} for row in value]}
    return value if field_type == "string" else np.array(value, np.int64 if field_type == "longs" else np.float32)


def _write(builder, value):
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        offsets = [_write(builder, item) for item in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    fields = {
        slot: x if isinstance(x, tuple) else ("UOffsetTRelative", _write(builder, x)) for slot, x in value.items()
    }
    builder.StartObject(max(fields, default=-1) + 1)
    for slot, (kind, number) in fields.items():
        getattr(builder, f"Prepend{kind}")(number)
        builder.Slot(slot)
    return builder.EndObject()


def bit_stream(fields, least_first=False):
    """Bytes from (value, width) pairs."""
    bits = "".join(f"{value:0{width}b}"[:: -1 if least_first else 1] for value, width in fields if width)
    return np.packbits([int(bit) for bit in bits], bitorder="little" if least_first else "big").tobytes()


def counting_loop(turns):
    """x = tanh(x), `turns` times, as the converter spells a loop. `turns` may be "input" for a data-dependent one."""
    model = MindSporeBuilder()
    x = model.input((1, 3))
    (test_count, body_count), (test_x, body_x, last_x) = (
        [model.tensor((), "int32") for _ in range(2)],
        (model.tensor() for _ in range(3)),
    )
    first = model.node("Call", [model.node("PartialFusion", [model.constant(0), x], subgraph=1)])
    goes_on = model.node("Less", [test_x, [0.5]] if turns == "input" else [test_count, model.constant(turns)])
    choices = [
        model.node("PartialFusion", [test_count, test_x], subgraph=2),
        model.node("PartialFusion", [test_x], subgraph=3),
    ]
    second = model.node("Call", [model.node("Switch", [goes_on, *choices])])
    changed = [
        model.node("AddFusion", [body_count, model.constant(1)]),
        model.node("Activation", [body_x], activation="TANH"),
    ]
    third = model.node("Call", [model.node("PartialFusion", changed, subgraph=1)])
    result = model.node("Neg", [last_x])
    subgraphs = [([x], [first], [0, 1]), ([test_count, test_x], [second], range(2, 7))]
    subgraphs += [([body_count, body_x], [third], range(7, 11)), ([last_x], [result], [11])]
    return model.finish(result, subgraphs=subgraphs)


def sample_files():
    """Valid files that between them use each part of the reader, for fuzzing."""
    random = np.random.default_rng(0)
    window = {"format": NHWC, "kernel": [2, 2], "strides": [1, 1], "dilations": [1, 1]}

    model = MindSporeBuilder()
    levels = random.integers(-8, 8, (3, 2, 2, 2)).astype(np.int8)
    packed = bit_stream([(int(level) + 8, 4) for level in levels.flat], least_first=True)
    filters = model.constant(levels, packed, "BITPACKING", scale=[0.1, 0.2, 0.3], bits=4)
    x = model.node(
        "Conv2DFusion", [model.input((1, 6, 6, 2)), filters, np.ones(3, np.float16)], activation="RELU", **window
    )
    x = model.node("MaxPoolFusion", [x], kernel=[2, 2], strides=[2, 2], pads=[0] * 4, rounds_up=True, format=NHWC)
    x = model.node("Flatten", [model.node("Transpose", [x, [0, 3, 1, 2]])])
    sparse = bit_stream([(4, 8), (2, 32), (2, 8), (130, 8), (3, 8), (0, 1), (1, 1), (3, 4), (15, 4)])
    x = model.node("MatMulFusion", [x, model.constant(np.zeros((27, 1), np.int8), sparse, "SPARSE", scale=0.1)])
    files = {"convolution.ms": model.finish(model.node("Softmax", [x], axes=[-1]))}

    model = MindSporeBuilder()
    x = model.node("QuantDTypeCast", [model.input((1, 4))], [model.tensor((1, 4), "int8", 0.1)], type=32)
    weights = model.constant(random.integers(-127, 128, (2, 4)).astype(np.int8), scale=[0.01, 0.02])
    bias = model.constant([5, -9], scale=[0.001, 0.002])
    x = model.node("FullConnection", [x, weights, bias], [model.tensor((1, 2), "int8", 0.2, 3)])
    files["int8.ms"] = model.finish(model.node("QuantDTypeCast", [x], type=43))

    model = MindSporeBuilder()
    operands = [
        random.normal(size=shape).astype(np.float32) for shape in ((1, 8, 3), (1, 8, 2), (1, 16), (1, 1, 2), (1, 1, 2))
    ]
    results = model.node("LSTM", [model.input((2, 1, 3)), *operands], [model.tensor() for _ in range(3)])
    return files | {"lstm.ms": model.finish(*results), "loop.ms": counting_loop(3)}
