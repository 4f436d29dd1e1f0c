"""How a picture lies in a model's input, and the settings from which the device puts it there."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tinyarena.frames import plan_conversion
from tinyarena.kernels import frames

from ...graph import Array, Tensor
from ...graph.operands import without_ones
from ...program.steps import Helper
from .elements import CARRIERS, per_channel, to_elements
from .helpers import host_helper
from .options import SensorOptions

_SMALLEST_GUESSED_SIDE = 8  # below this, a tensor with no channel axis is hardly a picture


@dataclass(frozen=True)
class PictureLayout:
    height: int
    width: int
    channels: int
    channels_first: bool = False


def picture_layout(tensor: Tensor) -> PictureLayout | None:
    """Channels last or first, grey with no channel axis, or a flattened square. None if it is no picture."""
    shape = tensor.shape
    if tensor.dtype.name not in CARRIERS or tensor.size == 0:
        return None
    while len(shape) > 3 and shape[0] == 1:
        shape = shape[1:]
    if len(shape) == 3 and shape[2] in (1, 3) and min(shape[:2]) > 1:
        return PictureLayout(*shape[:2], shape[2])
    if len(shape) == 3 and shape[0] in (1, 3) and len(tensor.shape) > 3 and min(shape[1:]) > 1:
        return PictureLayout(*shape[1:3], shape[0], channels_first=shape[0] > 1)
    sizes = without_ones(shape)
    if len(sizes) == 2 and min(sizes) >= _SMALLEST_GUESSED_SIDE:
        return PictureLayout(sizes[0], sizes[1], 1)
    for channels in (1, 3):
        side = math.isqrt(tensor.size // channels)
        if len(sizes) == 1 and side >= _SMALLEST_GUESSED_SIDE and side * side * channels == tensor.size:
            return PictureLayout(side, side, channels)
    return None


def pixel_tables(tensor: Tensor, layout: PictureLayout, options: SensorOptions) -> Array:
    """The element for each pixel value, in one row for each of the model's channels."""
    fractions = np.tile(np.arange(256) / 255, (layout.channels, 1))
    if tensor.dtype.kind != "f" and not (options.pixel_range or options.mean or options.std):
        limits = np.iinfo(tensor.dtype)
        return np.rint(limits.min + fractions * (limits.max - limits.min)).astype(tensor.dtype)
    low, high = options.pixel_range or _implied_range(options)
    mean = per_channel(options.mean, 0, layout.channels, "--mean")[:, None]
    std = per_channel(options.std, 1, layout.channels, "--std")[:, None]
    return to_elements((low + fractions * (high - low) - mean) / std, tensor)


def _implied_range(options: SensorOptions) -> tuple[float, float]:
    """PyTorch normalises pixels of 0 to 1, and TFLite pixels of 0 to 255. The size of the numbers tells which."""
    return (0, 255) if max([*(options.mean or [0]), *(options.std or [0])]) > 1 else (0, 1)


def frames_settings(tensor: Tensor, layout: PictureLayout, options: SensorOptions) -> bytes:
    """The int32 words that `kernels/frames.py` describes, and then the pixel tables."""
    tables = pixel_tables(tensor, layout, options)
    is_shared = bool((tables == tables[0]).all())
    words = np.zeros(frames.MODEL_WORDS, "<i4")
    words[frames.HEIGHT] = layout.height
    words[frames.WIDTH] = layout.width
    words[frames.CHANNELS] = layout.channels
    words[frames.PIXEL_STRIDE] = 1 if layout.channels_first else layout.channels
    words[frames.CHANNEL_STRIDE] = layout.height * layout.width if layout.channels_first else 1
    words[frames.TABLE_STRIDE] = 0 if is_shared else 256
    words[frames.BLUE_FIRST] = options.channel_order == "bgr"
    return words.tobytes() + (tables[0] if is_shared else tables).tobytes()


def frames_helper(tensor: Tensor) -> Helper:
    carrier = CARRIERS[tensor.dtype.name]
    return Helper(frames.convert_frame, f"iHB{carrier}{carrier}")


def convert_picture(pixels: Array, tensor: Tensor, layout: PictureLayout, options: SensorOptions) -> Array:
    """Grey or RGB pixels as the input's elements, made by the device's own code."""
    height, width = pixels.shape[:2]
    stored = frames_settings(tensor, layout, options)
    settings, taps, tables = plan_conversion(stored, width, height, "grey" if pixels.ndim == 2 else "rgb888", None)
    elements = np.zeros(tensor.shape, tensor.dtype)
    host_helper(frames_helper(tensor))(settings, taps, pixels.tobytes(), tables, elements)
    return elements
