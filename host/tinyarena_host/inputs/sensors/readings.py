"""How a sensor's readings lie in a model's input, and the settings from which the device puts them there."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tinyarena.kernels import motion

from ...graph import Array, Tensor
from ...graph.errors import TinyArenaError
from ...graph.operands import without_ones
from ...program.steps import Helper
from .elements import CARRIERS, per_channel
from .helpers import host_helper
from .options import SensorOptions


@dataclass(frozen=True)
class ReadingLayout:
    length: int  # readings in a window
    width: int  # values in a reading
    channels_first: bool = False  # as PyTorch has it: all of one channel, then all of the next


def reading_layout(tensor: Tensor, options: SensorOptions) -> ReadingLayout:
    """The last dimension is the reading, unless the options count channels that only another layout has."""
    sizes = without_ones(tensor.shape)
    width = sizes[-1] if len(sizes) > 1 else (1, *tensor.shape)[-1]
    if options.window:
        return _layout_of_window(tensor, options.window)
    channels = _channels_named(tensor, options)
    if channels and channels != width:
        if len(sizes) > 1 and channels == sizes[0]:
            return ReadingLayout(tensor.size // channels, channels, channels_first=True)
        if len(sizes) == 1 and tensor.size % channels == 0:
            width = channels
    return ReadingLayout(tensor.size // width, width)


def _layout_of_window(tensor: Tensor, length: int) -> ReadingLayout:
    sizes = without_ones(tensor.shape)
    if tensor.size % length or (len(sizes) > 1 and length not in (sizes[0], sizes[-1])):
        raise TinyArenaError(
            f"the input '{tensor.name}' of shape {tensor.shape} holds no window of {length} readings. Correct --window."
        )
    return ReadingLayout(length, tensor.size // length, channels_first=len(sizes) > 1 and length != sizes[0])


def _channels_named(tensor: Tensor, options: SensorOptions) -> int | None:
    if options.columns and len(options.columns) != tensor.size:
        return len(options.columns)
    return next((len(values) for values in (options.mean, options.std) if values and len(values) > 1), None)


def takes_readings(tensor: Tensor) -> bool:
    return tensor.dtype.name in CARRIERS and tensor.size > 0 and len(without_ones(tensor.shape)) <= 2


def normalisation(layout: ReadingLayout, options: SensorOptions) -> tuple[Array, Array]:
    """The mean and the standard deviation of each channel."""
    return per_channel(options.mean, 0, layout.width, "--mean"), per_channel(options.std, 1, layout.width, "--std")


def motion_settings(tensor: Tensor, layout: ReadingLayout, options: SensorOptions) -> Array:
    """The int32 words that `kernels/motion.py` describes."""
    words = np.zeros(motion.NORMS, "<i4")
    words[motion.LENGTH] = layout.length
    words[motion.WIDTH] = layout.width
    words[motion.HOP] = options.hop or layout.length
    words[motion.TIME_STRIDE] = 1 if layout.channels_first else layout.width
    words[motion.CHANNEL_STRIDE] = layout.length if layout.channels_first else 1
    if tensor.dtype.kind != "f":
        words[motion.SCALE] = np.float32(tensor.scale or 1).view(np.int32)
        words[motion.ZERO_POINT] = tensor.zero_point
        words[motion.LOWEST] = np.iinfo(tensor.dtype).min
        words[motion.HIGHEST] = np.iinfo(tensor.dtype).max
    norms = np.stack(normalisation(layout, options), axis=1).astype("<f4")
    if (norms == norms[0]).all():
        norms = norms[:1]
    else:
        words[motion.NORM_STRIDE] = 2
    return np.concatenate([words, norms.view("<i4").ravel()])


def motion_helpers(tensor: Tensor) -> tuple[Helper, Helper]:
    carrier = CARRIERS[tensor.dtype.name]
    return Helper(motion.add_readings, f"iifB{carrier}--"), Helper(motion.load_window, f"ii{carrier}{carrier}")


def convert_readings(readings: Array, tensor: Tensor, layout: ReadingLayout, options: SensorOptions) -> Array:
    """Rows of real numbers as the input's elements, made by the device's own kernel."""
    state = np.zeros(motion.STATE_WORDS, np.int32)
    state[motion.CAPACITY] = state[motion.PERIOD] = len(readings)
    elements = np.zeros(readings.shape, tensor.dtype)
    source = np.ascontiguousarray(readings, "<f4")
    units = np.ones(layout.width, np.float32)
    add_readings = host_helper(motion_helpers(tensor)[0])
    add_readings(
        motion_settings(tensor, layout, options), state, units, source, elements, len(readings), motion.FLOAT32
    )
    return elements
