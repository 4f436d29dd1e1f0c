"""Box decoding and non-maximum suppression for single-shot detectors.

A candidate is a pair of an anchor and a class. Instead of sorting them, each row of `select_detections` takes the best
that is left and strikes out those that it suppresses, so a flag for each is all the memory that it needs.
"""

from .float_math import exp_f32
from .subset import Floats, Ints, Step, divide_f32, f32, float32

CORNERS = 4  # top, left, bottom, right


class Candidates(Step):
    scores: Floats
    boxes: Floats
    alive: Ints  # a flag for each anchor and class
    classes: int
    background: int  # how many scores of each anchor come before those of its classes
    by_class: int  # whether classes are suppressed apart; otherwise an anchor stands only for its best class


class Decode(Candidates):
    """A channel is an anchor."""

    encodings: Floats
    anchors: Floats  # a record for each channel: y, x, height, width
    y_scale: float32  # these divide the encodings
    x_scale: float32
    h_scale: float32
    w_scale: float32
    encoding_size: int
    threshold: float32


class Select(Candidates):
    """A row is a detection."""

    found_boxes: Floats
    found_classes: Floats
    found_scores: Floats
    found_count: Floats
    anchor_count: int
    labels: int  # how many classes each detection reports
    class_limit: int
    overlap_limit: float32


def _next_class(scores: Floats, first: int, classes: int, previous: int) -> int:
    """The class that ranks just below `previous`, or the best if that is -1. Of equals, the earlier ranks higher."""
    best = -1
    for label in range(classes):
        score = scores[first + label]
        if previous >= 0:
            limit = scores[first + previous]
            if score > limit or (score == limit and label <= previous):
                continue
        if best < 0 or score > scores[first + best]:
            best = label
    return max(best, 0)


def decode_boxes(step: Decode) -> None:
    for anchor in range(step.channel_start, step.channel_end):
        record = (anchor - step.channel_start) * CORNERS
        encoding = anchor * step.encoding_size
        for axis in range(2):
            shift_scale = step.x_scale if axis else step.y_scale
            growth_scale = step.w_scale if axis else step.h_scale
            extent = step.anchors[record + axis + 2]
            shift = f32(divide_f32(step.encodings[encoding + axis], shift_scale) * extent)
            centre = f32(shift + step.anchors[record + axis])
            growth = exp_f32(divide_f32(step.encodings[encoding + axis + 2], growth_scale))
            half = f32(f32(growth * extent) * 0.5)
            step.boxes[anchor * CORNERS + axis] = f32(centre - half)
            step.boxes[anchor * CORNERS + axis + 2] = f32(centre + half)
        first = anchor * (step.background + step.classes) + step.background
        best = _next_class(step.scores, first, step.classes, -1)
        for label in range(step.classes):
            competes = step.by_class != 0 or label == best
            step.alive[anchor * step.classes + label] = (
                1 if competes and step.scores[first + label] >= step.threshold else 0
            )


def _shared_area(boxes: Floats, one: int, other: int) -> float32:
    height = f32(min(boxes[one + 2], boxes[other + 2]) - max(boxes[one], boxes[other]))
    width = f32(min(boxes[one + 3], boxes[other + 3]) - max(boxes[one + 1], boxes[other + 1]))
    return f32(max(height, 0.0) * max(width, 0.0))


def _overlap(boxes: Floats, one: int, other: int) -> float32:
    """Intersection over union."""
    shared = _shared_area(boxes, one, other)
    if shared <= 0.0:
        return 0.0
    areas = f32(_shared_area(boxes, one, one) + _shared_area(boxes, other, other))
    return divide_f32(shared, f32(areas - shared))


def _best_candidate(step: Select) -> tuple[int, int]:
    best_anchor = -1
    best_label = 0
    best_score: float32 = 0.0
    for anchor in range(step.anchor_count):
        for label in range(step.classes):
            if step.alive[anchor * step.classes + label] != 0:
                score = step.scores[anchor * (step.background + step.classes) + step.background + label]
                wins_tie = step.by_class != 0 and score == best_score and label < best_label
                if best_anchor < 0 or score > best_score or wins_tie:
                    best_anchor = anchor
                    best_label = label
                    best_score = score
    return best_anchor, best_label


def _suppress(step: Select, winner: int, winning_label: int, row: int) -> None:
    first_label = winning_label if step.by_class != 0 else 0
    end_label = winning_label + 1 if step.by_class != 0 else step.classes
    of_class = 0
    for earlier in range(row + 1):
        if step.by_class != 0 and step.found_classes[earlier] == f32(winning_label):
            of_class += 1
    for anchor in range(step.anchor_count):
        for label in range(first_label, end_label):
            at = anchor * step.classes + label
            if step.alive[at] != 0 and (
                anchor == winner
                or of_class >= step.class_limit
                or _overlap(step.boxes, winner * CORNERS, anchor * CORNERS) > step.overlap_limit
            ):
                step.alive[at] = 0


def select_detections(step: Select) -> None:
    """The outputs start as zeros."""
    for row in range(step.row_start, step.row_end):
        anchor, label = _best_candidate(step)
        if anchor < 0:
            return
        first = anchor * (step.background + step.classes) + step.background
        reported = label
        for rank in range(min(step.labels, step.classes)):
            slot = row * step.labels + rank
            for corner in range(CORNERS):
                step.found_boxes[slot * CORNERS + corner] = step.boxes[anchor * CORNERS + corner]
            step.found_classes[slot] = f32(reported)
            step.found_scores[slot] = step.scores[first + reported]
            reported = _next_class(step.scores, first, step.classes, reported)
        step.found_count[0] = f32(row + 1)
        _suppress(step, anchor, label, row)
