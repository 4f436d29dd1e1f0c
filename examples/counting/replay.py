"""Counts the nuts and bolts in each frame of frames.grey. With a camera, load its frames instead."""

from tinyarena import Model
from tinyarena.frames import Frames

frame = bytearray(160 * 120)
model = Model("counting.arena")
frames = Frames(model, 160, 120, "grey")
with open("frames.grey", "rb") as file:
    while file.readinto(frame):
        frames.load(frame)
        model.invoke()
        labels = [found[0] for found in model.detect()]
        print(labels.count("nut"), "nuts,", labels.count("bolt"), "bolts")
