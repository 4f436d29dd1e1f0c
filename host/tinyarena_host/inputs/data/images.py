"""Reads a picture as a viewer shows it."""

from __future__ import annotations

import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from tinyarena.frames import LONGEST_SIDE

from ...files import read_file
from ...graph import Array
from ...graph.errors import TinyArenaError

_GREY_MODES = ("1", "L", "LA", "La")


def read_image(path: Path, notes: list[str]) -> Array:
    """Pixels of 0 to 255, upright: rows by columns if the picture is grey, and otherwise by red, green and blue."""
    data = read_file(path, "image")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns of damaged metadata, which does the pixels no harm
            image: Image.Image = Image.open(io.BytesIO(data))
            if max(image.size) > LONGEST_SIDE:
                raise TinyArenaError(f"{path} is more than {LONGEST_SIDE} pixels across. Scale it down first.")
            if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
                notes.append(f"{path} has several frames. Only the first was read.")
            image.load()
            image = ImageOps.exif_transpose(image)
            return _wide_pixels(image, path) if image.mode[0] in "IF" else _pixels(image, path, notes)
    except TinyArenaError:
        raise
    except Image.DecompressionBombError:
        raise TinyArenaError(f"{path} has too many pixels. Scale it down first.") from None
    except Exception:  # Pillow's decoders raise many kinds
        raise TinyArenaError(
            f"{path} is damaged, or in an unknown image format. Save it as PNG, JPEG or BMP."
        ) from None


def _pixels(image: Image.Image, path: Path, notes: list[str]) -> Array:
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if np.asarray(image)[..., 3].min() < 255:
            notes.append(f"{path} is partly transparent, and was laid on white.")
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return np.asarray(image.convert(mode))


def _wide_pixels(image: Image.Image, path: Path) -> Array:
    """Pillow would clip 16-bit grey to 255, where a viewer scales it."""
    pixels = np.asarray(image)
    if image.mode == "F" or pixels.min() < 0 or pixels.max() > 0xFFFF:
        raise TinyArenaError(
            f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits, or as .npy."
        )
    return np.asarray(np.rint(pixels / 257), np.uint8)
