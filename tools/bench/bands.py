"""The whole heap of models that are short of RAM, on the emulated boards."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tests.boards import Board
from tests.support import corpus
from tinyarena.frames import Frames
from tinyarena_host import deploy, inspect, load
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.project.options import BuildOptions
from tinyarena_host.project.pipeline import prepare

from .models import check_output, first_sample
from .report import check, misses, table

# The most bytes of tensor RAM, by the model and whether its input is streamed.
_LEAST_RAM_TARGETS = {
    ("person_detect_int8", False): 19_000,
    ("mlperf_vww_int8", False): 31_500,
    ("mlperf_vww_int8", True): 18_500,
    ("mlperf_ic_int8", False): 26_000,
    ("bench_mobilenet_v2", False): 11_000,
    ("mobilenet_v2_035_160", False): 92_000,
    ("mobilenet_v2_035_160", True): 42_000,
}
_DIGITS = Path(__file__).parents[2] / "examples" / "digits" / "digits.tflite"
_CAMERA = (160, 120, "rgb565be")

_MEASURE = """
import gc, time

def load(weights):
    global model
    gc.collect()
    free = gc.mem_free()
    from tinyarena import Model
    model = Model("model.arena", weights, "native")
    gc.collect()
    return free - gc.mem_free()

def infer(source):
    start = time.ticks_us()
    model.invoke(source)
    return time.ticks_diff(time.ticks_us(), start), bytes(model.outputs[0].data)

def infer_file():
    with open("input", "rb") as file:
        if len(model.inputs[0].data) < len(model.inputs[0]):
            return infer(file.read())
        file.readinto(model.inputs[0].data)
        return infer(None)
"""


@dataclass(frozen=True)
class _Run:
    heap_bytes: int
    instructions: int


def _deploy(board: Board, path: Path, **options: Any) -> None:
    deploy(path, port=board.port, name="model", **options)
    board.reset()
    board.run(_MEASURE)


def _run(board: Board, name: str) -> _Run:
    """With the weights streamed."""
    board.put_files({"input": first_sample(name)[0].tobytes()})
    board.run(_MEASURE)
    heap = board.value("load('file')")
    micros, output = board.value("infer_file()")
    check_output(board, name, output)
    return _Run(heap, micros * 1000)


def _run_copied(name: str, **options: Any) -> _Run:
    """On the m4, whose emulated serial port is slow."""
    with Board("m4", heap_kib=512) as board:
        board.install_package()
        build = prepare(corpus.entry(name).path, BuildOptions(**options))
        board.put_files({"model.arena": arena_of(build, [board.arch])})
        return _run(board, name)


def _predicted(path: Path, weights: str, measured: int, **options: Any) -> dict[str, Any]:
    summary = inspect(path, **options)
    error = abs(summary["ram"][weights]["total"] - measured)
    check(f"the error of the predicted heap of {path.stem} with {options}", error, max(measured / 10, 2048))
    return summary


def least_ram_table(_: Sequence[str]) -> None:
    rows, ordinary = [], {}
    for (name, is_streamed), target in _LEAST_RAM_TARGETS.items():
        if name not in ordinary:
            ordinary[name] = _run_copied(name)
        options = {"least_ram": True, "stream_input": is_streamed}
        least = _run_copied(name, **options)
        summary = _predicted(corpus.entry(name).path, "file", least.heap_bytes, **options)
        check(f"the least tensor RAM of {name}", summary["tensor_ram_bytes"], target)
        figures = (
            ordinary[name].heap_bytes,
            summary["tensor_ram_bytes"],
            least.heap_bytes,
            summary["ram"]["file"]["total"],
        )
        slowdown = least.instructions / ordinary[name].instructions
        rows.append(
            [name, "streamed" if is_streamed else "whole", *(f"{size:,}" for size in figures), f"{slowdown:.2f}"]
        )
    headings = ["Model", "Input", "Heap, fastest plan", "Tensor RAM", "Heap", "predicted", "Relative instructions"]
    table("Bytes with --least-ram on the m4, with streamed weights", headings, rows)


def small_heap_table(_: Sequence[str]) -> None:
    with Board("m4") as board:
        _deploy(board, _DIGITS)
        digits = board.value("load('ram')")
    _predicted(_DIGITS, "ram", digits)
    check("the heap of the digit classifier", digits, 17_000)

    name = "person_detect_int8"
    with Board("m4", heap_kib=64) as board:
        _deploy(board, corpus.entry(name).path)
        banded = _run(board, name)
    slowdown = banded.instructions / _run_copied(name).instructions
    check("the person detector's share of a 64 KiB heap", banded.heap_bytes, 50_000)
    check("the person detector's relative instructions in a 64 KiB heap", slowdown, 1.12)
    rows = [
        ["The digit classifier, with its weights in RAM", f"{digits:,}", "1.00"],
        ["person_detect_int8, as `deploy` plans it for a heap of 64 KiB", f"{banded.heap_bytes:,}", f"{slowdown:.2f}"],
    ]
    table("Bytes on the m4", ["Model", "Heap", "Relative instructions"], rows)


def camera_table(_: Sequence[str]) -> None:
    frame = np.random.default_rng(0).integers(0, 256, (15, 20, 2), np.uint8).repeat(8, 0).repeat(8, 1).tobytes()
    rows = []
    with Board("pico") as board:
        for name in ("mobilenet_v2_035_160", "fomo_96_float_io"):
            path = corpus.entry(name).path
            whole = load(path)
            Frames(whole, *_CAMERA).load(frame)
            whole.invoke()
            for least_ram in (False, True):
                board.wipe()
                board.put_files({"frame": frame})
                _deploy(board, path, stream_input=True, least_ram=least_ram)
                board.run(f"frame = bytearray({len(frame)})\nopen('frame', 'rb').readinto(frame)")
                heap = board.value(f"load({'file' if least_ram else 'auto'!r})")
                board.run(f"from tinyarena.frames import Frames\nFrames(model, *{_CAMERA}).load(frame)")
                micros, output = board.value("infer(None)")
                if output != bytes(whole.outputs[0].data):
                    misses.append(f"{name} gives other bytes for a streamed frame")
                check(f"the heap of {name} on the Pico", heap, 96_000)
                if least_ram:
                    _predicted(path, "file", heap, arch=board.arch, stream_input=True, least_ram=True)
                rows.append(
                    [name, "`--least-ram`" if least_ram else "Deploy's choice", f"{heap:,}", f"{micros // 1000:,}"]
                )
    title = "With --stream-input on the emulated Pico, from a 160 x 120 RGB565 frame that is in RAM too"
    table(title, ["Model", "Plan", "Heap", "Milliseconds"], rows)
