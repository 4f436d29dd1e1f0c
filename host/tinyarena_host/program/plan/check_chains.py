"""Proves a chain by following all its rounds. It shares no code with the search for chains, nor with their pacing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tinyarena.kernels.bands import fetch_input
from tinyarena.kernels.gathering import Gather
from tinyarena.kernels.movement import Move
from tinyarena.kernels.walk import Walk

from ..steps import Buffer, Step
from ..walk import axes_of
from .layout import Layout, UnsafePlan

_HEADER_BYTES = 4


@dataclass
class _Held:
    """Which of its tensor's bytes a band holds."""

    dropped: int
    first: int  # that is valid
    end: int


@dataclass
class ChainProof:
    lasting: set[Buffer] = field(default_factory=set)  # the buffers whose contents a later round needs
    whole: set[Buffer] = field(default_factory=set)
    # In order: each whole buffer that is touched, the span of RAM, and whether it is written.
    touches: list[tuple[Buffer, int, int, bool]] = field(default_factory=list)

    def keeps_ahead(self, target: Buffer, source: Buffer) -> bool:
        """Whether each write of the target ends below all that is still to be read of the source."""
        written_end = None
        for buffer, start, end, is_written in self.touches:
            if buffer is target and is_written:
                written_end = max(written_end or 0, end)
            elif buffer is source and (is_written or (written_end is not None and start < written_end)):
                return False
        return True


def prove_chain(layout: Layout, steps: range) -> ChainProof:
    start, *body, end = (layout.program.steps[index] for index in steps)
    if len({layout.constants.steps[index].first_window for index in steps} - {-1}) > 1 or any(
        layout.constants.steps[index].window_channels < layout.program.steps[index].channels for index in steps
    ):
        raise UnsafePlan(f"the chain from step {steps.start} does not share one window")
    run = _Run(layout, body[1::2])
    pace = end.number("pace")
    for time in range(start.number("word"), end.number("end"), pace):
        run.begin_round()
        for pacer, step in zip(body[::2], body[1::2], strict=True):
            run.turn(pacer, step, time, time + pace)
    for step, rows in run.rows_done.items():
        if rows != step.rows:
            raise UnsafePlan(f"a chain computes {rows} of the {step.rows} rows of '{step.name}'")
    run.proof.lasting.update(_buffers(start))
    return run.proof


def _buffers(step: Step) -> Iterator[Buffer]:
    return (view.storage for _, view in step.views() if isinstance(view.storage, Buffer))


class _Run:
    def __init__(self, layout: Layout, steps: list[Step]) -> None:
        self.proof = ChainProof()
        self.rows_done = dict.fromkeys(steps, 0)
        self._layout = layout
        self._held: dict[object, _Held] = {}
        self._first_written: dict[object, int] = {}  # in this round, of each band
        self._writers: dict[object, list[Step]] = defaultdict(list)
        for step in steps:
            self._writers[step.view("target").storage].append(step)

    def begin_round(self) -> None:
        self._first_written.clear()

    def turn(self, pacer: Step, step: Step, *times: int) -> None:
        lag, period, lines, line_rows = map(pacer.number, ("lag", "period", "lines", "line_rows"))
        first, end = (min(max(time - lag, 0) // period, lines) for time in times)
        if first == end:
            return
        if pacer.number("line_bytes"):
            self._slide(pacer, first, end)
        first_row, row_end = (
            min(max(line * line_rows - pacer.number("skipped_rows"), 0), step.rows) for line in (first, end)
        )
        if first_row == row_end:
            return
        if first_row != self.rows_done[step]:
            raise UnsafePlan(f"a chain skips or repeats rows of '{step.name}'")
        for name, view in sorted(step.views(), key=lambda named: not named[1].is_written):
            if isinstance(view.storage, Buffer):
                self._touch(step, name, view.storage, *_reach(step, name, first_row, row_end))
        self.rows_done[step] = row_end

    def _slide(self, pacer: Step, first: int, end: int) -> None:
        band, line, kept = pacer.view("band").storage, pacer.number("line_bytes"), pacer.number("kept_bytes")
        assert isinstance(band, Buffer)
        dropped, before = (first * line - kept) // 4 * 4, self._held.get(band)
        valid = max(dropped, before.first) if before and kept else first * line
        if end * line - dropped > band.size - _HEADER_BYTES:
            raise UnsafePlan(f"the band of '{band.name}' is too small")
        if kept:
            self.proof.lasting.add(band)
        self._held[band] = _Held(dropped, valid, end * line)
        self._first_written[band] = first * line

    def _touch(self, step: Step, name: str, buffer: Buffer, start: int, end: int) -> None:
        view = step.view(name)
        if start >= end:  # a filter that lies all in the padding
            return
        for writer in () if view.is_written else self._writers[buffer]:
            rows = self.rows_done[writer]
            if rows < writer.rows and _reach(writer, "target", rows, writer.rows)[0] < end:
                raise UnsafePlan(f"'{step.name}' reads lines of '{buffer.name}' before they are written")
        offset = self._layout.ram_offset(view)
        if not view.is_banded:
            self.proof.lasting.add(buffer)
            self.proof.whole.add(buffer)
            self.proof.touches.append((buffer, offset + start, offset + end, view.is_written))
            return
        held = self._held.get(buffer)
        if not held or start < held.first or end > held.end:
            raise UnsafePlan(f"'{step.name}' reaches outside the band of '{buffer.name}'")
        if start < self._first_written.get(buffer, end):
            self.proof.lasting.add(buffer)
        if step.kernel is fetch_input:
            program = self._layout.program
            place = offset + _HEADER_BYTES + start - held.dropped
            size = min(program.input_band, step.rows - start)
            if place != self._layout.ram_offset(program.inputs[0].view) or end - start != size:
                raise UnsafePlan("the input's lines are not fetched to where they are read")


def _reach(step: Step, name: str, first_row: int, row_end: int) -> tuple[int, int]:
    """The span of a view's bytes that a range of rows may touch."""
    view, record = step.view(name), step.kernel.__annotations__["step"]
    if step.geometry and name in ("source", "target"):
        start, end = _window_reach(step, name, first_row, row_end)
    elif issubclass(record, Walk):
        start, end = _walk_reach(step, name, first_row, row_end, is_copy=issubclass(record, Move))
    elif issubclass(record, Gather):
        start, end = (first_row * step.channels, row_end * step.channels) if name == "source" else (0, step.channels)
    elif name in (*step.in_place, "target") or step.copied_bytes:
        start, end = first_row, row_end
    else:
        assert isinstance(view.storage, Buffer)
        return 0, view.storage.size - view.offset
    offset = step.number(f"{name}_offset") if f"{name}_offset" in step.arguments else 0
    return (offset + start) * view.dtype.itemsize, (offset + end) * view.dtype.itemsize


def _window_reach(step: Step, name: str, first_row: int, row_end: int) -> tuple[int, int]:
    shape = step.geometry
    assert shape and shape.batches == 1
    if name == "target":
        return first_row * shape.out_channels, row_end * shape.out_channels
    (top, left), (bottom, right) = divmod(first_row, shape.out_width), divmod(row_end - 1, shape.out_width)
    top = max(top * shape.stride_y - shape.pad_top, 0)
    bottom = min(
        bottom * shape.stride_y - shape.pad_top + (shape.filter_height - 1) * shape.dilation_y + 1, shape.in_height
    )
    if shape.in_height > 1 or shape.out_height > 1:
        return top * shape.in_width * shape.in_channels, bottom * shape.in_width * shape.in_channels
    left = max(left * shape.stride_x - shape.pad_left, 0)
    right = min(
        right * shape.stride_x - shape.pad_left + (shape.filter_width - 1) * shape.dilation_x + 1, shape.in_width
    )
    return left * shape.in_channels, right * shape.in_channels


def _walk_reach(step: Step, name: str, first_row: int, row_end: int, is_copy: bool) -> tuple[int, int]:
    side = {"source": 1, "left": 1, "right": 2, "target": 2 if is_copy else 0}.get(name)
    if not side:
        return first_row * step.channels, row_end * step.channels
    axes = axes_of(step)
    outer_rows = step.rows // axes[0].size if len(axes) > 1 else 0
    spans = [(0, axis.size - 1) for axis in axes]
    if outer_rows:
        spans[0] = first_row // outer_rows, (row_end - 1) // outer_rows
    ends = [sorted(index * axis[side] for index in span) for axis, span in zip(axes, spans, strict=True)]
    return sum(low for low, _ in ends), sum(high for _, high in ends) + 1
