"""Sees a step as lines of its target, each of which reads a few lines of its sources.

A line is a row of pixels, or one moment of a sequence. Convolutions and pools say how long their tensors' lines are,
and the steps between them pass that on.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tinyarena.kernels.bands import fetch_input
from tinyarena.kernels.binary import Binary
from tinyarena.kernels.memory import copy_bytes
from tinyarena.kernels.movement import move

from ...graph.limits import MOST_DIMENSIONS
from ..steps import ALIGNMENT, Buffer, Step
from ..walk import Axis, axes_of, walk_fields
from .pools import divide_pool


@dataclass(frozen=True)
class Reading:
    """Line `i` of a step reads `span` lines of a source, from line `i * stride + start` on."""

    stride: int = 1
    start: int = 0
    span: int = 1


@dataclass(frozen=True)
class Lined:
    step: Step  # with rows that divide into lines
    target: Buffer
    first_line: int
    lines: int
    readings: tuple[tuple[Buffer, Reading | None], ...]  # None if any line may read any part
    finish: Step | None = None  # of a global pool: it follows the chain, and reads the target


@dataclass(frozen=True)
class _Track:
    """The way of a step through one of its buffers, in bytes."""

    buffer: Buffer
    start: int
    strides: tuple[int, ...]  # for each axis
    itemsize: int


def find_lines(steps: Sequence[Step]) -> tuple[dict[Buffer, int], list[Lined | None]]:
    """The bytes in each buffer's lines, and each step in lines if it can run so."""
    line_bytes: dict[Buffer, int] = {}
    for step in filter(_is_window, steps):
        for buffer, size in _window_lines(step):
            line_bytes.setdefault(buffer, size)
    walks = {step: walk for step in steps if (walk := _walk(step))}
    for sizes, tracks in (*walks.values(), *reversed(walks.values())):
        _pass_on_lines(sizes, tracks, line_bytes)
    return line_bytes, [
        _lined_walk(step, *walks[step], line_bytes)
        if step in walks
        else _lined_window(step, line_bytes) or _lined_pool(step, line_bytes)
        for step in steps
    ]


def _buffer(step: Step, name: str) -> Buffer | None:
    """Only a whole buffer can slide."""
    view = step.view(name)
    is_plain = isinstance(view.storage, Buffer) and view.storage.alignment == ALIGNMENT and not view.offset
    return view.storage if is_plain and isinstance(view.storage, Buffer) else None


def _target(step: Step) -> Buffer | None:
    written = [name for name, view in step.views() if view.is_written]
    target = _buffer(step, "target") if written == ["target"] and step.jump is None else None
    uses = sum(view.storage is target for _, view in step.views())
    return target if target and uses == 1 and not (target.is_state or target.is_rewritten) else None


def _readings(step: Step, by_name: Mapping[str, Reading | None]) -> tuple[tuple[Buffer, Reading | None], ...]:
    views = ((name, view.storage) for name, view in step.views() if not view.is_written)
    return tuple((storage, by_name.get(name)) for name, storage in views if isinstance(storage, Buffer))


def _is_window(step: Step) -> bool:
    """Only a filter that goes through its input in order has a sweep."""
    return step.geometry is not None and step.geometry.batches == 1 and "source" in step.sweeps and step.rows > 1


def _is_sequence(step: Step) -> bool:
    return step.geometry is not None and step.geometry.in_height == step.geometry.out_height == 1


def _window_lines(step: Step) -> list[tuple[Buffer, int]]:
    assert step.geometry
    shape = step.geometry
    widths = (1, 1) if _is_sequence(step) else (shape.in_width, shape.out_width)
    ends = zip(("source", "target"), widths, (shape.in_channels, shape.out_channels), strict=True)
    sizes = ((_buffer(step, name), width * depth * step.view(name).dtype.itemsize) for name, width, depth in ends)
    return [(buffer, size) for buffer, size in sizes if buffer]


def _lined_window(step: Step, line_bytes: Mapping[Buffer, int]) -> Lined | None:
    if not (step.geometry and _is_window(step) and (target := _target(step))):
        return None
    agreed = {buffer for buffer, size in _window_lines(step) if line_bytes[buffer] == size}
    if target not in agreed:
        return None
    shape = step.geometry
    if _is_sequence(step):
        lines, taps, dilation, stride, padding = (
            shape.out_width, shape.filter_width, shape.dilation_x, shape.stride_x, shape.pad_left
        )  # fmt: skip
    else:
        lines, taps, dilation, stride, padding = (
            shape.out_height, shape.filter_height, shape.dilation_y, shape.stride_y, shape.pad_top
        )  # fmt: skip
    reading = Reading(stride, -padding, (taps - 1) * dilation + 1) if _buffer(step, "source") in agreed else None
    return Lined(step, target, 0, lines, _readings(step, {"source": reading}))


def _lined_pool(step: Step, line_bytes: Mapping[Buffer, int]) -> Lined | None:
    """The target counts as having a line for each that has been gathered."""
    if not (halves := divide_pool(step)) or (source := _buffer(step, "source")) not in line_bytes:
        return None
    gather, totals = halves.gather, _buffer(halves.gather, "target")
    assert source and totals
    pixels, rest = divmod(line_bytes[source], gather.channels * gather.view("source").dtype.itemsize)
    if rest or gather.rows % pixels:
        return None
    return Lined(gather, totals, 0, gather.rows // pixels, ((source, Reading()),), halves.finish)


def _is_strided(step: Step) -> bool:
    return step.kernel is move or issubclass(step.kernel.__annotations__["step"], Binary)


def _walk(step: Step) -> tuple[list[int], dict[str, _Track]] | None:
    """The sizes of an elementwise step's or a copy's axes, and its way through each buffer that it walks."""
    if not _is_strided(step):
        is_flat = step.kernel in (copy_bytes, fetch_input) or (step.in_place and step.channels == 1)
        names = ("source", "target") if step.kernel is copy_bytes else (*step.in_place, "target")
        sizes, strides = [step.rows], {name: [1] for name in names if is_flat and name in step.arguments}
    else:
        sizes, first, second = map(list, zip(*axes_of(step), strict=True))
        if step.kernel is move:
            strides = {"source": first, "target": second}
        else:
            dense = [1] * len(sizes)
            for axis in reversed(range(len(sizes) - 1)):
                dense[axis] = dense[axis + 1] * sizes[axis + 1]
            strides = {name: dense for name, _ in step.views()} | {"left": first, "right": second}
    tracks = {}
    for name, steps in strides.items():
        if buffer := _buffer(step, name):
            itemsize = step.view(name).dtype.itemsize
            start = step.number(f"{name}_offset") if step.kernel in (move, copy_bytes) else 0
            tracks[name] = _Track(buffer, start * itemsize, tuple(each * itemsize for each in steps), itemsize)
    return (sizes, tracks) if "target" in tracks and _target(step) else None


def _outer_axis(sizes: Sequence[int], target: _Track) -> int:
    return max(range(len(sizes)), key=lambda axis: (sizes[axis] > 1, target.strides[axis]))


def _pass_on_lines(sizes: list[int], tracks: Mapping[str, _Track], line_bytes: dict[Buffer, int]) -> None:
    outer = _outer_axis(sizes, tracks["target"])
    moving = [track for track in tracks.values() if track.strides[outer] == max(track.strides) > 0]
    for known in moving:
        count, rest = divmod(line_bytes.get(known.buffer, 0), known.strides[outer])
        if count and not rest and count < sizes[outer]:
            for track in moving:
                line_bytes.setdefault(track.buffer, count * track.strides[outer])


def _lined_walk(
    step: Step, sizes: list[int], tracks: Mapping[str, _Track], line_bytes: Mapping[Buffer, int]
) -> Lined | None:
    target = tracks["target"]
    if target.buffer not in line_bytes:
        return None
    line, outer = line_bytes[target.buffer], _outer_axis(sizes, target)
    if _lies_in_a_line(target, sizes, line):  # such as a margin of one line
        share = sizes[outer]
    elif target.strides[outer] <= 0 or line % target.strides[outer] or sizes[outer] % (line // target.strides[outer]):
        return None
    else:
        share = line // target.strides[outer]
    lines, inner = sizes[outer] // share, [*sizes[:outer], share, *sizes[outer + 1 :]]
    if not _lies_in_a_line(target, inner, line):
        return None
    readings = {}
    for name, track in tracks.items():
        if (size := line_bytes.get(track.buffer)) and _lies_in_a_line(track, inner, size):
            stride, rest = divmod(share * track.strides[outer], size)
            if stride > 0 and not rest:
                readings[name] = Reading(stride, track.start // size)
    split = _with_lines_outermost(step, outer, share) if _is_strided(step) else step
    return Lined(split, target.buffer, target.start // line, lines, _readings(step, readings)) if split else None


def _lies_in_a_line(track: _Track, sizes: Sequence[int], line: int) -> bool:
    reaches = [(size - 1) * stride for size, stride in zip(sizes, track.strides, strict=True)]
    low, high = (track.start % line + sum(extreme(reach, 0) for reach in reaches) for extreme in (min, max))
    return low >= 0 and high + track.itemsize <= line


def _with_lines_outermost(step: Step, outer: int, share: int) -> Step | None:
    """`share` indices along the axis `outer` make a line."""
    axes = axes_of(step)
    size, first, second = axes[outer]
    axes[outer] = Axis(share, first, second)
    inner = [axis for axis in axes if axis.size > 1] or [Axis(1, 0, 0)]
    if len(inner) >= MOST_DIMENSIONS:
        return None
    fields, rows, channels = walk_fields([Axis(size // share, first * share, second * share), *inner])
    return replace(step, arguments=step.arguments | fields, rows=rows, channels=channels)
