"""`tinyarena run`."""

from __future__ import annotations

import argparse
import os
from collections import Counter
from collections.abc import Iterator

from ..api.results import RunResult
from ..api.run import run
from ..graph import Array
from .common import printable, show_notes
from .options import add_model_arguments
from .record import add_sampling_arguments, sampling_keywords
from .running import add_running_arguments, running_keywords, sample_progress

HELP = "run a model on data, in the simulator or on a board"

_MOST_VALUES = 12
_MOST_SAMPLES_IF_SAVED = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument(
        "--input",
        metavar="DATA",
        help="an .npz, .npy, .pb, .bin, CSV, JSON, image or WAV file, a folder or a zip (default: random)",
    )
    parser.add_argument("--output", metavar="Y.npz", help="save the outputs, as .npz or as a TensorProto (.pb)")
    parser.add_argument("--save-input", metavar="X.png", help="save the first input as a picture, as the model sees it")
    parser.add_argument("--draw", metavar="X.png", help="the same, with a detector's objects drawn on it")
    parser.add_argument("--sensor", metavar="SENSOR.py", help="take the input live from the board, as `record` does")
    parser.add_argument("--save", metavar="DIR", help="keep what that sensor gave, as a take in this folder")
    add_sampling_arguments(parser)
    add_running_arguments(parser)


def execute(arguments: argparse.Namespace) -> None:
    files = {name: getattr(arguments, name) for name in ("output", "save_input", "draw")}
    live = {
        "sensor": arguments.sensor,
        "save": arguments.save,
        "on_answer": _show_answer,
        **sampling_keywords(arguments),
    }
    with sample_progress() as progress:
        result = run(
            arguments.model, arguments.input, progress=progress, **files, **live, **running_keywords(arguments)
        )
    show_notes(result.notes)
    if arguments.sensor is None:
        _show_result(result, arguments)
    for path in filter(None, files.values()):
        print(f"Wrote {path}")


def _show_answer(seconds: float, result: RunResult) -> None:
    words = [_name(label) for heard in result.heard.values() for _, label in heard]
    print(printable(f"{seconds:7.2f} s  {' '.join(words) or _describe(result, 0)}"), flush=True)


def _show_result(result: RunResult, arguments: argparse.Namespace) -> None:
    shown = _MOST_SAMPLES_IF_SAVED if arguments.output else len(result.files)
    for index, heading in zip(range(shown), _headings(result.files, arguments.input), strict=False):
        print(printable(heading + _describe(result, index)))
    if len(result.files) > shown:
        print(f"... and {len(result.files) - shown:,} more samples")
    if len(result.alarms) > 1:
        print(f"The alarm was raised by {sum(result.alarms):,} of {len(result.alarms):,} samples.")
    for name, words in result.heard.items():
        found = ", ".join(f"{_name(label)} at {seconds:.2f} s" for seconds, label in words) or "nothing"
        print(printable(f"A listener would report {found}{f' in {name}' if len(result.heard) > 1 else ''}."))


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
    if result.objects:
        count = len(result.objects[index])
        lines = (
            f"\n  {_name(label)} {score:.3g} at {left:.4g}, {top:.4g}, size {width:.4g} x {height:.4g}"
            for label, score, left, top, width, height in result.objects[index]
        )
        return f"{count or 'no'} object{'s' * (count != 1)}" + "".join(lines)
    parts = [f"out{number} = {_numbers(values[index])}" for number, values in enumerate(result.values)]
    if result.top:
        label, score = result.top[index]
        parts.insert(0, f"{_name(label)} {score:.4g}")
    if result.errors:
        verdict = ("ANOMALY, " if result.alarms[index] else "normal, ") if result.alarms else ""
        reconstruction = parts if result.values[0][index].size > 1 else []
        parts = [f"{verdict}error {result.errors[index]:.4g}", *reconstruction]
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
