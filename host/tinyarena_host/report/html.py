"""The page of `inspect --html`: one file with no script, which fetches nothing."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import Any

from ..compiler.boards import BOARDS, Fit, fit_board
from ..compiler.build import Build
from .markup import Markup, size_text, tag
from .memory_chart import LEGEND, memory_chart

_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_HOMES = {"ram": "In RAM", "romfs": "In ROMFS", "file": "Streamed from a file"}
_RAM_PARTS = ("tensors", "scratch", "weights", "window", "code", "module", "total")
_MOST_LABELS = 40


def render_page(build: Build, summary: dict[str, Any]) -> str:
    style = Markup(files(__package__).joinpath("page.css").read_text(encoding="utf-8"))
    head = tag("head", Markup(_HEAD), tag("title", f"{summary['name']} – tinyarena"), tag("style", style))
    sections = [_notes(summary), _ports(summary), _boards(build), _plan(summary), _heap(summary), _steps(summary)]
    body = tag("body", tag("h1", summary["name"]), _figures(summary), sections)
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _figures(summary: dict[str, Any]) -> Markup:
    figures = {
        "multiply-accumulates": f"{summary['macs']:,}",
        "RAM for tensors": size_text(summary["tensor_ram_bytes"]),
        "weights": size_text(summary["weight_bytes"]),
        "flash, with the package": size_text(summary["flash_bytes"]),
    }
    return tag("div", (tag("div", tag("b", value), name) for name, value in figures.items()), class_="figures")


def _notes(summary: dict[str, Any]) -> str:
    return _section("Notes", tag("ul", (tag("li", note) for note in summary["notes"]))) if summary["notes"] else ""


def _ports(summary: dict[str, Any]) -> Markup:
    rows = [
        [
            role.capitalize(),
            _name(tensor["name"]),
            tensor["dtype"],
            " × ".join(map(str, tensor["shape"])) or "scalar",
            f"{tensor['scale']:.6g}" if tensor["scale"] else "",
            str(tensor["zero_point"]) if tensor["scale"] else "",
        ]
        for role in ("input", "output")
        for tensor in summary[f"{role}s"]
    ]
    labels = summary["labels"]
    more = f", and {len(labels) - _MOST_LABELS:,} more" if len(labels) > _MOST_LABELS else ""
    return _section(
        "Inputs and outputs",
        tag("p", f"Labels: {', '.join(labels[:_MOST_LABELS])}{more}") if labels else "",
        _table(["", "Name", "Type", "Shape", "Scale", "Zero point"], rows, numbers=range(4, 6)),
    )


def _boards(build: Build) -> Markup:
    rows = [
        [
            fit.board.title,
            tag("span", _verdict(fit), class_="no" if fit.shortages() else "yes"),
            _bar(f"{size_text(fit.ram_bytes)} of {size_text(fit.board.heap)}", fit.ram_bytes, fit.board.heap),
            _bar(
                f"{size_text(fit.flash_bytes)} of {size_text(fit.board.filesystem)}",
                fit.flash_bytes,
                fit.board.filesystem,
            ),
        ]
        for fit in (fit_board(build, board) for board in BOARDS.values())
    ]
    return _section(
        "Which boards it fits",
        tag(
            "p",
            "From rough figures for stock MicroPython, with the helpers and the peak of loading. "
            "None was measured on hardware; deploy checks your own board.",
        ),
        _table(["Board", "", "RAM", "Flash"], rows, numbers=range(2, 4)),
    )


def _verdict(fit: Fit) -> str:
    if lacking := fit.shortages():
        return "Too little " + " and ".join(lacking)
    bands = ", in bands" if fit.build.layout.program.chains else ""
    return f"Fits{bands}, with weights {'in RAM' if fit.weights == 'ram' else 'streamed'}"


def _plan(summary: dict[str, Any]) -> Markup:
    return _section(
        "Memory plan",
        tag(
            "p",
            "Each block is a tensor, at its address, for as long as it is needed. Blocks overlap where a step writes "
            "over input that it has finished with. Point at a block for its name.",
        ),
        memory_chart(summary),
        tag("p", (tag("span", text, class_=role) for role, text in LEGEND.items()), class_="legend"),
    )


def _heap(summary: dict[str, Any]) -> Markup:
    rows = [[text, *(f"{summary['ram'][home][part]:,}" for part in _RAM_PARTS)] for home, text in _HOMES.items()]
    headings = ["Where the weights are", *(part.capitalize() for part in _RAM_PARTS)]
    return _section("Heap", tag("p", f"In bytes, on {summary['arch']}."), _table(headings, rows, numbers=range(1, 8)))


def _steps(summary: dict[str, Any]) -> Markup:
    steps = [step for step in summary["steps"] if not step["is_reset"]]
    most = {key: max((step[key] for step in steps), default=0) for key in ("macs", "weight_bytes", "live_bytes")}
    rows = [
        [
            str(step["index"]),
            step["operator"],
            _name(step["name"]),
            *(_bar(f"{step[key]:,}", step[key], largest) for key, largest in most.items()),
        ]
        for step in steps
    ]
    headings = ["Step", "Operator", "Output", "Multiply-accumulates", "Weight bytes", "Live RAM bytes"]
    remark = tag("p", "An operator that moves no data, such as most reshapes, has no step.")
    return _section("Steps", remark, _table(headings, rows, numbers=range(3, 6)))


def _section(title: str, *content: str) -> Markup:
    return tag("section", tag("h2", title), content)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], numbers: range) -> Markup:
    def line(kind: str, cells: Sequence[str]) -> Markup:
        aligned = (
            tag(kind, cell, class_="number") if at in numbers else tag(kind, cell) for at, cell in enumerate(cells)
        )
        return tag("tr", aligned)

    return tag("table", tag("thead", line("th", headings)), tag("tbody", (line("td", row) for row in rows)))


def _name(name: str) -> Markup:
    return tag("span", name, class_="name", title=name)


def _bar(text: str, value: int, whole: int) -> Markup:
    filled = tag("i", style=f"width:{min(value / (whole or 1), 1):.1%}")
    return tag("span", text, tag("span", filled, class_="bar over" if value > whole else "bar"))
