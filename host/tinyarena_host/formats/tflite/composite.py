"""Composite operators, which PyTorch exports use for normalisations and attention, and which carry their own recipe."""

from __future__ import annotations

from collections.abc import Sequence

from ...graph import Graph, Operator, Tensor
from ...graph.limits import Damaged


def inline(call: Operator, body: Graph) -> list[Operator]:
    """The operators of `body`, changed to read the inputs of `call` and write its outputs."""
    if _types(call.inputs) != _types(body.inputs) or _types(call.outputs) != _types(body.outputs):
        raise Damaged(f"{call.label} and its subgraph differ in their inputs or outputs")
    outer = {parameter: call.input(index) for index, parameter in enumerate(body.inputs)}
    computed = {tensor for op in body.operators for tensor in op.outputs}
    copies = []
    for result, output in zip(body.outputs, call.outputs, strict=True):
        if result in computed and result not in outer:
            outer[result] = output
        else:  # a constant, an input or a repeated result; a cast to the same type copies it
            copies.append(Operator("CAST", [outer.get(result, result)], [output]))
    return [op.rewired(outer) for op in body.operators] + copies


def _types(tensors: Sequence[Tensor | None]) -> list[str]:
    return [tensor.dtype.name if tensor else "" for tensor in tensors]
