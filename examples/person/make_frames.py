"""Turns pictures into frames.rgb565 for replay.py: `python make_frames.py PICTURE...`. It runs on the host."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps


def camera_frame(path):
    """160 by 120 pixels of RGB565, high byte first, as an OV2640 sends them. The whole picture fits inside."""
    picture = ImageOps.pad(ImageOps.exif_transpose(Image.open(path)).convert("RGB"), (160, 120))
    red, green, blue = np.asarray(picture, np.uint16).transpose(2, 0, 1)
    return (red >> 3 << 11 | green >> 2 << 5 | blue >> 3).astype(">u2").tobytes()


if __name__ == "__main__":
    Path("frames.rgb565").write_bytes(b"".join(camera_frame(path) for path in sys.argv[1:]))
