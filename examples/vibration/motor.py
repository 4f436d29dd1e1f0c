"""Imitates an accelerometer on a motor. `python motor.py` writes normal running, and a recording with faults."""

from pathlib import Path

import numpy as np

RATE, WINDOW = 500, 128  # readings a second, and in a window
FAULTS = ["unbalance", "bearing", "stopped"]


def vibration(state, count, random):
    """`count` readings of x, y and z, in g. The motor's speed and load differ each time."""
    load, speed = random.uniform(0.7, 1.3), random.uniform(42, 50)
    angle = 2 * np.pi * (speed * np.arange(count) / RATE + random.random())
    readings = random.normal(0, 0.01, (count, 3))
    readings[:, 2] += 1
    if state != "stopped":
        swing = 0.1 * load * (6 if state == "unbalance" else 1)
        readings += swing * np.stack([np.cos(angle), np.sin(angle), 0.3 * np.sin(angle)], axis=1)
        readings += 0.04 * load * np.outer(np.sin(3 * angle), [1, 0.5, 1])  # a fan with three blades
    if state == "bearing":  # each ball that passes the flaw rings the housing at 210 Hz
        since = (3.6 * angle / (2 * np.pi)) % 1 / (3.6 * speed)
        readings += 0.15 * np.outer(np.exp(-150 * since) * np.sin(2 * np.pi * 210 * since), [1, 1, 0.5])
    return readings


def write(path, states, windows, seed):
    """So many windows of each state in turn."""
    random = np.random.default_rng(seed)
    rows = [(state, reading) for state in states for reading in vibration(state, windows * WINDOW, random)]
    lines = [f"{x:.3f},{y:.3f},{z:.3f},{state}" for state, (x, y, z) in rows]
    Path(path).write_text("\n".join(["ax,ay,az,label", *lines]) + "\n")


def write_both(folder):
    write(Path(folder, "normal.csv"), ["normal"] * 200, windows=1, seed=1)
    write(Path(folder, "recording.csv"), [state for fault in FAULTS for state in ("normal", fault)], windows=1, seed=2)


if __name__ == "__main__":
    write("training.csv", ["normal"] * 600, windows=1, seed=0)
    write_both(".")
