"""`tinyarena bench`."""

from __future__ import annotations

import argparse
import contextlib
import json
from typing import Any

from ..api.bench import bench
from ..compiler.build import WEIGHTS
from ..native import ARCHS
from .board_progress import board_progress
from .common import HOME_NAMES, short_name, show_notes
from .options import add_model_arguments
from .running import add_running_arguments, running_keywords
from .tables import show_table

HELP = "time a model per step: in the simulator, on a board, or as an estimate for a CPU"

_COLUMNS = {
    "MACs": "macs",
    "Instructions": "instructions",
    "Cycles": "cycles",
    "Time (us)": "microseconds",
    "ns/MAC": "nanoseconds_per_mac",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    add_running_arguments(parser)
    parser.add_argument("--weights", choices=WEIGHTS, default="auto", help="where the weights live")
    parser.add_argument("--arch", choices=ARCHS, help="estimate for this CPU by emulating it; needs tinyarena[profile]")
    parser.add_argument("--mhz", metavar="N", type=float, help="that CPU's clock")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")


def execute(arguments: argparse.Namespace) -> None:
    choices = {"weights": arguments.weights, "arch": arguments.arch, "mhz": arguments.mhz}
    with board_progress() if arguments.port and not arguments.json else contextlib.nullcontext() as progress:
        figures = bench(arguments.model, progress=progress, **choices, **running_keywords(arguments))
    show_notes(figures["notes"])
    if arguments.json:
        print(json.dumps(figures, indent=2))
        return
    columns = {heading: key for heading, key in _COLUMNS.items() if figures.get(key) is not None}
    has_loops = figures["where"] == "estimate"
    rows = [
        [
            step["index"],
            step["operator"],
            *map(step.get, columns.values()),
            _hottest_loop(step) if has_loops else short_name(step["name"]),
        ]
        for step in figures["steps"]
    ]
    total = [None, "All", *map(figures.get, columns.values()), None]
    show_table(["Step", "Operator", *columns, "Hottest loop" if has_loops else "Output"], [*rows, total])
    print(f"\n{_conclusion(figures)}")
    heap = (
        f"; {figures['heap_bytes']:,} bytes of heap in all, with weights {HOME_NAMES[figures['weights']]}"
        if "heap_bytes" in figures
        else ""
    )
    print(f"{figures['tensor_ram_bytes']:,} bytes of RAM for tensors{heap}.")


def _hottest_loop(step: dict[str, Any]) -> str:
    for loop in step.get("loops", ()):
        rounds = loop["rounds"]
        return f"{rounds:,} x {loop['instructions'] // rounds} instructions, {loop['cycles'] / rounds:.0f} cycles"
    return ""


def _conclusion(figures: dict[str, Any]) -> str:
    if figures["where"] != "estimate":
        place = "on the board" if figures["where"] == "board" else "in the simulator on this computer"
        return f"{figures['microseconds'] / 1000:,.3f} ms an inference {place}, on the {figures['engine']} engine."
    if figures["mhz"] is None:
        amount = f"{figures['cycles']:,} cycles an inference on {figures['arch']} (--mhz turns them into time)"
    else:
        amount = f"{figures['microseconds'] / 1000:,.3f} ms an inference on {figures['arch']} at {figures['mhz']:g} MHz"
    rule = " and one cycle an instruction" if figures["cycles"] == figures["instructions"] else ""
    return f"{amount}. This is an estimate, for memory with no wait states{rule}."
