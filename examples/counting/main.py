"""Counts the nuts and bolts that a camera sees.

Stock firmware has no camera driver. This is for OpenMV's; with another, change the lines that use `sensor`.
"""

import sensor

from tinyarena import Model
from tinyarena.frames import Frames

sensor.reset()
sensor.set_pixformat(sensor.GRAYSCALE)
sensor.set_framesize(sensor.QQVGA)

model = Model("counting.arena")
frames = Frames(model, 160, 120, "grey")
while True:
    frames.load(sensor.snapshot().bytearray())
    model.invoke()
    labels = [found[0] for found in model.detect()]
    print(labels.count("nut"), "nuts,", labels.count("bolt"), "bolts")
