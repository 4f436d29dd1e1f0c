"""An ONNX file becomes a graph of deferred operators, one for each node, since its shapes may be open."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import onnx
from google.protobuf.message import DecodeError

from ...graph import Graph, Tensor
from ...graph.errors import Problem, Unsupported
from ...graph.limits import MOST_LABEL_BYTES, MOST_OPERATORS, MOST_TENSORS, Damaged, check_limit
from ..labels import names_in_metadata
from .classes import number_classes
from .context import Trace, deferred
from .nodes import Body, BodyReader, Node, kind_of, opset_of
from .runner import Runner
from .tensors import FLOAT, OTHER_FLOATS, Store, declared, decoded, file_type, require_held, text


def read(data: bytes, folder: Path | dict[str, bytes] | None) -> Graph:
    try:
        model = onnx.ModelProto.FromString(data)
    except DecodeError:
        raise Damaged("it starts like an ONNX model, but cannot be decoded") from None
    if not model.opset_import:
        raise Damaged("it does not say which version of ONNX's operators it uses")
    check_limit(len(model.functions), MOST_OPERATORS, "functions")
    check_limit(len(model.graph.value_info), MOST_TENSORS, "tensors")
    opset, reader = opset_of(model.opset_import, 1), BodyReader(Store(folder))
    body = reader.graph(model.graph, opset)
    functions = {kind_of(x.domain, x.name, x.overload): reader.function(x, opset) for x in model.functions}
    names = [
        decoded(entry.value) for entry in model.metadata_props if entry.key == "names"
    ]  # as Ultralytics writes them
    labels = number_classes(body) or names_in_metadata("".join(names[:1])[:MOST_LABEL_BYTES])
    graph = _graph(model.graph, body, Runner(functions))
    graph.labels, graph.notes = labels, _notes(model.graph)
    return graph


def _graph(message: Any, body: Body, runner: Runner) -> Graph:
    stated = {text(value.name): value for value in (*message.value_info, *message.output, *message.input)}
    graph, trace = Graph([declared(stated[name]) for name in body.inputs], [], []), Trace()
    if body.captured:
        raise Damaged(f"tensor '{body.captured[0]}' is read, but has no value")
    tensors = body.constants | dict(zip(body.inputs, graph.inputs, strict=True))
    for node in filter(lambda node: any(node.outputs), body.nodes):
        if node.kind == "Log1p" and any(_is_double(stated.get(name)) for name in node.inputs):
            node.refusal = Unsupported("near -1 it needs all the digits of float64", "Export the model with float32")
        refusal = runner.refusal_of(node)
        outputs = [_placeholder(name, stated.get(name) if refusal else None) for name in node.outputs if name]
        op = deferred(trace, node, [tensors[name] for name in node.reads], outputs, partial(_translate, runner, node))
        tensors |= {output.name: output for output in outputs}
        graph.operators.append(op)
        if refusal:  # noted now, since the node is never translated if an earlier one hides its input's shape
            graph.problems.append(Problem(op.label, refusal.cause, refusal.remedy))
    graph.outputs = [tensors[name] for name in body.outputs]
    for tensor in graph.inputs:
        try:
            require_held(tensor.dtype)
        except Unsupported as refusal:
            graph.problems.append(Problem(f"tensor '{tensor.name}'", refusal.cause, refusal.remedy))
    return graph


def _is_double(stated: Any) -> bool:
    return bool(stated and stated.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE)


def _placeholder(name: str, stated: Any) -> Tensor:
    """What the file states of a result matters only if we cannot work it out: the graph can then be cut there."""
    return (
        declared(stated) if stated and stated.type.tensor_type.elem_type else Tensor(name, FLOAT, (), has_shape=False)
    )


def _translate(runner: Runner, node: Node, e: Any, operands: list[Tensor]) -> list[Tensor]:
    return runner.start(e, node, dict(zip(node.reads, operands, strict=True)))


def _notes(message: Any) -> list[str]:
    codes = {value.type.tensor_type.elem_type for value in (*message.input, *message.output)} - {0}
    names = sorted(dtype.name for dtype in map(file_type, codes) if dtype in OTHER_FLOATS)
    return [f"The model's {' and '.join(names)} values are float32 here, in its inputs and outputs too."] * bool(names)
