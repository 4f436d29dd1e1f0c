"""Chooses the reader for each file, and walks folders."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...compiler.build import Build
from ...files import PathLike
from ...graph.errors import TinyArenaError
from ..sensors.clips import audio_samples
from ..sensors.options import stored_options
from ..sensors.pictures import convert_picture, picture_layout
from ..sensors.spectra import inputs_from, readings_for
from .arrays import describe, only_input, read_npz, read_raw, read_tensor_proto
from .recordings import read_csv
from .samples import Recording, Samples

_SUFFIXES = {
    "numpy": ".npy .npz",
    "raw": ".bin",
    "proto": ".pb",
    "table": ".csv .tsv .txt .log .dat",
    "image": ".png .jpg .jpeg .jfif .bmp .gif .tif .tiff .webp .pgm .ppm .pbm .pnm .avif .heic",
    "sound": ".wav .wave .flac .ogg .mp3 .aif .aiff .m4a",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_SPREADSHEETS = (".xlsx", ".xls", ".xlsm", ".ods", ".numbers")
_SIGNATURES = {
    "numpy": rb"\x93NUMPY|PK\x03\x04",
    "sound": rb"RIFF....WAVE|fLaC|OggS",
    "image": rb"\x89PNG|\xff\xd8\xff|GIF8|BM....\0\0\0\0|RIFF....WEBP",
}
_CLUTTER = re.compile(r"\..*|__MACOSX|thumbs\.db|desktop\.ini|(readme|licen[cs]e|labels|classes)(\.txt|\.md)?", re.I)
_MOST_NOTES = 8


def load_samples(path: PathLike, build: Build, labelled: bool = False) -> Samples:
    """The model's inputs from a file or a folder. `labelled` asks for each sample's label too, where there is one."""
    if not build.graph.inputs:
        raise TinyArenaError(f"the model has no inputs, so it cannot take {path}. Run it without data.")
    place = Path(path)
    return _load_folder(place, build, labelled) if os.path.isdir(place) else _load_file(place, build, labelled)


def _load_file(path: Path, build: Build, labelled: bool) -> Samples:
    tensors = build.graph.inputs
    readers: dict[str, Callable[[], Samples]] = {
        "numpy": lambda: read_npz(path, tensors),
        "raw": lambda: read_raw(path, tensors),
        "proto": lambda: read_tensor_proto(path, tensors),
        "image": lambda: _load_image(path, build),
        "sound": lambda: _load_sound(path, build),
        "table": lambda: _load_table(path, build, labelled),
    }
    return readers[_kind(path)]()


def _kind(path: Path) -> str:
    """By content where the format has a signature. Raw bytes may start with anything, so their name decides."""
    suffix = path.suffix.lower()
    if suffix in _SPREADSHEETS:
        raise TinyArenaError(f"{path} is a spreadsheet. Save its sheet as CSV.")
    if _KINDS.get(suffix) not in ("raw", "proto") and os.path.isfile(path) and os.access(path, os.R_OK):
        with path.open("rb") as stream:
            start = stream.read(12)
        for kind, signature in _SIGNATURES.items():
            if re.match(signature, start, re.DOTALL):
                return kind
    return _KINDS.get(suffix, "table")


def _load_table(path: Path, build: Build, labelled: bool) -> Samples:
    classes = max([2, len(build.labels), build.graph.outputs[0].size])
    tensor, options = readings_for(build, only_input(path, build.graph.inputs))
    if "frontend" in build.nested:
        options = replace(options, hop=None)  # it counts audio samples, not rows
    samples = read_csv(path, tensor, options, build.labels, classes, labelled)
    return replace(samples, inputs=[inputs_from(build, samples.inputs[0])])


def _load_image(path: Path, build: Build) -> Samples:
    from .images import read_image  # Pillow takes a while to import

    tensor = only_input(path, build.graph.inputs)
    notes: list[str] = []
    pixels = read_image(path, notes)
    layout = picture_layout(tensor)
    if layout is None:
        raise TinyArenaError(
            f"{path} is a picture, but {describe(tensor)} is not one picture with 1 or 3 channels. "
            "Give the model's own inputs in an .npz file."
        )
    values = convert_picture(pixels, tensor, layout, stored_options(build))
    return Samples([values[None]], [Recording(str(path), 1)], notes=notes, from_pictures=True)


def _load_sound(path: Path, build: Build) -> Samples:
    from .sounds import read_sound

    only_input(path, build.graph.inputs)
    sound = read_sound(path, stored_options(build).rate)
    values = audio_samples(build, sound)
    return Samples([values], [Recording(str(path), len(values), is_sound=True)])


def _load_folder(folder: Path, build: Build, labelled: bool) -> Samples:
    """A file in a sub-folder, however deep, has that sub-folder's name as its label."""
    found = _walk(folder)
    files = [path for path in found if path.suffix.lower() in _KINDS]
    if labelled and any(path.parent != folder for path in files):
        files = [path for path in files if path.parent != folder]
    if not files:
        raise TinyArenaError(
            f"the folder {folder} has no data files. Put images, WAV, CSV, .npy, .npz or .bin files in it, "
            "in one sub-folder for each label."
        )
    parts = []
    for path in files:
        is_in_sub_folder = path.parent != folder
        part = _load_file(path, build, labelled and not is_in_sub_folder)
        parts.append(
            replace(part, labels=[path.relative_to(folder).parts[0]] * len(part)) if is_in_sub_folder else part
        )
    samples = _join(parts)
    if skipped := sorted(set(found) - set(files)):
        more = f" and {len(skipped) - 1} more files were" if len(skipped) > 1 else " was"
        samples.notes.append(f"{skipped[0]}{more} left out, being of an unknown kind or outside the labels' folders.")
    return samples


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> list[Path]:
    """Every file below the folder, in an order that is the same on all systems, with 2 before 10."""
    if folder.resolve() in above:  # a link back up
        return []
    try:
        entries = [entry for entry in folder.iterdir() if not _CLUTTER.fullmatch(entry.name)]
    except OSError as error:
        raise TinyArenaError(f"cannot read {folder}: {error.strerror}. Check its permissions.") from None
    entries.sort(key=lambda entry: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), entry.name), entry.name))
    inside = above | {folder.resolve()}
    return [path for entry in entries for path in (_walk(entry, inside) if entry.is_dir() else [entry])]


def _join(parts: list[Samples]) -> Samples:
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES} more notes on other files."]
    is_labelled = all(part.labels for part in parts)
    targets = [part.targets for part in parts if part.targets is not None]
    has_targets = len(targets) == len(parts) and len({rows.shape[1] for rows in targets}) == 1
    return Samples(
        [np.concatenate(arrays) for arrays in zip(*(part.inputs for part in parts), strict=True)],
        [recording for part in parts for recording in part.recordings],
        [label for part in parts for label in part.labels or []] if is_labelled else None,
        notes,
        any(part.from_pictures for part in parts),
        targets=np.concatenate(targets) if has_targets else None,
    )
