"""What quantisation cost: measured against the float model, on the calibration samples."""

from __future__ import annotations

import math
from collections import defaultdict

import numpy as np

from ...graph import Array, Graph, Operator, Tensor
from ...graph.arithmetic import to_integers
from ...ops.int8.grids import Grid, is_float, to_reals
from ...ops.int8.rules import Selecting
from ...ops.int8.scope import Calibration
from ...ops.registry import definition_of, is_weighted
from ..observation import Evaluate, observe
from .conversion import Converter

_LAYERS_NAMED = 3
_LARGE_ERROR = 0.15
_FEW_SAMPLES = 10


def describe(
    original: Graph,
    quantised: Graph,
    converter: Converter,
    calibration: Calibration,
    samples: list[Array],
    evaluate: Evaluate,
) -> list[str]:
    count = len(samples[0])
    inputs = [
        to_integers(values, new.scale, new.zero_point) if is_float(old) and not is_float(new) else values
        for values, old, new in zip(samples, original.inputs, quantised.inputs, strict=True)
    ]
    present = set(quantised.tensors())
    pairs = {old: new for old, new in converter.integers.items() if old in calibration.ranges and new in present}
    kept = len(next(iter(calibration.first_values.values())))
    seen = observe(quantised, [*quantised.outputs, *pairs.values()], [values[:kept] for values in inputs], evaluate)
    outputs = [seen[tensor] for tensor in quantised.outputs] if kept == count else evaluate(quantised, inputs)
    # A range that ends short of the values does so because no reader can tell, so that is no loss.
    errors = {
        old: _relative(to_reals(seen[new], new), np.clip(calibration.first_values[old], *Grid.of(new).range))
        for old, new in pairs.items()
    }

    notes = [f"Quantised to int8 with {count:,} calibration sample{'s' * (count != 1)}."]
    for old, new, found, wanted in zip(original.outputs, quantised.outputs, outputs, calibration.outputs, strict=True):
        notes += _describe_output(old, to_reals(found, new), to_reals(wanted, old))
    return [*notes, *_worst_layers(original, errors), *_warnings(original, converter, calibration, count)]


def _relative(found: Array, wanted: Array) -> float:
    """The root mean square of the error, as a share of the signal's."""
    signal, noise = (math.sqrt(np.square(values, dtype=np.float64).sum()) for values in (wanted, found - wanted))
    return noise / signal if signal else float(noise > 0)


def _describe_output(tensor: Tensor, found: Array, wanted: Array) -> list[str]:
    if not is_float(tensor) and not tensor.quantisation:
        return [f"Output '{tensor.name}': {np.mean(found == wanted):.1%} of its values equal the float model's."]
    errors, relative = np.abs(found - wanted), _relative(found, wanted)
    note = (
        f"Output '{tensor.name}': error against the float model {errors.mean():.3g} on average, {errors.max():.3g} "
        f"at most, {relative:.1%} of the signal (RMS)"
    )
    if tensor.size > 1 and tensor.size == tensor.shape[-1] and np.allclose(wanted.sum(axis=-1), 1, atol=0.05):
        note += f"; the top class is the same for {np.mean(found.argmax(-1) == wanted.argmax(-1)):.1%} of the samples"
    warning = (
        f"Warning: the error in '{tensor.name}' is large. Check the model's accuracy with `tinyarena eval`, remove "
        "outliers from the calibration data, or build without --calibrate."
    )
    return [f"{note}.", warning] if relative > _LARGE_ERROR else [f"{note}."]


def _worst_layers(graph: Graph, errors: dict[Tensor, float]) -> list[str]:
    """A layer's loss is how much larger the relative error is after it than before it.

    An operator that only selects rounds nothing, so what shows there belongs to the layer before.
    """
    layer_of: dict[Tensor | None, Operator] = {}
    losses: dict[Operator, float] = {}
    starts: dict[Operator, float] = {}
    reached = dict(errors)
    for op in graph.operators:
        before = max((reached.get(tensor, 0.0) for tensor in op.inputs if tensor), default=0.0)
        for tensor in op.outputs:
            reached.setdefault(tensor, before)
        layer = layer_of.get(op.source, op) if isinstance(definition_of(op).int8, Selecting) else op
        layer_of.update(dict.fromkeys(op.outputs, layer))
        starts.setdefault(layer, before)
        loss = max((reached[tensor] for tensor in op.outputs), default=0.0) - starts[layer]
        losses[layer] = max(losses.get(layer, 0.0), loss)
    worst = [op for op in sorted(losses, key=losses.__getitem__, reverse=True)[:_LAYERS_NAMED] if losses[op] > 0]
    listed = ", ".join(f"{op.label} (+{losses[op]:.2%})" for op in worst)
    return [f"The layers that lose most, by the error that each adds: {listed}."] if worst else []


def _warnings(graph: Graph, converter: Converter, calibration: Calibration, count: int) -> list[str]:
    by_reason: dict[tuple[str, str], list[Operator]] = defaultdict(list)
    for op, reason in converter.left_float.items():
        by_reason[op.kind, reason].append(op)
    notes = [
        f"Warning: {_some([op.label for op in ops])} stays float between conversions, because {reason}."
        for (_, reason), ops in by_reason.items()
    ]
    is_silent = {tensor: not found.span for tensor, found in calibration.ranges.items()}
    layers = (op for op in graph.operators if is_weighted(op) and is_silent.get(op.source) is False)
    suspects = [*graph.inputs, *(op.output for op in layers)]
    if silent := [f"'{tensor.name}'" for tensor in suspects if is_silent.get(tensor)]:
        notes.append(
            f"Warning: {_some(silent)} was zero for every calibration sample, so its range is a guess: 0 to 1. "
            "Add samples in which it is not."
        )
    if count < _FEW_SAMPLES:
        notes.append("Warning: so few samples may miss values, which are then clipped. A hundred or so are usual.")
    return notes


def _some(names: list[str]) -> str:
    return names[0] + (f" (and {len(names) - 1} more)" if len(names) > 1 else "")
