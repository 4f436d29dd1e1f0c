"""Graph-to-graph passes between reading and lowering."""

from __future__ import annotations

from collections.abc import Sequence

from ..graph import OPEN, Graph

__all__ = ["simplify"]


def simplify(
    graph: Graph,
    *,
    from_tensors: Sequence[str] = (),
    to_tensors: Sequence[str] = (),
    shapes: Sequence[Sequence[int]] = (),
) -> Graph:
    for part in graph.walk():
        for tensor in part.tensors():
            tensor.shape = tuple(1 if size == OPEN else size for size in tensor.shape)
    return graph
