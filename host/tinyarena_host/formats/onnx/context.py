"""What an importer works with: an `Expander` that remembers how the model's tensors were made."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...graph import Operator, Tensor
from ...graph.deferred import Deferred, Settle
from ...graph.errors import Unsupported
from ...graph.operands import present
from ...ops.registry import definition_of
from ..translate.expander import Expander, defer
from .nodes import Node


@dataclass
class Trace:
    """Shared by the nodes of a model, which are translated one by one."""

    producers: dict[Tensor, Operator] = field(default_factory=dict)
    read: set[Tensor] = field(default_factory=set)
    results: dict[Tensor, Tensor] = field(default_factory=dict)  # what each node's outputs are copies of
    stored: dict[Tensor, Tensor] = field(default_factory=dict)  # the quantised form of a float constant
    known: dict[Any, Any] = field(default_factory=dict)  # forms of varying tensors that several nodes may want


class Context(Expander):
    def __init__(self, trace: Trace, node: Node, settle: Settle, name: str) -> None:
        super().__init__(partial(self._record, settle), name)
        self.trace = trace
        self.node = node  # the one in hand

    def wants(self, output: int) -> bool:
        return any(self.node.outputs[output : output + 1])

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        if key not in self.trace.known:
            self.trace.known[key] = make()
        return self.trace.known[key]

    def transpose(self, x: Tensor, order: Sequence[int]) -> Tensor:
        transpose = super().transpose
        result: Tensor = transpose(x, order) if x.is_constant else self.once((x, *order), lambda: transpose(x, order))
        if x in self.trace.stored:
            self.trace.stored[result] = transpose(self.trace.stored[x], order)
        return result

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        result, stored = super().reshape(x, shape), self.trace.stored.get(x)
        if stored and stored.quantisation and stored.data is not None and result is not x:
            grid = stored.quantisation
            axis = _same_axis(x.shape, grid.axis, result.shape) if grid.is_per_axis else 0
            if axis is not None:
                data = stored.data.reshape(result.shape)
                self.trace.stored[result] = Tensor(x.name, data.dtype, data.shape, replace(grid, axis=axis), data)
        return result

    def deliver(self, result: Tensor, output: Tensor) -> None:
        super().deliver(result, output)
        self.trace.results[output] = result

    def _record(self, settle: Settle, op: Operator) -> None:
        settle(op)
        if any(output.is_constant for output in op.outputs):
            return
        self.trace.producers.update(dict.fromkeys(op.outputs, op))
        self.trace.read.update(present(op))
        # Lowering would refuse it too, but under a name that the file does not use.
        types = [name for lowering in definition_of(op).lowerings for name in lowering.types]
        if not op.subgraphs and op.source.dtype.name not in types:
            raise Unsupported(f"it does not run on {op.source.dtype.name}", "Export the model with float32 tensors")


def deferred(
    trace: Trace, node: Node, inputs: list[Tensor], outputs: list[Tensor], translate: Callable[..., Sequence[Tensor]]
) -> Deferred:
    """`translate` takes a `Context`, and the inputs as the nodes before it computed them."""

    def from_results(e: Expander, operands: list[Tensor]) -> Sequence[Tensor]:
        return translate(e, [trace.results.get(x, x) for x in operands])

    return defer(node.kind, node.name, inputs, outputs, from_results, partial(Context, trace, node))


def _same_axis(old: Sequence[int], axis: int, new: Sequence[int]) -> int | None:
    """Where an axis is after a reshape, if it is left whole."""
    before = math.prod(old[:axis])
    return next((at for at, size in enumerate(new) if (math.prod(new[:at]), size) == (before, old[axis])), None)
