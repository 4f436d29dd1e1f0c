"""How long an inference would take on a board, worked out without one. docs/memory.md has the method."""

from __future__ import annotations

import importlib.util
from dataclasses import dataclass

from .. import native
from ..compiler.boards import BOARDS, KnownBoard
from ..compiler.build import Build
from ..compiler.profiler import profile
from ..inputs.data.random_inputs import random_samples
from ..program.bands import costs
from ..program.steps import Step

_CYCLES_PER_CALL = 45_000  # of `invoke`, in MicroPython
_CYCLES_PER_WINDOW = 12_000
_CYCLES_PER_SOFT_PRODUCT = 115  # a float multiply and add, without an FPU
_SOFT_FLOAT_FACTOR = 3  # of a step with other float arithmetic
_CYCLES_PER_INT8_PRODUCT = 5
_MOST_EMULATED_CYCLES = 1e9  # well under a minute on the host
_FEWEST_SOFT_PRODUCTS_NOTED = 1_000
_TYPICAL_MHZ = 125


@dataclass(frozen=True)
class Timing:
    seconds: float
    is_rough: bool  # from the steps' sizes, and not from their machine code


def can_emulate() -> bool:
    return all(importlib.util.find_spec(name) for name in ("unicorn", "capstone"))


def time_on(build: Build, board: KnownBoard, weights: str = "ram") -> Timing:
    """One inference."""
    cycles = costs.of_layout(build.layout, is_streamed=False) * board.slowness
    for step in _soft_float_steps(build, board.arch):
        cycles += step.macs * _CYCLES_PER_SOFT_PRODUCT if step.macs else step.cost * _SOFT_FLOAT_FACTOR
    if is_emulated := can_emulate() and cycles <= _MOST_EMULATED_CYCLES:
        model = BOARDS[board.timed_as or board.name]
        inputs = [values[0] for values in random_samples(build.graph.inputs).inputs]
        try:
            cycles = profile(build, model.arch, inputs).cycles * board.slowness / model.slowness
        except (IndexError, ZeroDivisionError):  # how a model refuses random inputs
            is_emulated = False
    constants = build.layout.constants
    if weights == "file" and len(constants.windows) > 1:
        cycles += board.cycles_per_read_byte * len(constants.data) + _CYCLES_PER_WINDOW * len(constants.windows)
    return Timing((cycles + _CYCLES_PER_CALL) / (board.mhz * 1e6), not is_emulated)


def speed_notes(build: Build, arch: str | None) -> list[str]:
    """Advice where the model is slow for want of an FPU."""
    products = sum(step.macs for step in _soft_float_steps(build, arch)) if arch else 0
    if not arch or products < _FEWEST_SOFT_PRODUCTS_NOTED:
        return []
    milliseconds = products * _CYCLES_PER_SOFT_PRODUCT / (_TYPICAL_MHZ * 1e3)
    return [
        f"{arch} has no FPU, so the model's {products:,} float products take about {milliseconds:,.0f} ms at "
        f"{_TYPICAL_MHZ} MHz, some {_CYCLES_PER_SOFT_PRODUCT // _CYCLES_PER_INT8_PRODUCT} times as long as in int8. "
        "Make it int8 with --calibrate DATA."
    ]


def _soft_float_steps(build: Build, arch: str) -> list[Step]:
    steps = [] if native.find_target(arch).has_fpu else build.layout.program.steps
    return [step for step in steps if any(view.dtype.kind == "f" for _, view in step.views())]
