"""Reads files that hold a model's own inputs: .npz, .npy, TensorProto and raw bytes."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...formats.zips import SIGNATURE, open_zip
from ...graph import Array, Shape, Tensor
from ...graph.errors import TinyArenaError
from ...graph.operands import without_ones
from ..sensors.elements import to_elements
from ..sensors.options import SensorOptions
from ..sensors.pictures import picture_layout, pixel_tables
from .array_names import name_arrays
from .labels import find_label
from .listing import MOST_MEMBERS
from .parts import TRAINING
from .samples import Label, Recording, Samples
from .sources import NoSamples, Source, read_source

_MOST_UNPACKED_BYTES = 8 << 30
_NO_OPTIONS = SensorOptions()


def read_npz(
    path: Source, tensors: list[Tensor], options: SensorOptions, names: list[str], part: str, labelled: bool
) -> Samples:
    """`names` are the model's labels, and `part` is the one to read if the file has several."""
    arrays = _open(path)
    if isinstance(arrays, np.ndarray):
        return _of_one_array(arrays, path, tensors, options)
    notes: list[str] = []
    keys = name_arrays(list(arrays), [tensor.name for tensor in tensors], part, path, notes)
    with _reading(path):
        given = [np.asarray(arrays[key]) for key in keys.inputs]
        classes, class_names = (
            np.asarray(arrays[x]) if x and labelled else None for x in (keys.labels, keys.class_names)
        )
        columns = tuple(map(str, np.ravel(arrays[keys.columns]))) if keys.columns else None
    inputs = [
        _fit(values, tensor, options if tensor is tensors[0] else _NO_OPTIONS, f"'{key}' in {path}", notes)
        for key, values, tensor in zip(keys.inputs, given, tensors, strict=True)
    ]
    counts = [len(values) for values in inputs]
    if len(set(counts)) > 1:
        listed = ", ".join(f"{key} has {count}" for key, count in zip(keys.inputs, counts, strict=True))
        raise TinyArenaError(f"the arrays in {path} differ in their number of samples: {listed}. Make them equal.")
    labels = _named(_labels(classes, counts[0]), class_names, names)
    recordings, targets = [Recording(str(path), counts[0])], _targets(classes, counts[0])
    return Samples(inputs, recordings, labels, notes, columns=columns, targets=targets)


def sample_shape(path: Source) -> Shape:
    """Of the array that a model with one input would be trained on."""
    arrays = _open(path)
    if isinstance(arrays, np.ndarray):
        return arrays.shape[1:]
    (key,) = name_arrays(list(arrays), ["in0"], TRAINING, path, []).inputs
    with _reading(path):
        return np.shape(arrays[key])[1:]


def read_tensor_proto(path: Source, tensors: list[Tensor], options: SensorOptions) -> Samples:
    from ...formats import graphdef

    return _of_one_array(graphdef.read_tensor_proto(read_source(path, "data")), path, tensors, options)


def read_raw(path: Source, tensors: list[Tensor]) -> Samples:
    """The tensor's own bytes, little-endian, for one sample after another."""
    tensor = only_input(path, tensors)
    data = read_source(path, "data")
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


def only_input(path: Source, tensors: list[Tensor]) -> Tensor:
    if len(tensors) != 1:
        raise TinyArenaError(
            f"the model has {len(tensors)} inputs, and {path} can fill only one. "
            "Use an .npz file with the arrays in0, in1, ..."
        )
    return tensors[0]


def describe(tensor: Tensor) -> str:
    return f"the input '{tensor.name}' ({tensor.dtype}, shape {tensor.shape})"


def _open(path: Source) -> Array | Mapping[str, Array]:
    """An .npz file's arrays are unpacked only when they are asked for."""
    data = read_source(path, "data")
    with _reading(path):
        if data.startswith(SIGNATURE):
            open_zip(data, str(path), MOST_MEMBERS, _MOST_UNPACKED_BYTES)
        loaded: Array | Mapping[str, Array] = np.load(io.BytesIO(data), allow_pickle=False)
    return loaded


@contextmanager
def _reading(path: Source) -> Iterator[None]:
    try:
        yield
    except TinyArenaError:
        raise
    except Exception as error:  # numpy, zipfile, zlib and the header's parser each raise their own kinds
        cause = "holds Python objects" if "Object arrays" in str(error) else "is damaged, or is no NumPy file"
        raise TinyArenaError(f"{path} {cause}. Save arrays of numbers with numpy.savez or numpy.save.") from None


def _of_one_array(values: Array, path: Source, tensors: list[Tensor], options: SensorOptions) -> Samples:
    notes: list[str] = []
    fitted = _fit(values, only_input(path, tensors), options, str(path), notes)
    return Samples([fitted], [Recording(str(path), len(fitted))], notes=notes)


def _fit(values: Array, tensor: Tensor, options: SensorOptions, where: str, notes: list[str]) -> Array:
    values = _with_sample_axis(values, tensor, where)
    layout = picture_layout(tensor)
    is_foreign = values.dtype.kind in "iu" and values.dtype.newbyteorder("=") != tensor.dtype
    if layout and is_foreign and values.min() >= 0 and values.max() <= 255:
        if options.pixel_range or (values.dtype == np.uint8 and (options.mean or options.std)):
            channels = np.arange(layout.channels)
            each = np.repeat if layout.channels_first else np.tile
            rows = each(channels, tensor.size // layout.channels).reshape(tensor.shape)
            return np.asarray(pixel_tables(tensor, layout, options)[rows, values])
        if values.dtype == np.uint8 and tensor.dtype.kind == "f":
            notes.append(
                f"{where} holds bytes, which were read as 0 to 255. To scale them, give --pixel-range LOW,HIGH."
            )
    elif options.pixel_range and not (options.mean or options.std) and values.dtype.kind == "f":
        notes += range_notes(values, options, where)
    return _convert(values, tensor, where, notes)


def range_notes(values: Array, options: SensorOptions, where: str) -> list[str]:
    """A warning if real numbers, to which --pixel-range does not apply, are far from it."""
    low, high = sorted(options.pixel_range or (0, 0))
    least, most = float(values.min()), float(values.max())
    if max(most - high, low - least) < high - low and not 0 < most - least < (high - low) / 100:
        return []
    return [
        f"{where} has values of {least:.4g} to {most:.4g}, which were read as they are. "
        "--pixel-range scales only pictures and arrays of integers."
    ]


def _with_sample_axis(values: Array, tensor: Tensor, where: str) -> Array:
    """Axes of size one may be left out or added, since they move no value. Nothing else is reshaped."""
    if values.size == 0 and values.shape[:1] == (0,):
        raise NoSamples(f"{where} has no samples", "Save at least one.")
    wanted = without_ones(tensor.shape)
    if values.ndim and without_ones(values.shape[1:]) == wanted:
        return values.reshape(len(values), *tensor.shape)
    if without_ones(values.shape) == wanted:
        return values.reshape(1, *tensor.shape)
    full = ", ".join(["samples", *map(str, tensor.shape)])
    raise TinyArenaError(
        f"{where} has shape {values.shape}, which does not suit {describe(tensor)}. Save it as ({full})."
    )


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
            + " For pixels, give --pixel-range."
            * bool(picture_layout(tensor))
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


def _named(labels: list[Label] | None, own: Array | None, names: list[str]) -> list[Label] | None:
    """The file's own names for its class numbers, if the model knows them, since it may number them otherwise."""
    found = [find_label(str(_label(name)), names) for name in ([] if own is None else own.ravel().tolist())]
    by_number: dict[Label, Label] = {number: name for number, name in enumerate(found) if name}
    return [by_number[label] for label in labels] if labels and by_number.keys() >= set(labels) else labels


def _label(label: Any) -> Label:
    if isinstance(label, bytes):
        return label.decode("utf-8", "replace")
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    return str(label)
