"""The nodes, graphs and functions of an ONNX file, as plain records."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import onnx

from ...graph import Tensor
from ...graph.errors import TinyArenaError, Unsupported
from ...graph.limits import MOST_NESTING, MOST_OPERATORS, MOST_TENSORS, Allowance, Damaged, check_limit
from .tensors import Store, as_constant, decoded, text

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


@dataclass(frozen=True)
class Reference:
    """Inside a function, an attribute that takes its value from the call."""

    name: str


@dataclass(eq=False)
class Node:
    kind: str  # with its domain before it, unless that is one of ONNX's own
    name: str
    inputs: list[str]  # "" for one that is absent
    outputs: list[str]  # "" for one that nothing reads
    attributes: dict[str, Any]
    opset: int  # of the default domain
    refusal: Unsupported | None = None

    @cached_property
    def reads(self) -> list[str]:
        """Its inputs, and what its subgraphs take from around them."""
        bodies = [value for value in self.attributes.values() if isinstance(value, Body)]
        return list(dict.fromkeys(filter(None, [*self.inputs, *(name for body in bodies for name in body.captured)])))


@dataclass(eq=False)
class Body:
    """A graph or a function, with its nodes in an order in which they can run."""

    inputs: list[str]
    outputs: list[str]
    nodes: list[Node]
    constants: dict[str, Tensor]
    defaults: dict[str, Any] = field(default_factory=dict)  # of a function's attributes

    @cached_property
    def captured(self) -> list[str]:
        own = {*self.inputs, *self.constants, *(name for node in self.nodes for name in node.outputs)}
        read = [*(name for node in self.nodes for name in node.reads), *self.outputs]
        return [name for name in dict.fromkeys(read) if name not in own]


def kind_of(domain: str | bytes, name: str | bytes, overload: str | bytes) -> str:
    prefix = "" if domain in _STANDARD_DOMAINS else f"{text(domain)}."
    return prefix + text(name) + (f":{text(overload)}" if overload else "")


def opset_of(imports: Iterable[Any], default: int) -> int:
    opset = next((entry.version for entry in imports if entry.domain in _STANDARD_DOMAINS[:2]), default)
    if opset > (newest := onnx.defs.onnx_opset_version()):
        raise TinyArenaError(
            f"the model uses opset {opset} of ONNX, and the installed onnx package knows those up to {newest}. "
            "Export it with an older opset, or run `pip install --upgrade onnx`."
        )
    return int(max(opset, 1))


class BodyReader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._nodes = Allowance(MOST_OPERATORS, "operators")
        self._names = Allowance(4 * MOST_TENSORS, "operands")

    def graph(self, message: Any, opset: int, depth: int = 0) -> Body:
        check_limit(depth, MOST_NESTING, "levels of subgraphs")
        check_limit(len(message.initializer) + len(message.input) + len(message.output), MOST_TENSORS, "tensors")
        if message.sparse_initializer:
            raise TinyArenaError("the model has sparse initializers. Export it with ordinary, dense weights.")
        constants = {text(x.name): as_constant(text(x.name), self._store.values(x)) for x in message.initializer}
        # Old files list their weights among the inputs. A subgraph's inputs are known by their places, so they stay.
        inputs = [text(value.name) for value in message.input if depth or text(value.name) not in constants]
        return self._body(inputs, [text(value.name) for value in message.output], message.node, constants, opset, depth)

    def function(self, message: Any, opset: int) -> Body:
        opset = opset_of(message.opset_import, opset)
        body = self._body([*map(text, message.input)], [*map(text, message.output)], message.node, {}, opset, 0)
        body.defaults = self.attributes(message.attribute_proto, opset)
        return body

    def attributes(self, messages: Iterable[Any], opset: int, depth: int = 0) -> dict[str, Any]:
        return {text(message.name): self._attribute(message, opset, depth) for message in messages}

    def _body(
        self, inputs: list[str], outputs: list[str], messages: Any, constants: dict[str, Tensor], opset: int, depth: int
    ) -> Body:
        self._nodes.spend(1 + len(messages))
        nodes = []
        for node in (self._node(message, opset, depth) for message in messages):
            if node.kind == "Constant" and len(node.outputs) == 1 and hasattr(node.attributes.get("value"), "dtype"):
                constants[node.outputs[0]] = as_constant(node.outputs[0], node.attributes["value"])
            else:
                nodes.append(node)
        _drop_unread_outputs(nodes, outputs)
        return Body(inputs, outputs, _in_order(nodes, {*inputs, *constants}), constants)

    def _node(self, message: Any, opset: int, depth: int) -> Node:
        self._names.spend(len(message.input) + len(message.output) + len(message.attribute))
        kind, outputs = kind_of(message.domain, message.op_type, message.overload), [*map(text, message.output)]
        name = text(message.name) or next(filter(None, outputs), kind)
        attributes = self.attributes(message.attribute, opset, depth)
        return Node(kind, name, [*map(text, message.input)], outputs, attributes, opset)

    def _attribute(self, message: Any, opset: int, depth: int) -> Any:
        """None for a kind of value that no supported operator has."""
        if message.ref_attr_name:
            return Reference(text(message.ref_attr_name))
        readers: dict[int, Callable[[], Any]] = {
            message.INT: lambda: message.i,
            message.FLOAT: lambda: message.f,
            message.STRING: lambda: text(message.s),
            message.INTS: lambda: list(message.ints),
            message.FLOATS: lambda: list(message.floats),
            message.STRINGS: lambda: [*map(decoded, message.strings)],
            message.TENSOR: lambda: self._store.values(message.t),
            message.GRAPH: lambda: self.graph(message.g, opset, depth + 1),
        }
        return readers[message.type]() if message.type in readers else None


def resolved(attributes: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A reference to an attribute that the call leaves out is left out too."""
    known = {name: x for name, x in attributes.items() if not isinstance(x, Reference) or x.name in given}
    return {name: given[x.name] if isinstance(x, Reference) else x for name, x in known.items()}


def _drop_unread_outputs(nodes: list[Node], results: list[str]) -> None:
    """So that an importer need not compute them. A node that nothing reads keeps all, for --to-tensor."""
    read = {*results, *(name for node in nodes for name in node.reads)}
    for node in nodes:
        if read.intersection(node.outputs):
            node.outputs = [name if name in read else "" for name in node.outputs]


def _in_order(nodes: list[Node], given: set[str]) -> list[Node]:
    """The format demands this order, but graph editors do not always keep it."""
    makers: dict[str, int] = {}
    for place, node in enumerate(nodes):
        for name in filter(None, node.outputs):
            if name in makers or name in given:
                raise Damaged(f"tensor '{name}' is written twice")
            makers[name] = place
    before = {place: [makers[name] for name in node.reads if name in makers] for place, node in enumerate(nodes)}
    if all(earlier < place for place, needed in before.items() for earlier in needed):
        return nodes
    try:
        return [nodes[place] for place in graphlib.TopologicalSorter(before).static_order()]
    except graphlib.CycleError:
        raise Damaged("its nodes form a cycle") from None
