"""Gives a build what the device's sensor helpers need."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from tinyarena.kernels import frames, motion

from ...graph import Tensor
from ...graph.errors import TinyArenaError
from .audio import equip_audio
from .options import SensorOptions
from .pictures import frames_helper, frames_settings, picture_layout
from .readings import motion_helpers, motion_settings, normalisation, reading_layout, takes_readings
from .stored import store_options, stored_options

if TYPE_CHECKING:
    from ...project.pipeline import Build


def equip(build: Build, options: SensorOptions) -> None:
    """Store the options over those of an old arena, and add the settings and helpers that suit the first input."""
    merged = store_options(build, options)
    for name in list(build.attachments):
        if name.startswith(("motion ", "frames ")):  # derived from the options, in whichever version
            del build.attachments[name]
    equip_audio(build, options)
    if build.graph.inputs and build.graph.inputs[0].size and "frontend" not in build.nested:
        tensor = build.graph.inputs[0]
        has_frames = _equip_frames(build, tensor, merged)
        _equip_motion(build, tensor, merged, is_optional=has_frames)
    elif options.pixel_range or options.channel_order:
        raise TinyArenaError("the model takes no pictures. Leave out --pixel-range and --channel-order.")


def _equip_frames(build: Build, tensor: Tensor, options: SensorOptions) -> bool:
    layout = picture_layout(tensor)
    if options.pixel_range or options.channel_order:
        if layout is None:
            raise TinyArenaError(
                f"the input '{tensor.name}' of shape {tensor.shape} is no picture. "
                "Leave out --pixel-range and --channel-order."
            )
    elif layout is None or (takes_readings(tensor) and _counts_other_channels(options, layout.channels)):
        return False
    build.attachments[frames.ATTACHMENT] = frames_settings(tensor, layout, options)
    build.helpers.append(frames_helper(tensor))
    return True


def _counts_other_channels(options: SensorOptions, channels: int) -> bool:
    return any(values and len(values) not in (1, channels) for values in (options.mean, options.std))


def _equip_motion(build: Build, tensor: Tensor, options: SensorOptions, is_optional: bool) -> None:
    layout = reading_layout(tensor, options)
    if options.columns and len(options.columns) not in (layout.width, tensor.size):
        counts = " or ".join(map(str, sorted({layout.width, tensor.size})))
        raise TinyArenaError(
            f"--columns names {len(options.columns)} columns, but the input '{tensor.name}' has shape {tensor.shape}. "
            f"Name {counts}."
        )
    if takes_readings(tensor):
        build.attachments[motion.ATTACHMENT] = motion_settings(tensor, layout, options).tobytes()
        build.helpers.extend(motion_helpers(tensor))
    elif not is_optional:
        normalisation(layout, options)  # refuses a count that suits nothing


def after_calibration(float_build: Build, options: SensorOptions, from_pictures: bool) -> SensorOptions:
    """The options for the quantised model.

    The float model saw pixels as 0 to 1. Its quantised input spans only what the pictures held, which may be less.
    """
    stored = stored_options(float_build)
    if from_pictures and not (stored.pixel_range or stored.mean or stored.std):
        return replace(options, pixel_range=(0, 1))
    return options
