"""The last operator of single-shot detectors: it decodes boxes and suppresses those that overlap."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.detection import CORNERS, decode_boxes, select_detections

from ..graph import Operator, Tensor
from ..graph.errors import Unsupported
from ..program.builder import Builder
from ..program.steps import Argument, Constant, View
from .registry import lowers
from .shared.quant import constant_values, require_per_tensor, require_type
from .state import clear

_DEFAULT_CLASS_LIMIT = 100
_COST_PER_ANCHOR = 400
_COST_PER_CANDIDATE = 25


@lowers(
    "TFLite_Detection_PostProcess",
    types="float32 uint8 int8",
    note="Unused slots are zero. Follows LiteRT for quantised inputs and for several classes per detection.",
)
def lower_detection(builder: Builder, op: Operator) -> None:
    options = op.options
    anchor_count, background, labels = _checked_sizes(op)
    encodings, scores = (_as_floats(builder, op.input(index)) for index in range(2))
    classes, by_class = options["num_classes"], bool(options.get("use_regular_nms"))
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
        "anchors": _anchor_records(op.input(2)),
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
        "class_limit": options.get("detections_per_class", _DEFAULT_CLASS_LIMIT) if by_class else 1,
        "overlap_limit": options["nms_iou_threshold"],
    }
    rows = options["max_detections"]
    builder.emit(select_detections, candidates | selecting, rows=rows, cost=rows * cost)


def _checked_sizes(op: Operator) -> tuple[int, int, int]:
    """The numbers of anchors, of background scores for each, and of classes for each detection."""
    options = op.options
    batches, anchor_count, encoding_size = op.input(0).shape
    if batches != 1:
        raise Unsupported(f"its batch has {batches} images", "Export the model with a batch size of 1")
    background, labels = op.input(1).shape[2] - options["num_classes"], options["max_classes_per_detection"]
    if op.input(1).shape[:2] != (1, anchor_count) or op.input(2).shape != (anchor_count, CORNERS):
        raise ValueError("its boxes, scores and anchors differ in number")
    if encoding_size < CORNERS or background not in (0, 1):
        raise ValueError("its boxes or scores have the wrong length")
    counts = (labels, options["num_classes"], options.get("detections_per_class", _DEFAULT_CLASS_LIMIT))
    if min(counts) < 1 or not 0 < options["nms_iou_threshold"] <= 1:
        raise ValueError("a count or the overlap threshold is out of range")
    slots = options["max_detections"] * (1 if options.get("use_regular_nms") else labels)
    for output, size in zip(op.outputs, (slots * CORNERS, slots, slots, 1), strict=True):
        require_type(output, np.float32)
        if output.size < size:
            raise ValueError(f"'{output.name}' is too small for {slots} detections")
    return anchor_count, background, labels


def _as_floats(builder: Builder, tensor: Tensor) -> Tensor:
    if tensor.dtype == np.float32:
        return tensor
    floats = builder.temporary(np.float32, tensor.shape)
    builder.lower(Operator("DEQUANTIZE", [tensor], [floats]))
    return floats


def _anchor_records(anchors: Tensor) -> View:
    values = constant_values(anchors).astype(np.float32)
    if anchors.dtype != np.float32:
        require_per_tensor(anchors)
        values = (values - np.float32(anchors.zero_point)) * np.float32(anchors.scale)
    return View(Constant(values.tobytes(), values[0].nbytes), values.dtype)
