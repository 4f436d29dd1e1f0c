"""How a detector's outputs lie, and the settings from which the device finds objects in them."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tinyarena.kernels import objects

from ...compiler.build import Build, Equipment
from ...compiler.simulator import simulate
from ...graph import Array, Graph, Operator, Tensor
from ...graph.errors import TinyArenaError
from ...program.steps import Helper, typecode
from .elements import CARRIERS
from .options import stored_options
from .pictures import PictureLayout, picture_layout

DETECTORS = ("fomo", "ssd", "yolov5", "yolov8")

Object = tuple[str | int, float, float, float, float, float]  # label, score, left, top, width, height

_POST_PROCESS = "TFLite_Detection_PostProcess"
_BACKGROUND = "background"
_FIRST_CLASS = {"yolov5": 5, "yolov8": 4}
_YOLO_STRIDES = (8, 16, 32)
_COARSEST_STEP = 0.05


@dataclass(frozen=True)
class Detector:
    """The words of `kernels/objects.py`."""

    kind: int
    picture: PictureLayout
    outputs: tuple[int, ...]
    places: int
    classes: int  # of a grid, with the background
    place_stride: int = 1
    value_stride: int = 1
    first_class: int = 0
    columns: int = 1

    def names(self, labels: list[str]) -> list[str] | None:
        """One for each class, or None if they do not suit. People list the background, or leave it out."""
        if self.kind == objects.GRID and len(labels) == self.classes - 1 and not _has_background(labels):
            return [_BACKGROUND, *labels]
        if self.kind == objects.SLOTS and len(labels) == self.classes + 1:
            return labels[1:]
        return labels if len(labels) == self.classes else None

    def equipment(self, graph: Graph) -> Equipment:
        output = graph.outputs[self.outputs[0]]
        words = np.zeros(objects.SETTINGS_WORDS, "<i4")
        words[[objects.KIND, objects.PLACES, objects.COLUMNS]] = self.kind, self.places, self.columns
        words[[objects.CLASSES, objects.FIRST_CLASS]] = self.classes, self.first_class
        words[[objects.PLACE_STRIDE, objects.VALUE_STRIDE]] = self.place_stride, self.value_stride
        words[objects.OUTPUTS :] = self.outputs
        scale, zero_point = (1, 0) if output.dtype.kind == "f" else (output.scale, output.zero_point)
        reals = np.array([scale, zero_point, self.picture.width, self.picture.height], "<f4")
        if self.kind == objects.SLOTS:
            helpers = [Helper(objects.take_slot, "ffff-")]
        else:
            pair = (objects.mark_boxes, objects.take_box) if self.kind else (objects.mark_cells, objects.take_cells)
            helpers = [Helper(function, f"if{typecode(output.dtype)}B") for function in pair]
        return Equipment({objects.ATTACHMENT: words.tobytes() + reals.tobytes()}, helpers)


def find_detector(graph: Graph, name: str | None, labels: list[str], notes: list[str]) -> Detector | None:
    """Without a name: SSD by its operator, FOMO by a first label for the background, YOLO by labels and anchors."""
    picture = picture_layout(graph.inputs[0]) if graph.inputs else None
    if name is None:
        found = _recognised(graph, picture, labels, notes) if picture else None
    else:
        found = _named(graph, picture, name, labels, notes)
    if found and found.kind == objects.BOXES and (step := graph.outputs[found.outputs[0]].scale or 0) > _COARSEST_STEP:
        notes.append(
            f"Warning: the output's steps of {step:.3g} suit its boxes, and are too coarse for its scores, so objects "
            "will be missed or misnamed. Give the float model with --calibrate instead."
        )
    return found


def _named(graph: Graph, picture: PictureLayout | None, name: str, labels: list[str], notes: list[str]) -> Detector:
    if picture is None:
        raise TinyArenaError("--detector gives boxes in a picture, but the model takes none. Leave it out.")
    if name == "ssd":
        found, wanted = _slots(graph, picture), f"the four outputs of {_POST_PROCESS}, as TensorFlow exports it"
    elif name == "fomo":
        found, wanted = _grid(graph, picture, labels), "a grid with scores for the background and each class"
    else:
        shape = "(1, anchors, 5 + classes)" if name == "yolov5" else "(1, 4 + classes, anchors)"
        found, wanted = _boxes(graph, picture, labels, name), f"decoded boxes of the shape {shape}"
    if found is None:
        outputs = ", ".join(f"{tensor.dtype.name} {tensor.shape}" for tensor in graph.outputs)
        raise TinyArenaError(
            f"--detector {name} needs {wanted}, but the model gives {outputs}. Name its own kind, or export it again."
        )
    if name in _FIRST_CLASS and found.places != (anchors := _anchors(picture, name)):
        if any(op.kind.startswith(("TOPK", "NON_MAX_SUPPRESSION")) for op in graph.operators):
            raise TinyArenaError(
                f"the model chooses its best boxes itself, and --detector {name} reads one for each anchor. "
                "Export it without suppression, and without an end-to-end head."
            )
        notes.append(
            f"Warning: the output has {found.places:,} anchors, where {name} usually has {anchors:,} for this picture. "
            "If the objects are wrong, check the kind: YOLOv5u and YOLO11 are yolov8."
        )
    if name == "fomo" and not any(op.kind in ("SOFTMAX", "LOGISTIC") for op in graph.operators):
        notes.append("The grid's scores are no probabilities, so a threshold of 0.5 may not suit. Add --softmax.")
    return found


def _recognised(graph: Graph, picture: PictureLayout, labels: list[str], notes: list[str]) -> Detector | None:
    if slots := _slots(graph, picture):
        return slots
    grid = _grid(graph, picture, labels)
    is_coarse = grid and 1 < grid.places <= picture.width * picture.height // 4
    if grid and is_coarse and _has_background(labels) and grid.names(labels):
        notes.append("The output is a grid whose first label is the background, so it is read as FOMO's objects.")
        return grid
    for name in _FIRST_CLASS:
        boxes = _boxes(graph, picture, labels, name)
        if boxes and boxes.classes == len(labels) and boxes.places == _anchors(picture, name):
            notes.append(f"The output has the shape of {name}'s for these labels, so it is read as objects.")
            return boxes
    return None


def _has_background(labels: list[str]) -> bool:
    return bool(labels) and labels[0].strip("_ ").lower() == _BACKGROUND


def _readable(graph: Graph) -> Iterator[tuple[int, Tensor]]:
    for index, output in enumerate(graph.outputs):
        if output.dtype.name in CARRIERS and (output.scale or output.dtype.kind == "f"):
            yield index, output


def _slots(graph: Graph, picture: PictureLayout) -> Detector | None:
    """Exporters list the operator's outputs in several orders."""
    op: Operator | None = next((op for op in graph.operators if op.kind == _POST_PROCESS), None)
    if op is None or not set(op.outputs) <= set(graph.outputs):
        return None
    options, outputs = op.options, tuple(map(graph.outputs.index, op.outputs))
    slots_for_a_box = 1 if options["use_regular_nms"] else options["max_classes_per_detection"]
    return Detector(objects.SLOTS, picture, outputs, options["max_detections"], options["num_classes"], slots_for_a_box)


def _grid(graph: Graph, picture: PictureLayout, labels: list[str]) -> Detector | None:
    for index, output in _readable(graph):
        if len(output.shape) < 3 or output.size != math.prod(output.shape[-3:]):
            continue
        one, two, three = output.shape[-3:]
        last = Detector(objects.GRID, picture, (index,), one * two, three, three, 1, columns=two)
        first = Detector(objects.GRID, picture, (index,), two * three, one, 1, two * three, columns=three)
        forms = [form for form in ((first, last) if picture.channels_first else (last, first)) if form.classes > 1]
        if forms:
            return max(forms, key=lambda form: (form.names(labels) is not None, _is_in_proportion(form)))
    return None


def _is_in_proportion(grid: Detector) -> bool:
    rows = grid.places // grid.columns
    return rows * grid.picture.width == grid.columns * grid.picture.height


def _anchors(picture: PictureLayout, name: str) -> int:
    cells = sum(-(-picture.height // stride) * -(-picture.width // stride) for stride in _YOLO_STRIDES)
    return 3 * cells if name == "yolov5" else cells


def _boxes(graph: Graph, picture: PictureLayout, labels: list[str], name: str) -> Detector | None:
    """Some converters swap the two axes. Labels or the number of anchors tell; otherwise the maker's order holds."""
    first_class, anchors = _FIRST_CLASS[name], _anchors(picture, name)
    for index, output in _readable(graph):
        if len(output.shape) < 2 or output.size != math.prod(output.shape[-2:]):
            continue
        one, two = output.shape[-2:]
        by_anchor = Detector(objects.BOXES, picture, (index,), one, two - first_class, two, 1, first_class)
        by_value = Detector(objects.BOXES, picture, (index,), two, one - first_class, 1, two, first_class)
        forms = [
            form for form in ((by_anchor, by_value) if name == "yolov5" else (by_value, by_anchor)) if form.classes > 0
        ]
        if forms:
            return max(
                forms,
                key=lambda form: (form.classes == len(labels), form.places == anchors, form.classes < 4 * form.places),
            )
    return None


def is_detector(build: Build) -> bool:
    return objects.ATTACHMENT in build.attachments


def find_objects(build: Build, outputs: Sequence[Array]) -> list[list[Object]]:
    """For each sample of the raw outputs, what `Model.detect` gives."""
    found, threshold = [], stored_options(build).threshold
    with simulate(build) as model:
        for sample in zip(*outputs, strict=True):
            for tensor, values in zip(model.outputs, sample, strict=True):
                tensor.data[:] = values.tobytes()
            found.append(model.detect() if threshold is None else model.detect(threshold))
    return found
