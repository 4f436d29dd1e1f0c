"""Stands in for sensor.py where there is no sensor. It acts out the label being recorded, or else each in turn."""

import math
import random
import time

COLUMNS = "ax", "ay", "az"
GESTURES = "still", "wave", "circle", "knock"

start = time.ticks_ms()


def read():
    seconds = time.ticks_diff(time.ticks_ms(), start) / 1000
    gesture = globals().get("LABEL") or GESTURES[int(seconds / 3) % len(GESTURES)]
    x, y, z = 0, 0, 1
    if gesture == "wave":
        x = math.sin(16 * seconds)
    elif gesture == "circle":
        x, y = math.cos(8 * seconds) / 2, math.sin(8 * seconds) / 2
    elif gesture == "knock":
        z += 1.5 * math.exp(-25 * (seconds % 0.33))
    return [value + random.uniform(-0.05, 0.05) for value in (x, y, z)]
