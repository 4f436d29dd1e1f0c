"""Reads a picture as a viewer shows it."""

from __future__ import annotations

import io
import warnings

import numpy as np
from PIL import Image, ImageOps

from tinyarena.frames import LONGEST_SIDE

from ...graph import Array
from ...graph.errors import TinyArenaError
from .sources import Source, read_source

_GREY_MODES = ("1", "L", "LA", "La")


def read_image(path: Source, notes: list[str]) -> Array:
    """Pixels of 0 to 255, upright: rows by columns if the picture is grey, and otherwise by red, green and blue."""
    data = read_source(path, "image")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow warns of damaged metadata, which does the pixels no harm
            image: Image.Image = Image.open(io.BytesIO(data))
            if max(image.size) > LONGEST_SIDE:
                raise TinyArenaError(f"{path} is more than {LONGEST_SIDE} pixels across. Scale it down first.")
            if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
                notes.append(f"{path} has several frames. Only the first was read.")
            image.load()
            has_32_bits = image.mode == "F" or (image.mode == "I" and image.format == "TIFF")
            image = ImageOps.exif_transpose(image)
            if image.mode[0] in "IF":
                return _wide_pixels(np.asarray(image), has_32_bits, path, notes)
            return _pixels(image, path, notes)
    except TinyArenaError:
        raise
    except Image.DecompressionBombError:
        raise TinyArenaError(f"{path} has too many pixels. Scale it down first.") from None
    except Exception:  # Pillow's decoders raise many kinds
        raise TinyArenaError(
            f"{path} is damaged, or in an unknown image format. Save it as PNG, JPEG or BMP."
        ) from None


def _pixels(image: Image.Image, path: Source, notes: list[str]) -> Array:
    mode = "L" if image.mode in _GREY_MODES else "RGB"
    if image.has_transparency_data:
        image = image.convert("RGBA")
        if np.asarray(image)[..., 3].min() < 255:
            notes.append(f"{path} is partly transparent, and was laid on white.")
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    return np.asarray(image.convert(mode))


def _wide_pixels(pixels: Array, has_32_bits: bool, path: Source, notes: list[str]) -> Array:
    """Pillow would clip 16-bit grey to 255, where a viewer scales it. Bytes are often saved in a wider type, too."""
    brightest = pixels.max()
    if pixels.min() >= 0 and 1 < brightest <= 255:
        notes.append(f"{path} has wide pixels, but none above 255, so 255 was taken for white.")
        return np.asarray(np.rint(pixels), np.uint8)
    if has_32_bits and pixels.any():
        raise TinyArenaError(
            f"{path} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits, or as .npy."
        )
    if 0 < brightest < 1 << 12:
        notes.append(f"{path} has 16-bit pixels, but none above {brightest}, so it is nearly black. Scale them.")
    return np.asarray(np.rint(pixels / 257), np.uint8)
