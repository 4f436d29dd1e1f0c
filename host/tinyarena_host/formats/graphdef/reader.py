"""A frozen GraphDef becomes a graph of deferred operators, since its shapes are often known only later."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

import numpy as np

from ...graph import Graph, Operator, Tensor
from ...graph.errors import Problem, TinyArenaError, Unsupported
from ...graph.limits import MOST_CONSTANT_BYTES, MOST_OPERATORS, MOST_TENSORS, Allowance, check_limit
from ..translate.expander import defer
from .ends import find_outputs, is_input, output_ports
from .flow import follow
from .frames import collapse_loops
from .importers.audio import AUDIO_OPERATORS, audio_refusal
from .importers.movement import IDENTITIES
from .messages import parse, text
from .nodes import Node, Routine, read_nodes, read_port
from .runner import refusal_of, translate
from .tensors import shape_of

_LAST_PRODUCER_WITHOUT_SCALARS = 21  # until then, a placeholder's empty shape meant "unknown"
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_FIRST_NODE = re.compile(rb"\n" + _VARINT + rb"\n" + _VARINT + rb"[\w.][\w.\-/>]*\x12[\x01-\x7f][A-Za-z_]")


def looks_like_graphdef(data: bytes) -> bool:
    """The format has no identifier, but it starts with a node, which starts with a name and an operator."""
    return bool(_FIRST_NODE.match(data[:4096]))


def read_graphdef(data: bytes) -> Graph:
    message = parse("Graph", data)
    allowance = Allowance(MOST_CONSTANT_BYTES, "bytes of constants")
    nodes = read_nodes(message.nodes, allowance)
    functions = _read_functions(message.library.functions, allowance)
    collapse_loops(nodes)
    ports = [port for node in find_outputs(nodes) for port in output_ports(node)]
    builder = _GraphBuilder(nodes, functions, message.versions.producer)
    outputs = [tensor for tensor in follow(Routine(nodes, [], ports), [], builder.add) if tensor]
    if not outputs:
        raise TinyArenaError(
            "this TensorFlow graph computes nothing from its inputs, so it has no output. "
            "Freeze a tf.function that takes the model's inputs as arguments."
        )
    inputs = [builder.inputs[name] for name in nodes if name in builder.inputs]
    return Graph(inputs, outputs, builder.operators, problems=builder.problems)


def _read_functions(messages: Any, allowance: Allowance) -> dict[str, Routine]:
    check_limit(sum(1 + len(message.nodes) for message in messages), MOST_OPERATORS, "nodes in functions")
    functions = {}
    for message in messages:
        nodes = read_nodes(message.nodes, allowance)
        sources = {result.name: text(result.source) for result in message.results}
        results = [read_port(sources.get(output.name, ""), nodes) for output in message.signature.outputs]
        parameters = [[(text(argument.name), 0)] for argument in message.signature.inputs]
        functions[text(message.signature.name)] = Routine(nodes, parameters, results)
    return functions


class _GraphBuilder:
    def __init__(self, nodes: dict[str, Node], functions: dict[str, Routine], producer: int) -> None:
        self.inputs: dict[str, Tensor] = {}
        self.operators: list[Operator] = []
        self.problems: list[Problem] = []
        self._nodes = nodes
        self._functions = functions
        self._producer = producer
        self._tensors = Allowance(MOST_TENSORS, "tensors")
        self._outputs_read: dict[str, int] = {}
        for node in nodes.values():
            for name, index in node.inputs:
                self._outputs_read[name] = max(self._outputs_read.get(name, 0), index + 1)

    def add(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        if is_input(node):
            self.inputs[node.name] = self._placeholder(node)
            return [self.inputs[node.name]]
        # Constants are resolved now, so that a condition on one, such as Keras's learning phase, drops its branch.
        if node.kind == "Const" and node.dtype("dtype").kind != "O":
            try:
                return [node.constant]
            except Unsupported:
                pass
        if node.kind in IDENTITIES and len(inputs) == 1 and inputs[0].data is not None:
            return [Tensor(f"{node.name}:0", inputs[0].dtype, inputs[0].shape, data=inputs[0].data)]
        return self._defer(node, inputs)

    def _placeholder(self, node: Node) -> Tensor:
        name, dtype = f"{node.name}:0", node.dtype("dtype")
        if dtype.kind == "O":
            return Tensor(name, dtype, ())
        declared = node.attributes["shape"].shape if "shape" in node.attributes else None
        if declared is None or declared.unknown_rank:
            return Tensor(name, dtype, (), has_shape=False)
        shape = shape_of(declared, name)
        return Tensor(name, dtype, shape, has_shape=bool(shape) or self._producer > _LAST_PRODUCER_WITHOUT_SCALARS)

    def _defer(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        count = max(len(output_ports(node)), self._outputs_read.get(node.name, 0))
        self._tensors.spend(count)
        dtype = np.dtype(np.float32) if node.routines else node.dtype("T")  # a guess, until it is translated
        outputs = [Tensor(f"{node.name}:{index}", dtype, (), has_shape=False) for index in range(count)]
        op = defer(node.kind, node.name, inputs, outputs, partial(translate, node, self._functions))
        self.operators.append(op)
        refusal = audio_refusal(self._nodes) if node.kind in AUDIO_OPERATORS else refusal_of(node, self._functions)
        if refusal:  # noted now, since the node is never translated if an earlier one hides its input's shape
            self.problems.append(Problem(op.label, refusal.cause, refusal.remedy))
        return outputs
