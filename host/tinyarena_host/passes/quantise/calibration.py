"""Runs the float model on the calibration samples, and records the range of every tensor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

import numpy as np

from ...graph import Array, Graph, Operator, Tensor
from ...graph.errors import TinyArenaError
from ...graph.operands import new_constant
from ...ops.int8.grids import NOTHING, Range, finite, is_float
from ...ops.int8.scope import Calibration
from ...ops.registry import is_weighted
from ..observation import Evaluate, observe

_MOST_BYTES_AT_ONCE = 256 << 20
_FEWEST_TURNS = 8  # a compound operator also repeats a name, a few times
_REAL_DATA = "Calibrate with samples like the model's real inputs"


def check_samples(graph: Graph, samples: list[Array]) -> None:
    if not samples or not len(samples[0]):
        raise TinyArenaError(f"the calibration data holds no samples. {_REAL_DATA}: a hundred or so.")
    for tensor, values in zip(graph.inputs, samples, strict=True):
        faulty = np.flatnonzero(~np.isfinite(values).reshape(len(values), -1).all(axis=1))
        if len(faulty):
            raise TinyArenaError(
                f"calibration sample {faulty[0]} holds NaN or infinity for the input '{tensor.name}'. "
                "Remove or repair such samples."
            )
    if not any(values.any() for values in samples):
        raise TinyArenaError(f"the calibration data is all zeros, which gives no ranges. {_REAL_DATA}.")
    for tensor in (tensor for part in graph.walk() for tensor in part.tensors()):
        if tensor.data is not None and is_float(tensor) and np.isnan(tensor.data).any():
            raise TinyArenaError(f"the constant '{tensor.name}' holds NaN. Train or export the model again.")


def calibrate(graph: Graph, samples: list[Array], evaluate: Evaluate) -> Calibration:
    watched = _varying_floats(graph)
    probed, inner = _with_probes(graph)
    extremes = [extreme for pair in inner.values() for extreme in pair]
    sample_bytes = sum(tensor.byte_size for tensor in watched) + 1
    result, outputs = Calibration(), []
    for batch in _batches(samples, max(1, _MOST_BYTES_AT_ONCE // sample_bytes)):
        seen = observe(probed, [*graph.outputs, *watched, *extremes], batch, evaluate)
        _check_outputs(graph, watched, seen)
        seen = {tensor: finite(values) for tensor, values in seen.items()}
        outputs.append([seen[tensor] for tensor in graph.outputs])
        result.first_values = result.first_values or seen
        for tensor in watched:
            _record(result, tensor, seen[tensor])
            rows = seen[tensor].reshape(-1, tensor.shape[-1] if tensor.shape else 1)
            peak = float(rows.max(axis=1).min())
            result.lowest_peaks[tensor] = min(peak, result.lowest_peaks.get(tensor, peak))
            share = rows.mean(axis=0, dtype=np.float64) * len(batch[0]) / len(samples[0])
            result.means[tensor] = result.means.get(tensor, 0) + share
        for tensor, pair in inner.items():
            _record(result, tensor, np.stack([seen[extreme] for extreme in pair]))
    for part in graph.walk():
        _share_between_turns(part, result)
    result.outputs = [np.concatenate(parts) for parts in zip(*outputs, strict=True)]
    return result


def _batches(samples: list[Array], size: int) -> Iterator[list[Array]]:
    for start in range(0, len(samples[0]), size):
        yield [values[start : start + size] for values in samples]


def _share_between_turns(graph: Graph, calibration: Calibration) -> None:
    """The turns of an unrolled loop get the same ranges, so that they also get the same tables, stored once.

    They are the operators that have one name, the same constants, and inputs from the same kinds of operator.
    """
    makers = {tensor: op.kind for op in graph.operators for tensor in op.outputs}
    turns: dict[Hashable, list[Operator]] = defaultdict(list)
    for op in graph.operators:
        if len(op.outputs) == 1 and op.output in calibration.ranges and op.output.name:
            weights = op["weights"] if is_weighted(op) else None
            sources = tuple(
                x and (x.data.flat[:16].tobytes() if x.data is not None else makers.get(x)) for x in op.inputs
            )
            turns[op.label, op.output.shape, weights, sources].append(op)
    for repeats in (repeats for repeats in turns.values() if len(repeats) >= _FEWEST_TURNS):
        outputs = [op.output for op in repeats]
        calibration.ranges.update(dict.fromkeys(outputs, calibration.range_of(*outputs)))
        inputs = [op.source for op in repeats if is_weighted(op) and op.source in calibration.means]
        if len({x.shape for x in inputs}) == 1:
            mean: Array = np.mean([calibration.means[x] for x in inputs], axis=0)
            calibration.means.update(dict.fromkeys(inputs, mean))


def _check_outputs(graph: Graph, watched: list[Tensor], seen: dict[Tensor, Array]) -> None:
    """Inside, such values may be harmless: a guarded division computes them and then discards them."""
    if not all(np.isfinite(seen[tensor]).all() for tensor in graph.outputs):
        first = next(tensor for tensor in (*watched, *graph.outputs) if not np.isfinite(seen[tensor]).all())
        raise TinyArenaError(
            f"on the calibration data, the float model computes NaN or infinity, first in '{first.name}'. "
            f"{_REAL_DATA}, scaled as in training."
        )


def _record(calibration: Calibration, tensor: Tensor, values: Array) -> None:
    calibration.ranges[tensor] = Range.of(values).including(calibration.ranges.get(tensor, NOTHING))


def _varying_floats(graph: Graph) -> list[Tensor]:
    return [tensor for tensor in graph.tensors() if is_float(tensor) and not tensor.is_constant and tensor.size]


def _with_probes(graph: Graph) -> tuple[Graph, dict[Tensor, list[Tensor]]]:
    """A tensor in a loop or branch cannot be an output, so variables gather its lowest and highest value.

    Returns the graph with these probes, and for each such tensor the two that read them at the end.
    """
    names: dict[Tensor, str] = {}

    def probe(part: Graph) -> Graph:
        operators = [replace(op, subgraphs=[probe(inner) for inner in op.subgraphs]) for op in part.operators]
        for tensor in _varying_floats(part) if part is not graph else ():
            names[tensor] = f"tinyarena probe {len(names)}"
            operators += _gather_extremes(tensor, names[tensor])
        return replace(part, operators=operators)

    probed = probe(graph)
    readers = {tensor: [_read_variable(f"{name} {end}") for end in ("MIN", "MAX")] for tensor, name in names.items()}
    probed.operators += [op for pair in readers.values() for reader in pair for op in reader]
    return probed, {tensor: [reader[-1].output for reader in pair] for tensor, pair in readers.items()}


def _scalar(name: str) -> Tensor:
    return Tensor(name, np.dtype(np.float32), (1,))


def _read_variable(name: str) -> list[Operator]:
    handle = Tensor(name, np.dtype(object), ())
    return [
        Operator("VAR_HANDLE", [], [handle], {"shared_name": name}),
        Operator("READ_VARIABLE", [handle], [_scalar(name)]),
    ]


def _gather_extremes(tensor: Tensor, name: str) -> list[Operator]:
    flat = Tensor(name, tensor.dtype, (tensor.size,))
    operators = [Operator("RESHAPE", [tensor], [flat])]
    for end in ("MIN", "MAX"):
        handle, read = _read_variable(f"{name} {end}")
        now, so_far = _scalar(name), _scalar(name)
        operators += [
            handle,
            read,
            Operator(f"REDUCE_{end}", [flat, new_constant([0])], [now], {"keep_dims": True}),
            Operator(f"{end}IMUM", [now, read.output], [so_far]),
            Operator("ASSIGN_VARIABLE", [handle.output, so_far], []),
        ]
    return operators
