"""Groups of tensors that have the same channels, so that a channel can go only from all of them or from none."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...graph import Array, Graph, Operator, Tensor
from ...graph.operands import named_axes, new_constant, present, values_of
from ...ops.registry import Trait, definition_of, has, is_weighted
from ...ops.shared.filters import channel_rows
from ...ops.shared.quant import quantisation_of


@dataclass(eq=False)
class Group:
    channels: int
    places: dict[Operator, int]  # in the graph
    makers: list[Operator] = field(default_factory=list)  # layers with a filter for each channel
    passers: list[Operator] = field(default_factory=list)  # they treat each channel by itself
    readers: list[Operator] = field(default_factory=list)  # layers that mix the channels

    def constant_channels(self) -> dict[Tensor, Array]:
        """For each tensor, which channels do not depend on the model's inputs."""
        constant: dict[Tensor, Any] = {op.output: ~weight_rows(op).any(axis=1) for op in self.makers}
        for op in self.passers:
            found = np.all([constant.get(x, np.zeros(self.channels, bool)) for x in _varying(op)], axis=0)
            constant[op.output] = found | ~weight_rows(op).any(axis=1) if is_weighted(op) else found
        return constant

    def keep(self, kept: Array) -> None:
        for op in self.makers:
            weights, bias = op["weights"], op.optional("bias")
            bias = _taken(bias, len(bias.shape) - 1, kept) if bias and bias.size > 1 else bias
            op.inputs = op.replacing(weights=_taken(weights, 0, kept), bias=bias).inputs
        for op in self.passers:
            if is_weighted(op) or has(op, Trait.ELEMENTWISE):
                is_by_channel = [bool(x and x.is_constant and x.shape[-1:] == (self.channels,)) for x in op.inputs]
                op.inputs = [
                    _taken(x, len(x.shape) - 1, kept) if x and is_taken else x
                    for x, is_taken in zip(op.inputs, is_by_channel, strict=True)
                ]
        for op in self.readers:
            op.inputs = op.replacing(
                weights=_taken(op["weights"], len(op["weights"].shape) - 1, self._along(op["weights"], kept))
            ).inputs
        for op in (*self.makers, *self.passers):
            # A new name, so that nobody cuts an arena here and takes the rest for all the channels.
            op.output.name = op.output.name.removesuffix("/live") + "/live"
            op.output.shape = (*op.output.shape[:-1], len(self._along(op.output, kept)))
            if op.kind == "RESHAPE":
                op.inputs = [op.source, new_constant(op.output.shape)]
        self.channels = len(kept)

    def _along(self, tensor: Tensor, kept: Array) -> Array:
        """Their places along the last axis, which holds the channels of many pixels once it is flattened."""
        return (np.arange(0, tensor.shape[-1], self.channels)[:, None] + kept).ravel()


def weight_rows(layer: Operator) -> Array:
    """A row for each result channel, counted from the weights' zero point."""
    weights = layer["weights"]
    rows = channel_rows(weights, definition_of(layer).channel_axis or 0)
    if weights.dtype.kind == "f":
        return rows
    return np.asarray(rows - quantisation_of(weights).zero_points[:, None])


def _taken(constant: Tensor, axis: int, indices: Array) -> Tensor:
    data, own = np.take(values_of(constant), indices, axis), constant.quantisation
    if own and own.is_per_axis and own.axis == axis:
        own = replace(own, scales=own.scales[indices], zero_points=own.zero_points[indices])
    return replace(constant, shape=data.shape, data=data, quantisation=own)


def _varying(op: Operator) -> list[Tensor]:
    return [tensor for tensor in present(op) if not tensor.is_constant]


def _mixes(op: Operator) -> bool:
    """Whether every result depends on every channel of the source's last axis."""
    if op.kind not in ("CONV_2D", "FULLY_CONNECTED") or not op.source.shape:
        return False
    return op["weights"].shape[-1] % op.source.shape[-1] == 0 and op.output.shape[-1:] == op["weights"].shape[:1]


def _passed(op: Operator) -> list[Tensor]:
    """The operands whose channels are the result's, if the operator keeps channels apart."""
    if len(op.outputs) != 1 or not op.output.shape or not definition_of(op).lowerings:
        return []
    last = op.output.shape[-1:]
    if has(op, Trait.ELEMENTWISE):
        return [tensor for tensor in _varying(op) if tensor.shape[-1:] == last]
    if not op.inputs or _varying(op) != [op.source] or not op.source.shape:
        return []
    if op.kind == "RESHAPE":
        return [op.source]
    if op.kind in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN"):
        keeps_apart = len(op.source.shape) - 1 not in named_axes(op)
    else:
        keeps_apart = has(op, Trait.BY_CHANNEL) or op.kind in ("DEPTHWISE_CONV_2D", "PAD", "PADV2", "MIRROR_PAD")
    return [op.source] if keeps_apart and op.source.shape[-1:] == last else []


def find_groups(graph: Graph) -> list[Group]:
    """Those that only layers make and only layers read, in the order of their first makers."""
    uses = Counter(tensor for part in graph.walk() for op in part.operators for tensor in present(op))
    # Shared weights would have to be stored once for each layer.
    fixed = {op for op in graph.operators if any(x.is_variable or not x.size for x in (*_varying(op), *op.outputs))}
    fixed |= {
        op for op in graph.operators if is_weighted(op) and (_varying(op) != [op.source] or uses[op["weights"]] > 1)
    }
    passed = {op: [] if op in fixed else _passed(op) for op in graph.operators}
    leaders: dict[Tensor, Tensor] = {}

    def leader(tensor: Tensor) -> Tensor:
        while leaders.setdefault(tensor, tensor) is not tensor:
            leaders[tensor] = leaders[leaders[tensor]]
            tensor = leaders[tensor]
        return tensor

    for op, operands in passed.items():
        for tensor in operands:
            leaders[leader(op.output)] = leader(tensor)
    places = {op: place for place, op in enumerate(graph.operators)}
    groups: dict[Tensor, Group] = defaultdict(lambda: Group(0, places))
    pinned = [*graph.inputs, *graph.outputs]
    for op in graph.operators:
        if op not in fixed and _mixes(op):
            groups[leader(op.source)].readers.append(op)
            groups[leader(op.output)].makers.append(op)
            groups[leader(op.output)].channels = op.output.shape[-1]
        else:
            pinned += [x for x in _varying(op) if x not in passed[op]] + ([] if passed[op] else op.outputs)
            if passed[op]:
                groups[leader(op.output)].passers.append(op)
    for tensor in pinned:
        groups.pop(leader(tensor), None)
    return [group for group in groups.values() if group.makers and group.readers and _is_regular(group)]


def _is_regular(group: Group) -> bool:
    """Only a reshape may put the channels of several pixels into the last axis."""
    return all(
        op.output.shape[-1] % group.channels == 0 if op.kind == "RESHAPE" else op.output.shape[-1] == group.channels
        for op in (*group.makers, *group.passers)
    )
