"""Planning: an offset in RAM for every tensor, and a place in the file and a window for every constant."""

from __future__ import annotations

from ..steps import Program
from .aliases import remove_copies
from .check import check_layout
from .constants import constant_bytes, least_window, plan_constants
from .layout import Layout
from .lifetimes import Overlap, find_lifetimes, find_overlaps, live_bytes
from .memory import plan_memory
from .order import order_operators

__all__ = ["USUAL_WINDOW", "Layout", "lay_out", "order_operators", "plan"]

USUAL_WINDOW = 8 * 1024
_LARGEST_WINDOW_FOR_OVERLAP = 32 * 1024
# Tensors take RAM wherever the weights live, and the window only when they are streamed.
_WINDOW_WEIGHT = 0.25


def plan(program: Program, share: bool = True) -> Layout:
    """With `share` off, no buffer is an alias of another or overlaps it: the plan to compare with in tests."""
    candidates = [program]
    if share:
        candidates = [remove_copies(program, of_parts=True), remove_copies(program, of_parts=False)]
        if len(candidates[0].steps) == len(candidates[1].steps):
            del candidates[1]
    layout = min(
        (_with_best_window(candidate, share) for candidate in candidates), key=lambda layout: layout.memory.size
    )
    check_layout(layout)
    return layout


def lay_out(program: Program, window: int) -> Layout:
    """With a given window, for a program whose copies have been removed."""
    lifetimes = find_lifetimes(program)
    overlaps = [
        each for each in find_overlaps(program, lifetimes) if constant_bytes(program.steps[each.step]) <= window
    ]
    layout = Layout(program, plan_memory(program, lifetimes, overlaps), plan_constants(program, window))
    check_layout(layout)
    return layout


def _with_best_window(program: Program, overlap: bool) -> Layout:
    """A step either overlaps its input or splits its weights over windows, so the window's size decides which."""
    lifetimes = find_lifetimes(program)
    overlaps = find_overlaps(program, lifetimes) if overlap else []
    sizes = [constant_bytes(step) for step in program.steps]

    def allowed(window: int) -> list[Overlap]:
        return [overlap for overlap in overlaps if sizes[overlap.step] <= window]

    def cost(window: int) -> float:
        return max(live_bytes(len(sizes), lifetimes, allowed(window)), default=0) + _WINDOW_WEIGHT * window

    smallest = max([USUAL_WINDOW, *map(least_window, program.steps)])
    larger = {size for size in sizes if smallest < size <= _LARGEST_WINDOW_FOR_OVERLAP}
    window = min([smallest, *sorted(larger)], key=cost)
    return Layout(program, plan_memory(program, lifetimes, allowed(window)), plan_constants(program, window))
