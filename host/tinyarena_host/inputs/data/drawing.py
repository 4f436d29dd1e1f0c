"""Draws a detector's objects on the picture that it saw."""

from __future__ import annotations

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw

from ..sensors.objects import Object

_LEAST_SIDE = 384  # so that the labels can be read
_COLOURS = ("lime", "magenta", "cyan", "yellow", "orangered", "white")


def draw_objects(picture: bytes, objects: Sequence[Object]) -> bytes:
    """In the format that `picture` has."""
    source = Image.open(io.BytesIO(picture))
    zoom = -(-_LEAST_SIDE // max(source.size))
    image = source.convert("RGB").resize((zoom * source.width, zoom * source.height), Image.Resampling.NEAREST)
    pen, labels = ImageDraw.Draw(image), sorted({str(each[0]) for each in objects})
    for label, score, *box in reversed(objects):
        left, top, width, height = (zoom * edge for edge in box)
        colour = _COLOURS[labels.index(str(label)) % len(_COLOURS)]
        pen.rectangle((left, top, left + max(width - 1, 0), top + max(height - 1, 0)), outline=colour, width=2)
        pen.text((left + 4, top + 3), f"{label} {score:.2f}", colour, stroke_width=1, stroke_fill="black")
    image.save(drawn := io.BytesIO(), source.format)
    return drawn.getvalue()
