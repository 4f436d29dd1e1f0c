"""Helper functions that turn a detector's outputs into objects.

A `mark` function flags the candidates. Each call of a `take` function then gives the best that is left, and strikes out
those that belong to the same object, so a byte for each candidate is all the memory that they need.
"""

from .subset import Floats, Ints, Values, divide_f32, f32, float32, int32

ATTACHMENT = "objects"

GRID = 0  # FOMO: for each cell, a score for the background and for each class
BOXES = 1  # YOLO: for each anchor, a centre and size, perhaps a score for being an object, and one for each class
SLOTS = 2  # SSD: what its post-processing operator has chosen

# Words of the settings. A place is a cell, an anchor or a slot.
KIND = 0
PLACES = 1
COLUMNS = 2  # of a grid
CLASSES = 3
FIRST_CLASS = 4  # which of a place's values is the first class's score
PLACE_STRIDE = 5
VALUE_STRIDE = 6
OUTPUTS = 7  # which outputs are read: one, or SSD's boxes, classes, scores and count
SETTINGS_WORDS = 11

# Floats. The arena holds the first four, after the settings.
SCALE = 0
ZERO_POINT = 1
INPUT_WIDTH = 2
INPUT_HEIGHT = 3
THRESHOLD = 4
OVERLAP = 5
UNIT_X = 6  # the pixels in a unit of the boxes
UNIT_Y = 7
SCORE = 8  # of the object that was taken
LEFT = 9
TOP = 10
WIDTH = 11
HEIGHT = 12
REALS = 13

_OBJECTNESS = 4
_LARGEST_FRACTION = 2.0  # a centre can lie a little outside the picture
_CANDIDATE = 1
_MEMBER = 2


def _real(settings: Ints, reals: Floats, values: Values, place: int, index: int) -> float32:
    stored = f32(values[place * settings[PLACE_STRIDE] + index * settings[VALUE_STRIDE]])
    return f32(f32(stored - reals[ZERO_POINT]) * reals[SCALE])


def _give(reals: Floats, score: float32, left: float32, top: float32, right: float32, bottom: float32) -> None:
    reals[SCORE] = score
    reals[LEFT] = min(max(left, 0.0), reals[INPUT_WIDTH])
    reals[TOP] = min(max(top, 0.0), reals[INPUT_HEIGHT])
    reals[WIDTH] = max(f32(min(right, reals[INPUT_WIDTH]) - reals[LEFT]), 0.0)
    reals[HEIGHT] = max(f32(min(bottom, reals[INPUT_HEIGHT]) - reals[TOP]), 0.0)


def mark_cells(settings: Ints, reals: Floats, values: Values, flags: Ints) -> None:
    """There is a flag for each class but the background, and each cell."""
    cells = settings[PLACES]
    for label in range(1, settings[CLASSES]):
        for cell in range(cells):
            is_candidate = _real(settings, reals, values, cell, label) >= reals[THRESHOLD]
            flags[(label - 1) * cells + cell] = _CANDIDATE if is_candidate else 0


def _touches_member(flags: Ints, first: int, rows: int, columns: int, y: int, x: int) -> bool:
    for near_y in range(max(y - 1, 0), min(y + 2, rows)):
        for near_x in range(max(x - 1, 0), min(x + 2, columns)):
            if flags[first + near_y * columns + near_x] == _MEMBER:
                return True
    return False


def take_cells(settings: Ints, reals: Floats, values: Values, flags: Ints) -> int:
    """An object is the cells of one class that touch, even at a corner. Returns its class, or -1."""
    cells, columns = settings[PLACES], settings[COLUMNS]
    best, best_label = -1, -1
    best_score: float32 = 0.0
    for label in range(1, settings[CLASSES]):
        for cell in range(cells):
            if flags[(label - 1) * cells + cell] == _CANDIDATE:
                score = _real(settings, reals, values, cell, label)
                if best < 0 or score > best_score:
                    best, best_label, best_score = cell, label, score
    if best < 0:
        return -1
    first, rows = (best_label - 1) * cells, cells // columns
    top, left = best // columns, best % columns
    bottom, right = top + 1, left + 1
    flags[first + best] = _MEMBER
    has_grown = True
    while has_grown:
        has_grown = False
        for y in range(max(top - 1, 0), min(bottom + 1, rows)):
            for x in range(max(left - 1, 0), min(right + 1, columns)):
                at = first + y * columns + x
                if flags[at] == _CANDIDATE and _touches_member(flags, first, rows, columns, y, x):
                    flags[at] = _MEMBER
                    top, left, bottom, right = min(top, y), min(left, x), max(bottom, y + 1), max(right, x + 1)
                    has_grown = True
    wide, high = divide_f32(reals[INPUT_WIDTH], f32(columns)), divide_f32(reals[INPUT_HEIGHT], f32(rows))
    start_x, start_y = f32(f32(left) * wide), f32(f32(top) * high)
    _give(reals, best_score, start_x, start_y, f32(f32(right) * wide), f32(f32(bottom) * high))
    return best_label


def _best_class(settings: Ints, values: Values, anchor: int) -> int:
    stride = settings[VALUE_STRIDE]
    first = anchor * settings[PLACE_STRIDE] + settings[FIRST_CLASS] * stride
    best = 0
    for label in range(1, settings[CLASSES]):
        if values[first + label * stride] > values[first + best * stride]:
            best = label
    return best


def _box_score(settings: Ints, reals: Floats, values: Values, anchor: int) -> float32:
    score = _real(settings, reals, values, anchor, settings[FIRST_CLASS] + _best_class(settings, values, anchor))
    if settings[FIRST_CLASS] > _OBJECTNESS:
        return f32(score * _real(settings, reals, values, anchor, _OBJECTNESS))
    return score


def _edges(settings: Ints, reals: Floats, values: Values, anchor: int, axis: int) -> tuple[float32, float32]:
    centre = _real(settings, reals, values, anchor, axis)
    half = f32(_real(settings, reals, values, anchor, axis + 2) * 0.5)
    return f32(f32(centre - half) * reals[UNIT_X + axis]), f32(f32(centre + half) * reals[UNIT_X + axis])


def mark_boxes(settings: Ints, reals: Floats, values: Values, flags: Ints) -> None:
    """The anchors' centres cover the whole picture, so they tell whether the boxes are in pixels or in fractions."""
    in_pixels = False
    for anchor in range(settings[PLACES]):
        flags[anchor] = _CANDIDATE if _box_score(settings, reals, values, anchor) >= reals[THRESHOLD] else 0
        for axis in range(0 if in_pixels else 2):
            in_pixels = in_pixels or _real(settings, reals, values, anchor, axis) > _LARGEST_FRACTION
    reals[UNIT_X] = 1.0 if in_pixels else reals[INPUT_WIDTH]
    reals[UNIT_Y] = 1.0 if in_pixels else reals[INPUT_HEIGHT]


def take_box(settings: Ints, reals: Floats, values: Values, flags: Ints) -> int:
    """An object is the best box, and those of its class that overlap it too much. Returns its class, or -1."""
    best = -1
    best_score: float32 = 0.0
    for anchor in range(settings[PLACES]):
        if flags[anchor]:
            score = _box_score(settings, reals, values, anchor)
            if best < 0 or score > best_score:
                best, best_score = anchor, score
    if best < 0:
        return -1
    flags[best] = 0
    label = _best_class(settings, values, best)
    left, right = _edges(settings, reals, values, best, 0)
    top, bottom = _edges(settings, reals, values, best, 1)
    area = f32(f32(right - left) * f32(bottom - top))
    for anchor in range(settings[PLACES]):
        if flags[anchor] and _best_class(settings, values, anchor) == label:
            start_x, end_x = _edges(settings, reals, values, anchor, 0)
            start_y, end_y = _edges(settings, reals, values, anchor, 1)
            across = max(f32(min(right, end_x) - max(left, start_x)), 0.0)
            shared = f32(across * max(f32(min(bottom, end_y) - max(top, start_y)), 0.0))
            union = f32(f32(area + f32(f32(end_x - start_x) * f32(end_y - start_y))) - shared)
            if shared > f32(reals[OVERLAP] * union):
                flags[anchor] = 0
    _give(reals, best_score, left, top, right, bottom)
    return label


def take_slot(reals: Floats, boxes: Floats, classes: Floats, scores: Floats, slot: int) -> int:
    """A box is top, left, bottom and right, in fractions. Returns its class, or -1 if its score is too low."""
    if not scores[slot] >= reals[THRESHOLD]:
        return -1
    at, wide, high = 4 * slot, reals[INPUT_WIDTH], reals[INPUT_HEIGHT]
    left, top = f32(boxes[at + 1] * wide), f32(boxes[at] * high)
    _give(reals, scores[slot], left, top, f32(boxes[at + 3] * wide), f32(boxes[at + 2] * high))
    return int32(classes[slot])
