"""Chooses the chains and the window that suit an amount of RAM: shortest paths through the steps."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

from tinyarena.kernels.bands import fetch_input

from ..plan import USUAL_WINDOW, Layout, lay_out
from ..plan.aliases import remove_copies
from ..plan.constants import constant_bytes, least_window
from ..plan.lifetimes import Lifetime, Overlap, find_lifetimes, find_overlaps, live_bytes
from ..steps import Buffer, Program, align
from . import costs
from .chains import Band, Schedule
from .lines import Lined, find_lines
from .loops import CLOCK_BYTES, Banding, with_loops

_LONGEST_CHAIN = 32  # steps; with it, the search takes time in proportion to the model
_FEWEST_ROUNDS = 3
_WINDOWS = [align(round(1024 * 2 ** (quarter / 4)), 32) for quarter in range(21)]  # 1 to 32 KB
_INPUT_SHARE = 16  # a streamed input comes in at least so many bands, where its first layer allows


@dataclass(frozen=True)
class _Leg:
    """Adjacent steps, as a chain or as one step by itself."""

    end: int
    peak: int
    cost: float
    weight_bytes: int = 0
    banding: Banding | None = None


@dataclass(frozen=True)
class Choice:
    bandings: tuple[Banding, ...]
    window: int
    peak: int  # of the tensors, if they can be placed with no gaps
    cost: float

    def size(self, is_streamed: bool) -> int:
        """The RAM that depends on the choice."""
        tables = sum(costs.table_bytes(len(banding.steps) + 1) for banding in self.bandings)
        return self.peak + tables + self.window * is_streamed


class Search:
    def __init__(self, program: Program) -> None:
        self._program = program = remove_copies(program, of_parts=False)
        self._lifetimes, self._unchained_lifetimes = find_lifetimes(program), find_lifetimes(program)
        self._overlaps = find_overlaps(program, self._lifetimes)
        self._weights = [constant_bytes(step) for step in program.steps]
        self._apart = live_bytes(len(program.steps), self._lifetimes, [])
        self._inputs, self._outputs = (
            {port.view.storage for port in ports} for ports in (program.inputs, program.outputs)
        )
        self._writers: dict[object, list[int]] = defaultdict(list)
        for index, step in enumerate(program.steps):
            for storage in {view.storage for _, view in step.views() if view.is_written}:
                self._writers[storage].append(index)
        self._line_bytes, self._lined = find_lines(program.steps)
        for index, member in enumerate(self._lined):
            if member and member.finish:  # its totals exist only if it joins a chain
                self._lifetimes[member.target], self._writers[member.target] = Lifetime(index, index + 1), [index]
        self._chains = [list(self._chains_from(start)) for start in range(len(program.steps))]
        chains = (leg.banding.steps for legs in self._chains for leg in legs if leg.banding)
        fetches = {index for index, step in enumerate(program.steps) if step.kernel is fetch_input}
        self._in_chains_only = {index for steps in chains for index in fetches if index in steps}
        smallest = max([1, *map(least_window, program.steps)])
        largest = max(smallest, min(sum(self._weights), _WINDOWS[-1]))
        self._windows = sorted({min(max(window, smallest), largest) for window in _WINDOWS})
        self._alone = cache(self._steps_alone)

    def smallest(self) -> list[Choice]:
        """For each window, the fastest plan with the least tensors; those with the least RAM first."""
        choices: dict[int, Choice] = {}
        for window in self._windows:
            lowest = self._best(window, math.inf, lambda so_far, leg: max(so_far, leg.peak))
            if lowest and (choice := self._cheapest(window, lowest[0], True)):
                choices.setdefault(choice.peak, self._with_narrow_window(choice, self._windows[0]))
        return sorted(choices.values(), key=lambda choice: choice.size(True))

    def fastest(self, room: float, is_streamed: bool) -> Choice | None:
        """Among the choices of at most this size."""
        choices = []
        for window in self._windows if is_streamed else self._windows[-1:]:
            most = room - window * is_streamed
            while (choice := self._cheapest(window, most, is_streamed)) and choice.size(is_streamed) > room:
                most = choice.peak - 1
            choices += [choice] if choice else []
        best = min(choices, key=lambda choice: choice.cost, default=None)
        return best if is_streamed or not best else self._with_narrow_window(best, max(self._windows[0], USUAL_WINDOW))

    def lay_out(self, choice: Choice) -> Layout:
        return lay_out(with_loops(self._program, choice.bandings), choice.window)

    def _with_narrow_window(self, choice: Choice, least: int) -> Choice:
        """Wide enough for each chain, and for each step that must overlap its input."""
        chained = {index for banding in choice.bandings for index in banding.steps}
        needs = [sum(self._weights[index] for index in banding.steps) for banding in choice.bandings]
        needs += [size for at, size in enumerate(self._weights) if self._apart[at] > choice.peak and at not in chained]
        return replace(choice, window=max([least, *needs]))

    def _cheapest(self, window: int, most: float, is_streamed: bool) -> Choice | None:
        def add_cost(so_far: float, leg: _Leg) -> float:
            return so_far + (leg.cost if leg.banding or is_streamed else 0)

        if not (best := self._best(window, most, add_cost)):
            return None
        cost, legs = best
        cost += costs.of_reading(sum(self._weights), sum(self._weights) / window) if is_streamed else 0
        bandings = tuple(leg.banding for leg in legs if leg.banding)
        return Choice(bandings, window, max((leg.peak for leg in legs), default=0), cost)

    def _best(self, window: int, most: float, add: Callable[[float, _Leg], float]) -> tuple[float, list[_Leg]] | None:
        """The way through all steps with the lowest score, on which no leg's tensors exceed `most`."""
        count = len(self._program.steps)
        reached: dict[int, tuple[float, int, _Leg | None]] = {0: (0, 0, None)}
        for start, alone in enumerate(self._alone(window)):
            if start not in reached:
                continue
            for leg in self._chains[start] if start in self._in_chains_only else (alone, *self._chains[start]):
                if leg.peak <= most and leg.weight_bytes <= window:
                    score = add(reached[start][0], leg)
                    if leg.end not in reached or score < reached[leg.end][0]:
                        reached[leg.end] = score, start, leg
        if count not in reached:
            return None
        legs, (score, at, last) = [], reached[count]
        while last:
            legs.append(last)
            _, at, last = reached[at]
        return score, legs[::-1]

    def _steps_alone(self, window: int) -> list[_Leg]:
        overlaps = [overlap for overlap in self._overlaps if self._weights[overlap.step] <= window]
        peaks = live_bytes(len(self._weights), self._unchained_lifetimes, overlaps)
        steps = enumerate(self._program.steps)
        return [
            _Leg(at + 1, peaks[at], costs.of_splitting(step, -(-self._weights[at] // window))) for at, step in steps
        ]

    def _chains_from(self, start: int) -> Iterator[_Leg]:
        members: list[Lined] = []
        for end in range(start + 1, min(start + _LONGEST_CHAIN, len(self._lined)) + 1):
            member = self._lined[end - 1]
            weight_bytes = sum(self._weights[start:end])
            if not member or start < self._program.reset_steps or (members and member.step.labels):
                return
            members.append(member)
            if weight_bytes > _WINDOWS[-1] or not (schedule := Schedule.of(tuple(members), self._line_bytes)):
                return
            yield from self._paces(range(start, end), schedule, weight_bytes)
            if member.finish or self._is_waist(end, schedule):
                return

    def _is_waist(self, end: int, schedule: Schedule) -> bool:
        """Whether all that is left fits where a source lay. Two chains that meet here do as well as a longer one."""
        left = [buffer for buffer in schedule.timings if self._lifetimes[buffer].last >= end]
        used_up = (
            buffer
            for buffer in schedule.readers
            if buffer not in schedule.timings and self._lifetimes[buffer].last < end
        )
        return (
            len(left) == 1
            and self._writers[left[0]][-1] < end
            and any(left[0].size <= buffer.size for buffer in used_up)
        )

    def _paces(self, steps: range, schedule: Schedule, weight_bytes: int) -> Iterator[_Leg]:
        """From the slowest pace up, for as long as the chain saves anything."""
        written, lifetimes = schedule.timings.keys(), self._lifetimes
        own = {
            buffer
            for buffer in written
            if steps.start <= self._writers[buffer][0] <= self._writers[buffer][-1] < steps.stop
        }
        inner = [buffer for buffer in written if buffer in own and lifetimes[buffer].last < steps.stop]
        fetched = next((buffer for buffer in written if buffer in self._inputs), None)
        if not inner or (written - own) & schedule.readers.keys() or (fetched and fetched not in inner):
            return
        whole_bytes = self._apart[steps.start] + sum(b.size for b in written if lifetimes[b].first > steps.start)
        whole_bytes -= sum(buffer.size for buffer in inner)
        sources = [b for b in schedule.readers if b not in written and lifetimes[b].last < steps.stop]
        targets = [b for b in written if b in own and b not in inner and b in self._unchained_lifetimes]
        pairs = [(s, t) for s in sources for t in targets if not (s in self._inputs and t in self._outputs)]

        pace = min(timing.period for buffer, timing in schedule.timings.items() if buffer is not fetched)
        most_pace, cycle = len(schedule.times(1)) // _FEWEST_ROUNDS, 1
        if fetched:
            period = schedule.timings[fetched].period
            cycle = period * schedule.group(fetched)
            most_pace = min(most_pace, max(math.lcm(pace, cycle), period * schedule.lines[fetched] // _INPUT_SHARE))
        # Every fetch but the last must be of one size.
        while (pace := math.lcm(pace, cycle) if pace > cycle else pace) <= most_pace:
            bands = {buffer: schedule.band(buffer, pace) for buffer in inner}
            leads = {pair: lead for pair in pairs if (lead := schedule.lead(*pair, pace)) is not None}
            saving = max((Overlap(0, *pair, lead).saving for pair, lead in leads.items()), default=0)
            peak = whole_bytes - saving + CLOCK_BYTES + _band_bytes(schedule, bands)
            if peak >= max(self._apart[steps.start : steps.stop]) and not fetched:
                return
            cost = costs.of_chain(schedule, pace, bands)
            yield _Leg(steps.stop, peak, cost, weight_bytes, Banding(steps, schedule, pace, bands, leads, cost))
            pace *= 2


def _band_bytes(schedule: Schedule, bands: dict[Buffer, Band]) -> int:
    """Bands that keep no lines share their room."""
    changes = [0] * (len(schedule.members) + 1)
    for buffer, band in bands.items():
        last = max((index for index, _ in schedule.readers.get(buffer, ())), default=len(changes) - 2)
        changes[0 if band.lasts else schedule.first_writers[buffer]] += band.size
        changes[-1 if band.lasts else last + 1] -= band.size
    return max(accumulate(changes))
