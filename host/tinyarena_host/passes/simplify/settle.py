"""The forward pass: each operator in turn gets its shapes, and is folded away if its results are already known."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from ...graph import Graph, Operator, Tensor, limits
from ...graph.deferred import Deferred
from ...graph.errors import BadOperands, Problem, Unsupported
from ...graph.operands import expect, is_fixed, new_constant, present
from ...ops.registry import check_operator
from .copying import copy_graph
from .fold import fold
from .shapes import infer_shapes
from .tensor_lists import fuse_list_writes
from .weights import WeightWidener

_CHECK_SHAPE = "Check that --shape is one that the model can take"
_SHRINK = "Use a smaller input or model"
_FIXED_SHAPES = "Give loop variables and the results of both branches fixed shapes, and export with a fixed batch size"


class Settler:
    """`shapes_are_original` is false once the user has chosen input shapes, which may outdate those in the file."""

    def __init__(self, shapes_are_original: bool) -> None:
        self.work = limits.Allowance(limits.MOST_FOLDED_BYTES, "bytes of values to compute from constants")
        self.weights = WeightWidener(self.work)
        self.problems: dict[Operator, Problem] = {}
        self._shapes_are_original = shapes_are_original
        self._result_elements = 0
        self._expanded = limits.Allowance(limits.MOST_OPERATORS, "operators once its loops are unrolled")

    def settle_graph(self, graph: Graph) -> None:
        fuse_list_writes(graph)
        settled: list[Operator] = []
        for op in graph.operators:
            count = len(settled)
            try:
                if all(map(is_fixed, present(op))):
                    self._settle(settled, op)
                else:
                    settled.append(op)  # whatever left its input open has a problem already
            except Unsupported as refusal:
                suspects_shape = isinstance(refusal, BadOperands) and not self._shapes_are_original
                self.problems[op] = Problem(op.label, refusal.cause, _CHECK_SHAPE if suspects_shape else refusal.remedy)
                settled[count:] = [op]
        graph.operators = settled

    def _settle(self, settled: list[Operator], op: Operator) -> None:
        if isinstance(op, Deferred):
            op.expand(op, partial(self._settle_expanded, settled))
            return
        check_operator(op)
        if op.kind in ("IF", "WHILE", "CALL_ONCE"):
            self._settle_subgraphs(op)
            settled.append(op)
            return
        with np.errstate(all="ignore"):
            self.weights.widen(op)
            infer_shapes(op, check_declared=self._shapes_are_original)
        if not (all(map(is_fixed, op.outputs)) and fold(op, self.work)):
            self._check_results(op)
            settled.append(op)

    def _check_results(self, op: Operator) -> None:
        """A few bytes of a file can ask for any amount of computed data, and planning takes memory for it."""
        count = sum(output.size for output in op.outputs)
        if count > limits.MOST_RESULT_ELEMENTS:
            raise Unsupported(f"its result is over the limit of {limits.MOST_RESULT_ELEMENTS:,} elements", _SHRINK)
        self._result_elements += count
        if self._result_elements > limits.MOST_RESULT_ELEMENTS_IN_ALL:
            cause = f"the model's results are over the limit of {limits.MOST_RESULT_ELEMENTS_IN_ALL:,} elements in all"
            raise Unsupported(cause, _SHRINK)

    def _settle_expanded(self, settled: list[Operator], op: Operator) -> None:
        count = len(settled)
        self._settle(settled, op)
        self._expanded.spend(len(settled) - count)

    def _settle_subgraphs(self, op: Operator) -> None:
        expect(len(op.subgraphs) == (1 if op.kind == "CALL_ONCE" else 2), "it lacks a subgraph")
        if op.kind == "WHILE":
            self._size_empty_lists(op)
        _bind_arguments(op)
        for subgraph in op.subgraphs:
            self.settle_graph(subgraph)
        if op.kind == "CALL_ONCE":
            return
        first, second = op.subgraphs
        expect(op.kind == "IF" or len(first.outputs) == 1, "its condition has not one result")
        versions = (present(op), second.outputs) if op.kind == "WHILE" else (first.outputs, second.outputs)
        expect(len(versions[0]) == len(versions[1]) == len(op.outputs), "it and its subgraphs differ in their outputs")
        for output, one, other in zip(op.outputs, *versions, strict=True):
            if is_fixed(one) and is_fixed(other) and one.size != other.size:
                cause = f"the shape of '{output.name}' depends on data: {list(one.shape)} or {list(other.shape)}"
                raise Unsupported(cause, _FIXED_SHAPES)
            output.shape, output.has_shape = one.shape, one.has_shape
            output.dtype = one.dtype if output.dtype.hasobject else output.dtype

    def _size_empty_lists(self, loop: Operator) -> None:
        """A tensor list that a loop fills arrives empty. A trial on a copy shows what shape its items have."""
        arguments = zip(loop.subgraphs[1].inputs, present(loop), strict=False)
        empty = [
            at for at, (parameter, argument) in enumerate(arguments) if parameter.dtype.hasobject and not argument.size
        ]
        if not empty:
            return
        trial = replace(loop, inputs=[*loop.inputs], outputs=[*map(replace, loop.outputs)])
        trial.subgraphs = [*map(copy_graph, loop.subgraphs)]
        results = trial.subgraphs[1].outputs
        _bind_arguments(trial)
        self.settle_graph(trial.subgraphs[1])
        for place in (place for place in empty if is_fixed(results[place])):
            self.work.spend(results[place].byte_size)
            loop.inputs[place] = new_constant(
                np.zeros(results[place].shape, results[place].dtype), results[place].dtype
            )


def _bind_arguments(op: Operator) -> None:
    """Give the subgraphs' inputs their shapes, and move constant arguments inside, where they can be folded."""
    first = 1 if op.kind == "IF" else 0
    arguments = present(op)[first:]
    for subgraph in op.subgraphs:
        expect(len(subgraph.inputs) == len(arguments), "it and its subgraphs differ in their inputs")
        for parameter, argument in zip(subgraph.inputs, arguments, strict=True):
            parameter.dtype = argument.dtype if parameter.dtype.hasobject else parameter.dtype  # a list is a tensor now
            expect(parameter.dtype == argument.dtype, f"'{argument.name}' and '{parameter.name}' differ in type")
            if not (is_fixed(parameter) and parameter.shape and parameter.size == argument.size):
                parameter.shape, parameter.has_shape = argument.shape, True

    constants = {index for index, tensor in enumerate(arguments) if tensor.is_constant}
    if op.kind == "WHILE":
        body = op.subgraphs[1]
        expect(len(body.outputs) == len(op.outputs) == len(arguments), "it and its body differ in their outputs")
        constants = {index for index in constants if body.outputs[index] is body.inputs[index]}
        op.outputs = _bind_constants(op.outputs, arguments, constants)
        body.outputs = [tensor for index, tensor in enumerate(body.outputs) if index not in constants]
    for subgraph in op.subgraphs:
        subgraph.inputs = _bind_constants(subgraph.inputs, arguments, constants)
    op.inputs[first:] = [tensor for index, tensor in enumerate(arguments) if index not in constants]


def _bind_constants(tensors: list[Tensor], arguments: list[Tensor], constants: set[int]) -> list[Tensor]:
    """Make the tensors at these positions constants, and return the others."""
    for index in constants:
        tensor, constant = tensors[index], arguments[index]
        tensor.dtype = constant.dtype if tensor.dtype.hasobject else tensor.dtype
        expect(tensor.dtype == constant.dtype, f"'{constant.name}' and '{tensor.name}' differ in type")
        tensor.shape, tensor.has_shape, tensor.data = constant.shape, True, constant.data
        tensor.quantisation = tensor.quantisation or constant.quantisation
    return [tensor for index, tensor in enumerate(tensors) if index not in constants]
