"""Draws nuts and bolts on a belt. `python scenes.py` writes some as frames.grey, and prints how many each has."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

NAMES = ["background", "nut", "bolt"]
SIDE, CELL = 64, 8
FRAME = 160, 120


def scene(random):
    """A grey picture of SIDE × SIDE, and each part's class and centre. Parts never touch."""
    shade = random.uniform(20, 90)
    picture = Image.fromarray(random.normal(shade, 8, (4 * SIDE, 4 * SIDE)).clip(0, 255).astype(np.uint8))
    pen, parts = ImageDraw.Draw(picture), []
    for centre in random.uniform(7, SIDE - 7, (random.integers(1, 9), 2)):
        if all(np.abs(centre - other).max() > 22 for _, other in parts):
            parts.append((int(random.integers(1, len(NAMES))), centre))
    for label, centre in parts:
        colour, angle = int(shade + random.uniform(90, 160)), random.uniform(0, np.pi)
        if NAMES[label] == "nut":
            pen.ellipse([*4 * (centre - 4.5), *4 * (centre + 4.5)], outline=colour, width=8)
        else:
            reach = 5.5 * np.array([np.cos(angle), np.sin(angle)])
            pen.line([*4 * (centre - reach), *4 * (centre + reach)], colour, 10)
    return picture.resize((SIDE, SIDE), Image.Resampling.BOX), parts


def camera_frames(count, seed=1):
    """Each frame's bytes, with the scene in its middle, and its number of each part."""
    random = np.random.default_rng(seed)
    for _ in range(count):
        picture, parts = scene(random)
        frame = Image.new("L", FRAME, 50)
        frame.paste(picture.resize((FRAME[1], FRAME[1])), ((FRAME[0] - FRAME[1]) // 2, 0))
        yield frame.tobytes(), [sum(label == wanted for label, _ in parts) for wanted in (1, 2)]


if __name__ == "__main__":
    frames, counts = zip(*camera_frames(6))
    Path("frames.grey").write_bytes(b"".join(frames))
    print(*(f"{nuts} nuts, {bolts} bolts" for nuts, bolts in counts), sep="\n")
