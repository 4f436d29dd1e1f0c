"""Counts the instructions and estimates the cycles of a model's machine code, in its CPU's emulator."""

from __future__ import annotations

import io
from collections import Counter, defaultdict
from dataclasses import dataclass

from tinyarena.model import Model

from .. import arena, native
from ..graph import Array
from ..native.emulators.loader import Run
from ..native.target import CycleRule
from .build import Build
from .simulator import set_inputs
from .stepping import finished_steps

_MOST_LOOPS = 3


@dataclass(frozen=True)
class LoopProfile:
    """An innermost loop, or a straight piece of code that runs often."""

    offset: int  # in the machine code
    rounds: int
    instructions: int  # in all rounds
    cycles: int


@dataclass(frozen=True)
class StepProfile:
    index: int
    instructions: int
    cycles: int
    loops: list[LoopProfile]  # the costliest


@dataclass(frozen=True)
class Profile:
    steps: list[StepProfile]

    @property
    def instructions(self) -> int:
        return sum(step.instructions for step in self.steps)

    @property
    def cycles(self) -> int:
        return sum(step.cycles for step in self.steps)


def profile(build: Build, arch: str, inputs: list[Array], most_loops: int = _MOST_LOOPS) -> Profile:
    """With the weights in RAM. Pausing after each step adds about 50 instructions to it."""
    target = native.find_board_target(arch)
    loader = target.loader()
    image = arena.write_arena(build.layout, [native.compile_model(build.layout, arch)], {})
    model = Model(io.BytesIO(image), "ram", "native", loader)
    source = set_inputs(model, [values.tobytes() for values in inputs])
    runs: dict[int, Counter[Run]] = defaultdict(Counter)
    loader.runs = Counter()
    for finished in finished_steps(model, *source):
        runs[finished.step].update(loader.runs)
        loader.runs.clear()
    return Profile([_account(index, runs[index], target.cycle_rule, most_loops) for index in sorted(runs)])


def _account(index: int, runs: Counter[Run], rule: CycleRule, most_loops: int) -> StepProfile:
    totals: dict[tuple[int, int], list[int]] = defaultdict(lambda: [0, 0, 0])
    for run, times in runs.items():
        for column, amount in enumerate((1, len(run.instructions), rule.cycles(run))):
            totals[run.offset, len(run.instructions)][column] += times * amount
    loops = [LoopProfile(offset, *figures) for (offset, _), figures in totals.items()]
    loops.sort(key=lambda loop: -loop.instructions)
    instructions, cycles = sum(loop.instructions for loop in loops), sum(loop.cycles for loop in loops)
    return StepProfile(index, instructions, cycles, [loop for loop in loops if loop.rounds > 1][:most_loops])
