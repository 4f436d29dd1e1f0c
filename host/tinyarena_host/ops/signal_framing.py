"""The Signal operators that work on samples: framing, delay, stacking, windows, scaling and overlap-add."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tinyarena.kernels import framing

from ..graph import Operator, Tensor
from ..program.builder import Builder
from ..program.steps import Argument
from .registry import lowers
from .shared.signal import expect, last_axis, option, state

_LONGEST = 1 << 24  # of a history, in samples
_COST_PER_SAMPLE = 20
_WHILE_INVALID = (
    "While its second output is false, a frame keeps its last value (zeros at first); TFLM leaves it undefined."
)


@lowers("SignalWindow", types="int16")
def lower_window(builder: Builder, op: Operator) -> None:
    source, weights = op.input(0), expect(op.input(1), np.int16)
    if source.size % weights.size:
        raise ValueError(f"{source.size} samples are no whole number of windows of {weights.size}")
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "weights": builder.read(weights),
        "target": builder.write(expect(op.outputs[0], np.int16, source.size)),
        "size": weights.size,
        "shift": option(op, "shift", high=31),
    }
    builder.emit(framing.apply_window, arguments, rows=source.size // weights.size, channels=weights.size)


@lowers("SignalFftAutoScale", types="int16")
def lower_auto_scale(builder: Builder, op: Operator) -> None:
    source = op.input(0)
    output, places = expect(op.outputs[0], np.int16, source.size), expect(op.outputs[1], np.int32, 1)
    samples = builder.read(source)
    builder.emit(framing.find_headroom, {"source": samples, "places": builder.write(places), "size": source.size})
    arguments = {"source": samples, "places": builder.read(places), "target": builder.write(output)}
    builder.emit(framing.amplify, arguments, rows=source.size, in_place=["source"])


@dataclass(frozen=True)
class _Cut:
    """Frames of `size` samples, `hop` apart. The first starts `held` samples before the new ones."""

    size: int
    hop: int
    held: int
    first_wait: int = 0  # frames that are not valid at the start
    pause: int = 0  # and after each valid one


@lowers("SignalFramer", types="int16", note=_WHILE_INVALID)
def lower_framer(builder: Builder, op: Operator) -> None:
    size = option(op, "frame_size", 1, _LONGEST)
    if option(op, "prefill", high=1):
        hop = option(op, "frame_step", 1, size)
        cut = _Cut(size, hop, held=size - hop)
    else:
        hop = option(op, "frame_step", 1)
        wait = (size - 1) // hop
        cut = _Cut(size, hop, held=wait * hop, first_wait=wait)
    rows, _ = last_axis(op.input(0))
    _emit_frames(builder, op, cut, rows, state(op, np.int16, rows * cut.held), op.outputs[1])


@lowers("SignalDelay", types="int16")
def lower_delay(builder: Builder, op: Operator) -> None:
    rows, size = last_axis(op.input(0))
    cut = _Cut(size, size, held=option(op, "delay_length", high=_LONGEST))
    _emit_frames(builder, op, cut, rows, state(op, np.int16, rows * cut.held), builder.temporary(bool, ()))


@lowers("SignalStacker", types="int16", note=_WHILE_INVALID)
def lower_stacker(builder: Builder, op: Operator) -> None:
    width = option(op, "num_channels", 1)
    source = expect(op.input(0), np.int16, width)
    right = option(op, "stacker_right_context")
    frames = option(op, "stacker_left_context") + 1 + right
    expect(op.outputs[0], np.int16, frames * width)
    cut = _Cut(frames * width, width, (frames - 1) * width, right, option(op, "stacker_step", 1, frames) - 1)
    history = state(op, np.int16, cut.held)
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "history": builder.write(history),
        "is_primed": builder.write(state(op, np.int32, 1)),
        "size": width,
        "copies": frames - 1,
    }
    builder.emit(framing.prime_history, arguments)
    _emit_frames(builder, op, cut, 1, history, op.outputs[1])


def _emit_frames(builder: Builder, op: Operator, cut: _Cut, rows: int, history: Tensor, is_valid: Tensor) -> None:
    source = op.input(0)
    count, rest = divmod(source.size // rows, cut.hop)
    if rest:
        raise ValueError(f"{source.size // rows} samples are no whole number of steps of {cut.hop}")
    output = expect(op.outputs[0], np.int16, rows * count * cut.size)
    # A frame that is left out must not show whatever else has used its memory.
    frames = state(op, np.int16, output.size) if cut.first_wait or cut.pause else output
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "history": builder.write(history),
        "waits": builder.write(state(op, np.int32, rows, cut.first_wait)),
        "target": builder.write(frames),
        "is_valid": builder.write(expect(is_valid, bool, 1)),
        "held": cut.held,
        "size": cut.size,
        "hop": cut.hop,
        "count": count,
        "pause": cut.pause,
    }
    builder.emit(framing.cut_frames, arguments, rows=rows, cost=_COST_PER_SAMPLE * (output.size + history.size))
    if frames is not output:
        builder.copy(builder.read(frames), builder.write(output), output.byte_size)


@lowers("SignalOverlapAdd", types="int16 float32")
def lower_overlap_add(builder: Builder, op: Operator) -> None:
    source = op.input(0)
    count, size = source.shape[-2:]
    hop = option(op, "frame_step", 1, size)
    rows = source.size // (count * size)
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "pending": builder.write(state(op, source.dtype, rows * (size - hop))),
        "target": builder.write(expect(op.outputs[0], source.dtype, rows * count * hop)),
        "size": size,
        "hop": hop,
        "count": count,
    }
    builder.emit(framing.overlap_int16 if source.dtype == np.int16 else framing.overlap_float, arguments, rows=rows)
