"""A detector's outputs as objects with boxes."""

from array import array

from .errors import ArenaError
from .kernels import objects as kernels
from .labels import each_label

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from .model import Model

    Object = tuple[str | int, float, float, float, float, float]

_MOST_OBJECTS = 300


def detect(model: "Model", threshold: float, overlap: float) -> "list[Object]":
    model._claim()
    try:
        settings, reals = _settings(model)
        reals[kernels.THRESHOLD] = threshold
        reals[kernels.OVERLAP] = overlap
        take = _slots if settings[kernels.KIND] == kernels.SLOTS else _candidates
        found: list[Any] = []
        for label in take(model, settings, reals):
            found.append((label,) + tuple(reals[kernels.SCORE :]))
            if len(found) == _MOST_OBJECTS:
                break
        wanted = {each[0] for each in found}
        names = {
            index: name.decode() for index, name in enumerate(each_label(model) if found else ()) if index in wanted
        }
        return [(names.get(each[0], each[0]),) + each[1:] for each in found]
    finally:
        model._flight[0] = None


def _settings(model: "Model") -> "Any":
    """They are kept with the helpers, since the parser takes long to load."""
    if kernels.ATTACHMENT not in model._helpers:
        stored = model._file.attachment(kernels.ATTACHMENT)
        if not stored:
            raise ArenaError("the model is no detector that tinyarena knows: deploy it with `--detector`")
        split = 4 * kernels.SETTINGS_WORDS
        reals = array("f", stored[split:] + bytes(4 * (kernels.REALS - kernels.THRESHOLD)))
        model._helpers[kernels.ATTACHMENT] = array("i", stored[:split]), reals
    return model._helpers[kernels.ATTACHMENT]


def _candidates(model: "Model", settings: "array[int]", reals: "array[float]") -> "Iterator[int]":
    output = model.outputs[settings[kernels.OUTPUTS]]
    is_grid = settings[kernels.KIND] == kernels.GRID
    names = ("mark_cells", "take_cells") if is_grid else ("mark_boxes", "take_box")
    mark, take = [model._helper("objects.%s:if%sB" % (name, output._typecode)) for name in names]
    flags = bytearray(settings[kernels.PLACES] * (settings[kernels.CLASSES] - 1 if is_grid else 1))
    mark(settings, reals, output.data, flags)
    while (label := take(settings, reals, output.data, flags)) >= 0:
        yield label


def _slots(model: "Model", settings: "array[int]", reals: "array[float]") -> "Iterator[int]":
    boxes, classes, scores, count = [model.outputs[index] for index in settings[kernels.OUTPUTS :]]
    take = model._helper("objects.take_slot:ffff-")
    # With several classes for a box, its best comes first.
    for slot in range(0, int(count[0]) * settings[kernels.PLACE_STRIDE], settings[kernels.PLACE_STRIDE]):
        if (label := take(reals, boxes.data, classes.data, scores.data, slot)) >= 0:
            yield label
