"""Lowering: each operator becomes steps of a few general kernels, with finished quant tables."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..graph import Graph, Operator, Tensor
from ..graph.deferred import Deferred
from ..graph.errors import ModelRefused, Problem, Unsupported, random_numbers
from ..graph.limits import MOST_DIMENSIONS
from ..graph.operands import is_fixed, present
from ..program.builder import Builder
from ..program.steps import Buffer, Port, Program
from .registry import Lower, Trait, check_operator, definition_of, has

_ACCELERATORS = {"ethos-u": "an Ethos-U, by Vela", "edgetpu-custom-op": "an Edge TPU", "DISPATCH_OP": "an NPU"}


def lower(graph: Graph) -> Program:
    """Raises ModelRefused with every problem of the graph."""
    builder = Builder()
    builder.faulted = {problem.place for problem in graph.problems}
    lower_graph(builder, graph)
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
    program = Program(steps, len(builder.reset_steps), inputs, outputs, builder.notes)
    return _without_state(program) if builder.shared.get("resets each time") else program


def _without_state(program: Program) -> Program:
    """The steps that restore the state begin each inference, so the state needs RAM only while it is in use."""
    for step, target in zip(program.steps, program.jump_targets(), strict=True):
        if step.jump and target == program.reset_steps < len(program.steps):
            program.steps[target].labels.append(step.jump)
        for _, view in step.views():
            if isinstance(view.storage, Buffer):
                view.storage.is_state = False
    return replace(program, reset_steps=0)


def lower_graph(builder: Builder, graph: Graph) -> None:
    """Lower every operator, and note each one's problem rather than stop at the first."""
    outer = builder.operator
    for op in graph.operators:
        builder.operator = op
        try:
            if isinstance(op, Deferred):
                builder.is_incomplete = True  # simplifying has said why
            elif op.label in builder.faulted or not all(_is_sound(builder, x) for x in (*present(op), *op.outputs)):
                # Its shapes or scales are not to be trusted, but the user should learn whether it is supported.
                builder.is_incomplete = True
                _find_lowering(op)
            else:
                lower_operator(builder, op)
        except Unsupported as refusal:
            builder.problems.append(Problem(op.label, refusal.cause, refusal.remedy))
    builder.operator = outer


def lower_operator(builder: Builder, op: Operator) -> None:
    function = _find_lowering(op)
    check_operator(op)
    if op.outputs and not any(tensor.size for tensor in op.outputs):
        return
    function(builder, op)
    if has(op, Trait.MOVES) and any(_differ(source, output) for source in present(op) for output in op.outputs):
        builder.notes.append(
            f"{op.label} has different scales or zero points on its two sides, and like TFLM it does not "
            "rescale, so its results are off. Quantise the model again, with one scale for both sides."
        )


def lower_as(builder: Builder, kind: str, inputs: Sequence[Tensor | None], output: Tensor, **options: Any) -> Tensor:
    """For a compound operator: one of the simpler ones that it consists of. Returns `output`."""
    lower_operator(builder, Operator(kind, list(inputs), [output], options))
    return output


def _is_sound(builder: Builder, tensor: Tensor) -> bool:
    return is_fixed(tensor) and f"tensor '{tensor.name}'" not in builder.faulted


def _find_lowering(op: Operator) -> Lower:
    candidates = definition_of(op).lowerings
    if not candidates:
        raise _unknown_operator(op)
    is_only_moved = has(op, Trait.MOVES) and not has(op, Trait.ELEMENTWISE) and op.source.dtype == np.complex64
    for candidate in candidates:
        if not candidate.types or ("int64" if is_only_moved else op.source.dtype.name) in candidate.types:
            return candidate.function
    known = ", ".join(name for candidate in candidates for name in candidate.types)
    raise Unsupported(f"it runs on {known}, not on {op.source.dtype.name}", "Export the model with one of those types")


def _unknown_operator(op: Operator) -> Unsupported:
    cut = "cut the graph with --to-tensor or --from-tensor, and do that part in your own code"
    if op.kind in _ACCELERATORS:
        return Unsupported(
            f"it is code compiled for {_ACCELERATORS[op.kind]}", "Use the model from before that compiler ran"
        )
    if op.kind.removeprefix("Flex").upper().startswith(("RANDOM", "MULTINOMIAL", "STATELESSRANDOM")) and op.outputs:
        return random_numbers(op.output.name)
    if op.kind.startswith("Flex"):
        return Unsupported(
            "it is a Flex operator, which needs all of TensorFlow",
            f"Export without tf.lite.OpsSet.SELECT_TF_OPS and with a fixed batch size, or {cut}",
        )
    if not op.kind.isupper():
        return Unsupported(
            "it is a custom or foreign operator that tinyarena lacks",
            f"Export with converter.allow_custom_ops = False and built-in layers only, or {cut}",
        )
    return Unsupported("this operator is not supported", f"Replace the layer that made it, or {cut}")


def _differ(source: Tensor, output: Tensor) -> bool:
    """By more than the rounding of a converter."""
    if source.dtype != output.dtype or not source.quantisation or not output.quantisation:
        return False
    return abs(source.zero_point - output.zero_point) > 1 or not math.isclose(source.scale, output.scale, rel_tol=0.01)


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
    if not is_fixed(tensor):
        return  # simplifying has said why
    if role == "input" and tensor.is_constant:
        raise Unsupported("it is a constant", "Export the model again, or name another input with --from-tensor")
    if len(tensor.shape) > MOST_DIMENSIONS:
        cause = f"its shape {tensor.shape} has more than {MOST_DIMENSIONS} dimensions"
        raise Unsupported(cause, "Merge some of them with a Reshape layer")
    if tensor.dtype.kind == "c":
        raise Unsupported("it holds complex numbers", "Export its real and imaginary parts, or its magnitude")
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
