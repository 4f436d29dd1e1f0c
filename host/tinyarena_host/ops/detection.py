"""The last operator of single-shot detectors: it decodes boxes and suppresses those that overlap."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.detection import CORNERS, decode_boxes, select_detections

from ..graph import Operator, Shape, Tensor
from ..graph.arithmetic import real_values
from ..graph.errors import BadOperands, Unsupported
from ..graph.operands import expect
from ..program.builder import Builder
from ..program.steps import Argument, Constant, View
from .lowering import lower_as
from .registry import define, lowers
from .shared.quant import require_type
from .state import clear

_COST_PER_ANCHOR = 400
_COST_PER_CANDIDATE = 25


def _shapes(op: Operator) -> list[Shape]:
    count = op.options["max_detections"] * op.options["max_classes_per_detection"]
    for output in op.outputs:
        output.has_shape = False  # converters write none, or a wrong one
    return [(1, count, 4), (1, count), (1, count), (1,)]


define(
    "TFLite_Detection_PostProcess",
    operands="encodings:3 scores:3 anchors:2",
    results=4,
    options={"detections_per_class": 100, "use_regular_nms": False}
    | dict.fromkeys(["num_classes", "max_detections", "max_classes_per_detection"], int)
    | dict.fromkeys(["nms_score_threshold", "nms_iou_threshold", "y_scale", "x_scale", "h_scale", "w_scale"], float),
    shape=_shapes,
)


@lowers(
    "TFLite_Detection_PostProcess",
    types="float32 uint8 int8",
    note="Unused slots are zero. Follows LiteRT for quantised inputs and for several classes per detection.",
)
def lower_detection(builder: Builder, op: Operator) -> None:
    options = op.options
    anchor_count, background, labels = _checked_sizes(op)
    encodings, scores = (_as_floats(builder, op[role]) for role in ("encodings", "scores"))
    classes, by_class = options["num_classes"], bool(options["use_regular_nms"])
    boxes = builder.temporary(np.float32, (anchor_count, CORNERS))
    alive = builder.temporary(np.uint8, (anchor_count, classes))
    candidates: dict[str, Argument] = {
        "scores": builder.read(scores),
        "alive": builder.write(alive),
        "classes": classes,
        "background": background,
        "by_class": by_class,
    }
    decoding: dict[str, Argument] = {
        "boxes": builder.write(boxes),
        "encodings": builder.read(encodings),
        "anchors": _anchor_records(op["anchors"]),
        **{f"{axis}_scale": options[f"{axis}_scale"] for axis in "yxhw"},
        "encoding_size": encodings.shape[2],
        "threshold": options["nms_score_threshold"],
    }
    cost = anchor_count * (_COST_PER_ANCHOR + classes * _COST_PER_CANDIDATE)
    builder.emit(decode_boxes, candidates | decoding, channels=anchor_count, cost=cost)

    for output in op.outputs:
        clear(builder, output)
    found = zip(("found_boxes", "found_classes", "found_scores", "found_count"), op.outputs, strict=True)
    selecting: dict[str, Argument] = {
        "boxes": builder.read(boxes),
        **{name: builder.write(output) for name, output in found},
        "anchor_count": anchor_count,
        "labels": 1 if by_class else labels,
        "class_limit": options["detections_per_class"] if by_class else 1,
        "overlap_limit": options["nms_iou_threshold"],
    }
    rows = options["max_detections"]
    builder.emit(select_detections, candidates | selecting, rows=rows, cost=rows * cost)


def _checked_sizes(op: Operator) -> tuple[int, int, int]:
    """The numbers of anchors, of background scores for each, and of classes for each detection."""
    options = op.options
    batches, anchor_count, encoding_size = op["encodings"].shape
    if batches != 1:
        raise Unsupported(f"its batch has {batches} images", "Export the model with a batch size of 1")
    background, labels = op["scores"].shape[2] - options["num_classes"], options["max_classes_per_detection"]
    if op["scores"].shape[:2] != (1, anchor_count) or op["anchors"].shape != (anchor_count, CORNERS):
        raise BadOperands("its boxes, scores and anchors differ in number")
    if not anchor_count or encoding_size < CORNERS or background not in (0, 1):
        raise BadOperands("its boxes or scores have the wrong length")
    counts = (labels, options["num_classes"], options["detections_per_class"])
    if min(counts) < 1 or not 0 < options["nms_iou_threshold"] <= 1:
        raise BadOperands("a count or the overlap threshold is out of range")
    slots = options["max_detections"] * (1 if options["use_regular_nms"] else labels)
    for output, size in zip(op.outputs, (slots * CORNERS, slots, slots, 1), strict=True):
        require_type(output, np.float32)
        expect(output.size >= size, f"'{output.name}' is too small for {slots} detections")
    return anchor_count, background, labels


def _as_floats(builder: Builder, tensor: Tensor) -> Tensor:
    if tensor.dtype == np.float32:
        return tensor
    return lower_as(builder, "DEQUANTIZE", [tensor], builder.temporary(np.float32, tensor.shape))


def _anchor_records(anchors: Tensor) -> View:
    values = real_values(anchors)
    return View(Constant(values.tobytes(), values[0].nbytes), values.dtype)
