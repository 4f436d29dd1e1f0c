"""Runs one inference a step at a time, and counts how often each block of machine code follows each other."""

from __future__ import annotations

import io
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tinyarena.model import Model
from tinyarena.protocol import EACH_STEP, STEP

from ... import arena, native
from ...graph import Array
from ...native.loaders.qemu import QemuLoader
from ...native.loaders.unicorn import UnicornLoader
from ..build import Build
from .cycles import Costs

_Block = tuple[int, int]  # address and size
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
    loader = native.emulated_loader(arch)
    image = arena.write_arena(build.layout, [native.compile_model(build.layout, arch)], {})
    model = Model(io.BytesIO(image), "ram", "native", loader)
    for tensor, values in zip(model.inputs, inputs, strict=True):
        tensor.data[:] = values.tobytes()
    if isinstance(loader, QemuLoader):
        return _count_in_qemu(model, loader, most_loops)

    assert isinstance(loader, UnicornLoader)
    costs = Costs(native.find_target(arch).family)
    trace: list[_Block] = []
    edges: dict[int, Counter[tuple[_Block, _Block]]] = defaultdict(Counter)
    _record_blocks(loader, trace)
    for index in _finished_steps(model):
        edges[index].update(zip(trace, [*trace[1:], (0, 0)], strict=True))
        trace.clear()
    return Profile([_account(index, edges[index], loader, costs, most_loops) for index in sorted(edges)])


def _finished_steps(model: Model) -> Iterator[int]:
    index = model._reset_steps
    for _ in model._paced(EACH_STEP):
        yield index
        index = model._cursor[STEP]


def _count_in_qemu(model: Model, loader: QemuLoader, most_loops: int) -> Profile:
    """There is no rule for Xtensa's cycles, so each instruction counts as one."""
    runs: dict[int, Counter[_Block]] = defaultdict(Counter)
    loader.runs = Counter()
    for index in _finished_steps(model):
        runs[index].update(loader.runs)
        loader.runs.clear()
    steps = []
    for index in sorted(runs):
        blocks = [LoopProfile(at, times, times * size, times * size) for (at, size), times in runs[index].items()]
        steps.append(_summary(index, blocks, most_loops))
    return Profile(steps)


def _record_blocks(loader: UnicornLoader, trace: list[_Block]) -> None:
    from unicorn import UC_HOOK_BLOCK

    loader.uc.hook_add(UC_HOOK_BLOCK, lambda _, address, size, __: trace.append((address, size)))
    loader.uc.ctl_flush_tb()  # code that has run already was translated without the hook


def _account(
    index: int, edges: Counter[tuple[_Block, _Block]], loader: Any, costs: Costs, most_loops: int
) -> StepProfile:
    totals: dict[_Block, list[int]] = defaultdict(lambda: [0, 0, 0])
    for ((address, size), (following, _)), count in edges.items():
        instructions, cycles = costs.of_block(bytes(loader.uc.mem_read(address, size)))
        if following != address + size:
            cycles += costs.rule.taken_branch
        for column, amount in enumerate((1, instructions, cycles)):
            totals[address, size][column] += count * amount
    loops = [LoopProfile(address - loader.address, *figures) for (address, _), figures in totals.items()]
    return _summary(index, loops, most_loops)


def _summary(index: int, loops: list[LoopProfile], most_loops: int) -> StepProfile:
    loops.sort(key=lambda loop: -loop.instructions)
    instructions, cycles = sum(loop.instructions for loop in loops), sum(loop.cycles for loop in loops)
    return StepProfile(index, instructions, cycles, [loop for loop in loops if loop.rounds > 1][:most_loops])
