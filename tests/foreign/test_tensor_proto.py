"""TensorProto's element types and encodings."""

import struct

import numpy as np
import pytest

from tests.support.graphdef_builder import field, tensor_proto
from tinyarena_host import TinyArenaError
from tinyarena_host.formats.graphdef import read_tensor_proto, write_tensor_proto


def integers(number):
    return lambda values: b"".join(field(number, int(value)) for value in values)


def packed(number):
    return lambda values: field(number, values.tobytes())


# The type's code, numpy's name, and how TensorFlow lists its values.
TYPES = [
    (1, "float32", packed(5)),
    (2, "float64", packed(6)),
    (3, "int32", integers(7)),
    (4, "uint8", integers(7)),
    (5, "int16", integers(7)),
    (6, "int8", integers(7)),
    (8, "complex64", packed(9)),
    (9, "int64", integers(10)),
    (10, "bool", integers(11)),
    (17, "uint16", integers(7)),
    (18, "complex128", packed(12)),
    (19, "float16", lambda values: integers(13)(values.view(np.uint16))),
    (22, "uint32", integers(16)),
    (23, "uint64", integers(17)),
]
QUANTISED = [
    (code, name, integers(7))
    for code, name in {11: "int8", 12: "uint8", 13: "int32", 15: "int16", 16: "uint16"}.items()
]


def extremes(name):
    dtype = np.dtype(name)
    if dtype.kind in "iu":
        return np.array([np.iinfo(dtype).max, 0, 1, np.iinfo(dtype).min, 7, 100], dtype)
    return np.array([1.5, 0, -2.25, 1e4, 3, -1], dtype) * dtype.type(1 + 2j if dtype.kind == "c" else 1)


def assert_same(found, wanted):
    np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("code, name, listed", TYPES + QUANTISED)
def test_every_encoding_of_every_type(code, name, listed):
    values = extremes(name)
    encodings = [
        (field(4, values.tobytes()), values),
        (listed(values), values),
        (listed(values[:1]), values[[0] * 6]),
        (listed(values[:3]), values[[0, 1, 2, 2, 2, 2]]),
        (b"", np.zeros_like(values)),
    ]
    for encoded, wanted in encodings:
        assert_same(read_tensor_proto(tensor_proto(code, (2, 3), encoded)), wanted.reshape(2, 3))


def test_bfloat16_becomes_float32():
    for encoded in (field(4, struct.pack("<2H", 0x3FC0, 0xC010)), field(13, 0x3FC0) + field(13, 0xC010)):
        assert_same(read_tensor_proto(tensor_proto(14, (2,), encoded)), np.array([1.5, -2.25], np.float32))


def test_scalars_and_tensors_without_elements():
    assert_same(read_tensor_proto(tensor_proto(1, (), field(5, 2.5))), np.array(2.5, np.float32))
    assert_same(read_tensor_proto(tensor_proto(3, (2, 0))), np.zeros((2, 0), np.int32))


@pytest.mark.parametrize("code, name, _", TYPES)
def test_writing_gives_what_tensorflow_writes(code, name, _):
    values = extremes(name).reshape(3, 2).T
    assert write_tensor_proto(values) == tensor_proto(code, (2, 3), field(4, values.tobytes()))


@pytest.mark.parametrize(
    "data, words",
    [
        (tensor_proto(1, (3,), field(4, bytes(8))), "8 bytes for 3 values"),
        (tensor_proto(3, (1,), field(7, 1), field(7, 2)), "lists 2 values"),
        (tensor_proto(1, (-1,)), "no fixed shape"),
        (tensor_proto(1, None), "no fixed shape"),
        (tensor_proto(7, (1,), field(8, "word")), "strings"),
        (tensor_proto(21, ()), "element type 21"),
        (tensor_proto(1, (2**40, 2**40), field(5, 1.0)), "limit"),
        (b"\xff\xff\xff", "not a usable TensorProto"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_tensor_is_refused(data, words):
    with pytest.raises(TinyArenaError, match=words):
        read_tensor_proto(data)
