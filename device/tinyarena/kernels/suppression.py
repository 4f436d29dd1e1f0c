"""Non-maximum suppression of boxes of one class. Each row takes the best box that is left, and weakens the others."""

from .float_math import INFINITY, exp_f32
from .subset import Floats, Ints, Step, divide_f32, f32, float32


class Suppress(Step):
    boxes: Floats  # two opposite corners for each
    scores: Floats  # a copy, which is used up
    overlap_limit: Floats  # these three hold one value each
    score_limit: Floats
    sigma: Floats  # if positive, an overlap below the limit lowers a score
    found: Ints  # these three start as zeros
    found_scores: Floats
    found_count: Ints
    count: int


def _shared_length(boxes: Floats, one: int, other: int) -> float32:
    start = max(min(boxes[one], boxes[one + 2]), min(boxes[other], boxes[other + 2]))
    end = min(max(boxes[one], boxes[one + 2]), max(boxes[other], boxes[other + 2]))
    return max(f32(end - start), 0.0)


def _shared_area(boxes: Floats, one: int, other: int) -> float32:
    return f32(_shared_length(boxes, 4 * one, 4 * other) * _shared_length(boxes, 4 * one + 1, 4 * other + 1))


def suppress_boxes(step: Suppress) -> None:
    scores = step.scores
    for row in range(step.row_start, step.row_end):
        best = -1
        best_score = step.score_limit[0]
        for box in range(step.count):
            if scores[box] > best_score:
                best = box
                best_score = scores[box]
        if best < 0:
            return
        step.found[row] = best
        step.found_scores[row] = best_score
        step.found_count[0] = row + 1
        scores[best] = -INFINITY
        own_area = _shared_area(step.boxes, best, best)
        for box in range(step.count):
            if scores[box] > step.score_limit[0]:
                shared = _shared_area(step.boxes, best, box)
                union = f32(f32(own_area + _shared_area(step.boxes, box, box)) - shared)
                overlap = divide_f32(shared, union) if shared > 0.0 else f32(0.0)
                if overlap >= step.overlap_limit[0]:
                    scores[box] = -INFINITY
                elif step.sigma[0] > 0.0:
                    exponent = f32(f32(divide_f32(-0.5, step.sigma[0]) * overlap) * overlap)
                    scores[box] = f32(scores[box] * exp_f32(exponent))
