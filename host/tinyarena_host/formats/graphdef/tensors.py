"""TensorProto: element types, shapes, and the four ways to store values."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ...graph import OPEN, Array, DType, Shape
from ...graph.errors import TinyArenaError
from ...graph.limits import Damaged, check_shape
from .messages import new_message, parse


class _Type(NamedTuple):
    name: str  # numpy's
    field: str  # where a list of its values goes


STRING = 7
_BFLOAT16 = 14
_TYPES = {
    1: _Type("float32", "floats"),
    2: _Type("float64", "doubles"),
    3: _Type("int32", "ints"),
    4: _Type("uint8", "ints"),
    5: _Type("int16", "ints"),
    6: _Type("int8", "ints"),
    STRING: _Type("object", "strings"),
    8: _Type("complex64", "float_pairs"),
    9: _Type("int64", "longs"),
    10: _Type("bool", "flags"),
    17: _Type("uint16", "ints"),
    18: _Type("complex128", "double_pairs"),
    19: _Type("float16", "halves"),
    22: _Type("uint32", "unsigned_ints"),
    23: _Type("uint64", "unsigned_longs"),
    # These come last, so that writing picks the plain type above. qint8 and its kin are integers under another name.
    11: _Type("int8", "ints"),
    12: _Type("uint8", "ints"),
    13: _Type("int32", "ints"),
    _BFLOAT16: _Type("float32", "halves"),
    15: _Type("int16", "ints"),
    16: _Type("uint16", "ints"),
}


def dtype_of(code: int) -> DType:
    """`object` for what holds no numbers that we know: strings, handles, lists, and types of fewer than 8 bits."""
    return np.dtype(_TYPES[code].name if code in _TYPES else object)


def shape_of(message: Any, name: str) -> Shape:
    shape = tuple(max(dimension.size, OPEN) for dimension in message.dimensions)
    check_shape(shape, name)
    return shape


def decode(message: Any, name: str) -> Array:
    """The values of a TensorProto whose type is in the table."""
    shape = shape_of(message.shape, name)
    if OPEN in shape or message.shape.unknown_rank:
        raise Damaged(f"the constant '{name}' has no fixed shape")
    count = math.prod(shape)
    values = _from_content(message, count, name) if message.content else _from_list(message, count, name)
    if message.type == _BFLOAT16:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    elif _TYPES[message.type].field == "halves":
        values = values.view(np.float16)
    return values.reshape(shape)


def _stored_type(code: int) -> DType:
    return np.dtype(np.uint16) if _TYPES[code].field == "halves" else dtype_of(code)


def _from_content(message: Any, count: int, name: str) -> Array:
    dtype, content = _stored_type(message.type), message.content
    if message.type == STRING or len(content) != count * dtype.itemsize:
        raise Damaged(f"'{name}' has {len(content):,} bytes for {count:,} values of {_TYPES[message.type].name}")
    if dtype.kind == "b":
        return np.frombuffer(content, np.uint8).astype(bool)
    return np.frombuffer(content, dtype.newbyteorder("<")).astype(dtype)


def _from_list(message: Any, count: int, name: str) -> Array:
    """A short list is filled up with its last value, and an empty one with zeros."""
    dtype, field = _stored_type(message.type), _TYPES[message.type].field
    listed = np.array(list(getattr(message, field)), {"strings": object, "unsigned_longs": np.uint64}.get(field))
    if dtype.kind == "c":
        listed = listed[: len(listed) // 2 * 2].view(np.complex128)
    if len(listed) > count:
        raise Damaged(f"'{name}' lists {len(listed):,} values, but its shape holds {count:,}")
    values = np.full(count, b"", object) if message.type == STRING else np.zeros(count, dtype)
    if len(listed):
        values[: len(listed)] = listed.astype(dtype)
        values[len(listed) :] = values[len(listed) - 1]
    return values


def read_tensor_proto(data: bytes) -> Array:
    """The array in a serialised TensorProto, such as `tf.make_tensor_proto(x).SerializeToString()`."""
    remedy = "Write it with tf.make_tensor_proto(values).SerializeToString(), or use a .npy file"
    try:
        message = parse("Tensor", data)
        if message.type not in _TYPES:
            raise Damaged(f"its element type {message.type} is not one that tinyarena reads")
        if message.type == STRING:
            raise Damaged("it holds strings, not numbers")
        return decode(message, "the tensor")
    except Damaged as error:
        raise TinyArenaError(f"this is not a usable TensorProto: {error}. {remedy}.") from None


def write_tensor_proto(array: Array) -> bytes:
    code = next((code for code, entry in _TYPES.items() if entry.name == array.dtype.name and code != STRING), None)
    if code is None:
        raise TinyArenaError(f"a TensorProto cannot hold {array.dtype.name} values. Use a .npz file.")
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    shape = {"dimensions": [{"size": size} for size in array.shape]}
    return bytes(new_message("Tensor", type=code, shape=shape, content=content).SerializeToString())
