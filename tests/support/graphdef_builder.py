"""Builds small GraphDef files from protobuf's wire format, without the reader's own description of it.

graph(placeholder("x", (1, 4)), node("y", "Relu", "x"))
"""

import struct
from pathlib import Path

import numpy as np

TYPE_CODES = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "string": 7, "int64": 9, "bool": 10}
_FIXTURES = Path(__file__).parents[1] / "foreign" / "graphdefs"


def _varint(value):
    value &= (1 << 64) - 1
    groups = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([group | 0x80 for group in groups[:-1]] + groups[-1:])


def field(number, value):
    """An int is a varint, a float takes four bytes, and bytes or text have a length."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, float):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    data = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def shape_proto(shape):
    return field(3, True) if shape is None else b"".join(field(2, field(1, size)) for size in shape)


def tensor_proto(code, shape, *fields):
    return field(1, code) + field(2, shape_proto(shape)) + b"".join(fields)


def _attribute(value):
    """Bytes are an AttrValue already."""
    if isinstance(value, list):
        return field(1, b"".join(field(3, item) for item in value))
    return value if isinstance(value, bytes) else field({str: 2, int: 3, float: 4, bool: 5}[type(value)], value)


def node(name, kind, *inputs, **attributes):
    entries = (field(5, field(1, key) + field(2, _attribute(value))) for key, value in attributes.items())
    return field(1, name) + field(2, kind) + b"".join(field(3, source) for source in inputs) + b"".join(entries)


def element_type(name):
    return field(6, TYPE_CODES[name])


def placeholder(name, shape, dtype="float32"):
    return node(name, "Placeholder", dtype=element_type(dtype), shape=field(7, shape_proto(shape)))


def constant(name, values):
    """Python's own numbers become int32 or float32."""
    array = np.asarray(values)
    if not isinstance(values, np.ndarray):
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int32)
    value = field(8, tensor_proto(TYPE_CODES[array.dtype.name], array.shape, field(4, array.tobytes())))
    return node(name, "Const", dtype=element_type(array.dtype.name), value=value)


def graph(*nodes, producer=1000):
    return b"".join(field(1, each) for each in nodes) + field(4, field(1, producer))


def counting_loop(limit):
    """Applies tanh to x in a TF1 loop, as often as `limit`, a node of that name, says."""
    nodes = [placeholder("x", (1, 3)), constant("zero", 0), constant("one", 1), limit]
    nodes.append(node("bound", "Enter", "limit", frame_name="f", is_constant=True))
    for name, start, changed in (("count", "zero", "counted"), ("value", "x", "squashed")):
        nodes += [
            node(f"{name}/enter", "Enter", start, frame_name="f"),
            node(f"{name}/merge", "Merge", f"{name}/enter", f"{name}/next"),
            node(name, "Switch", f"{name}/merge", "condition"),
            node(f"{name}/next", "NextIteration", changed),
        ]
    nodes += [node("less", "Less", "count/merge", "bound"), node("condition", "LoopCond", "less")]
    nodes += [node("counted", "Add", "count:1", "one"), node("squashed", "Tanh", "value:1")]
    return graph(*nodes, node("y", "Exit", "value"))


def audio_model():
    """TF1's front end, which gives 1x9x4 coefficients, and their softmax."""
    return graph(
        placeholder("wav", (), "string"),
        node("audio", "DecodeWav", "wav", desired_channels=1, desired_samples=3200),
        node("spectrogram", "AudioSpectrogram", "audio", window_size=480, stride=320),
        node("Mfcc", "Mfcc", "spectrogram", "audio:1", dct_coefficient_count=4),
        node("y", "Softmax", "Mfcc"),
    )


def sample_files():
    """Valid files that between them use each part of the reader, for fuzzing."""
    files = {"loop.pb": counting_loop(constant("limit", 3)), "audio.pb": audio_model()}
    for name in ("windows", "movement", "channels_first", "tensor_arrays", "control_flow_functions", "learning_phase"):
        with np.load(_FIXTURES / f"{name}.npz") as arrays:
            files[f"{name}.pb"] = arrays["model"].tobytes()
    return files
