"""Chooses which of the device's sensor helpers suit a model, and says what the arena must carry for them."""

from __future__ import annotations

from collections.abc import Iterator

from tinyarena.kernels import frames, motion

from ...compiler.build import Build, Equipment
from ...graph import Graph, Tensor
from ...graph.errors import TinyArenaError
from .audio import audio_equipment
from .options import SensorOptions
from .pictures import PictureLayout, frames_helper, frames_settings, picture_layout
from .readings import ReadingLayout, motion_helpers, motion_settings, normalisation, reading_layout, takes_readings
from .spectra import spectra_equipment


def sensor_equipment(build: Build, options: SensorOptions, own_frontend: Graph | None) -> Iterator[Equipment]:
    """For the first input. `own_frontend` is the user's feature model, made to take int16 samples."""
    if options.frontend and options.bands:
        raise TinyArenaError("--bands is for readings, and --frontend for sound. Leave one of them out.")
    if build.streams_input and (options.frontend or options.bands):
        raise TinyArenaError("--frontend and --bands fill the whole input at once. Leave out --stream-input.")
    if options.frontend:
        yield from audio_equipment(build, options, own_frontend)
    elif options.smoothing or options.score_every:
        yield Equipment(notes=["A Listener needs a front end as well: add --frontend speech, or your feature model."])
    if options.frontend or not (build.graph.inputs and build.graph.inputs[0].size):
        if options.pixel_range or options.channel_order:
            raise TinyArenaError("the model takes no pictures. Leave out --pixel-range and --channel-order.")
        return
    tensor = build.graph.inputs[0]
    if options.bands:
        yield spectra_equipment(tensor, options)
        return
    if picture := _picture(tensor, options):
        yield Equipment({frames.ATTACHMENT: frames_settings(tensor, picture, options)}, [frames_helper(tensor)])
    readings = _readings(tensor, options)
    if takes_readings(tensor) and not build.streams_input:
        settings = motion_settings(tensor, readings, options).tobytes()
        yield Equipment({motion.ATTACHMENT: settings}, motion_helpers(tensor))
    elif not picture:
        normalisation(readings, options)  # refuses a count that suits nothing


def _picture(tensor: Tensor, options: SensorOptions) -> PictureLayout | None:
    layout = picture_layout(tensor)
    if options.pixel_range or options.channel_order:
        if layout is None:
            raise TinyArenaError(
                f"the input '{tensor.name}' of shape {tensor.shape} is no picture. "
                "Leave out --pixel-range and --channel-order."
            )
    elif layout is None or (takes_readings(tensor) and _counts_other_channels(options, layout.channels)):
        return None
    return layout


def _counts_other_channels(options: SensorOptions, channels: int) -> bool:
    return any(values and len(values) not in (1, channels) for values in (options.mean, options.std))


def _readings(tensor: Tensor, options: SensorOptions) -> ReadingLayout:
    layout = reading_layout(tensor, options)
    if options.columns and len(options.columns) not in (layout.width, tensor.size):
        counts = " or ".join(map(str, sorted({layout.width, tensor.size})))
        raise TinyArenaError(
            f"--columns names {len(options.columns)} columns, but the input '{tensor.name}' has shape {tensor.shape}. "
            f"Name {counts}."
        )
    return layout
