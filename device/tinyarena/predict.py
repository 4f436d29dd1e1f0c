"""Real numbers into a model and out of it."""

import struct
from array import array

from .labels import each_label
from .model import Model
from .tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

SOURCE_TYPECODES = "fBbh"  # the buffers that native code reads as they are
_CHUNK = 64


def input_helper(typecode: str) -> str:
    return "convert.%s:%s--%s-i" % ("to_floats" if typecode == "f" else "to_integers", SOURCE_TYPECODES, typecode)


def output_helper(typecode: str) -> str:
    return "convert.from_integers:%sf-i" % typecode


def predict(model: Model, arguments: "tuple[Any, ...]") -> "Any":
    model._claim()  # from the first input to the last output, so that no callback gets in between
    try:
        if len(arguments) != len(model.inputs):
            raise TypeError("the model has %d inputs, but predict() got %d" % (len(model.inputs), len(arguments)))
        source = None
        for tensor, values in zip(model.inputs, arguments):
            writer = _Writer(model, tensor, _flat(tensor, values))
            if len(tensor.data) < len(tensor) * tensor._itemsize:
                source = writer
            else:
                writer.fill_band(0, len(tensor.data))
        model._infer(source)
        results = [_real_values(model, tensor, 0, len(tensor)) for tensor in model.outputs]
    finally:
        model._flight[0] = None
    return results[0] if len(results) == 1 else tuple(results)


def _flat(tensor: Tensor, values: "Any") -> "Any":
    shape = getattr(values, "shape", None) or ()
    values = values.flatten() if hasattr(values, "flatten") else values
    values = [values] if isinstance(values, (int, float)) else values
    if len(values) != len(tensor):
        message = "input '%s' has the shape %s: give %d numbers in one flat sequence, not %d"
        raise ValueError(message % (tensor.name, tensor.shape, len(tensor), len(values)))
    given, wanted = _strides(shape), _strides(tensor.shape)
    if given - wanted and wanted - given:  # neither shape is the other with some axes merged
        message = "input '%s' has the shape %s, not %s: put the axes in its order"
        raise ValueError(message % (tensor.name, tensor.shape, shape))
    return values


def _strides(shape: "tuple[int, ...]") -> set[int]:
    strides = [1]
    for size in reversed(shape):
        strides.append(strides[-1] * size)
    return set(strides)


def _limits(tensor: Tensor, bits: int) -> tuple[int, int]:
    low = 0 if tensor._typecode < "a" else -(1 << bits - 1)
    return low, 1 if tensor.dtype == "bool" else low + (1 << bits) - 1


def _settings(tensor: Tensor) -> "array[int]":
    """For the helpers: the scale, the zero point and the limits."""
    low, high = _limits(tensor, min(8 * tensor._itemsize, 32))
    scale = tensor._exact_scale if tensor.scale else struct.pack("<f", 1)
    return array("i", scale + struct.pack("<iii", tensor.zero_point, low, min(high, 0x7FFFFFFF)))


def _typecode(values: "Any") -> str:
    if isinstance(values, (bytes, bytearray)):
        return "B"
    if isinstance(values, array):
        return repr(values[:0])[7]  # MicroPython's arrays tell their type in no other way
    return "?"


class _Writer:
    """Converts real numbers for an input. For a streamed one it is the source."""

    def __init__(self, model: Model, tensor: Tensor, values: "Any") -> None:
        self._tensor, self._values, self._kind = tensor, values, SOURCE_TYPECODES.find(_typecode(values))
        self._convert, self._settings = model._helper(input_helper(tensor._typecode)), _settings(tensor)
        self._chunk = array("f", range(_CHUNK))

    def fill_band(self, start: int, end: int) -> None:
        tensor, values, chunk = self._tensor, self._values, self._chunk
        first, total = start // tensor._itemsize, (end - start) // tensor._itemsize
        if self._kind <= 0 and tensor._itemsize >= 4 and tensor._typecode != "f" and not tensor.scale:
            low, high = _limits(tensor, 8 * tensor._itemsize)
            for index in range(total):  # float32 would lose the low digits of large integers
                tensor[index] = _nearest(values[first + index], low, high)
        elif self._kind >= 0:
            part = memoryview(values)[first : first + total]
            self._convert(part, part, part, part, self._kind, len(part), tensor.data, 0, self._settings)
        else:
            for done in range(0, total, _CHUNK):
                count = min(total - done, _CHUNK)
                for index in range(count):
                    chunk[index] = values[first + done + index]
                self._convert(chunk, chunk, chunk, chunk, 0, count, tensor.data, done, self._settings)


def _nearest(value: float, low: int, high: int) -> int:
    """As the helper rounds: halves go away from zero, and a NaN to zero."""
    if not -1e20 < value < 1e20:
        return high if value > 0 else low if value < 0 else 0
    whole = int(value)
    rest = float(value - whole)
    return min(max(whole + (rest >= 0.5) - (rest <= -0.5), low), high)


def _real_values(model: Model, tensor: Tensor, start: int, count: int) -> "array[float]":
    data = tensor.data[start * tensor._itemsize : (start + count) * tensor._itemsize]
    if tensor._typecode == "f":
        return array("f", bytes(data))
    values = array("f", range(count))
    model._helper(output_helper(tensor._typecode))(data, values, count, _settings(tensor))
    return values


def _each_score(model: Model, tensor: Tensor) -> "Iterator[float]":
    for start in range(0, len(tensor), _CHUNK):
        yield from _real_values(model, tensor, start, min(len(tensor) - start, _CHUNK))


def top(model: Model, count: int) -> "list[tuple[str | int, float]]":
    if model._labels is False:
        raise ValueError("the model was built to find anomalies or estimate numbers, not classes: read its outputs")
    model._claim()
    try:
        output, classes = model.outputs[0], sum(1 for _ in each_label(model))
        has_chosen = len(output) == 1 and output.dtype[0] == "i" and not output.scale  # the class itself
        if has_chosen and len(model.outputs) > 1 and len(model.outputs[1]) == classes > 1:  # and gives the scores next
            best = _best(_each_score(model, model.outputs[1]), count)
        elif has_chosen:
            best = [(int(output[0]), 1.0)]
            classes = classes if 0 <= output[0] < classes else 0
        elif len(output) == 1 and classes == 2:  # one probability decides between two classes
            score = _real_values(model, output, 0, 1)[0]
            best = _best(array("f", (1 - score, score)), count)
        else:
            best = _best(_each_score(model, output), count)
        if not classes:
            return list(best)
        wanted = {index % classes for index, _ in best}
        names = {index: label.decode() for index, label in enumerate(each_label(model)) if index in wanted}
        return [(names[index % classes], score) for index, score in best]
    finally:
        model._flight[0] = None


def _best(scores: "Iterable[float]", count: int) -> list[tuple[int, float]]:
    """The highest scores with their indices. Of equals the earlier leads, and a NaN comes last."""
    best: list[tuple[int, float]] = []
    for index, score in enumerate(scores):
        low, high = 0, len(best)
        while low < high:
            middle = (low + high) // 2
            other = best[middle][1]
            if score > other or (other != other and score == score):
                high = middle
            else:
                low = middle + 1
        if low < count:
            best.insert(low, (index, score))
            if len(best) > count:
                best.pop()
    return best
