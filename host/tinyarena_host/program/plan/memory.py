"""Give every buffer a fixed offset in one block of RAM.

Buffers are placed one by one, each as low as the ones before it allow. Some order leads to the best plan, so the
search is over orders: it starts from a few obvious ones, and keeps moving a buffer that sticks out, or one in its way,
to another turn. It ends at the lower bound, or after an effort that does not grow with the model.
"""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from ..steps import Buffer, Program, align
from .lifetimes import Lifetime, Overlap, live_bytes

_MOST_TRIES = 600
_EFFORT = 150_000  # buffers and pairs looked at, over all tries

# For each buffer: its rivals, and the open range of `its offset - the rival's` that is forbidden.
_Rivals = dict[Buffer, list[tuple[Buffer, int, int]]]


@dataclass
class MemoryPlan:
    size: int
    offsets: dict[Buffer, int]
    lifetimes: dict[Buffer, Lifetime]
    gaps: list[list[tuple[int, int]]]  # what is free during each step; the last gap ends at `size`, and may be empty


def plan_memory(program: Program, lifetimes: dict[Buffer, Lifetime], overlaps: list[Overlap]) -> MemoryPlan:
    # State goes at the bottom, where it is in nobody's way.
    offsets: dict[Buffer, int] = {}
    floor = 0
    for buffer in lifetimes:
        if buffer.is_state:
            offsets[buffer] = align(floor, buffer.alignment)
            floor = offsets[buffer] + buffer.size
    passing = {buffer: life for buffer, life in lifetimes.items() if not buffer.is_state}
    bound = floor + max(live_bytes(len(program.steps), passing, overlaps), default=0)
    offsets |= _search(passing, _find_rivals(program, passing, overlaps), floor, bound)
    size = max((offset + buffer.size for buffer, offset in offsets.items()), default=0)
    return MemoryPlan(size, offsets, lifetimes, list(_find_gaps(len(program.steps), lifetimes, offsets, size)))


def _find_rivals(program: Program, lifetimes: dict[Buffer, Lifetime], overlaps: list[Overlap]) -> _Rivals:
    pairs: list[tuple[Buffer, Buffer]] = []
    alive: list[Buffer] = []
    for buffer in sorted(lifetimes, key=lambda buffer: lifetimes[buffer].first):
        alive = [other for other in alive if lifetimes[other].last >= lifetimes[buffer].first]
        pairs += [(buffer, other) for other in alive]
        alive.append(buffer)
    inputs, outputs = ({port.view.storage for port in ports} for ports in (program.inputs, program.outputs))
    pairs += product(filter(outputs.__contains__, lifetimes), filter(inputs.__contains__, lifetimes))

    leads = {(overlap.target, overlap.source): overlap.lead for overlap in overlaps}
    rivals: _Rivals = {buffer: [] for buffer in lifetimes}
    for later, earlier in pairs:
        low, high = -min(leads.get((later, earlier), later.size), later.size), earlier.size
        rivals[later].append((earlier, low, high))
        rivals[earlier].append((later, -high, -low))
    return rivals


def _place(order: list[Buffer], rivals: _Rivals, floor: int) -> dict[Buffer, int]:
    offsets: dict[Buffer, int] = {}
    for buffer in order:
        offset = align(floor, buffer.alignment)
        forbidden = [
            (offsets[rival] + low, offsets[rival] + high) for rival, low, high in rivals[buffer] if rival in offsets
        ]
        for low, high in sorted(forbidden):
            if low < offset < high:
                offset = align(high, buffer.alignment)
        offsets[buffer] = offset
    return offsets


def _excess(offsets: dict[Buffer, int], bound: int) -> tuple[int, int]:
    """How far the highest buffer, and all of them together, stick out over the bound."""
    over = [max(offset + buffer.size - bound, 0) for buffer, offset in offsets.items()]
    return max(over, default=0), sum(over)


def _search(lifetimes: dict[Buffer, Lifetime], rivals: _Rivals, floor: int, bound: int) -> dict[Buffer, int]:
    latest_first = sorted(lifetimes, key=lambda buffer: -lifetimes[buffer].first)
    orders = (
        sorted(latest_first, key=lambda buffer: -buffer.size),
        latest_first,
        sorted(latest_first, key=lambda buffer: lifetimes[buffer].first - lifetimes[buffer].last),
    )
    best = min((_place(order, rivals, floor) for order in orders), key=lambda offsets: _excess(offsets, bound))
    best_excess = _excess(best, bound)
    chance = random.Random(0)  # only random() is used, which is the same in every Python
    for _ in range(min(_MOST_TRIES, _EFFORT // (1 + sum(1 + len(others) for others in rivals.values())))):
        if not best_excess[0]:
            break
        attempt = _place(_shaken(best, rivals, bound, chance), rivals, floor)
        excess = _excess(attempt, bound)
        if excess <= best_excess:
            best, best_excess = attempt, excess
    return best


def _shaken(offsets: dict[Buffer, int], rivals: _Rivals, bound: int, chance: random.Random) -> list[Buffer]:
    def pick(count: int) -> int:
        return int(chance.random() * count)

    order = list(offsets)
    too_high = [buffer for buffer in order if offsets[buffer] + buffer.size > bound]
    buffer = too_high[pick(len(too_high))]
    while True:
        if pick(3):
            order.remove(buffer)
            order.insert((0, len(order), pick(len(order) + 1))[pick(3)], buffer)
        if not rivals[buffer] or not pick(4):
            return order
        buffer = rivals[buffer][pick(len(rivals[buffer]))][0]


def _find_gaps(
    step_count: int, lifetimes: dict[Buffer, Lifetime], offsets: dict[Buffer, int], size: int
) -> Iterator[list[tuple[int, int]]]:
    unborn = sorted(lifetimes, key=lambda buffer: -lifetimes[buffer].first)
    alive: list[Buffer] = []
    for index in range(step_count):
        while unborn and lifetimes[unborn[-1]].first <= index:
            alive.append(unborn.pop())
        alive = sorted((buffer for buffer in alive if lifetimes[buffer].last >= index), key=offsets.__getitem__)
        gaps, top = [], 0
        for buffer in alive:
            if offsets[buffer] > top:
                gaps.append((top, offsets[buffer]))
            top = max(top, offsets[buffer] + buffer.size)
        yield [*gaps, (top, size)]
