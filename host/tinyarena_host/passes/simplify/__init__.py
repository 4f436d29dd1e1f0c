"""Graph-to-graph passes between reading and lowering. Each takes time in proportion to the size of the model."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph import Graph, Tensor
from ...graph.errors import CUT_IT_OFF, Problem
from ...graph.operands import is_fixed, present
from .copying import copy_graph
from .cut import cut
from .inputs import fix_input_shapes
from .prune import prune_all
from .quantisation import quantisation_problems
from .rewrite import rewrite
from .settle import Settler

__all__ = ["simplify"]


def simplify(
    graph: Graph,
    *,
    from_tensors: Sequence[str] = (),
    to_tensors: Sequence[str] = (),
    shapes: Sequence[Sequence[int]] = (),
) -> Graph:
    """A new graph: cut, with every shape fixed and checked, constants folded, layers fused and dead code dropped.

    A fault of the model goes into `problems`. TinyArenaError is for wrong arguments and for exceeding a limit.
    """
    graph = copy_graph(graph)
    places = _places(graph)
    if from_tensors or to_tensors:
        cut(graph, from_tensors, to_tensors)
    prune_all(graph)
    gone = places - _places(graph)
    graph.problems = [problem for problem in graph.problems if problem.place not in gone]

    fix_input_shapes(graph, shapes)
    settler = Settler(shapes_are_original=not shapes)
    before_folding = _tensors(graph)
    settler.settle_graph(graph)
    graph.problems += quantisation_problems(dict.fromkeys(before_folding + _tensors(graph)))
    graph.problems += settler.problems.values()
    prune_all(graph)

    graph.problems = list(dict.fromkeys(graph.problems or _unknown_shapes(graph)))
    graph.notes = list(dict.fromkeys(graph.notes + settler.weights.notes()))
    if not graph.problems:  # the rules trust shapes and scales
        for part in graph.walk():
            rewrite(part, settler.work)
        prune_all(graph)
    return graph


def _tensors(model: Graph) -> list[Tensor]:
    return [tensor for graph in model.walk() for tensor in graph.tensors()]


def _places(model: Graph) -> set[str]:
    """How problems name this model's operators and tensors."""
    operators = {op.label for graph in model.walk() for op in graph.operators}
    return operators | {f"tensor '{tensor.name}'" for tensor in _tensors(model)}


def _unknown_shapes(model: Graph) -> list[Problem]:
    """A problem for each operator at which knowledge of shapes ends."""
    return [
        Problem(
            op.label,
            "this operator is not supported, and the file does not give the shape of its result",
            CUT_IT_OFF,
        )
        for graph in model.walk()
        for op in graph.operators
        if all(map(is_fixed, present(op))) and not all(map(is_fixed, op.outputs))
    ]
