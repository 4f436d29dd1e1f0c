"""Lowering: each operator becomes steps of a few general kernels, with finished quant tables."""

from __future__ import annotations

from ..graph import OPEN, Graph, Tensor
from ..graph.errors import ModelRefused, Problem, Unsupported
from ..program.builder import Builder
from ..program.steps import Buffer, Port, Program

__all__ = ["lower"]

_MOST_DIMENSIONS = 5


def lower(graph: Graph) -> Program:
    """Raises ModelRefused with every problem of the graph."""
    builder = Builder()
    builder.lower_graph(graph)
    problems = [*graph.problems, *_port_problems(builder, graph)]
    # An operator that an earlier stage has faulted would only fail again, less clearly.
    known = {problem.place for problem in problems}
    problems += [problem for problem in builder.problems if problem.place not in known]
    if builder.is_incomplete and not problems:
        problems.append(Problem("the graph", "some of its shapes are unknown", "Give the inputs' shapes with --shape"))
    if problems:
        raise ModelRefused(problems)
    inputs = [Port(tensor, builder.read(tensor)) for tensor in graph.inputs]
    outputs = [_output_port(builder, tensor, inputs) for tensor in graph.outputs]
    steps = [*builder.reset_steps, *builder.steps]
    return Program(steps, len(builder.reset_steps), inputs, outputs, builder.notes)


def _port_problems(builder: Builder, graph: Graph) -> list[Problem]:
    problems = []
    for role, tensors in (("input", graph.inputs), ("output", graph.outputs)):
        for tensor in tensors:
            try:
                _check_port(builder, tensor, role)
            except Unsupported as refusal:
                problems.append(Problem(f"{role} '{tensor.name}'", refusal.cause, refusal.remedy))
    if not graph.outputs:
        problems.append(Problem("the graph", "it has no outputs", "Name one with --to-tensor"))
    return problems


def _check_port(builder: Builder, tensor: Tensor, role: str) -> None:
    if OPEN in tensor.shape or not tensor.has_shape:
        return  # simplifying has said why
    if role == "input" and tensor.is_constant:
        raise Unsupported("it is a constant", "Export the model again, or name another input with --from-tensor")
    if len(tensor.shape) > _MOST_DIMENSIONS:
        cause = f"its shape {tensor.shape} has more than {_MOST_DIMENSIONS} dimensions"
        raise Unsupported(cause, "Merge some of them with a Reshape layer")
    if tensor.quantisation and tensor.quantisation.is_per_axis:
        raise Unsupported("it has a scale per channel", "Quantise inputs and outputs per tensor")
    builder.read(tensor)


def _output_port(builder: Builder, tensor: Tensor, inputs: list[Port]) -> Port:
    """An output that is a constant, an input or state gets a copy, so that the user can keep and change it."""
    view = builder.read(tensor)
    # If an inference can end early, the outputs must last, as state does, until one runs to the end.
    must_last = builder.shared.get("may end early", False)
    is_input = any(port.view.storage is view.storage for port in inputs)
    if isinstance(view.storage, Buffer) and not (view.storage.is_state or is_input or must_last):
        return Port(tensor, view)
    copy = Tensor(tensor.name, tensor.dtype, tensor.shape, tensor.quantisation, is_variable=must_last)
    builder.copy(view, builder.write(copy), tensor.byte_size)
    return Port(tensor, builder.read(copy))
