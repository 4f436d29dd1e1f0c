"""Applying local rewrite rules to a graph whose shapes are fixed.

Operators are visited once, in order. A rule looks back from one operator to those that feed it, which are final by
then, and returns the operators that replace it, which are visited next. Counts of uses are kept current, so that a
producer goes when its last reader does. The whole is linear in the size of the graph.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

from ....graph import Graph, Operator, Shape, Tensor
from ....graph.limits import Allowance
from ....graph.operands import new_constant, present, same_encoding
from ....ops.registry import Trait, has

Rule = Callable[["Editor", Operator], list[Operator] | None]


class Editor:
    def __init__(self, graph: Graph, work: Allowance) -> None:
        self.work = work
        self._graph = graph
        self._ends = {*graph.inputs, *graph.outputs}
        self._uses = Counter([*graph.outputs, *(tensor for op in graph.operators for tensor in present(op))])
        self._readers: defaultdict[Tensor, list[Operator]] = defaultdict(list)
        for op in graph.operators:
            for tensor in present(op):
                self._readers[tensor].append(op)
        self._producers: dict[Tensor, Operator] = {}
        self._aliases: dict[Tensor, Tensor] = {}
        self._kept: dict[Operator, None] = {}

    def producer(self, tensor: Tensor, *wanted: str | Trait) -> Operator | None:
        """If it is of one of these kinds, or has one of these traits."""
        op = self._producers.get(tensor)
        return op if op and any(op.kind == x if isinstance(x, str) else has(op, x) for x in wanted) else None

    def has_one_use(self, tensor: Tensor) -> bool:
        return self._uses[tensor] == 1

    def is_end(self, tensor: Tensor) -> bool:
        return tensor in self._ends

    def readers(self, tensor: Tensor) -> list[Operator]:
        """As the graph first had them, so some may have been replaced since."""
        return self._readers[tensor]

    def sole_producer(self, tensor: Tensor, *wanted: str | Trait) -> Operator | None:
        """The producer, if nothing else reads its result."""
        return self.producer(tensor, *wanted) if self.has_one_use(tensor) else None

    def behind_reshape(self, tensor: Tensor) -> Tensor:
        """The same values before they were reshaped for this one use, or else the tensor itself."""
        op = self.sole_producer(tensor, "RESHAPE")
        return op.source if op and same_encoding(tensor, op.source) else tensor

    def set_inputs(self, op: Operator, inputs: list[Tensor | None]) -> None:
        """Give an operator that was already visited other constants."""
        self._uses.subtract(present(op))
        op.inputs = inputs
        self._uses.update(present(op))

    def run(self, rules: Sequence[Rule]) -> None:
        pending = self._graph.operators[::-1]
        while pending:
            op = pending.pop()
            op.inputs = [tensor and self._aliases.get(tensor, tensor) for tensor in op.inputs]
            # A variable may change between two operators, so what reads one must stay where it is.
            if any(tensor.is_variable for tensor in (*present(op), *op.outputs)):
                self._kept[op] = None
            elif self._bypass(op):
                self._release(op)
            elif replacement := next(filter(None, (rule(self, op) for rule in rules)), None):
                self._uses.update(tensor for new in replacement for tensor in present(new))
                self._release(op)
                pending += replacement[::-1]
            else:
                self._kept[op] = None
                self._producers.update(dict.fromkeys(op.outputs, op))
        self._graph.operators = list(self._kept)
        self._graph.outputs = [self._aliases.get(tensor, tensor) for tensor in self._graph.outputs]

    def _bypass(self, op: Operator) -> bool:
        """Let the readers of a reshape that changes nothing read its input."""
        if op.kind != "RESHAPE":
            return False
        source, output = op.source, op.output
        if source.shape != output.shape or not same_encoding(source, output):
            return False
        if output in self._ends:
            if source in self._ends or source not in self._producers:
                return False
            source.name = output.name
            self._ends.add(source)
        self._aliases[output] = source
        self._readers[source] += self._readers.pop(output, [])
        self._uses[source] += self._uses.pop(output, 0)
        return True

    def _release(self, op: Operator) -> None:
        released = present(op)
        while released:
            tensor = released.pop()
            self._uses[tensor] -= 1
            producer = self._producers.get(tensor)
            if producer and not self._uses[tensor] and len(producer.outputs) == 1 and not producer.subgraphs:
                del self._producers[tensor], self._kept[producer]
                released += present(producer)


def like(tensor: Tensor, shape: Shape) -> Tensor:
    """A new intermediate with the name and encoding of `tensor`."""
    return replace(tensor, shape=shape, data=None)


def reshape(source: Tensor, output: Tensor) -> Operator:
    return Operator("RESHAPE", [source, new_constant(output.shape)], [output])
