"""Joins separately compiled functions into one run of position-independent code."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ..graph.errors import TinyArenaError

Patch = Callable[[bytearray, int, int], None]  # makes the call at an offset in the code lead to another offset

_ALIGNMENT = 4  # literal pools need it, and no board promises more for the whole


class LinkError(TinyArenaError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"cannot link the machine code: {cause}. Use the python engine, and report this as a bug.")


@dataclass(frozen=True)
class Call:
    offset: int
    symbol: str
    patch: Patch


@dataclass(frozen=True, eq=False)
class Fragment:
    name: str  # of the label that other fragments may call
    code: bytes
    labels: Mapping[str, int]
    calls: Sequence[Call] = field(default_factory=tuple)


def link(first: Fragment, find: Callable[[str], Fragment | None]) -> tuple[bytes, dict[str, int]]:
    """`first` and all that it needs, and the offset of each function in them. `find` gives a symbol's fragment."""
    code = bytearray()
    starts: dict[str, int] = {}
    fragments = [first]
    needed = {first.name: first}
    for fragment in fragments:
        code += bytes(-len(code) % _ALIGNMENT)
        starts[fragment.name] = len(code)
        code += fragment.code
        for call in fragment.calls:
            if call.symbol not in fragment.labels and call.symbol not in needed:
                found = find(call.symbol)
                if found is None or found.name == fragment.name:
                    raise LinkError(f"{fragment.name} needs '{call.symbol}', which nothing else defines")
                needed[call.symbol] = found
                if all(found.name != each.name for each in fragments):
                    fragments.append(found)
    symbols: dict[str, int] = {}
    for fragment in fragments:
        start = starts[fragment.name]
        for label, offset in fragment.labels.items():
            symbols[f"{label}.{start}" if label in symbols else label] = start + offset
        for call in fragment.calls:
            home = fragment if call.symbol in fragment.labels else needed[call.symbol]
            label = call.symbol if home is fragment else home.name
            call.patch(code, start + call.offset, starts[home.name] + home.labels[label])
    return bytes(code), symbols
