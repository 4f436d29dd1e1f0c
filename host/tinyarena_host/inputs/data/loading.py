"""Reads each file with the reader for its kind, and joins their samples."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...compiler.build import Build
from ...files import PathLike
from ...graph.errors import TinyArenaError
from ..sensors.clips import audio_samples, shortest_clip
from ..sensors.options import SensorOptions, stored_options
from ..sensors.pictures import convert_picture, picture_layout
from ..sensors.spectra import inputs_from, readings_for
from .arrays import describe, only_input, read_npz, read_raw, read_tensor_proto
from .column_order import Names, kept_columns, spelt, usual_order
from .kinds import kind_of
from .layouts import DataFile, find_files
from .parts import TESTING, TRAINING
from .pixel_notes import pixel_notes
from .recordings import Request, read_recording
from .samples import Recording, Samples
from .sources import NoSamples, Source

_MOST_NOTES = 8
_MOST_NAMED = 20


def load_samples(path: PathLike, build: Build, labelled: bool = False, training: bool = False) -> Samples:
    """The model's inputs from a file, a folder or a zip.

    `labelled` asks for each sample's label too, where there is one. Of divided data, `training` asks for that part.
    """
    if not build.graph.inputs:
        raise TinyArenaError(f"the model has no inputs, so it cannot take {path}. Run it without data.")
    part = TRAINING if training else TESTING
    notes: list[str] = []
    files = find_files(Path(path), build.labels, labelled, part if labelled or training else None, notes)
    reader = _Reader(build, labelled, part, kept_columns(build.attachments), "the calibration data")
    parts: dict[DataFile, Samples] = {}
    unused: list[NoSamples] = []
    for file in files:
        try:
            parts[file] = reader.read(file)
        except NoSamples as error:
            unused.append(error)
    if not parts:
        raise unused[0]
    order = reader.order or usual_order(each.columns for each in parts.values() if each.columns)
    if order and not reader.order:
        reader = replace(reader, order=order, whose=f"other files of {path}")
        parts |= {
            file: reader.read(file) for file, x in parts.items() if x.columns and spelt(x.columns) != spelt(order)
        }
    samples = _join([_with_label(file, each) for file, each in parts.items()], order)
    samples.notes[:0] = [*notes, *_unused_notes(unused), *_guess_notes(parts), *_padding_notes(samples)]
    if samples.from_pictures:
        samples.notes += pixel_notes(build.graph, reader.options)
    return samples


@dataclass(frozen=True)
class _Reader:
    build: Build
    labelled: bool
    part: str
    order: Names | None  # of the columns
    whose: str  # order that is

    @cached_property
    def options(self) -> SensorOptions:
        return stored_options(self.build)

    def read(self, file: DataFile) -> Samples:
        path, tensors = file.source, self.build.graph.inputs
        readers: dict[str, Callable[[], Samples]] = {
            "numpy": lambda: read_npz(path, tensors, self.options, self.build.labels, self.part, self.labelled),
            "raw": lambda: read_raw(path, tensors),
            "proto": lambda: read_tensor_proto(path, tensors, self.options),
            "image": lambda: self._image(path),
            "sound": lambda: self._sound(path),
            "table": lambda: self._table(file),
        }
        kind = kind_of(path)
        if file.stretches and kind != "table":
            raise NoSamples(f"{path} has several labels, as only readings may", "Cut it into one file for each.")
        return readers[kind]()

    def _table(self, file: DataFile) -> Samples:
        build = self.build
        tensor, options = readings_for(build, only_input(file.source, build.graph.inputs))
        if "frontend" in build.nested:
            options = replace(options, hop=None)  # it counts audio samples, not rows
        classes = max([2, len(build.labels), build.graph.outputs[0].size])
        by_label = self.labelled and (file.label is None or file.is_guess)
        request = Request(tensor, options, build.labels, classes, by_label, self.order, self.whose)
        samples = read_recording(file.source, request, file.stretches)
        return replace(samples, inputs=[inputs_from(build, samples.inputs[0])])

    def _image(self, path: Source) -> Samples:
        from .images import read_image  # Pillow takes a while to import

        tensor = only_input(path, self.build.graph.inputs)
        notes: list[str] = []
        pixels = read_image(path, notes)
        layout = picture_layout(tensor)
        if layout is None:
            raise TinyArenaError(
                f"{path} is a picture, but {describe(tensor)} is not one picture with 1 or 3 channels. "
                "Give the model's own inputs in an .npz file."
            )
        values = convert_picture(pixels, tensor, layout, self.options)
        return Samples([values[None]], [Recording(str(path), 1)], notes=notes, from_pictures=True)

    def _sound(self, path: Source) -> Samples:
        from .sounds import read_sound

        only_input(path, self.build.graph.inputs)
        notes: list[str] = []
        sound = read_sound(path, self.options.rate, notes)
        values = audio_samples(self.build, sound)
        padding = max(shortest_clip(self.build) - len(sound), 0) / self.options.rate
        return Samples([values], [Recording(str(path), len(values), is_sound=True, padding=padding)], notes=notes)


def _with_label(file: DataFile, samples: Samples) -> Samples:
    if file.label is None or (file.is_guess and samples.labels):
        return samples
    return replace(samples, labels=[file.label] * len(samples))


def _unused_notes(unused: list[NoSamples]) -> list[str]:
    notes = [f"Left out: {error.cause}." for error in unused[:_MOST_NAMED]]
    return notes + [f"{len(unused) - _MOST_NAMED:,} more such files were left out."] * (len(unused) > _MOST_NAMED)


def _guess_notes(parts: dict[DataFile, Samples]) -> list[str]:
    guessed = [file for file, samples in parts.items() if file.label and file.is_guess and not samples.labels]
    return [f"Labels were taken from names, such as '{file.label}' for {file.source}." for file in guessed[:1]]


def _padding_notes(samples: Samples) -> list[str]:
    padded = sorted((each for each in samples.recordings if each.padding), key=lambda each: -each.padding)
    if not padded:
        return []
    named = ", ".join(f"{each.name} by {each.padding:.3g} s" for each in padded[:_MOST_NOTES])
    more = f", and {len(padded) - _MOST_NOTES:,} more by less" * (len(padded) > _MOST_NOTES)
    return [f"Too short for one sample, and so padded with silence: {named}{more}."]


def _join(parts: list[Samples], columns: Names | None) -> Samples:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    if len(notes) > _MOST_NOTES:
        # One of each kind goes first, so that a remark on every file hides no warning on one.
        kinds = {note[-25:]: note for note in reversed(notes)}
        shown = list(dict.fromkeys([*reversed(kinds.values()), *notes]))[:_MOST_NOTES]
        notes = [*shown, f"There are {len(notes) - _MOST_NOTES} more notes on other files."]
    is_labelled = all(part.labels for part in parts)
    targets = [part.targets for part in parts if part.targets is not None]
    has_targets = len(targets) == len(parts) and len({rows.shape[1] for rows in targets}) == 1
    return Samples(
        [np.concatenate(arrays) for arrays in zip(*(part.inputs for part in parts), strict=True)],
        [recording for part in parts for recording in part.recordings],
        [label for part in parts for label in part.labels or []] if is_labelled else None,
        notes,
        any(part.from_pictures for part in parts),
        columns,
        np.concatenate(targets) if has_targets else None,
    )
