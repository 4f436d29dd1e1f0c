"""Nodes with their attributes, and routines: pieces of graph with parameters and results."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ...graph import DType, Tensor
from ...graph.errors import CUT_IT_OFF, Unsupported
from ...graph.limits import MOST_OPERATORS, Allowance, Damaged, check_limit
from .messages import text
from .tensors import decode, dtype_of

Port = tuple[str, int]  # a node's name, and which of its outputs

# Inside a function, an input is "node:output_name:index". These are the operators that have several output names.
_BATCH_NORM_OUTPUTS = "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"
_OUTPUT_NAMES = {
    **dict.fromkeys(("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"), _BATCH_NORM_OUTPUTS),
    **dict.fromkeys(("LSTMBlockCell", "BlockLSTM", "BlockLSTMV2"), "i cs f o ci co h"),
    "GRUBlockCell": "r u c h",
    "TopKV2": "values indices",
    "ListDiff": "out idx",
    "Switch": "output_false output_true",
    "Merge": "output value_index",
    "TensorArrayV3": "handle flow",
    "DecodeWav": "audio sample_rate",
}
_PORT = re.compile(r"([^:]*)(?::([A-Za-z_]\w*))?(?::([0-9]{1,5}))?")


@dataclass(eq=False)
class Node:
    name: str
    kind: str
    attributes: Mapping[str, Any]
    allowance: Allowance  # for the bytes of all constants in the file
    inputs: list[Port] = field(default_factory=list)
    controls: list[str] = field(default_factory=list)  # the "^name" inputs
    routines: tuple[Routine, ...] = ()  # condition and body, if this stands for a TF1 loop

    def integer(self, name: str, default: int = 0) -> int:
        return int(self.attributes[name].integer) if name in self.attributes else default

    def integers(self, name: str) -> list[int]:
        return list(self.attributes[name].items.integers) if name in self.attributes else []

    def real(self, name: str, default: float) -> float:
        return float(self.attributes[name].real) if name in self.attributes else default

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.attributes[name].flag) if name in self.attributes else default

    def text(self, name: str, default: str = "") -> str:
        return text(self.attributes[name].text) if name in self.attributes else default

    def dtype(self, name: str, default: int = 1) -> DType:
        return dtype_of(self.attributes[name].type if name in self.attributes else default)

    def function(self, name: str) -> str:
        return text(self.attributes[name].function.name) if name in self.attributes else ""

    @cached_property
    def constant(self) -> Tensor:
        """The value of a Const node."""
        if "value" not in self.attributes:
            raise Damaged(f"the constant '{self.name}' has no value")
        message = self.attributes["value"].tensor
        if dtype_of(message.type).kind == "O":
            raise Unsupported(f"it is a constant that holds no numbers (TensorFlow's type {message.type})", CUT_IT_OFF)
        data = decode(message, self.name)
        self.allowance.spend(data.nbytes)
        return Tensor(f"{self.name}:0", data.dtype, data.shape, data=data)


def read_nodes(messages: Any, allowance: Allowance) -> dict[str, Node]:
    check_limit(len(messages), MOST_OPERATORS, "nodes")
    nodes: dict[str, Node] = {}
    for message in messages:
        name = text(message.name)
        if name in nodes:
            raise Damaged(f"two nodes are named '{name}'")
        attributes = {text(entry.name): entry.value for entry in message.attributes}
        nodes[name] = Node(name, text(message.op), attributes, allowance)
    for message, node in zip(messages, nodes.values(), strict=True):
        sources = [text(source) for source in message.inputs]
        node.inputs = [read_port(source, nodes) for source in sources if not source.startswith("^")]
        node.controls = [source[1:] for source in sources if source.startswith("^")]
    return nodes


def read_port(source: str, nodes: Mapping[str, Node]) -> Port:
    match = _PORT.fullmatch(source)
    if not match:
        raise Damaged(f"'{source}' is not the name of a tensor")
    name, output, index = match.groups()
    names = _OUTPUT_NAMES.get(nodes[name].kind, "").split() if name in nodes else []
    return name, names.index(output) if output in names else int(index or 0)


@dataclass(eq=False)
class Routine:
    nodes: Mapping[str, Node]  # may hold more than the routine needs
    parameters: list[list[Port]]  # the ports at which each argument appears
    results: list[Port]

    @cached_property
    def order(self) -> list[Node]:
        """The nodes that the results need, each after those that it needs. A file may list them in any order."""
        finished = {name for ports in self.parameters for name, _ in ports}
        started: set[str] = set()
        order: list[Node] = []
        stack: list[tuple[Node | None, Iterator[str]]] = [(None, (name for name, _ in self.results))]
        while stack:
            node, needs = stack[-1]
            name = next((name for name in needs if name not in finished), None)
            if name is None:
                stack.pop()
                if node:
                    finished.add(node.name)
                    order.append(node)
            elif name not in self.nodes:
                raise Damaged(f"it refers to the node '{name}', which it does not hold")
            elif name in started:
                raise Damaged(f"the node '{name}' depends on itself outside a loop")
            else:
                started.add(name)
                stack.append((self.nodes[name], iter(self._needs(self.nodes[name]))))
        return order

    def _needs(self, node: Node) -> Iterable[str]:
        return [*(name for name, _ in node.inputs), *filter(self._can_guard, node.controls)]

    def _can_guard(self, name: str) -> bool:
        """A control input carries no value. It matters only if it ties a node to one branch of a condition."""
        node = self.nodes.get(name)
        if node is None or node.kind != "Identity":
            return node is not None and node.kind == "NoOp"
        return any(source in self.nodes and self.nodes[source].kind == "Switch" for source, _ in node.inputs)
