"""Proves that a plan overwrites no live byte. It shares no code with the planner, and follows the flow of control."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..steps import Buffer, Program, Step, View
from .check_chains import prove_chain
from .layout import Layout, UnsafePlan


def check_layout(layout: Layout) -> None:
    program, offsets = layout.program, layout.memory.offsets
    for buffer, offset in offsets.items():
        if offset < 0 or offset % buffer.alignment or offset + buffer.size > layout.memory.size:
            raise UnsafePlan(f"'{buffer.name}' is misaligned or outside the block")
    inputs, outputs = (_buffers(port.view for port in ports) for ports in (program.inputs, program.outputs))
    for first, second in ((first, second) for first in inputs for second in inputs | outputs):
        if _meet(layout, first, second) and (first is not second or first in outputs):
            raise UnsafePlan(f"the input '{first.name}' shares memory with '{second.name}'")
    needed = _needed_after(program, inputs, outputs)
    in_chains = {index for chain in program.chains for index in chain.steps}
    for index, kept in enumerate(needed):
        if index not in in_chains:
            _check_step(layout, index, kept)
    for chain in program.chains:
        _check_chain(layout, chain.steps, needed[chain.steps[-1]])


def _buffers(views: Iterator[View]) -> frozenset[Buffer]:
    return frozenset(view.storage for view in views if isinstance(view.storage, Buffer))


def _meet(layout: Layout, first: Buffer, second: Buffer) -> bool:
    start, other = layout.memory.offsets[first], layout.memory.offsets[second]
    return max(start, other) < min(start + first.size, other + second.size)


def _needed_after(program: Program, inputs: frozenset[Buffer], outputs: frozenset[Buffer]) -> list[frozenset[Buffer]]:
    """For each step, the buffers whose contents some later step, or the user, may still read."""
    steps, targets = program.steps, program.jump_targets()
    for chain in program.chains:  # its rounds are followed one by one, so here it counts as running once
        targets[chain.steps.start : chain.steps.stop] = [-1] * len(chain.steps)
    used = [_buffers(view for _, view in step.views()) for step in steps]
    state = frozenset(buffer for buffers in used for buffer in buffers if buffer.is_state)
    born: list[frozenset[Buffer]] = []
    seen = set(inputs | state)
    for buffers in used:
        born.append(buffers - seen)
        seen |= buffers

    before: list[frozenset[Buffer]] = [frozenset()] * len(steps) + [outputs | state]
    after: list[frozenset[Buffer]] = [frozenset()] * len(steps)
    changed = True
    while changed:
        changed = False
        for index in reversed(range(len(steps))):
            after[index] = before[index + 1] | before[targets[index]] if targets[index] >= 0 else before[index + 1]
            needed = (after[index] | used[index]) - born[index]
            changed |= needed != before[index]
            before[index] = needed
    # A branch that skips a buffer's birth makes it look needed before it exists.
    unborn = set(seen - inputs - state)
    for index in range(len(steps)):
        unborn -= born[index]
        after[index] = frozenset(buffer for buffer in after[index] if buffer not in unborn)
    return after


def _check_step(layout: Layout, index: int, kept: frozenset[Buffer]) -> None:
    step = layout.program.steps[index]
    used = _buffers(view for _, view in step.views())
    for _, target in step.views():
        if target.is_written and isinstance(target.storage, Buffer):
            for other in (kept | used) - {target.storage}:
                if _meet(layout, target.storage, other) and (
                    other in kept or not _keeps_ahead(layout, index, target, other)
                ):
                    raise UnsafePlan(f"step {index} ({step.operator}) overwrites '{other.name}'")
    _check_scratch(layout, index, kept | used)


def _check_chain(layout: Layout, steps: range, wanted_later: frozenset[Buffer]) -> None:
    """A band that keeps no lines lives from its first use in a round to its last. All else lives throughout."""
    proof = prove_chain(layout, steps)
    uses = {index: _buffers(view for _, view in layout.program.steps[index].views()) for index in steps}
    for index in steps:
        earlier, later = (
            frozenset().union(*(uses[at] for at in part))
            for part in (range(steps[0], index + 1), range(index, steps.stop))
        )
        alive = proof.lasting | wanted_later | (earlier & later)
        step = layout.program.steps[index]
        for target in _buffers(view for _, view in step.views() if view.is_written):
            for other in alive - {target}:
                is_used_up = other not in wanted_later and {target, other} <= proof.whole
                if _meet(layout, target, other) and not (is_used_up and proof.keeps_ahead(target, other)):
                    raise UnsafePlan(f"step {index} ({step.operator}) overwrites '{other.name}'")
        _check_scratch(layout, index, frozenset(alive))


def _check_scratch(layout: Layout, index: int, alive: frozenset[Buffer]) -> None:
    step = layout.program.steps[index]
    for start, end in layout.memory.gaps[index]:
        for buffer in alive:
            offset = layout.memory.offsets[buffer]
            if max(start, offset) < min(end, offset + buffer.size):
                raise UnsafePlan(f"scratch of step {index} ({step.operator}) would overwrite '{buffer.name}'")


def _keeps_ahead(layout: Layout, index: int, target: View, source: Buffer) -> bool:
    """Whether the step makes one pass, in every stage of which its writes end before its remaining reads begin."""
    step: Step = layout.program.steps[index]
    if layout.constants.steps[index].window_channels < step.channels:
        return False
    for name, view in step.views():
        if view.storage is source:
            sweep = step.sweeps.get(name)
            if sweep is None or view.is_written:
                return False
            write_ends = sweep.write_ends
            if step.shared_rows:  # a round may start at any row, and either core may be at either end of its half
                round_ends = np.minimum(np.arange(step.rows) + layout.round_rows(index), step.rows)
                write_ends = np.maximum(write_ends, round_ends * step.channels * target.dtype.itemsize)
            if (layout.ram_offset(target) + write_ends > layout.ram_offset(view) + sweep.read_starts).any():
                return False
    return True
