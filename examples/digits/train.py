"""Trains digits.tflite, and writes the other files of this folder. Run `python -m examples.digits.train`.

The data is the copy of UCI's "Optical Recognition of Handwritten Digits" that comes with scikit-learn, which this
script needs. It is the work of E. Alpaydin and C. Kaynak of Bogazici University (1998).
"""

from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

from examples.training import Network

HERE = Path(__file__).parent
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
HELD_OUT = 200
SAMPLE_DIGITS = (0, 3, 4, 7, 9)
MOST_INK = 16


def main():
    random = np.random.default_rng(0)
    digits = load_digits()
    order = random.permutation(len(digits.target))
    images, labels = digits.images[order, :, :, None] / MOST_INK, digits.target[order]

    network = Network((8, 8, 1), kernel=(3, 3), filters=12, classes=10, pooled=False, random=random)
    network.fit(images[HELD_OUT:], labels[HELD_OUT:], epochs=40)
    print(f"float accuracy on the held-out digits: {network.accuracy(images[:HELD_OUT], labels[:HELD_OUT]):.1%}")

    (HERE / "digits.tflite").write_bytes(network.to_tflite(images[HELD_OUT:]))
    (HERE / "labels.txt").write_text("\n".join(NAMES) + "\n")
    held_out = images[:HELD_OUT, None].astype(np.float32)
    np.savez_compressed(HERE / "held_out.npz", in0=held_out, labels=labels[:HELD_OUT].astype(np.uint8))
    (HERE / "samples").mkdir(exist_ok=True)
    for digit in SAMPLE_DIGITS:
        pixels = np.rint(255 * images[list(labels).index(digit), :, :, 0]).astype(np.uint8)
        Image.fromarray(pixels.repeat(8, axis=0).repeat(8, axis=1)).save(HERE / "samples" / f"{digit}.png")


if __name__ == "__main__":
    main()
