"""`make bench`: prints the tables of docs/performance.md, and exits with 1 if a figure misses its target."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import tinyarena_host
from tests.boards import Board
from tests.support import corpus
from tinyarena_host import native
from tinyarena_host.compiler import profiler
from tinyarena_host.compiler.footprint import tensor_ram_bytes
from tinyarena_host.project import pipeline

PEER = json.loads(Path(__file__).with_name("peer.json").read_text())
GROUPS = [list(PEER["models"]), list(PEER["keras_models"])]
MODELS = PEER["models"] | PEER["keras_models"]
VISION_AND_WORDS = ["mlperf_kws_int8", "mlperf_vww_int8", "mlperf_ic_int8", "person_detect_int8"]
ARCHS = {"m4": "armv7emsp", "m0": "armv6m", "rv32": "rv32imc"}
SHARE_TARGETS = {"m4": (0.60, 0.80), "m0": (0.50, 0.75), "rv32": (0.28, 0.45)}  # the geometric mean, the worst model
CYCLE_TARGETS = {"m4": 0.75, "m0": 0.65}

MEASURE = """
import gc, time
def measure(weights):
    gc.collect()
    free = gc.mem_free()
    from tinyarena import Model
    with Model("model.arena", weights=weights, engine="native") as model, open("input", "rb") as file:
        gc.collect()
        heap = free - gc.mem_free()
        file.readinto(model.inputs[0].data)
        start = time.ticks_us()
        model.invoke()
        whole = time.ticks_diff(time.ticks_us(), start)
        output = bytes(model.outputs[0].data)
        file.seek(0)
        file.readinto(model.inputs[0].data)
        longest, start = 0, time.ticks_us()
        for _ in model.steps():
            longest = max(longest, time.ticks_diff(time.ticks_us(), start))
            start = time.ticks_us()
        assert bytes(model.outputs[0].data) == output
        return whole * 1000, longest * 1000, heap, output
"""

misses: list[str] = []


@dataclass(frozen=True)
class Run:
    instructions: int
    longest_slice: int
    heap_bytes: int


@cache
def build_of(name: str) -> pipeline.Build:
    return pipeline.prepare(corpus.entry(name).path)


def first_sample(name: str) -> tuple[np.ndarray, np.ndarray]:
    inputs, outputs = corpus.entry(name).golden()
    return inputs[0][0], outputs[0][0]


def measure_board(board_name: str) -> dict[tuple[str, str], Run]:
    runs = {}
    with Board(board_name, heap_kib=512) as board:
        board.install_package()
        for name in MODELS:
            sample, expected = first_sample(name)
            board.put_files({"model.arena": build_of(name).arena([ARCHS[board_name]]), "input": sample.tobytes()})
            for weights in ("ram", "file"):
                board.reset()
                board.run(MEASURE)
                *figures, output = board.value(f"measure({weights!r})")
                if output != expected.tobytes():
                    misses.append(f"{name} gives wrong bytes on the {board_name}")
                runs[name, weights] = Run(*figures)
    return runs


def check(what: str, value: float, most: float) -> None:
    if value > most:
        misses.append(f"{what} is {value:,.3f}, above {most:,}")


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n{title}\n")
    for row in (headings, ["---", *["--:"] * (len(headings) - 1)], *rows):
        print(f"| {' | '.join(row)} |", flush=True)


def share_table(title: str, key: str, ours: dict[str, dict[str, int]], targets: dict[str, tuple[float, float]]) -> None:
    shares = {board: {name: ours[board][name] / MODELS[name][key][board] for name in MODELS} for board in ours}
    rows = []
    for group in GROUPS:
        for name in group:
            rows.append([name, *(f"{ours[board][name]:,} ({shares[board][name]:.2f})" for board in ours)])
        means = {board: math.prod(shares[board][name] for name in group) ** (1 / len(group)) for board in ours}
        rows.append(["**geometric mean**", *(f"**{mean:.2f}**" for mean in means.values())])
        for board, mean in means.items():
            check(f"the mean share of {key} on the {board}", mean, targets[board][0])
            check(
                f"the worst share of {key} on the {board}",
                max(shares[board][name] for name in group),
                targets[board][1],
            )
    table(title, ["Model", *ours], rows)


def speed_tables(runs: dict[str, dict[tuple[str, str], Run]]) -> None:
    counts = {board: {name: runs[board][name, "ram"].instructions for name in MODELS} for board in ARCHS}
    share_table(
        "Instructions with weights in RAM, and their share of the peer's", "instructions", counts, SHARE_TARGETS
    )
    cycles = {
        board: {name: profiler.profile(build_of(name), ARCHS[board], [first_sample(name)[0]]).cycles for name in MODELS}
        for board in CYCLE_TARGETS
    }
    targets = {board: (mean, math.inf) for board, mean in CYCLE_TARGETS.items()}
    share_table("Estimated cycles, and their share of the peer's", "cycles", cycles, targets)

    rows = []
    for name in MODELS:
        streamed = {board: runs[board][name, "file"].instructions for board in ARCHS}
        extra = {board: streamed[board] / counts[board][name] - 1 for board in ARCHS}
        rows.append([name, *(f"{streamed[board]:,} (+{extra[board]:.0%})" for board in ARCHS)])
        if name in VISION_AND_WORDS:
            check(f"the cost of streaming {name}", max(extra.values()), 0.15)
    table("Instructions with streamed weights, and the increase", ["Model", *ARCHS], rows)


def ram_table(runs: dict[tuple[str, str], Run]) -> None:
    rows = []
    for name, peer in MODELS.items():
        streamed, in_ram = runs[name, "file"], runs[name, "ram"]
        predicted = build_of(name).footprint(ARCHS["m4"]).ram["file"].total
        longest = max(streamed.longest_slice, in_ram.longest_slice)
        figures = (
            peer["arena_bytes"],
            tensor_ram_bytes(build_of(name)),
            streamed.heap_bytes,
            predicted,
            in_ram.heap_bytes,
            longest,
        )
        rows.append([name, *(f"{figure:,}" for figure in figures)])
        check(f"the streamed heap of {name}", streamed.heap_bytes, 76_000)
        check(f"the longest slice of {name}", longest, 300_000)
    headings = [
        "Model",
        "TFLM's arena",
        "Tensor RAM",
        "Heap, streamed",
        "predicted",
        "Heap, weights in RAM",
        "Longest slice",
    ]
    table("Bytes of RAM, and instructions in the longest slice of steps(), on the m4", headings, rows)


def xtensa_table() -> None:
    rows = []
    for name in VISION_AND_WORDS:
        build = build_of(name)
        instructions = profiler.profile(build, "xtensawin", [first_sample(name)[0]]).instructions
        per_mac = instructions / sum(step.macs for step in build.layout.program.steps)
        code = len(native.compile_model(build.layout, "xtensawin").code)
        rows.append([name, f"{instructions:,}", f"{per_mac:.2f}", f"{code:,}"])
        check(f"Xtensa's instructions per MAC on {name}", per_mac, 5)
        check(f"the Xtensa code of {name}", code, 24_000)
    table("Xtensa code under QEMU", ["Model", "Instructions", "Per multiply-accumulate", "Bytes of code"], rows)


def best_seconds(function: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def host_table() -> None:
    from tflite_micro.python.tflite_micro import runtime

    rows = []
    for name in (name for name in MODELS if name.startswith("mlperf")):
        path, sample = corpus.entry(name).path, first_sample(name)[0]
        model, peer = tinyarena_host.load(path), runtime.Interpreter.from_bytes(path.read_bytes(), arena_size=1 << 20)
        model.inputs[0].data[:] = sample.tobytes()
        peer.set_input(sample, 0)
        ours, theirs = best_seconds(model.invoke, 100), best_seconds(peer.invoke, 20)
        rows.append([name, f"{ours * 1e6:,.0f}", f"{theirs * 1e6:,.0f}", f"{theirs / ours:.1f}"])
        check(f"the simulator's share of the wheel's time on {name}", ours / theirs, 1 / 5)
    table("Microseconds on this computer", ["Model", "Simulator", "tflite-micro wheel", "Times as fast"], rows)

    with tempfile.TemporaryDirectory() as folder:
        model_path = corpus.entry("mlperf_vww_int8").path
        command = [sys.executable, "-m", "tinyarena_host", "build", str(model_path), "--arch", ARCHS["m4"]]
        environment = os.environ | {"TINYARENA_CACHE": folder}
        seconds = best_seconds(
            lambda: subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True), 1
        )
    print(f"\nBuilding mlperf_vww_int8 for one CPU with an empty cache takes {seconds:.1f} s.")
    check("the build time", seconds, 10)


def main() -> int:
    if not corpus.PRESENT:
        sys.exit("The benchmark needs the corpus of models. Set TINYARENA_CORPUS to its folder.")
    runs = {board: measure_board(board) for board in ARCHS}
    speed_tables(runs)
    ram_table(runs["m4"])
    xtensa_table()
    host_table()
    print("\n" + "\n".join(f"MISSED: {miss}." for miss in misses) if misses else "\nEvery target is met.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
