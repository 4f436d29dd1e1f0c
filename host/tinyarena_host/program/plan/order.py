"""Order independent operators so that fewer bytes are alive at once: a beam search over the ready operators."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

from ...graph import Graph, Operator, Tensor

_WIDEST_BEAM = 24
_EFFORT = 4_000  # operators times the beam's width
_MOST_CHOICES = 8


@dataclass(frozen=True)
class _Partial:
    peak: int
    live: int
    done: int  # a bit for each operator
    ready: tuple[int, ...]
    previous: _Partial | None = None
    last: int = -1


class _Dependencies:
    def __init__(self, graph: Graph) -> None:
        self.operators = graph.operators
        self.kept = set(graph.outputs)
        self.readers: dict[Tensor, int] = defaultdict(int)
        self.needs = [0] * len(graph.operators)
        self.followers: list[list[int]] = [[] for _ in graph.operators]
        producers: dict[Tensor, int] = {}
        last_effect = None
        for index, op in enumerate(graph.operators):
            earlier = {producers[tensor] for tensor in op.inputs if tensor in producers and tensor}
            if _has_effects(op):
                earlier |= set() if last_effect is None else {last_effect}
                last_effect = index
            for other in earlier:
                self.needs[index] |= 1 << other
                self.followers[other].append(index)
            for tensor in filter(None, op.inputs):
                self.readers[tensor] |= 1 << index
            producers.update(dict.fromkeys(op.outputs, index))

    def run(self, partial: _Partial, index: int) -> _Partial:
        op, done = self.operators[index], partial.done | 1 << index
        during = partial.live + sum(map(_bytes, op.outputs))
        finished = {tensor for tensor in (*op.inputs, *op.outputs) if tensor and not self.readers[tensor] & ~done}
        opened = (follower for follower in self.followers[index] if not self.needs[follower] & ~done)
        ready = (*opened, *(other for other in partial.ready if other != index))
        live = during - sum(map(_bytes, finished - self.kept))
        return _Partial(max(partial.peak, during), live, done, ready, partial, index)


def _has_effects(op: Operator) -> bool:
    operands = filter(None, (*op.inputs, *op.outputs))
    return bool(op.subgraphs) or not op.outputs or any(t.is_variable or t.dtype.hasobject for t in operands)


def _bytes(tensor: Tensor) -> int:
    return 0 if tensor.is_constant or tensor.is_variable else abs(tensor.byte_size)


def order_operators(graph: Graph) -> Graph:
    """The graph in an order with a lower peak, or as it is if none is found."""
    dependencies = _Dependencies(graph)
    ready = tuple(index for index, needs in enumerate(dependencies.needs) if not needs)
    start = given = _Partial(0, sum(map(_bytes, graph.inputs)), 0, ready)
    beam = [start]
    width = max(1, min(_WIDEST_BEAM, _EFFORT // (len(graph.operators) + 1)))
    for index in range(len(graph.operators)):
        given = replace(dependencies.run(given, index), previous=None)
        options = [dependencies.run(partial, choice) for partial in beam for choice in partial.ready[:_MOST_CHOICES]]
        distinct: dict[int, _Partial] = {}
        for option in sorted(options, key=lambda option: (option.peak, option.live)):
            distinct.setdefault(option.done, option)
        beam = list(distinct.values())[:width]
    best = beam[0]
    if best.peak >= given.peak:
        return graph
    order = []
    while best.previous is not None:
        order.append(graph.operators[best.last])
        best = best.previous
    return replace(graph, operators=order[::-1])
