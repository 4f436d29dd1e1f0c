"""Reads files that hold a model's own inputs: .npz, .npy, TensorProto and raw bytes."""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any

import numpy as np

from ...files import read_file
from ...graph import Array, Tensor
from ...graph.errors import TinyArenaError
from ..sensors.elements import to_elements
from ..sensors.pictures import picture_layout
from .samples import Label, Recording, Samples

_LABEL_KEYS = ("labels", "label", "y")


def read_npz(path: Path, tensors: list[Tensor]) -> Samples:
    arrays = _load(path)
    if not isinstance(arrays, dict):
        return _of_one_array(arrays, path, tensors)
    label_key = next((key for key in _LABEL_KEYS if key in arrays), None)
    labels = arrays.pop(label_key) if label_key else None
    keys = _input_keys(list(arrays), path, tensors)
    notes: list[str] = []
    inputs = [_fit(arrays[key], tensor, f"'{key}' in {path}", notes) for key, tensor in zip(keys, tensors, strict=True)]
    counts = [len(values) for values in inputs]
    if len(set(counts)) > 1:
        listed = ", ".join(f"{key} has {count}" for key, count in zip(keys, counts, strict=True))
        raise TinyArenaError(f"the arrays in {path} differ in their number of samples: {listed}. Make them equal.")
    recordings, targets = [Recording(str(path), counts[0])], _targets(labels, counts[0])
    return Samples(inputs, recordings, _labels(labels, counts[0]), notes, targets=targets)


def read_tensor_proto(path: Path, tensors: list[Tensor]) -> Samples:
    from ...formats import graphdef

    return _of_one_array(graphdef.read_tensor_proto(read_file(path, "data")), path, tensors)


def read_raw(path: Path, tensors: list[Tensor]) -> Samples:
    """The tensor's own bytes, little-endian, for one sample after another."""
    tensor = only_input(path, tensors)
    data = read_file(path, "data")
    if len(data) % tensor.byte_size:
        raise TinyArenaError(
            f"{path} has {len(data):,} bytes, but {describe(tensor)} takes {tensor.byte_size:,} for each sample. "
            "A .bin file holds the tensor's own bytes; save pixels as an image, and real numbers as .npy or CSV."
        )
    values = np.frombuffer(data, tensor.dtype).reshape(-1, *tensor.shape)
    notes = []
    if tensor.dtype == np.int8 and len(tensor.shape) > 2 and picture_layout(tensor):
        notes.append(".bin files are read as the input's own int8 bytes. Save pixels of 0 to 255 as an image instead.")
    return Samples([values], [Recording(str(path), len(values))], notes=notes)


def only_input(path: Path, tensors: list[Tensor]) -> Tensor:
    if len(tensors) != 1:
        raise TinyArenaError(
            f"the model has {len(tensors)} inputs, and {path} can fill only one. "
            "Use an .npz file with the arrays in0, in1, ..."
        )
    return tensors[0]


def describe(tensor: Tensor) -> str:
    return f"the input '{tensor.name}' ({tensor.dtype}, shape {tensor.shape})"


def _load(path: Path) -> Array | dict[str, Array]:
    data = read_file(path, "data")
    try:
        loaded = np.load(io.BytesIO(data), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return loaded
        return {key: np.asarray(loaded[key]) for key in loaded.files if not re.fullmatch(r"out\d+", key)}
    except Exception as error:  # numpy, zipfile, zlib and the header's parser each raise their own kinds
        cause = "holds Python objects" if "Object arrays" in str(error) else "is damaged, or is no NumPy file"
        raise TinyArenaError(f"{path} {cause}. Save arrays of numbers with numpy.savez or numpy.save.") from None


def _of_one_array(values: Array, path: Path, tensors: list[Tensor]) -> Samples:
    notes: list[str] = []
    fitted = _fit(values, only_input(path, tensors), str(path), notes)
    return Samples([fitted], [Recording(str(path), len(fitted))], notes=notes)


def _input_keys(keys: list[str], path: Path, tensors: list[Tensor]) -> list[str]:
    numbered = [f"in{index}" for index in range(len(tensors))]
    found = [key for key in keys if re.fullmatch(r"in\d+", key)]
    if set(found) == set(numbered):
        return numbered
    names = [tensor.name for tensor in tensors]
    if not found and len(set(names)) == len(names) and set(names) <= set(keys):
        return names
    if not found and len(keys) == len(tensors) == 1:
        return keys
    raise TinyArenaError(
        f"{path} holds {', '.join(keys) or 'no inputs'}, but the model takes {', '.join(numbered)}. "
        "Save one array for each input under those names, with a leading sample axis."
    )


def _fit(values: Array, tensor: Tensor, where: str, notes: list[str]) -> Array:
    return _convert(_with_sample_axis(values, tensor, where), tensor, where, notes)


def _with_sample_axis(values: Array, tensor: Tensor, where: str) -> Array:
    """Axes of size one may be left out or added, since they move no value. Nothing else is reshaped."""
    if values.size == 0 and values.shape[:1] == (0,):
        raise TinyArenaError(f"{where} has no samples. Save at least one.")
    wanted = _without_ones(tensor.shape)
    if values.ndim and _without_ones(values.shape[1:]) == wanted:
        return values.reshape(len(values), *tensor.shape)
    if _without_ones(values.shape) == wanted:
        return values.reshape(1, *tensor.shape)
    full = ", ".join(["samples", *map(str, tensor.shape)])
    raise TinyArenaError(
        f"{where} has shape {values.shape}, which does not suit {describe(tensor)}. Save it as ({full})."
    )


def _without_ones(shape: tuple[int, ...]) -> list[int]:
    return [size for size in shape if size != 1]


def _convert(values: Array, tensor: Tensor, where: str, notes: list[str]) -> Array:
    if values.dtype.kind not in "fiub":
        raise TinyArenaError(f"{where} holds {values.dtype}, not real numbers. Save it as {tensor.dtype} or float32.")
    if values.dtype.newbyteorder("=") == tensor.dtype or tensor.dtype.kind == "f":
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(values, tensor.dtype).reshape(values.shape)
    if tensor.scale and values.dtype.kind != "f":
        raise TinyArenaError(
            f"{where} holds {values.dtype}, which could be raw values or real ones for {describe(tensor)}. "
            f"Save raw values as {tensor.dtype}, or real numbers as float32."
        )
    return quantise_checked(values, tensor, where, notes)


def quantise_checked(values: Array, tensor: Tensor, where: str, notes: list[str]) -> Array:
    """Real numbers as elements. A quantised tensor saturates; any other must hold each value exactly."""
    if np.isnan(values).any():
        raise TinyArenaError(f"{where} holds NaN, which {describe(tensor)} cannot. Remove or replace those values.")
    if tensor.scale or tensor.dtype.kind == "f":
        notes.extend(saturation_notes(values, tensor, where))
        return to_elements(values, tensor)
    with np.errstate(invalid="ignore"):
        elements = values.astype(tensor.dtype)
    if (elements != values).any():
        example = values[elements != values][0]
        raise TinyArenaError(f"{where} holds {example}, which {describe(tensor)} cannot. Give values of that type.")
    return elements


def saturation_notes(values: Array, tensor: Tensor, where: str) -> list[str]:
    """A warning if so many real values lie beyond a quantised input's range that their scaling must be wrong."""
    if tensor.dtype.kind == "f":
        return []
    limits = np.iinfo(tensor.dtype)
    scale = tensor.scale or 1
    low, high = ((limit - tensor.zero_point) * scale for limit in (limits.min, limits.max))
    share = float(np.mean((values < low - scale) | (values > high + scale)))
    if share < 0.05:
        return []
    return [
        f"{share:.0%} of the values in {where} lie beyond the input's range of {low:.4g} to {high:.4g}, and were "
        "clipped. Check that they are scaled as in training."
    ]


def _targets(labels: Array | None, count: int) -> Array | None:
    if labels is None or labels.shape[:1] != (count,) or labels.dtype.kind not in "fiu":
        return None
    return labels.reshape(count, -1)


def _labels(labels: Array | None, count: int) -> list[Label] | None:
    """Class names, class numbers or one-hot rows. Anything else, such as a regression's targets, is no label."""
    if labels is None or labels.shape[:1] != (count,):
        return None
    rows = labels.reshape(count, -1)
    if rows.shape[1] == 1:
        return [_label(label) for label in rows[:, 0].tolist()]
    if rows.dtype.kind in "fiub" and np.isin(rows, (0, 1)).all() and (rows.sum(axis=1) == 1).all():
        return [int(index) for index in rows.argmax(axis=1)]
    return None


def _label(label: Any) -> Label:
    if isinstance(label, bytes):
        return label.decode("utf-8", "replace")
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    return str(label)
