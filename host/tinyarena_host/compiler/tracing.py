"""What each step should write, for the self-test that an arena carries and for `verify`.

Dead RAM differs between CPUs, since each keeps its own scratch there, and a step may write just a part of a buffer.
So two simulators run side by side with different filling in dead RAM, and only the bytes on which they agree count.
"""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cache

import numpy as np

from tinyarena import selftest as device

from ..graph import Array, DType
from ..program.bands.loops import PACING
from ..program.steps import Buffer, Port, View
from .build import Build, once_per_build
from .simulator import set_inputs, simulate
from .stepping import finished_steps, ram_of

_FILLINGS = (0x5A, 0xA5)
_MOST_LOOP_STEPS = 2000
# Elements in an input's pattern, by their size. Primes, so that no row or channel repeats its neighbour.
_PERIODS = {1: 251, 2: 127, 4: 61, 8: 31}
# Ever tamer inputs, for models in which wild ones give a bad index, a NaN or an endless loop.
_TAMENESS = range(4)


@dataclass(frozen=True)
class ByteRuns:
    """`count` runs of RAM, `stride` bytes apart."""

    offset: int
    run: int
    stride: int
    count: int

    def checksum(self, ram: bytearray) -> int:
        return device.region_sum(ram, *astuple(self))

    def read(self, ram: bytearray) -> bytes:
        starts = (self.offset + index * self.stride for index in range(self.count))
        return b"".join(ram[start : start + self.run] for start in starts)


@dataclass(frozen=True)
class Turn:
    """One execution of a step."""

    step: int
    regions: list[tuple[ByteRuns, DType]]  # in a chain, only for a step's first band, and for its results at its end
    is_first: bool  # whether these regions have not been written before in this inference


class Tracer:
    """Runs a model step by step. `ram` holds the right answer at each turn."""

    def __init__(self, build: Build) -> None:
        self._layout = build.layout
        self._models = [simulate(build) for _ in _FILLINGS]
        self.ram = ram_of(self._models[0])
        self.is_complete = False  # whether the last inference could be followed to its end
        self._chains = {index: chain for chain in self._layout.program.chains for index in chain.steps}
        self._dead_spans = cache(self._find_dead_spans)
        self.rounds = 2 if build.has_state else 1  # the second meets state that is not blank

    def reset(self) -> None:
        for model in self._models:
            model.reset()

    def inference(self, inputs: Sequence[bytes]) -> Iterator[Turn]:
        """Stops short at a fault, at a NaN (whose bits differ between CPUs), and in a loop that goes on too long."""
        program = self._layout.program
        self.is_complete = False
        self._fill([self._span(replace(program.inputs[0].view, offset=0))] if program.input_band else [])
        steps = zip(*[finished_steps(model, *set_inputs(model, inputs)) for model in self._models], strict=True)
        step, seen, turns_left = program.reset_steps, set[int](), len(program.steps) + _MOST_LOOP_STEPS
        while turns_left:
            self._fill(self._dead_spans(step))
            chain = self._chains.get(step)
            if is_traced := not chain or (step not in seen and step != chain.steps[-1]):
                before = np.frombuffer(bytes(self.ram), np.uint8)
                turns_left -= 1
            try:
                (step, following), _ = next(steps)
            except StopIteration:
                self.is_complete = True
                return
            except (IndexError, ZeroDivisionError):
                return
            if chain and following not in chain.steps:
                written = [view for view in self._written(chain.steps) if not view.is_banded]
            else:
                written = self._written([step] if is_traced else [])
            if any(self._made_nan(view, before) for view in written):
                return
            regions = [(region, view.dtype) for view in written if (region := self._agreed(self._span(view)))]
            yield Turn(step, regions, step not in seen)
            if not (chain and step == chain.steps[-1] and following in chain.steps):
                seen.add(step)
            step = following

    def output_regions(self) -> list[ByteRuns]:
        views = ((port.view, port.tensor.size) for port in self._layout.program.outputs)
        spans = ((self._layout.ram_offset(view), size * view.dtype.itemsize) for view, size in views)
        return [region for start, size in spans if (region := self._agreed(slice(start, start + size)))]

    def tame_inputs(self, is_periodic: bool) -> list[list[bytes]]:
        """For each round, a pattern for each input: the wildest that the model can follow, or follows furthest."""
        best: tuple[int, list[list[bytes]]] = (-1, [])
        for tameness in _TAMENESS:
            rounds = [
                _patterns(self._layout.program.inputs, seed, tameness, is_periodic) for seed in range(self.rounds)
            ]
            reached = len({turn.step for turns in self.run_rounds(rounds) for turn in turns})
            if self.is_complete:
                return rounds
            best = max(best, (reached, rounds), key=lambda candidate: candidate[0])
        return best[1]

    def run_rounds(self, rounds: Sequence[Sequence[bytes]]) -> Iterator[Iterator[Turn]]:
        """From the initial state, one inference for each round of patterns, as long as they complete."""
        self.reset()
        for patterns in rounds:
            ports = zip(self._layout.program.inputs, patterns, strict=True)
            yield self.inference([_repeated(pattern, port.tensor.byte_size) for port, pattern in ports])
            if not self.is_complete:
                return

    def _written(self, steps: Iterable[int]) -> list[View]:
        working = (step for index in steps if (step := self._layout.program.steps[index]).operator != PACING)
        views = (view for step in working for _, view in step.views())
        return [view for view in dict.fromkeys(views) if view.is_written and isinstance(view.storage, Buffer)]

    def _find_dead_spans(self, step: int) -> list[slice]:
        """Before a step: all but the buffers that earlier steps have left for it and for later ones."""
        memory, spans, end = self._layout.memory, [], 0
        alive = (buffer for buffer, life in memory.lifetimes.items() if life.first < step <= life.last)
        for offset, size in sorted((memory.offsets[buffer], buffer.size) for buffer in alive):
            spans.append(slice(end, offset))
            end = max(end, offset + size)
        return [*spans, slice(end, None)]

    def _fill(self, spans: list[slice]) -> None:
        for model, filling in zip(self._models, _FILLINGS, strict=True):
            ram = np.frombuffer(ram_of(model), np.uint8)
            for span in spans:
                ram[span] = filling

    def _span(self, view: View) -> slice:
        assert isinstance(view.storage, Buffer)
        start, size = self._layout.ram_offset(view), view.storage.size - view.offset
        return slice(start, start + size - size % view.dtype.itemsize)

    def _made_nan(self, view: View, before: Array) -> bool:
        if view.dtype.kind != "f":
            return False
        now = np.frombuffer(self.ram, np.uint8)[self._span(view)]
        return bool((np.isnan(now.view("<f4")) & (now.view("<u4") != before[self._span(view)].view("<u4"))).any())

    def _agreed(self, span: slice) -> ByteRuns | None:
        """Of the bytes on which the simulators agree: the regular pattern at their start, or their longest run."""
        first, second = (np.frombuffer(ram_of(model), np.uint8)[span] for model in self._models)
        edges = np.flatnonzero(np.diff(first == second, prepend=False, append=False))
        starts, runs = edges[::2] + span.start, edges[1::2] - edges[::2]
        if not len(runs):
            return None
        stride = int(starts[1] - starts[0]) if len(runs) > 1 else 0
        fits = (runs >= runs[0]) & (starts == starts[0] + stride * np.arange(len(runs)))
        pattern = ByteRuns(int(starts[0]), int(runs[0]), stride, int(np.cumprod(fits).sum()))
        longest = ByteRuns(int(starts[runs.argmax()]), int(runs.max()), 0, 1)
        return max(longest, pattern, key=lambda region: region.run * region.count)


@once_per_build
def self_test(build: Build) -> bytes:
    """The attachment that `tinyarena.selftest` describes. In a loop, only a step's first turn is checked."""
    tracer = Tracer(build)
    patterns = tracer.tame_inputs(is_periodic=True)
    rounds = [
        _encode_round(tracer, inputs, turns)
        for turns, inputs in zip(tracer.run_rounds(patterns), patterns, strict=False)
    ]
    return bytes([len(rounds)]) + b"".join(rounds) + "\n".join(sorted(build.nested)).encode()


def _encode_round(tracer: Tracer, patterns: list[bytes], turns: Iterator[Turn]) -> bytes:
    checks: dict[tuple[int, ByteRuns], int] = {}
    count, has_loop = 0, False
    for count, turn in enumerate(turns, 1):
        has_loop |= not turn.is_first
        if turn.is_first:
            checks |= {(count - 1, region): region.checksum(tracer.ram) for region, _ in turn.regions}
    if tracer.is_complete and has_loop:
        checks |= {(count - 1, region): region.checksum(tracer.ram) for region in tracer.output_regions()}
    parts = [struct.pack(device.ROUND, count, len(checks)), *(bytes([len(pattern)]) + pattern for pattern in patterns)]
    parts += [struct.pack(device.CHECK, turn, *astuple(region), total) for (turn, region), total in checks.items()]
    return b"".join(parts)


def _repeated(pattern: bytes, size: int) -> bytes:
    return (pattern * (size // max(len(pattern), 1) + 1))[:size]


def _patterns(ports: Sequence[Port], seed: int, tameness: int, is_periodic: bool) -> list[bytes]:
    patterns = []
    for index, port in enumerate(ports):
        dtype, size = port.tensor.dtype, port.tensor.size
        count = min(size, _PERIODS[dtype.itemsize]) if is_periodic else size
        # A hash, because numpy's random streams may change between releases.
        noise = np.frombuffer(hashlib.shake_128(bytes([seed, index % 256])).digest(2 * count), "<u2")
        patterns.append(_values(noise, dtype, tameness).astype(dtype).tobytes())
    return patterns


def _values(noise: Array, dtype: DType, tameness: int) -> Array:
    if tameness == _TAMENESS[-1]:
        return np.zeros_like(noise)
    if dtype.kind == "f":
        return noise / 32768 - 1 if tameness == 0 else noise / 65536 + 0.125
    if dtype.kind != "b" and dtype.itemsize <= 2 and tameness < 2:
        return noise
    return (noise & 3 if dtype.kind != "b" else noise & 1, noise & 1, np.ones_like(noise))[tameness]
