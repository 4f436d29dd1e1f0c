"""The way a model travels: read, simplify, quantise, lower, plan and equip."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import arena
from ..compiler.build import LABELS, NESTED, Build, Equipment, build_graph
from ..compiler.simulator import evaluate
from ..files import PathLike, read_file
from ..formats import read_model
from ..formats.containers import unpack
from ..formats.keras_files import SAVED_MODEL
from ..formats.labels import are_numbers
from ..formats.onnx import looks_like_onnx
from ..graph import Graph, limits
from ..graph.errors import TinyArenaError
from ..inputs.data import Samples, load_samples
from ..inputs.data.column_order import Names, column_attachments, kept_columns
from ..inputs.data.pixel_notes import camera_notes
from ..inputs.features import PRESETS
from ..inputs.sensors.audio import OWN_MODEL, SPEECH, WAVEFORM, is_built_in
from ..inputs.sensors.audio_frontend import as_frontend
from ..inputs.sensors.classes import gives_class, scores_place
from ..inputs.sensors.equipment import sensor_equipment
from ..inputs.sensors.objects import is_detector
from ..inputs.sensors.pictures import picture_layout
from ..inputs.sensors.tasks import ANOMALY, CLASSES, is_asked_for_error
from ..inputs.sensors.wake_word import read_wake_word
from ..passes.channels import remove_dead_channels
from ..passes.constants import fold_constant_layers
from ..passes.interface import adapt
from ..passes.quantise import quantise
from ..passes.quantise.boxes import quantise_detector
from ..passes.reconstruction import with_error, with_float_input, without_error
from ..passes.simplify import simplify
from .fitting import with_chosen_plan
from .options import BuildOptions
from .outputs import describe_outputs
from .threshold import threshold_from

_NO_OPTIONS = BuildOptions()


@dataclass(frozen=True)
class Project:
    """All that a build is made from."""

    name: str
    graph: Graph  # simplified, though it may still have problems
    options: BuildOptions  # those given now, over a wake word's, over those that an arena has kept
    own_frontend: Graph | None
    wake_word: str | None
    columns: Names | None = None  # of the calibration data, by which later data is matched


def read_model_file(path: PathLike) -> bytes:
    saved_model = Path(path, SAVED_MODEL)
    return read_file(saved_model if os.path.isfile(saved_model) else path, "model", limits.MOST_FILE_BYTES)


def prepare(path: PathLike, options: BuildOptions = _NO_OPTIONS, archs: Sequence[str] = ()) -> Build:
    """From a model in any format, or from an arena."""
    return prepare_bytes(read_model_file(path), str(path), options, archs)


def prepare_bytes(model: bytes, name: str, options: BuildOptions = _NO_OPTIONS, archs: Sequence[str] = ()) -> Build:
    return finish(open_project(model, name, options), archs)


def open_project(model: bytes, name: str, given: BuildOptions = _NO_OPTIONS) -> Project:
    model, labels, beside = unpack(model, name, given.pick)
    if arena.is_arena(model):
        contents = arena.read_arena(model, name)
        graph, attachments = without_error(contents.graph), contents.attachments
        graph.labels = attachments[LABELS].decode(errors="replace").split("\n") if attachments.get(LABELS) else []
    else:
        graph, attachments = read_model(model, name, given.signature, beside), {}
    graph.labels = labels or graph.labels
    options, word = _settle_options(BuildOptions.kept_in(attachments, whole=True), given)
    graph = simplify(
        graph, from_tensors=options.from_tensor or (), to_tensors=options.to_tensor or (), shapes=options.shape or ()
    )
    if looks_like_onnx(model) and are_numbers(graph.labels) and _gives_class_alone(graph):
        graph.labels = []  # that number is the class's name, not its place among the labels
    graph, options = _adapted(graph, options)
    own_frontend = None
    if options.frontend is not None and not is_built_in(options.frontend):
        own_frontend = _read_frontend(given.frontend, attachments.get(NESTED + "frontend"), name)
        options = replace(options, frontend=OWN_MODEL)
    columns = None if given.columns else kept_columns(attachments)
    return Project(Path(name).stem, graph, options, own_frontend, word, columns)


def _gives_class_alone(graph: Graph) -> bool:
    return gives_class(graph) and not scores_place(graph, graph.labels)


def _settle_options(kept: BuildOptions, given: BuildOptions) -> tuple[BuildOptions, str | None]:
    word = None
    if given.wake_word is not None:
        word, implied = read_wake_word(given.wake_word, kept.under(given).rate)
        kept = replace(kept.under(implied), frontend=kept.frontend or SPEECH)
    if given.frontend or word:  # a model that was calibrated on pictures of sound now hears the sound itself
        kept = replace(kept, pixel_range=None, channel_order=None)
    if given.least_ram or given.max_ram is not None:
        kept = replace(kept, least_ram=None, max_ram=None)
    if given.normal is not None and given.threshold is not None:
        raise TinyArenaError("--normal works out the threshold that --threshold gives. Leave one of them out.")
    if given.normal is not None or (given.task and given.task != (kept.task or CLASSES)):
        kept = replace(kept, task=None, threshold=None, smoothing=None)
    options = kept.under(given)
    if options.stream_input and options.frontend:
        raise TinyArenaError("a Listener writes the model's whole input. Leave out --stream-input or --frontend.")
    return options, word


def _adapted(graph: Graph, options: BuildOptions) -> tuple[Graph, BuildOptions]:
    switches = {name: bool(getattr(options, name)) for name in ("integer_io", "softmax", "stateless")}
    adapted = adapt(graph, feed_back=options.feed_back or (), **switches)
    was_float = {tensor.name for tensor in graph.inputs if tensor.dtype.kind == "f"}
    first = adapted.inputs[0] if adapted.inputs else None
    if first and first.quantisation and first.name in was_float and picture_layout(first) and not options.frontend:
        adapted.notes = [*adapted.notes, *camera_notes(graph, options)]
        options = _with_float_pixels(options)
    return adapted, options


def _with_float_pixels(options: BuildOptions) -> BuildOptions:
    """The float input saw pixels as 0 to 1. The quantised one that replaces it may span more or less than that."""
    return options if options.pixel_range or options.mean or options.std else replace(options, pixel_range=(0, 1))


def _read_frontend(path: str | None, nested_arena: bytes | None, name: str) -> Graph:
    if path is None:
        if nested_arena is None:
            raise TinyArenaError("the arena has lost its front end. Give it again with --frontend.")
        return as_frontend(build_graph(simplify(arena.read_arena(nested_arena, name).graph)).graph, "in the arena")
    try:
        graph = prepare(path).graph
    except TinyArenaError as error:
        raise TinyArenaError(
            f"--frontend takes {SPEECH}, {WAVEFORM} or a feature model: {error} "
            f"It also takes {', '.join(PRESETS)}, and calls such as librosa.mfcc(sr=16000)."
        ) from None
    return as_frontend(graph, path)


def finish(project: Project, archs: Sequence[str] = ()) -> Build:
    """Raises ModelRefused if the model cannot run. A limit on RAM must hold on `archs`."""
    build = _equipped(project)
    if project.options.calibrate is not None:
        project = _calibrated(project, load_samples(project.options.calibrate, build, training=True), build)
        build = _equipped(project)
    trimmed = remove_dead_channels(fold_constant_layers(project.graph, evaluate), evaluate)
    if trimmed is not project.graph:
        project = replace(project, graph=trimmed)
        build = _equipped(project)
    if is_asked_for_error(build):
        build = _giving_error(project)
    return with_chosen_plan(build, project.options, archs)


def _calibrated(project: Project, samples: Samples, build: Build) -> Project:
    graph = (quantise_detector if is_detector(build) else quantise)(build.graph, samples.inputs, evaluate)
    graph.notes = list(dict.fromkeys([*project.graph.notes, *samples.notes, *graph.notes]))
    graph.labels = project.graph.labels
    options = _with_float_pixels(project.options) if samples.from_pictures else project.options
    has_become_integer = graph.inputs[0].dtype != build.graph.inputs[0].dtype
    if is_asked_for_error(build) and has_become_integer and not (options.integer_io or samples.from_pictures):
        graph = with_float_input(graph)
    return replace(project, graph=graph, options=options, columns=samples.columns)


def _giving_error(project: Project) -> Build:
    """It comes after calibration, so that the threshold suits the very model that will run."""
    options = replace(project.options, task=ANOMALY)
    build = _equipped(replace(project, graph=with_error(project.graph, options.threshold), options=options))
    if options.normal is None:
        return build
    samples = load_samples(options.normal, build, labelled=True, training=True)
    threshold, notes = threshold_from(samples, options.normal, build, options.false_alarms)
    project = replace(
        project, options=replace(options, threshold=threshold), columns=project.columns or samples.columns
    )
    return _equipped(replace(project, graph=with_error(project.graph, threshold))).equipped(Equipment(notes=notes))


def _equipped(project: Project) -> Build:
    build = build_graph(project.graph, project.name, bool(project.options.stream_input), project.options.cores or 1)
    outputs = describe_outputs(project.graph, project.options, project.wake_word)
    build = build.equipped(outputs, Equipment(project.options.attachments() | column_attachments(project.columns)))
    return build.equipped(*sensor_equipment(build, project.options, project.own_frontend))
