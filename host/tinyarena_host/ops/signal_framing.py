"""The Signal operators that work on samples: framing, delay, stacking, windows, scaling and overlap-add."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tinyarena.kernels import framing

from ..graph import Operator, Tensor
from ..graph.errors import BadOperands
from ..graph.operands import expect
from ..program.builder import Builder
from ..program.steps import Argument
from .registry import lowers
from .shared.signal import define_signal, last_axis, option, state, typed

_LONGEST = 1 << 24  # of a history, in samples
_COST_PER_SAMPLE = 20
_WHILE_INVALID = (
    "While its second output is false, a frame keeps its last value (zeros at first); TFLM leaves it undefined."
)


define_signal("SignalWindow", "shift", operands="source weights")
define_signal("SignalFftAutoScale", results=2)
define_signal("SignalFramer", "frame_size frame_step prefill", results=2)
define_signal("SignalDelay", "delay_length")
define_signal("SignalStacker", "num_channels stacker_left_context stacker_right_context stacker_step", results=2)
define_signal("SignalOverlapAdd", "frame_step", operands="source:2+")


@lowers("SignalWindow", types="int16")
def lower_window(builder: Builder, op: Operator) -> None:
    source, weights = op.source, typed(op["weights"], np.int16)
    if not weights.size or source.size % weights.size:
        raise BadOperands(f"{source.size} samples are no whole number of windows of {weights.size}")
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "weights": builder.read(weights),
        "target": builder.write(typed(op.output, np.int16, source.size)),
        "size": weights.size,
        "shift": option(op, "shift", high=31),
    }
    builder.emit(framing.apply_window, arguments, rows=source.size // weights.size, channels=weights.size)


@lowers("SignalFftAutoScale", types="int16")
def lower_auto_scale(builder: Builder, op: Operator) -> None:
    source = op.source
    output, places = typed(op.output, np.int16, source.size), typed(op.outputs[1], np.int32, 1)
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
    rows, _ = last_axis(op.source)
    _emit_frames(builder, op, cut, rows, state(op, np.int16, rows * cut.held), op.outputs[1])


@lowers("SignalDelay", types="int16")
def lower_delay(builder: Builder, op: Operator) -> None:
    rows, size = last_axis(op.source)
    cut = _Cut(size, size, held=option(op, "delay_length", high=_LONGEST))
    _emit_frames(builder, op, cut, rows, state(op, np.int16, rows * cut.held), builder.temporary(bool, ()))


@lowers("SignalStacker", types="int16", note=_WHILE_INVALID)
def lower_stacker(builder: Builder, op: Operator) -> None:
    width = option(op, "num_channels", 1)
    source = typed(op.source, np.int16, width)
    right = option(op, "stacker_right_context")
    frames = option(op, "stacker_left_context") + 1 + right
    typed(op.output, np.int16, frames * width)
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
    source = op.source
    count, rest = divmod(source.size // rows, cut.hop)
    expect(rest == 0, f"{source.size // rows} samples are no whole number of steps of {cut.hop}")
    output = typed(op.output, np.int16, rows * count * cut.size)
    # A frame that is left out must not show whatever else has used its memory.
    frames = state(op, np.int16, output.size) if cut.first_wait or cut.pause else output
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "history": builder.write(history),
        "waits": builder.write(state(op, np.int32, rows, cut.first_wait)),
        "target": builder.write(frames),
        "is_valid": builder.write(typed(is_valid, bool, 1)),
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
    source = op.source
    (frames, size), count = last_axis(source), source.shape[-2]
    hop = option(op, "frame_step", 1, size)
    rows = frames // count
    arguments: dict[str, Argument] = {
        "source": builder.read(source),
        "pending": builder.write(state(op, source.dtype, rows * (size - hop))),
        "target": builder.write(typed(op.output, source.dtype, rows * count * hop)),
        "size": size,
        "hop": hop,
        "count": count,
    }
    builder.emit(framing.overlap_int16 if source.dtype == np.int16 else framing.overlap_float, arguments, rows=rows)
