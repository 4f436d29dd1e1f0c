"""Real numbers into a model and out of it."""

import struct
from array import array

from .model import Model
from .tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

SOURCE_TYPECODES = "fBbh"  # the buffers that native code reads as they are
_CHUNK = 64


def input_helper(typecode: str) -> str:
    return "convert.%s:%s--%s-i" % ("to_floats" if typecode == "f" else "to_integers", SOURCE_TYPECODES, typecode)


def output_helper(typecode: str) -> str:
    return "convert.from_integers:%sf-i" % typecode


def predict(model: Model, arguments: "tuple[Any, ...]") -> "Any":
    model._check_idle()
    if len(arguments) != len(model.inputs):
        raise TypeError("the model has %d inputs, but predict() got %d" % (len(model.inputs), len(arguments)))
    flat = [values.flatten() if hasattr(values, "flatten") else values for values in arguments]
    flat = [[values] if isinstance(values, (int, float)) else values for values in flat]
    for tensor, values in zip(model.inputs, flat):
        if len(values) != len(tensor):
            message = "input '%s' has the shape %s: give %d numbers in one flat sequence, not %d"
            raise ValueError(message % (tensor.name, tensor.shape, len(tensor), len(values)))
        _write(model, tensor, values)
    model.invoke()
    results = tuple(real_values(model, tensor) for tensor in model.outputs)
    return results[0] if len(results) == 1 else results


def _quantisation(tensor: Tensor) -> bytes:
    """The helpers' settings: the scale, the zero point and the limits."""
    bits = min(8 * tensor._itemsize, 32)
    low = 0 if tensor._typecode < "a" else -(1 << bits - 1)
    high = 1 if tensor.dtype == "bool" else min(low + (1 << bits) - 1, 0x7FFFFFFF)
    return struct.pack("<fiii", tensor.scale or 1.0, tensor.zero_point, low, high)


def _typecode(values: "Any") -> str:
    if isinstance(values, (bytes, bytearray)):
        return "B"
    if isinstance(values, array):
        return repr(values[:0])[7]  # MicroPython's arrays tell their type in no other way
    return "?"


def _write(model: Model, tensor: Tensor, values: "Any") -> None:
    convert = model._helper(input_helper(tensor._typecode))
    settings = array("i", _quantisation(tensor))
    kind = SOURCE_TYPECODES.find(_typecode(values))
    if kind >= 0:
        convert(values, values, values, values, kind, len(values), tensor.data, 0, settings)
    elif tensor._itemsize >= 4 and tensor._typecode != "f" and not tensor.scale:
        for index in range(len(values)):  # float32 would lose the low digits of large integers
            tensor[index] = round(values[index])
    else:
        chunk = array("f", range(_CHUNK))
        for start in range(0, len(values), _CHUNK):
            count = min(len(values) - start, _CHUNK)
            for index in range(count):
                chunk[index] = values[start + index]
            convert(chunk, chunk, chunk, chunk, 0, count, tensor.data, start, settings)


def real_values(model: Model, tensor: Tensor) -> "array[float]":
    if tensor._typecode == "f":
        return array("f", bytes(tensor.data))
    values = array("f", range(len(tensor)))
    model._helper(output_helper(tensor._typecode))(tensor.data, values, len(values), array("i", _quantisation(tensor)))
    return values


def labels(model: Model) -> list[str]:
    text = model._file.attachment("labels")
    return text.decode().split("\n") if text else []


def top(model: Model, count: int) -> "list[tuple[str | int, float]]":
    model._check_idle()
    output, names = model.outputs[0], labels(model)
    if len(output) == 1 and output.dtype[0] == "i" and not output.scale:  # the model has chosen the class itself
        chosen = int(output[0])
        return [(names[chosen] if 0 <= chosen < len(names) else chosen, 1.0)]
    scores = real_values(model, output)
    if len(scores) == 1 and len(names) == 2:  # one probability decides between two classes
        scores = array("f", (1 - scores[0], scores[0]))
    best = sorted(range(len(scores)), key=lambda index: (-scores[index], index))[: max(count, 0)]
    return [(names[index % len(names)] if names else index, scores[index]) for index in best]
