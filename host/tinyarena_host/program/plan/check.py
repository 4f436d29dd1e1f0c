"""Proves that a plan overwrites no live byte. It shares no code with the planner, and follows the flow of control."""

from __future__ import annotations

from collections.abc import Iterator

from ..steps import Buffer, Program, Step, View
from .layout import Layout


class UnsafePlan(AssertionError):
    """A fault in tinyarena, never in the model."""


def check_layout(layout: Layout) -> None:
    program, offsets = layout.program, layout.memory.offsets
    for buffer, offset in offsets.items():
        if offset < 0 or offset % buffer.alignment or offset + buffer.size > layout.memory.size:
            raise UnsafePlan(f"'{buffer.name}' is misaligned or outside the block")
    inputs, outputs = (_buffers(port.view for port in ports) for ports in (program.inputs, program.outputs))
    for first, second in ((first, second) for first in inputs for second in inputs | outputs):
        if _meet(layout, first, second) and (first is not second or first in outputs):
            raise UnsafePlan(f"the input '{first.name}' shares memory with '{second.name}'")
    for index, kept in enumerate(_needed_after(program, inputs, outputs)):
        _check_step(layout, index, kept)


def _buffers(views: Iterator[View]) -> frozenset[Buffer]:
    return frozenset(view.storage for view in views if isinstance(view.storage, Buffer))


def _meet(layout: Layout, first: Buffer, second: Buffer) -> bool:
    start, other = layout.memory.offsets[first], layout.memory.offsets[second]
    return max(start, other) < min(start + first.size, other + second.size)


def _needed_after(program: Program, inputs: frozenset[Buffer], outputs: frozenset[Buffer]) -> list[frozenset[Buffer]]:
    """For each step, the buffers whose contents some later step, or the user, may still read."""
    steps, targets = program.steps, program.jump_targets()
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
    for start, end in layout.memory.gaps[index]:
        for buffer in kept | used:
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
            if (layout.ram_offset(target) + sweep.write_ends > layout.ram_offset(view) + sweep.read_starts).any():
                return False
    return True
