"""`tinyarena dataset`."""

from __future__ import annotations

import argparse

import numpy as np

from ..api.dataset import dataset
from .common import printable, show_notes
from .options import add_sensor_arguments, build_keywords

HELP = "write the inputs that a board would compute from recordings, pictures or sound, for training"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a file, or a folder with one sub-folder for each label")
    parser.add_argument("-o", "--output", metavar="X.npz", required=True, help="gets in0, labels and label_names")
    parser.add_argument("--shape", metavar="96,96,3", help="of a picture: height, width and channels")
    parser.add_argument("--labels", metavar="FILE", help="class names, one a line (default: alphabetical order)")
    add_sensor_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    result = dataset(arguments.data, arguments.output, **build_keywords(arguments))
    show_notes(result.notes)
    count, *shape = result.inputs.shape
    print(f"Wrote {arguments.output}: {count:,} sample{'s' * (count != 1)} of shape {tuple(shape)}.")
    if result.labels is not None:
        for number, total in enumerate(np.bincount(result.labels, minlength=len(result.label_names))):
            print(f"{number:>4}  {printable(result.label_names[number])}: {total:,}")
