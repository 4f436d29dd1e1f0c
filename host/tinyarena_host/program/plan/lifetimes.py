"""When each buffer holds something that is still needed, and which buffers may overlap meanwhile."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..steps import Buffer, Program, Step


@dataclass
class Lifetime:
    """Indices of steps, both included. Inputs are born at -1, and outputs die one past the last step."""

    first: int
    last: int


@dataclass(frozen=True)
class Overlap:
    """In `step`, `target` may share bytes with `source` if it starts at least `lead` bytes before it."""

    step: int
    source: Buffer
    target: Buffer
    lead: int
    steps: int = 1  # those of a whole chain, from `step` on

    @property
    def saving(self) -> int:
        return self.source.size + self.target.size - max(self.source.size + max(self.lead, 0), self.target.size)


def find_lifetimes(program: Program) -> dict[Buffer, Lifetime]:
    end = len(program.steps)
    lifetimes: dict[Buffer, Lifetime] = {}
    uses = [
        *((-1, port.view) for port in program.inputs),
        *((index, view) for index, step in enumerate(program.steps) for _, view in step.views()),
        *((end, port.view) for port in program.outputs),
    ]
    for index, view in uses:
        if isinstance(view.storage, Buffer):
            lifetimes.setdefault(view.storage, Lifetime(index, index)).last = index
    for buffer in lifetimes:
        if buffer.is_state:
            lifetimes[buffer] = Lifetime(-1, end)
    for chain in program.chains:
        for life in map(lifetimes.__getitem__, chain.lasting):
            life.first, life.last = min(life.first, chain.steps[0]), max(life.last, chain.steps[-1])
    chain_ends = {chain.steps[-1] for chain in program.chains}
    for index, target in enumerate(program.jump_targets()):
        if 0 <= target <= index and index not in chain_ends:
            _stretch_over_loop(lifetimes, target, index)
    return lifetimes


def _stretch_over_loop(lifetimes: dict[Buffer, Lifetime], start: int, end: int) -> None:
    """Only a plain temporary of the loop's body can be dead between two rounds."""
    for buffer, life in lifetimes.items():
        touches = life.first <= end and life.last >= start
        if touches and (buffer.is_rewritten or life.first < start or life.last > end):
            # Reaching outside the loop also keeps its first and last steps from overlapping the buffer.
            life.first, life.last = min(life.first, start - 1), max(life.last, end + 1)


def find_overlaps(program: Program, lifetimes: dict[Buffer, Lifetime]) -> list[Overlap]:
    inputs, outputs = ({port.view.storage for port in ports} for ports in (program.inputs, program.outputs))
    overlaps = [overlap for index, step in enumerate(program.steps) for overlap in _overlaps_of(step, index, lifetimes)]
    overlaps += [
        Overlap(chain.steps[0], source, target, lead, len(chain.steps))
        for chain in program.chains
        for (source, target), lead in chain.leads.items()
        if (lifetimes[target].first, lifetimes[source].last) == (chain.steps[0], chain.steps[-1])
    ]
    return [each for each in overlaps if each.saving > 0 and not (each.source in inputs and each.target in outputs)]


def _overlaps_of(step: Step, index: int, lifetimes: dict[Buffer, Lifetime]) -> Iterator[Overlap]:
    written = [view for _, view in step.views() if view.is_written]
    if not step.sweeps or len(written) != 1:
        return
    target = written[0]
    if not isinstance(target.storage, Buffer) or lifetimes[target.storage].first != index:
        return
    for source in dict.fromkeys(step.view(name).storage for name in step.sweeps):
        readers = {name: view for name, view in step.views() if view.storage is source}
        if isinstance(source, Buffer) and lifetimes[source].last == index and readers.keys() <= step.sweeps.keys():
            lead = max(
                step.sweeps[name].lead(max(step.shared_rows - step.row_block, 0)) + target.offset - view.offset
                for name, view in readers.items()
            )
            yield Overlap(index, source, target.storage, lead)


def live_bytes(step_count: int, lifetimes: dict[Buffer, Lifetime], overlaps: list[Overlap]) -> list[int]:
    """The least RAM that each step could do with."""
    changes = [0] * (step_count + 3)
    for buffer, life in lifetimes.items():
        changes[life.first + 1] += buffer.size
        changes[life.last + 2] -= buffer.size
    savings = [0] * step_count
    for overlap in overlaps:
        for index in range(overlap.step, overlap.step + overlap.steps):
            savings[index] = max(savings[index], overlap.saving)
    total, totals = changes[0], []
    for index in range(step_count):
        total += changes[index + 1]
        totals.append(total - savings[index])
    return totals
