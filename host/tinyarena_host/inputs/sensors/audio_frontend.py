"""The graphs around a detector: a front end that takes int16 samples, and an adapter for its features."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...compiler.build import Build, build_graph
from ...graph import Array, Graph, Operator, Quantisation, Tensor
from ...graph.errors import TinyArenaError
from ...graph.operands import without_ones
from .elements import per_channel
from .options import SensorOptions

_SAMPLE_SCALE = 2.0**-15
_DEFAULT_HOP = 320
_REAL_TYPES = ("int8", "uint8", "int16", "float32")

# Models for the speech front end are calibrated to nearly its range, and their makers feed them its very bytes.
_SAME_SCALE_WITHIN = 0.02


def inner_build(graph: Graph, name: str) -> Build:
    return replace(build_graph(graph, name), helpers=())  # nobody calls its `predict`


def _samples(shape: tuple[int, ...]) -> Tensor:
    return Tensor("audio", np.dtype(np.int16), shape, Quantisation.per_tensor(_SAMPLE_SCALE, 0))


def is_real(tensor: Tensor) -> bool:
    return tensor.dtype == np.float32 or (tensor.dtype.name in _REAL_TYPES and tensor.scale > 0)


def conversion(source: Tensor, target: Tensor, *arithmetic: tuple[str, Array]) -> list[Operator]:
    """By way of real numbers, to which each of `arithmetic` applies an operator and a constant."""
    steps: list[tuple[str, list[Tensor]]] = [] if source.dtype == np.float32 else [("DEQUANTIZE", [])]
    for kind, values in arithmetic:
        steps.append((kind, [Tensor(kind.lower(), np.dtype(np.float32), values.shape, data=values.astype(np.float32))]))
    if target.dtype != np.float32:
        steps.append(("QUANTIZE", []))
    tensors = [source, *(Tensor("real", np.dtype(np.float32), source.shape) for _ in steps[1:]), target]
    return [Operator(kind, [tensors[at], *more], [tensors[at + 1]]) for at, (kind, more) in enumerate(steps)]


def takes_samples(tensor: Tensor) -> bool:
    return tensor.dtype == np.int16 and tensor.scale in (0, _SAMPLE_SCALE) and tensor.zero_point == 0


def waveform_graph(window: int) -> Graph:
    """For a model that takes the samples themselves, as -1 to 1."""
    audio = _samples((window,))
    frame = replace(audio, name="samples")
    return Graph([audio], [frame], [Operator("RESHAPE", [audio], [frame])])


def as_frontend(graph: Graph, name: str) -> Graph:
    """A user's feature model, made to take int16 samples. One that takes real numbers sees them as -1 to 1."""
    flags = graph.outputs[1:]
    if len(graph.inputs) != 1 or len(flags) > 1 or any(flag.dtype != bool or flag.size != 1 for flag in flags):
        raise TinyArenaError(
            f"the front end {name} has {len(graph.inputs)} inputs and {len(graph.outputs)} outputs. Give a model with "
            "one input, of samples, and one output, of features; a second output may be a bool that marks valid frames."
        )
    (source,) = graph.inputs
    if takes_samples(source):
        return graph
    if not is_real(source):
        raise TinyArenaError(
            f"the front end {name} takes {source.dtype.name} without a scale. "
            "Give a model that takes samples as int16, as float32 or quantised."
        )
    audio = _samples(source.shape)
    return replace(graph, inputs=[audio], operators=conversion(audio, source) + graph.operators)


def choose_hop(given: int | None, graph: Graph, has_state: bool = False) -> int:
    """For the graph that takes the samples. One with state gets each of them once, unless it applies a window."""
    window = graph.inputs[0].size
    kinds = {op.kind for op in graph.operators}
    if "SignalFramer" not in kinds:
        return given or (window if has_state and "SignalWindow" not in kinds else min(_DEFAULT_HOP, window))
    if given not in (None, window):
        raise TinyArenaError(
            f"the feature model frames its own audio, so it must get each sample once, {window} at a time. "
            f"Use --hop {window}."
        )
    return window


def adapter_graph(features: Tensor, wanted: Tensor, options: SensorOptions) -> Graph | None:
    """What turns a frame of features into elements of the detector's input, or None if the bytes suit as they are."""
    width = features.shape[-1] if features.shape else 1
    arithmetic = [
        (kind, per_channel(values, 0, width, flag))
        for kind, values, flag in (("SUB", options.mean, "--mean"), ("DIV", options.std, "--std"))
        if values
    ]
    if not arithmetic and _has_same_meaning(features, wanted):
        return None
    if not is_real(features) or not is_real(wanted):
        culprit = features if not is_real(features) else wanted
        raise TinyArenaError(
            f"the front end gives {features.dtype.name} and the model takes {wanted.dtype.name}, but '{culprit.name}' "
            "has no scale to convert by. Use --frontend speech, or a front end that gives the model's type."
        )
    source = Tensor("features", features.dtype, (features.size // width, width), features.quantisation)
    target = Tensor("adapted", wanted.dtype, source.shape, wanted.quantisation)
    return Graph([source], [target], conversion(source, target, *arithmetic))


def _has_same_meaning(features: Tensor, wanted: Tensor) -> bool:
    if features.dtype != wanted.dtype or wanted.dtype.itemsize > 4:
        return False
    if features.dtype == np.float32 or not features.scale or not wanted.scale:
        return True
    is_close = math.isclose(features.scale, wanted.scale, rel_tol=_SAME_SCALE_WITHIN)
    return is_close and features.zero_point == wanted.zero_point


def frame_strides(features: Tensor, wanted: Tensor, first_axis: str | None) -> tuple[int, int]:
    """How far apart the detector's input holds neighbouring frames, and neighbouring features."""
    given, taken = (without_ones(tensor.shape) or [1] for tensor in (features, wanted))
    endings = [math.prod(taken[axis:]) for axis in range(len(taken))]
    if wanted.size % features.size == 0:
        if first_axis != "features" and (len(taken) == 1 or given[-1] in endings):
            return features.size, 1
        if first_axis != "frames" and len(given) == 1 and (len(taken) == 1 or taken[:-1] == given):
            return 1, wanted.size // features.size
    raise TinyArenaError(
        f"the front end gives {features.size} features a frame, which do not fill the model's input '{wanted.name}' "
        f"of shape {wanted.shape}{f', with the {first_axis} first' if first_axis else ''}. "
        "Give the features that it was trained with as --frontend."
    )
