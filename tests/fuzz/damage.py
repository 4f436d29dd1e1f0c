"""Ways to damage a file. Changing bytes tests a reader's checks; changing fields gets past them, to later stages."""

import copy
import io
import json
import struct
import zipfile
import zlib

import flatbuffers
import numpy as np
import onnx

from tests.support.tflite_builder import ModelBuilder
from tinyarena import arena_file
from tinyarena_host.arena.writer import seal
from tinyarena_host.formats.graphdef.messages import parse

_INTEGERS = [0, 1, -1, 2, 3, 4, -2, 7, 32, 127, 128, 255, 256, 1000, 1 << 15, 1 << 16, 1 << 20, 2**31 - 1, -(2**31)]
_REALS = [0.0, -1.0, 1e-45, 1e-20, 1e-9, 1e9, 3e38, float("inf"), float("nan")]


def damage(data, file_format, random):
    """`random` is a random.Random."""
    by_fields = _BY_FIELDS.get(file_format)
    if by_fields and random.random() < 0.7:
        try:
            return by_fields(data, random)
        except (IndexError, TypeError, ValueError, OverflowError, AttributeError, struct.error):
            pass  # the format cannot express that change
    return _damage_bytes(data, random)


def _damage_bytes(data, random):
    result = bytearray(data)
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        at = random.randrange(len(result) - 4)
        word = at & ~3
        way = random.randrange(20)
        if way < 6:
            result[at] = random.choice([result[at] ^ 1 << random.randrange(8), random.randrange(256)])
        elif way < 18:
            struct.pack_into("<I", result, word, _other(struct.unpack_from("<i", result, word)[0], random) % 2**32)
        elif way == 18:
            source = random.randrange(len(result))
            result[at : at + 16] = result[source : source + 16].ljust(16, b"\0")
        else:
            return bytes(result[:at])
    return bytes(result)


def _other(value, random):
    if isinstance(value, bool | np.bool_):
        return not value
    if isinstance(value, int | np.integer):
        return random.choice([random.choice(_INTEGERS), int(value) + random.choice([-1, 1, 2]), random.randrange(24)])
    return random.choice(_REALS) if isinstance(value, float | np.floating) else value[:-1]


def _fields(node):
    """(container, key) for everything in a tree of objects, dictionaries and lists."""
    children = vars(node) if hasattr(node, "__dict__") else node
    if isinstance(children, dict | list):
        for key in children if isinstance(children, dict) else range(len(children)):
            if children[key] is not None and key not in ("name", "hasRank", "version", "debugMetadataIndex"):
                yield children, key
                yield from _fields(children[key])


def _damage_tree(root, random, keeps_types=True):
    fields = list(_fields(root))
    for container, key in random.sample(fields, random.choice([1, 1, 2, 3])):
        if isinstance(container, list) and key >= len(container):
            continue
        value = container[key]
        if not keeps_types and random.random() < 0.2:
            container[key] = random.choice([None, "x", 1.5, -1, [], {}, [[1]], True, 10**30])
        elif isinstance(value, list | np.ndarray):
            container[key] = _other_sequence(value, random)
        elif isinstance(value, int | float | str | bytes):
            container[key] = _other(value, random)
        elif isinstance(container, dict):
            container[key] = None


def _other_sequence(values, random):
    if isinstance(values, np.ndarray) and values.dtype == np.uint8 and len(values) % 4 == 0:
        return _other_sequence(values.view(np.int32), random).view(np.uint8)
    items = list(values)
    at = random.randrange(len(items)) if items else None
    way = random.randrange(8)
    if items and way == 0:
        del items[at]
    elif items and way == 1:
        items.insert(at, copy.deepcopy(items[at]))
    elif items and (way == 2 or not np.isscalar(items[at])):
        random.shuffle(items)
    elif items:
        items[at] = _other(items[at], random)
    return np.array(items, values.dtype) if isinstance(values, np.ndarray) else items


def _damage_tflite(data, random):
    model = ModelBuilder(circle=data[4:8] == b"CIR0").schema.ModelT.InitFromPackedBuf(data)
    if random.random() < 0.2:
        code = random.choice(model.operatorCodes)
        code.builtinCode, code.deprecatedBuiltinCode = random.randrange(-7, 160), 0
    elif random.random() < 0.4:
        _forget_shapes(model)
    _damage_tree(model, random)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), data[4:8])
    return bytes(builder.Output())


def _forget_shapes(model):
    """So that a damaged shape or option is not caught at once by the next declared shape."""
    for graph in model.subgraphs:
        for index in (index for op in graph.operators or () for index in op.outputs):
            graph.tensors[index].shape = graph.tensors[index].shapeSignature = None


def _damage_graphdef(data, random):
    graph = parse("Graph", data)
    for _ in range(random.choice([1, 1, 2])):
        node, other = random.choice(graph.nodes), random.choice(graph.nodes)
        way = random.randrange(8)
        if way == 0:
            node.op = other.op
        elif way == 1 and node.inputs:
            node.inputs[random.randrange(len(node.inputs))] = other.name
        else:
            _damage_message(random.choice([node, node, node, graph]), random)
    return graph.SerializeToString()


def _damage_onnx(data, random):
    model = onnx.ModelProto.FromString(data)
    for _ in range(random.choice([1, 1, 2])):
        node, other = random.choice(model.graph.node), random.choice(model.graph.node)
        way = random.randrange(8)
        if way == 0:
            node.op_type = other.op_type
        elif way == 1 and node.input:
            node.input[random.randrange(len(node.input))] = random.choice([*other.input, ""])
        else:
            _damage_message(random.choice([node, node, model.graph, model]), random)
    return model.SerializeToString()


def _damage_message(message, random):
    fields = message.ListFields()
    if not fields:
        return
    field, value = random.choice([*fields, *(pair for pair in fields * 4 if pair[0].message_type)])
    if random.random() < 0.05:
        message.ClearField(field.name)
    elif hasattr(value, "append"):
        at = random.randrange(len(value))
        if random.random() < 0.1:
            del value[at]
        elif field.message_type:
            _damage_message(value[at], random)
        else:
            value[at] = _other(value[at], random)
    elif field.message_type:
        _damage_message(value, random)
    elif field.name in ("content", "raw_data"):
        setattr(message, field.name, _other_sequence(np.frombuffer(value, np.uint8), random).tobytes())
    else:
        setattr(message, field.name, _other(value, random))


def _damage_container(data, random):
    """One member of a zip, with its checksum put right. A Keras file describes its layers in JSON."""
    if not data.startswith(b"PK"):
        return _damage_bytes(data, random)
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(result, "w") as new:
        chosen = random.choice(old.namelist())
        for name in old.namelist():
            content = old.read(name)
            if name == chosen == "config.json":
                _damage_tree(document := json.loads(content), random, keeps_types=False)
                content = json.dumps(document)
            elif name == chosen:
                content = _damage_bytes(content, random)
            new.writestr(zipfile.ZipInfo(name), content)
    return result.getvalue()


def _damage_arena(data, random):
    """With the checksum put right, as if a faulty tool had written the file."""
    if random.random() < 0.2:
        return seal(_damage_bytes(data, random).ljust(len(data), b"\0"))
    start, size = arena_file.ArenaFile(io.BytesIO(data)).attachment_span("source")
    source = zlib.decompress(data[start : start + size])
    end = 4 + struct.unpack_from("<I", source)[0]
    document = json.loads(source[4:end])
    _damage_tree(document, random, keeps_types=False)
    for tensor in document["tensors"]:
        tensor["name"] = "t"  # makes room, since the source must not grow
    text = json.dumps(document, separators=(",", ":")).encode()
    packed = zlib.compress(struct.pack("<I", len(text)) + text + source[end:], 9)
    if len(packed) > size:
        raise ValueError("no room")
    return seal(data[:start] + packed.ljust(size, b"\0") + data[start + size :])


_BY_FIELDS = dict.fromkeys(("tflite", "circle", "rare"), _damage_tflite) | {
    "graphdef": _damage_graphdef,
    "onnx": _damage_onnx,
    "arena": _damage_arena,
    "container": _damage_container,
    "keras": _damage_container,
}
