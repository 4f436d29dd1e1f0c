"""Writes the int8 graph, with its loops, branches and resource variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...graph import Graph, Operator, Tensor
from ...graph.errors import BadOperands, Unsupported
from ...graph.operands import present
from ...ops.int8.grids import Grid, is_float
from ...ops.int8.scope import Calibration, Scope
from ...ops.int8.weights import WeightQuantiser
from ...ops.lowering import lower_operator
from ...ops.registry import definition_of, is_weighted
from ...ops.state import variable_name
from ...program.builder import Builder
from .choice import choose_grids

NO_INT8_FORM = "there is no int8 form"
_STEERED_BY_FLOATS = "rounding could change how often it repeats"
_NEVER_RAN = "the calibration data never ran a part of it"
_BECOMES_INDICES = "its values become whole numbers, such as tokens, which rounding would change"
_SHARES_STATE = "it shares state with a part that stays float"

_VARIABLE_ACCESS = ("READ_VARIABLE", "ASSIGN_VARIABLE")
_Grids = Sequence[Grid | None]


class Converter:
    def __init__(self, graph: Graph, calibration: Calibration) -> None:
        self.left_float: dict[Operator, str] = {}  # each with the reason
        self.integers: dict[Tensor, Tensor] = {}  # the int8 form of each float tensor at the top level
        self._graph = graph
        self._calibration = calibration
        self._weights = WeightQuantiser()
        self._variables = self._variable_grids()
        self._exact = _exact_tensors(graph)

    def convert(self) -> Graph:
        return self._convert(self._graph, [None] * len(self._graph.inputs), [None] * len(self._graph.outputs))

    def _convert(self, graph: Graph, input_grids: _Grids, output_grids: _Grids) -> Graph:
        demands: dict[Operator | None, list[Grid | None]] = {None: list(output_grids)}
        demands |= {op: [None, self._variables.get(op)] for op in graph.operators if op.kind == "ASSIGN_VARIABLE"}
        demands |= {op: self._loop_grids(op) for op in graph.operators if op.kind == "WHILE"}
        scope = Scope(self._calibration, self._weights)
        choose_grids(graph, scope, demands)
        inputs = [
            tensor if tensor in self._exact else scope.result(tensor, grid)
            for tensor, grid in zip(graph.inputs, input_grids, strict=True)
        ]
        scope.integers.update((old, new) for old, new in zip(graph.inputs, inputs, strict=True) if new is not old)
        for op in graph.operators:
            self._add(scope, op)
        outputs = [scope.as_int8(tensor, grid) for tensor, grid in zip(graph.outputs, output_grids, strict=True)]
        self.integers = scope.integers
        return Graph(inputs, outputs, scope.operators, graph.labels)

    def _add(self, scope: Scope, op: Operator) -> None:
        if not op.subgraphs and not any(map(is_float, (*op.inputs, *op.outputs))):
            scope.operators.append(op)
        elif op.kind == "DEQUANTIZE" and op.source.dtype.name == "int8":
            scope.integers[op.output] = op.source
        elif op.kind == "QUANTIZE":
            self._add_requantisation(scope, op)
        elif isinstance(converted := self._integer_form(scope, op), Operator):
            scope.add(converted, op)
        else:
            scope.add_float(op)
            if op.kind != "DEQUANTIZE":
                self.left_float[op] = converted

    def _add_requantisation(self, scope: Scope, op: Operator) -> None:
        """The model was partly quantised already."""
        source, output = scope.as_int8(op.source), op.output
        is_same = (source.dtype, Grid.of(source)) == (output.dtype, Grid.of(output))
        scope.operators.append(Operator("RESHAPE" if is_same else "QUANTIZE", [source], [output]))

    def _integer_form(self, scope: Scope, op: Operator) -> Operator | str:
        """The int8 operator, or why there is none."""
        if _makes_whole_numbers(op) or self._exact.intersection(op.outputs):
            return _BECOMES_INDICES
        if op.subgraphs:
            return self._reason_to_leave(op) or self._with_subgraphs(scope, op)
        if op.kind in _VARIABLE_ACCESS:
            grid = self._variables.get(op)
            if grid is None:
                return _SHARES_STATE
            return scope.on_grids(op, grid, grid)
        rule = definition_of(op).int8
        if rule is None or (any(x.is_variable for x in (*present(op), *op.outputs)) and not rule.takes_variables):
            return NO_INT8_FORM
        converted = rule.convert(scope, op)
        return (_why_it_cannot_run(converted) or converted) if converted else NO_INT8_FORM

    def _reason_to_leave(self, op: Operator) -> str | None:
        if op.kind == "WHILE" and any(is_float(x) for inner in op.subgraphs[0].operators for x in inner.inputs):
            return _STEERED_BY_FLOATS
        for part in op.subgraphs if op.kind != "CALL_ONCE" else ():
            computed = [tensor for inner in part.operators for tensor in inner.outputs if is_float(tensor)]
            if computed and not self._calibration.range_of(*computed).span:
                return _NEVER_RAN
        return None

    def _with_subgraphs(self, scope: Scope, op: Operator) -> Operator:
        arguments = present(op)[op.kind == "IF" :]
        grids: _Grids = [scope.grid_of(tensor) if is_float(tensor) else None for tensor in arguments]
        results: _Grids = []
        if op.kind == "WHILE":
            grids = results = [carried or own for carried, own in zip(self._loop_grids(op), grids, strict=True)]
        elif op.kind == "IF":
            results = [self._shared_grid(*both) for both in zip(*(part.outputs for part in op.subgraphs), strict=True)]
        subgraphs = [
            self._convert(part, grids, [None] if op.kind == "WHILE" and index == 0 else results)
            for index, part in enumerate(op.subgraphs)
        ]
        inputs = [*op.inputs[: op.kind == "IF"], *map(scope.as_int8, arguments, grids)]
        return replace(op, inputs=inputs, outputs=list(map(scope.result, op.outputs, results)), subgraphs=subgraphs)

    def _loop_grids(self, op: Operator) -> list[Grid | None]:
        """One scale for each variable that the loop changes, from before the first turn to after the last."""
        body = op.subgraphs[1]
        return [
            None if before is after else self._shared_grid(op.input(index), before, after)
            for index, (before, after) in enumerate(zip(body.inputs, body.outputs, strict=True))
        ]

    def _shared_grid(self, *tensors: Tensor) -> Grid | None:
        return Grid.covering(self._calibration.range_of(*tensors)) if is_float(tensors[0]) else None

    def _variable_grids(self) -> dict[Operator, Grid]:
        """For each access to a resource variable, the one scale of all that it ever holds."""
        operators = [op for part in self._graph.walk() for op in part.operators]
        handles = {op.output: variable_name(op) for op in operators if op.kind == "VAR_HANDLE"}
        accesses = defaultdict(list)
        for op in operators:
            if op.kind in _VARIABLE_ACCESS and is_float(_accessed(op)):
                accesses[handles[op["handle"]]].append(op)
        initialisers = _operators_inside([op for op in operators if op.kind == "CALL_ONCE"])
        left_float = _operators_inside([op for op in operators if op.subgraphs and self._reason_to_leave(op)])
        grids = {}
        for group in accesses.values():
            if left_float.isdisjoint(group):
                held = self._calibration.range_of(*map(_accessed, group))
                # Without an initialiser a variable starts as zero bytes, which must then mean zero.
                grid = Grid.symmetric(held) if initialisers.isdisjoint(group) else Grid.covering(held)
                grids.update(dict.fromkeys(group, grid))
        return grids


def _makes_whole_numbers(op: Operator) -> bool:
    return op.kind in ("CAST", "BUCKETIZE") and is_float(op.source) and op.output.dtype.kind in "iu"


def _exact_tensors(graph: Graph) -> set[Tensor]:
    """The floats that become whole numbers with no layer or state in between, and so must keep their very values."""
    needed: set[Tensor] = set()
    exact = set()
    for op in reversed(graph.operators):
        is_plain = not (is_weighted(op) or op.subgraphs or op.kind in _VARIABLE_ACCESS)
        if _makes_whole_numbers(op) or (is_plain and needed.intersection(op.outputs)):
            exact |= needed.intersection(op.outputs)
            needed.update(tensor for tensor in present(op) if is_float(tensor))
    return exact | needed.intersection(graph.inputs)


def _accessed(op: Operator) -> Tensor:
    return op.output if op.outputs else op["value"]


def _operators_inside(operators: list[Operator]) -> set[Operator]:
    return {
        inner for op in operators for subgraph in op.subgraphs for part in subgraph.walk() for inner in part.operators
    }


def _why_it_cannot_run(op: Operator) -> str | None:
    """The lowering has the last word, since it knows each kernel's limits on shapes and scales."""
    try:
        lower_operator(Builder(), op)
    except BadOperands as fault:  # the float operator ran, so the model is not to blame
        raise AssertionError(f"the int8 rule of {op.label} is wrong: {fault.cause}") from fault
    except Unsupported as refusal:
        return f"{NO_INT8_FORM} for it: {refusal.cause}"
    return None
