"""Chooses a model's plan by the heap that it may take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from .. import native
from ..program.bands import costs
from ..program.plan import Layout
from .build import LEAST_RAM, Build, once_per_build
from .footprint import measure_ram

USUAL_ARCH = "armv7emsp"

_BAND_CODE_BYTES = 700  # the machine code that paces chains
_TIE_BYTES = 2048  # the heap cannot be predicted more closely
_MOST_TRIES = 4
_STEPS_IN_BETWEEN = 3


@dataclass(frozen=True)
class Tradeoff:
    build: Build
    weights: str  # "ram" or "file"
    heap_bytes: int

    @property
    def slowdown(self) -> float:
        """An estimate of its time on a Cortex-M4, where the fastest plan with its weights in RAM takes 1."""
        fastest = self.build.plans.fastest
        return costs.of_layout(self.build.layout, self.weights == "file") / costs.of_layout(fastest, False)


def least_heap(build: Build, archs: Sequence[str | None]) -> int:
    """With the weights in RAM or streamed, whichever is less, since few boards have ROMFS."""
    return min(_tradeoff(build, archs, weights).heap_bytes for weights in ("ram", "file"))


def least_ram(build: Build) -> Build:
    """The plan with the least heap when the weights are streamed. It is the same for every CPU."""
    return replace(build, layout=_least_layout(build), most_ram=LEAST_RAM)


def fit(build: Build, arch: str | None, most: int) -> Build | None:
    """The fastest plan whose heap is at most `most`, and within what the user has asked for. None if there is none."""
    if build.most_ram == LEAST_RAM:
        return build if least_heap(build, [arch]) <= most else None
    found = fastest_within(build, [arch], min(most, build.most_ram or most))
    return found.build if found else None


def fastest_within(build: Build, archs: Sequence[str | None], most: int) -> Tradeoff | None:
    plain = replace(build, layout=build.plans.fastest)
    in_ram, streamed = (_tradeoff(plain, archs, weights) for weights in ("ram", "file"))
    if in_ram.heap_bytes <= most:
        return in_ram
    found = [streamed] if streamed.heap_bytes <= most else []
    if not found:
        smallest = replace(build, layout=_least_layout(build))
        found = [
            each for weights in ("ram", "file") if (each := _tradeoff(smallest, archs, weights)).heap_bytes <= most
        ]
        if not found:
            return None
        found += _searched(streamed, archs, most)
    found += _searched(in_ram, archs, most)
    return min(found, key=lambda each: each.slowdown)


def tradeoffs(build: Build, arch: str | None) -> list[Tradeoff]:
    """From the fastest to the smallest, each with less heap than the one before."""
    plain, smallest = (replace(build, layout=layout) for layout in (build.plans.fastest, _least_layout(build)))
    found = [_tradeoff(each, [arch], weights) for each in (plain, smallest) for weights in ("ram", "file")]
    high, low = (min(each.heap_bytes for each in pair) for pair in (found[:2], found[2:]))
    for step in range(1, _STEPS_IN_BETWEEN if high - low > _STEPS_IN_BETWEEN * _TIE_BYTES else 0):
        found += filter(None, [fastest_within(build, [arch], low + (high - low) * step // _STEPS_IN_BETWEEN)])
    useful: list[Tradeoff] = []
    for each in sorted(found, key=lambda each: (each.slowdown, each.heap_bytes)):
        if not useful or each.heap_bytes < useful[-1].heap_bytes:
            useful.append(each)
    return useful


def advice(smallest: Build) -> str:
    """For a model that does not fit with the least RAM."""
    inputs, layout = smallest.graph.inputs, smallest.layout
    if inputs and not smallest.streams_input and 2 * inputs[0].byte_size > layout.memory.size:
        return "Try --stream-input, since the input takes much of it"
    if any(port.tensor.dtype.kind == "f" for port in layout.program.inputs):
        return "Make it all int8, with --calibrate or --integer-io, or use a smaller input"
    return "Use a smaller input or fewer channels"


def _tradeoff(build: Build, archs: Sequence[str | None], weights: str) -> Tradeoff:
    return Tradeoff(build, weights, max(measure_ram(build, arch)[weights].total for arch in archs))


def _searched(plain: Tradeoff, archs: Sequence[str | None], most: int) -> Iterator[Tradeoff]:
    """The search knows nothing of code, scratch and gaps, so what a plan takes in fact corrects the next try."""
    search, layout, is_streamed = plain.build.plans.search, plain.build.layout, plain.weights == "file"
    others = plain.heap_bytes - layout.memory.size - layout.constants.window_bytes * is_streamed
    room = most - others - _BAND_CODE_BYTES
    for _ in range(_MOST_TRIES):
        if room <= 0 or not (choice := search.fastest(room, is_streamed)):
            return
        tried = _tradeoff(replace(plain.build, layout=search.lay_out(choice)), archs, plain.weights)
        if tried.heap_bytes <= most:
            yield tried
            return
        room = choice.size(is_streamed) - (tried.heap_bytes - most)


@once_per_build
def _least_layout(build: Build) -> Layout:
    """Of plans that tie, the one with the least tensors, since those need one block wherever the weights live."""
    plans = build.plans
    layouts = [plans.fastest, *plans.smallest]
    sizes = [max(native.ram_bytes(layout, arch) for arch in native.ARCHS) for layout in layouts]
    heaps = [size + _other_bytes(layout) for size, layout in zip(sizes, layouts, strict=True)]
    tied = [at for at, heap in enumerate(heaps) if heap <= min(min(heaps) + _TIE_BYTES, heaps[0])]
    return layouts[min(tied, key=lambda at: (sizes[at], heaps[at]))]


def _other_bytes(layout: Layout) -> int:
    chains, windows = layout.program.chains, layout.constants.windows
    tables = sum(costs.table_bytes(len(chain.steps) // 2) for chain in chains) + costs.BYTES_PER_WINDOW * len(windows)
    return layout.constants.window_bytes + tables + _BAND_CODE_BYTES * bool(chains)
