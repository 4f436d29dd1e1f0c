"""What a plan adds to a model's time, in Cortex-M4 instructions. These are estimates, by which plans are ranked."""

from __future__ import annotations

from collections.abc import Mapping

from tinyarena.dispatch import WINDOW_WORDS

from ..plan import Layout
from ..plan.constants import constant_bytes
from ..steps import Buffer, Step
from .chains import Band, Schedule

BYTES_PER_WINDOW = 4 * WINDOW_WORDS
_BYTES_PER_PACING = 90

_SHARE_OF_STEP_COST = 0.42  # a step's own figure is generous

_PER_PACING = 170
_PER_CALL = 350
_PER_WEIGHT_BYTE_IN_A_CALL = 0.5  # a kernel unpacks its weights anew in each call
_PER_MOVED_BYTE = 1.0
_PER_READ = 9_000  # of a window, through MicroPython and its filesystem
_PER_READ_BYTE = 4.5
_PER_INPUT_IN_A_PASS = 1.5


def table_bytes(pacing_steps: int) -> int:
    return _BYTES_PER_PACING * pacing_steps


def of_layout(layout: Layout, is_streamed: bool) -> float:
    """All of an inference."""
    program, constants = layout.program, layout.constants
    cost = 1 + _SHARE_OF_STEP_COST * sum(step.cost for step in program.steps[program.reset_steps :])
    cost += sum(chain.cost for chain in program.chains)
    if is_streamed and len(constants.windows) > 1:
        cost += of_reading(len(constants.data), len(constants.windows))
        for step, placed in zip(program.steps, constants.steps, strict=True):
            cost += of_splitting(step, -(-step.channels // placed.window_channels))
    return cost


def of_chain(schedule: Schedule, pace: int, bands: Mapping[Buffer, Band]) -> float:
    rounds = len(schedule.times(pace))
    cost = float(rounds * _PER_PACING * (len(schedule.members) + 1))
    for member in schedule.members:
        calls = -(-member.lines // max(pace // schedule.timings[member.target].period, 1))
        kept_bytes = bands[member.target].kept_bytes if member.target in bands else 0
        cost += calls * (
            _PER_CALL + _PER_WEIGHT_BYTE_IN_A_CALL * constant_bytes(member.step) + _PER_MOVED_BYTE * kept_bytes
        )
    return cost


def of_splitting(step: Step, windows: int) -> float:
    """A step whose weights fill several windows goes through its input once for each."""
    return max(windows - 1, 0) * (_PER_CALL + _PER_INPUT_IN_A_PASS * step.macs / step.channels)


def of_reading(size: int, windows: float) -> float:
    return _PER_READ_BYTE * size + _PER_READ * windows
