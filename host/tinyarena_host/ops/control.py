"""IF and WHILE. A subgraph is lowered in line, once for each use, between jumps."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from tinyarena.kernels.control import jump_if

from ..graph import Graph, Operator, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import expect, present
from ..program.builder import Builder
from ..program.steps import Label
from .lowering import lower_graph
from .registry import define, lowers

define("IF", operands="condition arguments...?", results=None)
define("WHILE", operands="arguments...?", results=None)


@lowers("IF")
def lower_if(builder: Builder, op: Operator) -> None:
    condition, *arguments = present(op)
    then_branch, else_branch = op.subgraphs
    otherwise, end = Label(), Label()
    _jump(builder, condition, False, otherwise)
    _assign(builder, op.outputs, _call(builder, then_branch, arguments))
    _jump(builder, condition, True, end)
    builder.place(otherwise)
    _assign(builder, op.outputs, _call(builder, else_branch, arguments))
    builder.place(end)


@lowers("WHILE", note="Loop variables keep their shapes. `inspect` counts the work of one round.")
def lower_while(builder: Builder, op: Operator) -> None:
    test, body = op.subgraphs
    initial = present(op)
    changing = [
        index for index, pair in enumerate(zip(body.inputs, body.outputs, strict=True)) if pair[0] is not pair[1]
    ]
    # What the body only hands on stays where it is, and stays constant if it is constant.
    values = [op.outputs[index] if index in changing else tensor for index, tensor in enumerate(initial)]
    variables = [values[index] for index in changing]
    _assign(builder, variables, [initial[index] for index in changing])

    start, end = Label(), Label()
    builder.place(start)
    (condition,) = _call(builder, test, values)
    _jump(builder, condition, False, end)
    body = _with_last_sums_last(body)
    results = _call(builder, body, values, _updated_in_place(body, values))
    _assign(builder, variables, [results[index] for index in changing])
    _jump(builder, condition, True, start)
    builder.place(end)

    for value, output in zip(values, op.outputs, strict=True):
        if is_handle(value):
            builder.shared[output] = builder.shared[value]
        elif value is not output:
            _check_alike(output, value)
            builder.copy(builder.read(value), builder.write(output), output.byte_size)


def is_handle(tensor: Tensor) -> bool:
    """A handle has no storage: `builder.shared` holds the name of its variable."""
    return tensor.dtype.hasobject


def _jump(builder: Builder, condition: Tensor, wanted: bool, target: Label) -> None:
    expect(condition.dtype.name == "bool" and condition.size == 1, f"the condition '{condition.name}' is not one bool")
    builder.emit(jump_if, {"condition": builder.read(condition), "wanted": int(wanted)}, jump=target)


def _with_last_sums_last(body: Graph) -> Graph:
    """A counter's next value is often computed first, and only the next round needs it."""
    read = {tensor for op in body.operators for tensor in op.inputs}

    def can_wait(op: Operator) -> bool:
        return op.kind == "ADD" and op.output not in read and not any(tensor.is_variable for tensor in present(op))

    return replace(body, operators=sorted(body.operators, key=can_wait))


def _updated_in_place(body: Graph, values: Sequence[Tensor]) -> dict[Tensor, Tensor]:
    """The results of sums and of slice updates that come after every other use of their variable's old value.

    They can share the variable's storage, which saves a copy in each round, for a sequence of the whole of it.
    """
    uses = Counter([tensor for op in body.operators for tensor in op.inputs] + body.outputs)
    last_readers = {tensor: op for op in body.operators for tensor in op.inputs}
    homes = {}
    for parameter, result, value in zip(body.inputs, body.outputs, values, strict=True):
        op = last_readers.get(parameter)
        if op is None or op.outputs != [result]:
            continue
        is_update = op.kind == "DYNAMIC_UPDATE_SLICE" and op.source is parameter and uses[parameter] == 1
        if is_update or (op.kind == "ADD" and parameter not in body.outputs):
            homes[result] = value
    return homes


def _call(
    builder: Builder, graph: Graph, arguments: Sequence[Tensor], homes: dict[Tensor, Tensor] | None = None
) -> list[Tensor]:
    """Lower a copy of `graph` that works on the arguments' own storage, and return its results."""
    bound = dict(zip(graph.inputs, arguments, strict=True)) | (homes or {})
    copies = {tensor: _stand_in(builder, tensor, bound.get(tensor)) for tensor in graph.tensors()}
    lower_graph(builder, Graph([], [], [op.rewired(copies) for op in graph.operators]))
    return [copies[tensor] for tensor in graph.outputs]


def _stand_in(builder: Builder, tensor: Tensor, argument: Tensor | None) -> Tensor:
    if argument is None:
        return tensor if tensor.is_constant or tensor.is_variable else replace(tensor)
    if is_handle(argument):
        return argument
    _check_alike(tensor, argument)
    if argument.data is not None and argument.is_constant:
        return replace(tensor, data=argument.data.reshape(tensor.shape))
    seen = builder.reshaped(argument, tensor.shape)
    seen.quantisation = tensor.quantisation
    return seen


def _assign(builder: Builder, targets: Sequence[Tensor], values: Sequence[Tensor]) -> None:
    """Give every target its value as if at once: a value that is itself a target is first put aside."""
    if any(is_handle(target) for target in targets):
        raise Unsupported(
            "it passes on a tensor list, a string or a choice of variables",
            "Export with a fixed batch size and sequence length, so that the converter can use plain tensors",
        )
    overwritten = {builder.read(target).storage for target in targets}
    moves = []
    for target, value in zip(targets, values, strict=True):
        _check_alike(target, value)
        source = builder.read(value)
        if source.storage is builder.rewrite(target).storage:
            continue
        if source.storage in overwritten:
            aside = builder.temporary(value.dtype, value.shape)
            builder.copy(source, builder.rewrite(aside), value.byte_size)
            source = builder.read(aside)
        moves.append((source, target))
    for source, target in moves:
        builder.copy(source, builder.rewrite(target), target.byte_size)


def _check_alike(target: Tensor, value: Tensor) -> None:
    if (target.dtype, target.size) != (value.dtype, value.size):
        raise Unsupported(
            f"'{value.name}' ({value.dtype.name} {value.shape}) has to become '{target.name}' "
            f"({target.dtype.name} {target.shape}), and a tensor cannot change its size or type while the model runs",
            "Give loop variables and the results of both branches fixed shapes",
        )
