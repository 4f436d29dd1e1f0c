"""What must hold of any graph that a reader returns, so that later stages can rely on it."""

from __future__ import annotations

from . import Graph, Tensor, limits
from .limits import Damaged


def check_structure(model: Graph) -> None:
    """Every tensor has one source, which comes before its uses, and the model is within the limits."""
    if not model.outputs:
        raise Damaged("it has no outputs")
    graphs = list(model.walk())
    limits.check_limit(sum(len(graph.operators) for graph in graphs), limits.MOST_OPERATORS, "operators")
    for graph in graphs:
        for tensor in graph.tensors():
            limits.check_shape(tensor.shape, tensor.name)
        _check_order(graph)


def _check_order(graph: Graph) -> None:
    defined: set[Tensor] = set()

    def define(tensors: list[Tensor]) -> None:
        for tensor in tensors:
            if tensor in defined:
                raise Damaged(f"tensor '{tensor.name}' is written twice")
            defined.add(tensor)

    def use(tensors: list[Tensor]) -> None:
        for tensor in tensors:
            if tensor not in defined and not tensor.is_constant and not tensor.is_variable:
                raise Damaged(f"tensor '{tensor.name}' is read before it has a value")

    define(graph.inputs)
    for op in graph.operators:
        use([tensor for tensor in op.inputs if tensor])
        define(op.outputs)
    use(graph.outputs)
