"""`tinyarena run`."""

from __future__ import annotations

import argparse
import os
from collections import Counter
from collections.abc import Iterator

from ..api.run import RunResult, run
from ..graph import Array
from .common import printable, show_notes
from .options import add_model_arguments
from .running import add_running_arguments, running_keywords, sample_progress

HELP = "run a model on data, in the simulator or on a board"

_MOST_VALUES = 12
_MOST_SAMPLES_IF_SAVED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--input",
        metavar="DATA",
        help="an .npz, .npy, .pb, .bin, CSV, image or WAV file, or a folder (default: random)",
    )
    parser.add_argument("--output", metavar="Y.npz", help="save the outputs, as .npz or as a TensorProto (.pb)")
    parser.add_argument("--save-input", metavar="X.png", help="save the first input as a picture, as the model sees it")
    add_running_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    files = {"output": arguments.output, "save_input": arguments.save_input}
    with sample_progress() as progress:
        result = run(arguments.model, arguments.input, progress=progress, **files, **running_keywords(arguments))
    show_notes(result.notes)
    shown = _MOST_SAMPLES_IF_SAVED if arguments.output else len(result.files)
    for index, heading in zip(range(shown), _headings(result.files, arguments.input), strict=False):
        print(printable(heading + _describe(result, index)))
    if len(result.files) > shown:
        print(f"... and {len(result.files) - shown:,} more samples")
    for name, words in result.heard.items():
        found = ", ".join(f"{_name(label)} at {seconds:.2f} s" for seconds, label in words) or "nothing"
        print(printable(f"A listener would report {found}{f' in {name}' if len(result.heard) > 1 else ''}."))
    for path in filter(None, files.values()):
        print(f"Wrote {path}")


def _headings(files: list[str], given: str | None) -> Iterator[str]:
    """A sample is named only as far as is needed to tell it from the others."""
    counts, seen = Counter(files), Counter[str]()
    for name in files:
        parts = [os.path.relpath(name, given)] if given and os.path.isdir(given) else []
        if counts[name] > 1:
            parts.append(f"sample {seen[name]}")
            seen[name] += 1
        yield ", ".join(parts) + ": " if parts else ""


def _describe(result: RunResult, index: int) -> str:
    parts = [f"out{number} = {_numbers(values[index])}" for number, values in enumerate(result.values)]
    if result.top:
        label, score = result.top[index]
        parts.insert(0, f"{_name(label)} {score:.4g}")
    return "   ".join(parts)


def _name(label: str | int) -> str:
    return label if isinstance(label, str) else f"class {label}"


def _numbers(values: Array) -> str:
    texts = [
        f"{value:.4g}" if isinstance(value, float) else str(value) for value in values.flat[:_MOST_VALUES].tolist()
    ]
    if values.size > _MOST_VALUES:
        return f"[{' '.join(texts)} ...] of shape {values.shape}, from {values.min():.4g} to {values.max():.4g}"
    return f"[{' '.join(texts)}]"
