"""Looks at any tensors of a graph, by making them its outputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from ..graph import Array, DType, Graph, Operator, Tensor

Evaluate = Callable[[Graph, list[Array]], list[Array]]

# Outputs all live to the end, and planning time grows with the square of their number. So many go out in bundles.
_MOST_OUTPUTS = 100


def observe(graph: Graph, tensors: Sequence[Tensor], samples: list[Array], evaluate: Evaluate) -> dict[Tensor, Array]:
    """The values that these tensors take, each with a leading sample axis."""
    made_at = {tensor: index for index, op in enumerate(graph.operators) for tensor in (*op.outputs, *_state(op))}
    by_type: dict[DType, list[Tensor]] = defaultdict(list)
    for tensor in sorted(dict.fromkeys(tensors), key=lambda tensor: made_at.get(tensor, -1)):
        by_type[tensor.dtype].append(tensor)
    size = len(tensors) // _MOST_OUTPUTS + 1
    bundles = [alike[start : start + size] for alike in by_type.values() for start in range(0, len(alike), size)]

    after: dict[int, list[Operator]] = defaultdict(list)
    outputs = []
    for bundle in bundles:
        packing = _pack(bundle)
        after[made_at.get(bundle[-1], -1)] += packing
        outputs += packing[-1].outputs
    operators = after[-1] + [each for index, op in enumerate(graph.operators) for each in (op, *after[index])]

    seen = {}
    for bundle, values in zip(bundles, evaluate(Graph(graph.inputs, outputs, operators), samples), strict=True):
        parts = np.split(values, np.cumsum([tensor.size for tensor in bundle[:-1]], dtype=int), axis=1)
        seen.update({x: part.reshape(len(part), *x.shape) for x, part in zip(bundle, parts, strict=True)})
    return seen


def _state(op: Operator) -> list[Tensor]:
    return [tensor for tensor in op.inputs if tensor and tensor.is_variable]


def _pack(bundle: list[Tensor]) -> list[Operator]:
    """Operators that put the stored values of these tensors end to end, whatever their scales."""
    operators = [Operator("RESHAPE", [x], [Tensor(x.name, x.dtype, (x.size,))]) for x in bundle]
    if len(bundle) == 1:
        return operators
    whole = Tensor("bundle", bundle[0].dtype, (sum(tensor.size for tensor in bundle),))
    return [*operators, Operator("CONCATENATION", [op.output for op in operators], [whole])]
