"""Rewrites a chain as a loop among the steps, so that its tables do not grow with its rounds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tinyarena.kernels.bands import fetch_input, next_band, next_round
from tinyarena.kernels.memory import fill_words
from tinyarena.protocol import CLOCK_WORDS

from ..steps import Argument, Buffer, Chain, Kernel, Label, Port, Program, Step, View
from .chains import HEADER_BYTES, Band, Schedule
from .lines import Lined

PACING = "BANDS"  # the operator of the steps that only pace a chain
CLOCK_BYTES = 4 * CLOCK_WORDS
_PACING_COST = 200
_WORDS = np.dtype(np.int32)


@dataclass(frozen=True)
class Banding:
    """One way to run some adjacent steps as a chain."""

    steps: range
    schedule: Schedule
    pace: int
    bands: Mapping[Buffer, Band]  # the tensors that nothing outside the chain uses
    leads: dict[tuple[Buffer, Buffer], int]  # as a `Chain` has them
    cost: float


def with_fetch(program: Program) -> Program:
    """The first input comes from a step of its own, which stands as late as it can."""
    port, steps = program.inputs[0], program.steps
    at = program.reset_steps
    while at < len(steps) - 1 and not (steps[at].labels or steps[at].jump or _uses(steps[at], port.view.storage)):
        at += 1
    target = replace(port.view, dtype=np.dtype(np.uint8), is_written=True)
    size = port.tensor.byte_size
    fetch = Step(fetch_input, {"target": target}, size, 1, "INPUT", port.tensor.name)
    return replace(program, steps=[*steps[:at], fetch, *steps[at:]], input_band=size)


def _uses(step: Step, storage: object) -> bool:
    return any(view.storage is storage for _, view in step.views())


def with_loops(program: Program, bandings: Sequence[Banding]) -> Program:
    """`bandings` are in order, and share no step."""
    result = replace(program, steps=[], chains=[])
    done = 0
    for banding in bandings:
        result.steps += program.steps[done : banding.steps.start]
        _add_loop(result, banding)
        result.steps += filter(None, [banding.schedule.members[-1].finish])
        done = banding.steps.stop
    result.steps += program.steps[done:]
    return result


def _add_loop(program: Program, banding: Banding) -> None:
    schedule, times = banding.schedule, banding.schedule.times(banding.pace)
    buffers = {whole: Buffer(whole.name, band.size) for whole, band in banding.bands.items()}
    clock = Buffer("clock", CLOCK_BYTES)
    start, first = len(program.steps), schedule.members[0].step
    program.steps.append(_pacing(fill_words, {"target": _words(clock), "word": times.start}, first, first.labels))
    head = label = Label()
    for member in schedule.members:
        pacer = _pacing(next_band, _band_fields(banding, member, clock, buffers), member.step, [label])
        pacer.jump = label = Label()
        views = {
            name: replace(view, storage=buffers[view.storage], is_banded=True)
            for name, view in member.step.views()
            if isinstance(view.storage, Buffer) and view.storage in buffers
        }
        program.steps += [
            pacer,
            replace(member.step, arguments=member.step.arguments | views, sweeps={}, labels=[], clock=clock),
        ]
    program.steps.append(
        _pacing(next_round, {"clock": _words(clock), "pace": banding.pace, "end": times.stop}, first, [label])
    )
    program.steps[-1].jump = head
    passing = {buffers[whole] for whole, band in banding.bands.items() if not band.lasts}
    used = {view.storage for step in program.steps[start:] for _, view in step.views()}
    lasting = frozenset(storage for storage in used - passing if isinstance(storage, Buffer))
    program.chains.append(Chain(range(start, len(program.steps)), lasting, banding.leads, banding.cost))
    if fetch := next((member for member in schedule.members if member.step.kernel is fetch_input), None):
        _fetch_into_band(program, banding, fetch, buffers[fetch.target])


def _fetch_into_band(program: Program, banding: Banding, fetch: Lined, buffer: Buffer) -> None:
    port, *others = program.inputs
    view = View(buffer, port.view.dtype, HEADER_BYTES + banding.bands[fetch.target].kept_bytes)
    program.inputs = [Port(port.tensor, view), *others]
    program.input_band = min(banding.schedule.fresh_bytes(fetch.target, banding.pace), fetch.step.rows)


def _band_fields(
    banding: Banding, member: Lined, clock: Buffer, buffers: Mapping[Buffer, Buffer]
) -> dict[str, Argument]:
    schedule, target = banding.schedule, member.target
    band, group = banding.bands.get(target), schedule.group(target)
    timing, line_rows = schedule.timings[target].in_groups(group), member.step.rows // member.lines * group
    return {
        "clock": _words(clock),
        "band": _words(buffers.get(target, clock)),
        "pace": banding.pace,
        "lag": timing.lag,
        "period": timing.period,
        "lines": -(-schedule.lines[target] // group),
        "line_bytes": schedule.line_bytes[target] * group if band else 0,
        "kept_bytes": band.kept_bytes if band else 0,
        "line_rows": line_rows,
        "skipped_rows": member.first_line * line_rows,
        "rows": member.step.rows,
    }


def _words(buffer: Buffer) -> View:
    return View(buffer, _WORDS, is_written=True)


def _pacing(kernel: Kernel, arguments: dict[str, Argument], served: Step, labels: list[Label]) -> Step:
    cost = _PACING_COST + int(arguments.get("kept_bytes", 0))  # type: ignore[arg-type]
    return Step(kernel, arguments, 1, 1, PACING, served.name, cost=cost, labels=labels)
