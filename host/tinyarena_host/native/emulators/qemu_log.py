"""Counts what QEMU runs, from its log."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

from .loader import Run

_TRACE = re.compile(rb"Trace \d+: \S+ \[\w+/(\w+)/")


def count_runs(log: Iterable[bytes], code_address: int, runs: Counter[Run]) -> bytes:
    """QEMU lists a block's instructions before its first run, and names it at every run. Returns its last line."""
    times: dict[bytes, int] = {}
    listings: dict[bytes, list[tuple[str, str]]] = {}
    listed, line = [], b""
    for line in log:
        if line in times:
            times[line] += 1
        elif line.startswith(b"0x"):
            name, *operands = line.decode().partition(":")[2].split()
            listed.append((name, " ".join(operands)))
        elif line.startswith(b" ---- "):  # among QEMU's own operations, for instructions that it cannot disassemble
            listed.append(("", ""))
        elif line.startswith(b"Trace"):
            times[line], listings[line], listed = 1, listed, []
    for block, count in times.items():
        if (match := _TRACE.match(block)) and int(match[1], 16) >= code_address:
            runs[Run(int(match[1], 16) - code_address, tuple(listings[block]), jumps=False)] += count
    return line
