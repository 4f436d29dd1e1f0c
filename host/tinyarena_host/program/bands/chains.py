"""When the steps of a chain run, and what each of its tensors must hold meanwhile.

Time is counted in lines of the chain's first input. A round takes `pace` of it, and in each round every step computes
all the lines for which its sources are ready. So nothing is computed twice.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tinyarena.kernels.bands import fetch_input

from ..steps import ALIGNMENT, Buffer, align
from .lines import Lined, Reading

HEADER_BYTES = 4  # of a band: the word that counts the tensor's dropped bytes
_LONGEST_PERIOD = 256


@dataclass(frozen=True)
class Timing:
    """A tensor gains a line in each period."""

    period: int = 1
    lag: int = 0

    def finished(self, time: Any) -> Any:
        """Lines, as if the tensor had no ends."""
        return (time - self.lag) // self.period

    def in_groups(self, lines: int) -> Timing:
        """Of groups of so many lines, each of which comes when its first line is due."""
        return Timing(self.period * lines, self.lag - self.period * (lines - 1))


@dataclass(frozen=True)
class Band:
    """The few lines of a tensor that RAM holds."""

    kept_bytes: int  # of earlier rounds' lines
    size: int
    lasts: bool  # whether a later round reads what an earlier one wrote


@dataclass(frozen=True)
class Schedule:
    members: Sequence[Lined]
    timings: Mapping[Buffer, Timing]  # of the tensors that the chain writes
    line_bytes: Mapping[Buffer, int]

    @classmethod
    def of(cls, members: Sequence[Lined], line_bytes: Mapping[Buffer, int]) -> Schedule | None:
        """None if these steps cannot run as a chain, nor with others after them."""
        timings: dict[Buffer, Timing] = {}
        outside: dict[Buffer, Timing] = {}  # a whole source counts as arriving too, so that its readers keep in step
        read: set[Buffer] = set()
        for member in members:
            read.update(source for source, _ in member.readings)
            if member.target in read or any(source in timings and not how for source, how in member.readings):
                return None
            if not timings:
                outside = {source: Timing() for source, how in member.readings if how}
            wanted = [*_earliest(member, timings)] or [*_earliest(member, outside)]
            wanted += [timings[member.target]] if member.target in timings else []
            wanted = wanted or [_alongside(member, members[0], timings)]
            if any(timing.period != wanted[0].period or timing.period > _LONGEST_PERIOD for timing in wanted):
                return None
            timings[member.target] = max(wanted, key=lambda timing: timing.lag)
        return cls(members, timings, line_bytes)

    @cached_property
    def lines(self) -> dict[Buffer, int]:
        """Of each tensor, up to the last that the chain writes."""
        lines: dict[Buffer, int] = {}
        for member in self.members:
            lines[member.target] = max(lines.get(member.target, 0), member.first_line + member.lines)
        return lines

    @cached_property
    def readers(self) -> dict[Buffer, list[tuple[int, Reading | None]]]:
        readers: dict[Buffer, list[tuple[int, Reading | None]]] = {}
        for index, member in enumerate(self.members):
            for source, reading in member.readings:
                readers.setdefault(source, []).append((index, reading))
        return readers

    @cached_property
    def first_writers(self) -> dict[Buffer, int]:
        return {member.target: index for index, member in reversed(list(enumerate(self.members)))}

    def times(self, pace: int) -> range:
        """At which the rounds begin."""
        start = min(timing.lag + timing.period - 1 for timing in self.timings.values())
        end = max(timing.lag + timing.period * self.lines[buffer] for buffer, timing in self.timings.items())
        return range(start // pace * pace, end, pace)

    def group(self, buffer: Buffer) -> int:
        """How many lines are written together. An input is fetched in whole words, so always to the same place."""
        is_fetched = self.members[self.first_writers[buffer]].step.kernel is fetch_input
        return ALIGNMENT // math.gcd(self.line_bytes[buffer], ALIGNMENT) if is_fetched else 1

    def fresh_bytes(self, buffer: Buffer, pace: int) -> int:
        """The most that a tensor gains in a round."""
        group = self.group(buffer)
        groups = min(-(-pace // (self.timings[buffer].period * group)), -(-self.lines[buffer] // group))
        return groups * group * self.line_bytes[buffer]

    def band(self, buffer: Buffer, pace: int) -> Band:
        group, line, kept, lasts = self.group(buffer), self.line_bytes[buffer], 0, False
        timing = self.timings[buffer].in_groups(group)
        for index, reading in self.readers.get(buffer, ()):
            assert reading
            cycle = math.lcm(pace, timing.period, self.timings[self.members[index].target].period)
            for time in range(0, cycle, pace):
                waiting = group * timing.finished(time) - self._needed_line(index, reading, time)
                lasts |= waiting > 0
                if timing.finished(time + pace) > timing.finished(time):  # only then does the band slide
                    kept = max(kept, waiting)
        kept_bytes = align(min(kept, self.lines[buffer]) * line)
        slack = 0 if group * line % ALIGNMENT == 0 else ALIGNMENT - 1  # since only whole words are dropped
        return Band(kept_bytes, align(HEADER_BYTES + kept_bytes + self.fresh_bytes(buffer, pace) + slack), lasts)

    def lead(self, source: Buffer, target: Buffer, pace: int) -> int | None:
        """How many bytes before a whole source a whole target must start, never to reach what is still to be read."""
        times = self.times(pace)
        starts = np.arange(times.start, times.stop, pace)
        written = np.clip(self.timings[target].finished(starts + pace), 0, self.lines[target]) * self.line_bytes[target]
        lead = 0
        for index, reading in self.readers[source]:
            if reading is None:
                return None
            reader, now = self.members[index], starts + (pace if index < self.first_writers[target] else 0)
            is_busy = self.timings[reader.target].finished(now) < reader.first_line + reader.lines
            needed = np.maximum(self._needed_line(index, reading, now), 0) * self.line_bytes[source]
            lead = max(lead, int((written - needed)[is_busy].max(initial=0)))
        return lead

    def _needed_line(self, index: int, reading: Reading, time: Any) -> Any:
        """The first line of a source that a member has still to read."""
        member = self.members[index]
        return (self.timings[member.target].finished(time) - member.first_line) * reading.stride + reading.start


def _earliest(member: Lined, timings: Mapping[Buffer, Timing]) -> Iterator[Timing]:
    """The timing that each source allows the member's target."""
    for source, reading in member.readings:
        if reading and source in timings:
            period, lag = timings[source].period, timings[source].lag
            ahead = reading.start + reading.span - reading.stride * (1 + member.first_line)
            yield Timing(period * reading.stride, lag + period * ahead)


def _alongside(member: Lined, first: Lined, timings: Mapping[Buffer, Timing]) -> Timing:
    """A step that waits for nothing takes as long as the chain's first."""
    period = timings[first.target].period if timings else 1
    return Timing(max(round(period * first.lines / member.lines), 1))
