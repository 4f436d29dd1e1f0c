"""Instructions, estimated cycles and RAM under QEMU, against the peer's."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from tests.boards import Board
from tinyarena_host import native
from tinyarena_host.compiler import profiler
from tinyarena_host.compiler.export import arena_of
from tinyarena_host.compiler.footprint import measure_footprint, tensor_ram_bytes

from .cycles import cycles_of
from .models import GROUPS, MODELS, VISION_AND_WORDS, build_of, check_output, first_sample
from .report import check, table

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
        slices = model.steps()  # which imports its module
        longest, start = 0, time.ticks_us()
        for _ in slices:
            longest = max(longest, time.ticks_diff(time.ticks_us(), start))
            start = time.ticks_us()
        assert bytes(model.outputs[0].data) == output
        return whole * 1000, longest * 1000, heap, output
"""


@dataclass(frozen=True)
class Run:
    instructions: int
    longest_slice: int
    heap_bytes: int


@cache
def measure(board_name: str, name: str) -> dict[str, Run]:
    """By where the weights are."""
    runs = {}
    with Board(board_name, heap_kib=512) as board:
        board.install_package()
        board.put_files(
            {"model.arena": arena_of(build_of(name), [board.arch]), "input": first_sample(name)[0].tobytes()}
        )
        for weights in ("ram", "file"):
            board.reset()
            board.run(MEASURE)
            *figures, output = board.value(f"measure({weights!r})")
            check_output(board, name, output)
            runs[weights] = Run(*figures)
    return runs


def share_table(
    title: str,
    key: str,
    names: Sequence[str],
    count: Callable[[str, str], int],
    targets: dict[str, tuple[float, float]],
) -> None:
    """A group's mean is given only when all of it is measured."""
    rows = []
    for group in GROUPS:
        chosen = [name for name in group if name in names]
        products = dict.fromkeys(targets, 1.0)
        for name in chosen:
            rows.append([name])
            for board, (_, worst) in targets.items():
                ours = count(board, name)
                share = ours / MODELS[name][key][board]
                rows[-1].append(f"{ours:,} ({share:.2f})")
                products[board] *= share
                check(f"{name}'s share of {key} on the {board}", share, worst)
        if chosen == group:
            means = {board: product ** (1 / len(group)) for board, product in products.items()}
            rows.append(["**geometric mean**", *(f"**{mean:.2f}**" for mean in means.values())])
            for board, mean in means.items():
                check(f"the mean share of {key} on the {board}", mean, targets[board][0])
    table(title, ["Model", *targets], rows)


def instruction_table(names: Sequence[str]) -> None:
    def count(board: str, name: str) -> int:
        return measure(board, name)["ram"].instructions

    title = "Instructions with weights in RAM, and their share of the peer's"
    share_table(title, "instructions", names, count, SHARE_TARGETS)


def cycle_table(names: Sequence[str]) -> None:
    targets = {board: (mean, math.inf) for board, mean in CYCLE_TARGETS.items()}
    share_table("Estimated cycles, and their share of the peer's", "cycles", names, cycles_of, targets)


def streamed_table(names: Sequence[str]) -> None:
    rows = []
    for name in names:
        streamed = {board: measure(board, name)["file"].instructions for board in ARCHS}
        extra = {board: streamed[board] / measure(board, name)["ram"].instructions - 1 for board in ARCHS}
        rows.append([name, *(f"{streamed[board]:,} (+{extra[board]:.0%})" for board in ARCHS)])
        if name in VISION_AND_WORDS:
            check(f"the cost of streaming {name}", max(extra.values()), 0.15)
    table("Instructions with streamed weights, and the increase", ["Model", *ARCHS], rows)


def ram_table(names: Sequence[str]) -> None:
    rows = []
    for name in names:
        streamed, in_ram = measure("m4", name)["file"], measure("m4", name)["ram"]
        predicted = measure_footprint(build_of(name), ARCHS["m4"]).ram["file"].total
        longest = max(streamed.longest_slice, in_ram.longest_slice)
        figures = (
            MODELS[name]["arena_bytes"],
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


def helium_table(names: Sequence[str]) -> None:
    rows = []
    for name in names:
        m55, m4 = (measure(board, name)["ram"].instructions for board in ("m55", "m4"))
        rows.append([name, f"{m55:,}", f"{m55 / m4:.2f}"])
        if name in VISION_AND_WORDS or name.startswith("bench_"):
            check(
                f"Helium's share of the M4's instructions on {name}",
                m55 / m4,
                0.40 if name in VISION_AND_WORDS else 0.55,
            )
    table("Instructions with Helium and weights in RAM", ["Model", "m55", "Share of the m4's"], rows)


def xtensa_table(names: Sequence[str]) -> None:
    rows = []
    for name in (name for name in names if name in VISION_AND_WORDS):
        build = build_of(name)
        instructions = profiler.profile(build, "xtensawin", [first_sample(name)[0]]).instructions
        per_mac = instructions / sum(step.macs for step in build.layout.program.steps)
        code = len(native.compile_model(build.layout, "xtensawin").code)
        rows.append([name, f"{instructions:,}", f"{per_mac:.2f}", f"{code:,}"])
        check(f"Xtensa's instructions per MAC on {name}", per_mac, 5)
        check(f"the Xtensa code of {name}", code, 24_000)
    table("Xtensa code under QEMU", ["Model", "Instructions", "Per multiply-accumulate", "Bytes of code"], rows)
