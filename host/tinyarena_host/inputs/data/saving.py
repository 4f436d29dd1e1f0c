"""Encodes what `run` saves: the outputs, and the input as a picture."""

from __future__ import annotations

import io
import os
from pathlib import Path

import numpy as np

from ...files import check_writable
from ...graph import Array, Tensor
from ...graph.errors import TinyArenaError
from ..sensors.options import SensorOptions
from ..sensors.pictures import picture_layout, pixel_tables
from ..sensors.readings import reading_layout

_PICTURE_FORMATS = {".png": "PNG", ".bmp": "BMP", ".jpg": "JPEG", ".jpeg": "JPEG"}


def check_destinations(paths: list[Path]) -> None:
    """Fail before a long run, and before one of two files is written."""
    for path in paths:
        if os.path.isdir(path) or os.path.isfile(path) or not os.path.exists(path):  # a pipe needs no folder
            check_writable(path)


def check_output_name(path: Path, tensors: list[Tensor]) -> None:
    suffix = path.suffix.lower()
    if suffix not in ("", ".npz", ".pb"):
        raise TinyArenaError(f"cannot save outputs as {suffix}. End the name of --output with .npz or .pb.")
    if suffix == ".pb" and len(tensors) != 1:
        raise TinyArenaError(f"a .pb file holds one tensor, but the model has {len(tensors)} outputs. Save an .npz.")


def encode_outputs(path: Path, outputs: list[Array]) -> bytes:
    """A TensorProto of a single sample has the tensor's own shape. All else has a leading sample axis."""
    if path.suffix.lower() == ".pb":
        from ...formats.graphdef import write_tensor_proto

        return write_tensor_proto(outputs[0][0, ...] if len(outputs[0]) == 1 else outputs[0])
    stream = io.BytesIO()
    np.savez(stream, **{f"out{index}": values for index, values in enumerate(outputs)})  # type: ignore[arg-type]
    return stream.getvalue()


def encode_picture(path: Path, values: Array, tensor: Tensor, options: SensorOptions) -> bytes:
    from PIL import Image

    if path.suffix.lower() not in _PICTURE_FORMATS:
        raise TinyArenaError(f"cannot save a picture as {path}. End the name of --save-input with .png, .bmp or .jpg.")
    stream = io.BytesIO()
    try:
        Image.fromarray(_pixels(values, tensor, options)).save(stream, _PICTURE_FORMATS[path.suffix.lower()])
    except (OSError, ValueError):
        raise TinyArenaError(f"an input of shape {tensor.shape} cannot be saved as {path}. Try .png.") from None
    return stream.getvalue()


def _pixels(values: Array, tensor: Tensor, options: SensorOptions) -> Array:
    """Black to white is a quantised input's whole range, so that a wrong scaling shows as a dim or clipped picture."""
    layout = picture_layout(tensor)
    numbers = np.nan_to_num(values.astype(np.float32)).astype(np.float64)
    low, high = numbers.min(initial=np.inf), numbers.max(initial=-np.inf)
    if tensor.dtype.kind in "iu" and (tensor.scale or tensor.dtype.itemsize == 1):
        low, high = np.iinfo(tensor.dtype).min, np.iinfo(tensor.dtype).max
    elif layout:
        tables = pixel_tables(tensor, layout, options).astype(np.float64)
        low, high = min(low, tables.min()), max(high, tables.max())
    pixels: Array = np.rint((numbers - low) * 255 / (high - low or 1)).astype(np.uint8)
    if layout is None:
        readings = reading_layout(tensor, options)
        return pixels.reshape(-1, readings.length if readings.channels_first else readings.width)
    if layout.channels == 1:
        return pixels.reshape(layout.height, layout.width)
    if layout.channels_first:
        pixels = pixels.reshape(3, -1).T
    return pixels.reshape(layout.height, layout.width, 3)[..., :: -1 if options.channel_order == "bgr" else 1]
