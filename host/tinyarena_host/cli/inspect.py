"""`tinyarena inspect`."""

from __future__ import annotations

import argparse
import json
from typing import Any

from ..api.inspect import inspect
from ..compiler.boards import BOARDS
from ..compiler.budget import USUAL_ARCH
from ..graph.errors import ModelRefused, Problem, TinyArenaError
from ..native import ARCHS
from ..program.bands.loops import PACING
from ..project.options import BYTES
from .common import HOME_NAMES, printable, short_name, show_notes
from .options import add_model_arguments, argument_type, build_keywords
from .tables import show_table

HELP = "show a model's tensors, steps, work and RAM"

_RAM_PARTS = ("tensors", "scratch", "weights", "window", "code", "module", "total")


def configure(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    parser.add_argument("--html", metavar="FILE", help="also write a web page")
    parser.add_argument("--arch", choices=ARCHS, help=f"the CPU to count code for (default: {USUAL_ARCH})")
    parser.add_argument("--max-flash", metavar="N", type=argument_type(BYTES), help="fail if its files are larger")
    parser.add_argument("--target", metavar="NAME", help=f"fail unless it fits this board: {', '.join(sorted(BOARDS))}")
    parser.add_argument("--max-ms", metavar="N", type=float, help="fail if an inference takes longer on the target")
    parser.add_argument("--reserve", metavar="N", type=argument_type(BYTES), help="heap that your own program needs")


def execute(arguments: argparse.Namespace) -> None:
    own = {name: getattr(arguments, name) for name in ("arch", "html", "max_flash", "target", "max_ms", "reserve")}
    summary = inspect(arguments.model, **own, **build_keywords(arguments))
    if arguments.json:
        print(json.dumps(summary, indent=2))
    else:
        show_notes(summary["notes"])
        _show_ports(summary)
        (_show_refused if summary["problems"] else _show_costs)(summary)
        if "target" in summary:
            _show_target(summary["target"], fits=not summary["over_limits"])
    if summary.get("over_limits"):
        where = f"the {summary['target']['title']}" if "target" in summary else summary["arch"]
        raise TinyArenaError(f"on {where}, " + " And ".join(summary["over_limits"]))


def _tensor_cells(tensor: dict[str, Any]) -> list[Any]:
    shape = "?" if tensor["shape"] is None else str(tensor["shape"])
    scale = None if tensor["scale"] is None else f"{tensor['scale']:.6g}"
    return [tensor["dtype"], shape, scale, tensor["zero_point"], tensor["name"]]


def _show_ports(summary: dict[str, Any]) -> None:
    rows = [[role, *_tensor_cells(tensor)] for role in ("input", "output") for tensor in summary[f"{role}s"]]
    show_table(["", "Type", "Shape", "Scale", "Zero point", "Name"], rows)
    print()


def _show_refused(summary: dict[str, Any]) -> None:
    operators = [[index, op["kind"], ", ".join(op["outputs"])] for index, op in enumerate(summary["operators"])]
    show_table(["", "Operator", "Outputs"], operators)
    print()
    tensors = [["constant" if tensor["is_constant"] else "", *_tensor_cells(tensor)] for tensor in summary["tensors"]]
    show_table(["Tensor", "Type", "Shape", "Scale", "Zero point", "Name"], tensors)
    message = printable(str(ModelRefused(Problem(**problem) for problem in summary["problems"])))
    print(f"\n{message[0].upper()}{message[1:]}")


def _show_costs(summary: dict[str, Any]) -> None:
    keys = ("index", "operator", "macs", "weight_bytes", "live_bytes", "scratch_bytes")
    steps = [step for step in summary["steps"] if not step["is_reset"] and step["operator"] != PACING]
    marked = (step | {"operator": step["operator"] + " *" * step["is_banded"]} for step in steps)
    rows = [[*map(step.get, keys), short_name(step["name"])] for step in marked]
    show_table(["Step", "Operator", "MACs", "Weights", "Live RAM", "Scratch", "Output"], rows)
    if any(step["is_banded"] for step in steps):
        print("* In bands of a few rows at a time. The steps that pace them are not listed.")
    print(f"\n{summary['macs']:,} multiply-accumulates; {summary['weight_bytes']:,} bytes of weights.")
    if removed := summary["removed_macs"]:
        share = removed / (removed + summary["macs"])
        weights = summary["removed_weights"]
        print(f"Dead channels were removed: {removed:,} multiply-accumulates ({share:.0%}) and {weights:,} weights.")
    peak = summary["peak_step"]
    where = "" if peak is None else f"; step {peak} ({summary['steps'][peak]['operator']}) sets the peak"
    print(f"{summary['tensor_ram_bytes']:,} bytes of RAM for tensors, state and scratch{where}.")
    print(f"\nBytes of heap on {summary['arch']}:")
    homes = [[text, *(summary["ram"][home][part] for part in _RAM_PARTS)] for home, text in HOME_NAMES.items()]
    show_table(["With weights", *(part.capitalize() for part in _RAM_PARTS)], homes)
    print(f"Loading takes up to {summary['loading_bytes']:,} more for a moment.")
    if len(summary["plans"]) > 1:
        _show_plans(summary["plans"])
    print(f"\n{summary['flash_bytes']:,} bytes of flash, of which the arena is {summary['arena_bytes']:,}.")


def _show_plans(plans: list[dict[str, Any]]) -> None:
    print("\nWhat --max-ram can choose from; --least-ram gives the last. Times are estimates for a Cortex-M4:")
    keys = ("heap_bytes", "tensor_ram_bytes", "banded_steps", "relative_time")
    rows = [[*map(plan.get, keys), HOME_NAMES[plan["weights"]]] for plan in plans]
    show_table(["Heap", "Tensors", "Steps in bands", "Relative time", "Weights"], rows)


def _show_target(target: dict[str, Any], fits: bool) -> None:
    print(f"\nOn the {target['title']}, with weights {HOME_NAMES[target['weights']]}{', it fits' if fits else ''}:")
    parts = (
        f"{target['model_bytes']:,} for the model, {target['helper_bytes']:,} for helpers, "
        f"{target['loading_bytes']:,} while loading, {target['reserved_bytes']:,} reserved"
    )
    print(f"  RAM    {target['ram_bytes']:,} of {target['free_ram_bytes']:,} bytes: {parts}")
    print(f"  Flash  {target['flash_bytes']:,} of {target['free_flash_bytes']:,} bytes")
    how = "very roughly" if target["is_rough"] else "about"
    print(f"  Time   {how} {target['milliseconds']:,.1f} ms at {target['mhz']} MHz")
    if "listening_load" in target:
        print(f"  Sound  {how} {target['listening_load']:.2f} s for each second, in a Listener")
