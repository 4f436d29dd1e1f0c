"""Trains gestures.tflite, and writes labels.txt and recording.csv. Run `python -m examples.gestures.train`.

The data is synthetic: sine waves, pulses and noise that imitate an accelerometer at 50 readings a second, in g.
No sensor or person was recorded.
"""

from pathlib import Path

import numpy as np

from examples.training import Network

HERE = Path(__file__).parent
NAMES = ["still", "wave", "circle", "knock"]
RATE = 50
WINDOW = 50
HOP = 25
MEAN = np.array([0, 0, 1])  # these three are also the options --hop, --mean and --std
STD = 0.5


def motion(name, count, random):
    """`count` readings of x, y and z from a sensor that lies roughly flat."""
    seconds = np.arange(count) / RATE
    readings = random.normal(0, random.uniform(0.005, 0.05), (count, 3))
    readings += [*random.normal(0, 0.15, 2), 1]
    heading = random.uniform(0, 2 * np.pi)
    if name == "wave":
        swing = random.uniform(0.5, 1.3) * np.sin(2 * np.pi * (random.uniform(1.8, 3.5) * seconds + random.random()))
        readings[:, :2] += np.outer(swing, [np.cos(heading), np.sin(heading)])
    elif name == "circle":
        angle = random.choice([-1, 1]) * 2 * np.pi * random.uniform(0.9, 1.8) * seconds + heading
        readings[:, :2] += random.uniform(0.3, 0.8) * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    elif name == "knock":
        since = (seconds + random.random()) % random.uniform(0.25, 0.45)
        readings[:, 2] += random.uniform(0.8, 1.6) * np.exp(-25 * since) * np.cos(2 * np.pi * 12 * since)
    return readings


def windows(count, random):
    labels = np.arange(count) % len(NAMES)
    return (np.stack([motion(NAMES[label], WINDOW, random) for label in labels]) - MEAN) / STD, labels


def write_recording(random):
    """Three seconds of each gesture in turn, twice."""
    rows = [(name, reading) for name in NAMES * 2 for reading in motion(name, 3 * RATE, random)]
    lines = [f"{at * 1000 // RATE},{x:.3f},{y:.3f},{z:.3f},{name}" for at, (name, (x, y, z)) in enumerate(rows)]
    (HERE / "recording.csv").write_text("\n".join(["time_ms,ax,ay,az,label", *lines]) + "\n")


def main():
    random = np.random.default_rng(0)
    samples, labels = windows(2000, random)
    network = Network((WINDOW, 3), kernel=(1, 11), filters=16, classes=len(NAMES), pooled=True, random=random)
    network.fit(samples, labels, epochs=30)
    print(f"float accuracy on new synthetic windows: {network.accuracy(*windows(400, random)):.1%}")

    (HERE / "gestures.tflite").write_bytes(network.to_tflite(samples[:400]))
    (HERE / "labels.txt").write_text("\n".join(NAMES) + "\n")
    write_recording(random)


if __name__ == "__main__":
    main()
