"""`dataset`: recordings, pictures or sound become the inputs that a board would compute, for training."""

from __future__ import annotations

import io
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..compiler.build import LABELS, Build, Equipment
from ..files import PathLike, check_writable, sparing_sources, write_file
from ..formats.tflite.writer import write_tflite
from ..graph import Array, Graph, Operator, Shape, Tensor, limits
from ..graph.errors import TinyArenaError
from ..graph.operands import new_constant
from ..inputs.data import Samples, load_samples, read_labels
from ..inputs.data.labels import plain
from ..inputs.data.surveying import Survey, survey
from ..inputs.declaring import flag_of
from ..inputs.sensors.audio import WAVEFORM, frame_size
from ..inputs.sensors.classes import Classes, match_labels
from ..inputs.sensors.clips import audio_samples
from ..inputs.sensors.options import SensorOptions
from ..inputs.sensors.pictures import picture_layout
from ..project.options import BuildOptions
from ..project.pipeline import Project, finish, open_project

_MOST_PADDING = 2  # how many times longer than the usual clip the longest may be


@dataclass(frozen=True)
class Dataset:
    inputs: Array  # float32, with a leading sample axis
    labels: Array | None  # each sample's class number
    label_names: list[str]
    files: list[str]  # the file that each sample came from
    notes: list[str]
    columns: tuple[str, ...] | None = None  # the names of the readings' channels


@sparing_sources()
def dataset(
    data: PathLike,
    output: PathLike | None = None,
    *,
    shape: Any = None,
    labels: PathLike | None = None,
    **options: Any,
) -> Dataset:
    """Read `data` as a board would, and write the result to `output`. `options` are the sensor options."""
    if output is not None:
        if Path(output).suffix.lower() != ".npz":
            raise TinyArenaError(f"cannot save a data set as {output}. End its name with .npz.")
        check_writable(output)
    project = open_project(write_tflite(_stand_in((1,))), "dataset", BuildOptions(**SensorOptions(**options).given()))
    notes: list[str] = []
    names = [] if labels is None else read_labels(labels, notes)
    found = survey(data, project.options, names)
    build = _build(project, _sample_shape(data, project, found, BuildOptions(shape=shape).shape, notes))
    build = build.equipped(Equipment({LABELS: "\n".join(names).encode()}))
    samples = load_samples(data, build, labelled=True, training=True)
    notes += samples.notes
    kept = _kept_samples(samples, project.options.score_every or 1)
    numbers, names = _number_labels(samples, names)
    notes += _spelling_notes(names)
    files = samples.files()
    numbers = None if numbers is None else numbers[kept]
    result = Dataset(samples.inputs[0][kept, 0], numbers, names, [files[at] for at in kept], notes, samples.columns)
    if output is not None:
        write_file(output, _encode(result))
    return result


def _stand_in(shape: Shape) -> Graph:
    """A model with this input, so that the data takes the very way that it takes to a real one."""
    source = Tensor("sample", np.dtype(np.float32), (1, *shape))
    if source.size > limits.MOST_RESULT_ELEMENTS:
        raise TinyArenaError(f"one sample would have {source.size:,} values. Give a smaller --window or --shape.")
    total = Tensor("total", source.dtype, ())
    return Graph([source], [total], [Operator("SUM", [source, new_constant(range(len(source.shape)))], [total])])


def _build(project: Project, shape: Shape) -> Build:
    options = replace(project.options, score_every=None, threshold=None, smoothing=None, first_axis=None)
    return finish(replace(project, graph=_stand_in(shape), options=options))


def _sample_shape(
    data: PathLike, project: Project, found: Survey, given: Sequence[Sequence[int]] | None, notes: list[str]
) -> Shape:
    options = project.options
    if found.kind == "image":
        return _picture_shape(data, given)
    if given:
        raise TinyArenaError(f"--shape gives the size of pictures, and {data} has none. Use --window.")
    if found.kind == "sound":
        return _sound_shape(data, project, found)
    if found.shape:
        return _array_shape(data, found.shape, options)
    if not found.channels:
        raise TinyArenaError(f"{data} holds no readings, pictures or sound. Give CSV files, images or WAV files.")
    if options.frontend:
        raise TinyArenaError(f"--frontend is for sound, and {data} holds readings. Leave it out.")
    if options.bands:
        return found.channels, 1 + options.bands
    if options.window is None:
        notes.append("Each row is a sample of its own. For windows of readings, give --window.")
        return (found.channels,)
    return options.window, found.channels


def _array_shape(data: PathLike, shape: Shape, options: SensorOptions) -> Shape:
    for name in options.given().keys() - {"pixel_range", *("mean", "std") * bool(options.pixel_range)}:
        raise TinyArenaError(f"{data} holds finished samples, to which {flag_of(name)} does not apply. Leave it out.")
    return shape


def _picture_shape(data: PathLike, given: Sequence[Sequence[int]] | None) -> Shape:
    shape = tuple(given[0]) if given else ()
    shape = shape[1:] if len(shape) == 4 and shape[0] == 1 else shape
    if len(shape) != 3 or not picture_layout(Tensor("picture", np.dtype(np.float32), (1, *shape))):
        raise TinyArenaError(
            f"{data} holds pictures, which need a size: height, width and 1 or 3 channels. "
            "Give it as in --shape 96,96,3, or with the channels first."
        )
    return shape


def _sound_shape(data: PathLike, project: Project, found: Survey) -> Shape:
    options = project.options
    if options.frontend is None:
        raise TinyArenaError(f"{data} holds sound. Say which features you want with --frontend, such as speech.")
    features = () if options.frontend == WAVEFORM else (frame_size(options, project.own_frontend),)
    if options.window:
        return options.window, *features
    assert found.longest is not None
    longest, usual = len(found.longest), statistics.median(found.lengths)
    if longest > _MOST_PADDING * usual:
        raise TinyArenaError(
            f"the clips in {data} are mostly {usual / options.rate:.3g} s long, but one has "
            f"{longest / options.rate:.3g} s. Cut them to one length, or give --window."
        )
    return len(audio_samples(_build(project, (1, *features)), found.longest)) if features else longest, *features


def _kept_samples(samples: Samples, every: int) -> list[int]:
    return [at for each, span in samples.spans() for at in range(span.start, span.stop, every if each.is_sound else 1)]


def _number_labels(samples: Samples, names: list[str]) -> tuple[Array | None, list[str]]:
    """Numbers stay what they are. Names go in alphabetical order, as in Keras and PyTorch, unless `names` gives one."""
    if not samples.labels:
        return None, []
    distinct = sorted({str(label) for label in samples.labels})
    if not names and all(label.isdecimal() and len(label) < 4 for label in distinct):
        return np.array(samples.labels).astype(np.int64), [*map(str, range(max(map(int, distinct)) + 1))]
    names = names or distinct
    return match_labels([*map(str, samples.labels)], Classes(len(names), names), [])[0], names


def _spelling_notes(names: list[str]) -> list[str]:
    spelt = {plain(name): name for name in names}
    pairs = ((name, spelt[plain(name)]) for name in names if spelt[plain(name)] != name)
    return [f"'{one}' and '{other}' count as two classes. If they are one, spell them alike." for one, other in pairs]


def _encode(result: Dataset) -> bytes:
    arrays: dict[str, Any] = {"in0": result.inputs, "files": result.files}
    if result.labels is not None:
        arrays |= {"labels": result.labels, "label_names": result.label_names}
    if result.columns:
        arrays["columns"] = result.columns
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()
