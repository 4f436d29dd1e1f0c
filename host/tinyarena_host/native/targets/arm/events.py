"""How two Cortex-M cores wake each other. The RP2350's cores need the barriers; the RP2040's reorder nothing."""

from __future__ import annotations

import struct

from ... import cores
from ...intrinsics import assembled

_DMB, _DSB, _SEV, _WFE, _RETURN = (0xF3BF, 0x8F5F), (0xF3BF, 0x8F4F), 0xBF40, 0xBF20, 0x4770


def _code(*halfwords: int) -> bytes:
    return struct.pack(f"<{len(halfwords) + 1}H", *halfwords, _RETURN)


@assembled(lambda *_: _code(*_DMB))
def _order_memory() -> None: ...


@assembled(lambda *_: _code(*_DSB, _SEV))
def _send_event() -> None: ...


@assembled(lambda *_: _code(_WFE))
def _wait_for_event() -> None: ...


EVENTS = {cores.order_memory: _order_memory, cores.send_event: _send_event, cores.wait_for_event: _wait_for_event}
