"""The protobuf fields that we read, described to the protobuf library. schemas/graphdef.md explains them."""

from __future__ import annotations

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from ...graph.limits import Damaged
from ..flatbuffer import printable

# Each field is (number, name, type), and "*" marks a repeated one. Text is `bytes`, so that bad UTF-8 does no harm.
_MESSAGES: dict[str, list[tuple[int, str, str]]] = {
    "Graph": [(1, "nodes", "*Node"), (2, "library", "Library"), (4, "versions", "Versions")],
    "Versions": [(1, "producer", "int32")],
    "Node": [(1, "name", "bytes"), (2, "op", "bytes"), (3, "inputs", "*bytes"), (5, "attributes", "*Attribute")],
    "Attribute": [(1, "name", "bytes"), (2, "value", "Value")],
    "Value": [
        (1, "items", "Items"),
        (2, "text", "bytes"),
        (3, "integer", "int64"),
        (4, "real", "float"),
        (5, "flag", "bool"),
        (6, "type", "int32"),
        (7, "shape", "Shape"),
        (8, "tensor", "Tensor"),
        (10, "function", "Named"),
    ],
    "Items": [(3, "integers", "*int64")],
    "Named": [(1, "name", "bytes")],
    "Shape": [(2, "dimensions", "*Dimension"), (3, "unknown_rank", "bool")],
    "Dimension": [(1, "size", "int64")],
    "Tensor": [
        (1, "type", "int32"),
        (2, "shape", "Shape"),
        (4, "content", "bytes"),
        (5, "floats", "*float"),
        (6, "doubles", "*double"),
        (7, "ints", "*int32"),
        (8, "strings", "*bytes"),
        (9, "float_pairs", "*float"),
        (10, "longs", "*int64"),
        (11, "flags", "*bool"),
        (12, "double_pairs", "*double"),
        (13, "halves", "*int32"),
        (16, "unsigned_ints", "*uint32"),
        (17, "unsigned_longs", "*uint64"),
    ],
    "Library": [(1, "functions", "*Function")],
    "Function": [(1, "signature", "Signature"), (3, "nodes", "*Node"), (4, "results", "*Result")],
    "Signature": [(1, "name", "bytes"), (2, "inputs", "*Named"), (3, "outputs", "*Named")],
    "Result": [(1, "name", "bytes"), (2, "source", "bytes")],
}


def new_message(name: str, **fields: Any) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(name))(**fields)


def parse(name: str, data: bytes) -> Any:
    message = new_message(name)
    try:
        message.ParseFromString(data)
    except DecodeError:
        raise Damaged("its protobuf encoding is not valid") from None
    return message


def text(data: bytes) -> str:
    return printable(data.decode(errors="replace"))


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    """A pool of our own, which cannot clash with TensorFlow's in the same process."""
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="graphdef.proto", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for number, field_name, declared in fields:
            label = field.LABEL_REPEATED if declared.startswith("*") else field.LABEL_OPTIONAL
            entry = message.field.add(name=field_name, number=number, label=label)
            kind = declared.lstrip("*")
            if kind in _MESSAGES:
                entry.type, entry.type_name = field.TYPE_MESSAGE, f".{kind}"
            else:
                entry.type = field.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool
