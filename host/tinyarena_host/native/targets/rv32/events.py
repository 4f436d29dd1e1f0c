"""How the RP2350's two Hazard3 cores wake each other. To any other RISC-V core, its two hints do nothing."""

from __future__ import annotations

import struct

from ... import cores
from ...intrinsics import assembled

_FENCE, _BLOCK, _UNBLOCK, _RETURN = 0x0330000F, 0x00002033, 0x00102033, 0x00008067  # the hints are SLTs to x0


def _code(*words: int) -> bytes:
    return struct.pack(f"<{len(words) + 1}I", *words, _RETURN)


@assembled(lambda *_: _code(_FENCE))
def _order_memory() -> None: ...


@assembled(lambda *_: _code(_FENCE, _UNBLOCK))
def _send_event() -> None: ...


@assembled(lambda *_: _code(_BLOCK))
def _wait_for_event() -> None: ...


EVENTS = {cores.order_memory: _order_memory, cores.send_event: _send_event, cores.wait_for_event: _wait_for_event}
