"""Removing the channels that cannot affect any output. Weight decay leaves many. No integer result changes by a bit.

A channel goes if each layer that mixes it with others has only zero weights for it, or can put it into its bias because
it always has one value. Float layers take only zeros that way, since another order of summation would round otherwise.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from ...graph import Array, Graph, Operator, Quantisation, Tensor, Work
from ...graph.operands import new_constant, present, values_of
from ...graph.window import slides
from ...ops.registry import Trait, has, is_weighted
from ...ops.shared.quant import quantisation_of
from ...program.steps import align
from ..observation import Evaluate, observe
from ..simplify.copying import copy_graph
from .groups import Group, find_groups, weight_rows

__all__ = ["remove_dead_channels"]

_MOST_ROUNDS = 4  # a filter that reads only constant channels is found dead in the round after them
_CHANNELS_AT_ONCE = 4  # of the tuned kernels; fewer would be no faster


@np.errstate(invalid="ignore")  # a damaged weight may be a signalling NaN
def remove_dead_channels(graph: Graph, evaluate: Evaluate) -> Graph:
    """`graph` is simplified and can run. It is returned itself if nothing is dead."""
    trimmed = copy_graph(graph)
    for _ in range(_MOST_ROUNDS):
        groups = find_groups(trimmed)
        # From the back, since a filter that has gone reads nothing. This needs no values, which are costly to find.
        changes = [_trim(group, {}) for group in reversed(groups)]
        probed = [group for group in groups if len(_kept(group, _constant_or_unread(group))) < group.channels]
        values = _observe(probed, evaluate) if probed else {}
        if not any([*changes, *(_trim(group, values) for group in reversed(probed))]):
            break
    before, after = work_of(graph), work_of(trimmed)
    trimmed.dead = Work(before.products - after.products, before.weights - after.weights)
    return graph if before == after else trimmed


def work_of(graph: Graph) -> Work:
    layers = [op for part in graph.walk() for op in part.operators if is_weighted(op) and op["weights"].size]
    products = (op.output.size // op.output.shape[-1] * op["weights"].size for op in layers if op.output.size)
    return Work(sum(products), sum(weights.size for weights in {op["weights"] for op in layers}))


def _columns(group: Group, reader: Operator) -> Array:
    """The reader's weights for each of its results and each of the group's channels."""
    rows = weight_rows(reader)
    return rows.reshape(len(rows), -1, group.channels)


def _is_unread(group: Group, reader: Operator) -> Array:
    return np.asarray(~_columns(group, reader).any(axis=(0, 1)))


def _constant_or_unread(group: Group) -> Array:
    constant = group.constant_channels()
    return np.asarray(np.all([constant[op.source] | _is_unread(group, op) for op in group.readers], axis=0))


def _observe(groups: list[Group], evaluate: Evaluate) -> dict[Tensor, Array]:
    """What the readers see for one input. Constant channels are the same for any other."""
    operators = [op for group in groups for op in (*group.makers, *group.passers)]
    made = {op.output for op in operators}
    inputs = list(dict.fromkeys(x for op in operators for x in present(op) if not x.is_constant and x not in made))
    samples = [np.ones((1, *tensor.shape), tensor.dtype) for tensor in inputs]
    watched = [reader.source for group in groups for reader in group.readers]
    order = {op: group.places[op] for group in groups for op in (*group.makers, *group.passers)}
    return observe(Graph(inputs, [], sorted(operators, key=order.__getitem__)), watched, samples, evaluate)


def _kept(group: Group, is_dead: Array) -> Array:
    unit = _CHANNELS_AT_ONCE if group.channels % _CHANNELS_AT_ONCE == 0 else 1
    count = align(max(int((~is_dead).sum()), 1), unit)
    return np.sort(np.argsort(is_dead, kind="stable")[:count])


def _trim(group: Group, values: Mapping[Tensor, Array]) -> bool:
    """Without `values`, only the channels that nothing reads go."""
    constant = group.constant_channels()
    steps, is_dead = {}, np.ones(group.channels, bool)
    for reader in group.readers:
        is_foldable = np.zeros(group.channels, bool)
        if reader.source in values:
            seen = values[reader.source].reshape(-1, group.channels).astype(np.float64) - reader.source.zero_point
            is_foldable = constant[reader.source] & (seen == seen[0]).all(axis=0) & ((seen[0] == 0) | _can_fold(reader))
            steps[reader] = np.where(is_foldable, seen[0], 0).astype(np.int64)
        is_dead &= is_foldable | _is_unread(group, reader)
    kept = _kept(group, is_dead)
    if len(kept) == group.channels:
        return False
    for reader, step in steps.items():
        step[kept] = 0
        if step.any():
            _add_to_bias(reader, _columns(group, reader).sum(axis=1) @ step)
    group.keep(kept)
    return True


def _can_fold(reader: Operator) -> bool:
    """Padding stands for zero, so a filter that meets it sees no constant."""
    bias = reader.optional("bias")
    window = slides(reader, reader.source.shape, reader["weights"].shape[1:3]) if has(reader, Trait.CONVOLVES) else ()
    if any(any(slide.padding) for slide in window):
        return False
    if reader.source.dtype.kind == "f" or not (bias and bias.size or reader.source.dtype.itemsize == 1):
        return False  # a 16-bit layer rounds by the type of its bias
    reach = np.abs(weight_rows(reader)).sum(axis=1).max() << 8 * reader.source.dtype.itemsize
    largest = np.abs(values_of(bias).astype(np.float64)).max(initial=0) if bias else 0
    return bool(reach + largest < np.iinfo(bias.dtype if bias and bias.size else np.int32).max)


def _add_to_bias(reader: Operator, sums: Array) -> None:
    bias, weights = reader.optional("bias"), reader["weights"]
    if bias is None or not bias.size:
        scales = quantisation_of(weights).scales * np.float32(reader.source.scale)
        bias = new_constant(np.zeros(len(sums)), np.int32, Quantisation(scales, np.zeros(len(scales), np.int64)))
    data = (values_of(bias) + sums.reshape(bias.shape)).astype(bias.dtype)
    reader.inputs = reader.replacing(bias=replace(bias, data=data)).inputs
