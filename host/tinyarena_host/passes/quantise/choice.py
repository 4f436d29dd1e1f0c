"""Chooses the scale of each tensor, from the outputs back to the inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ...graph import Graph, Operator, Tensor
from ...ops.int8.grids import EVERYTHING, NOTHING, Grid, Range, is_float
from ...ops.int8.rules import Need
from ...ops.int8.scope import Scope
from ...ops.registry import definition_of


def choose_grids(graph: Graph, scope: Scope, demands: Mapping[Operator | None, list[Grid | None]]) -> None:
    """Give the scope the best scale for each varying float tensor, should its producer be free to choose.

    That is its calibrated range, less what no reader can tell apart. If all readers demand one scale, it is that one,
    which saves a conversion. `demands` holds those of operators with state or subgraphs, and under None the outputs'.
    """
    needs: dict[Tensor, list[Need]] = defaultdict(list)

    def demand(tensors: list[Tensor | None] | list[Tensor], wanted: list[Grid | None] | None) -> None:
        for tensor, grid in zip(tensors, wanted or [None] * len(tensors), strict=True):
            if tensor:
                needs[tensor].append(grid or EVERYTHING)

    def settle(tensor: Tensor, may_clip: bool = True) -> Need:
        need = _combine(needs[tensor])
        if isinstance(need, Grid):
            scope.grids[tensor] = need
        else:
            found = scope.calibration.ranges.get(tensor, NOTHING)
            scope.grids[tensor] = Grid.covering(found.within(need) if may_clip else found)
        return need

    demand(graph.outputs, demands.get(None))
    for op in reversed(graph.operators):
        onward = [settle(tensor) for tensor in op.outputs if is_float(tensor)]
        if op in demands:
            demand(op.inputs, demands[op])
        else:
            for tensor in filter(None, op.inputs):
                needs[tensor].append(_need_of(scope, op, onward))
    for tensor in filter(is_float, graph.inputs):
        settle(tensor, may_clip=False)


def _need_of(scope: Scope, op: Operator, onward: list[Need]) -> Need:
    if op.kind == "QUANTIZE" and op.output.dtype.name == "int8":
        return Grid.of(op.output)
    rule = definition_of(op).int8
    return rule.need(scope, op, _combine(onward) if onward else None) if rule else EVERYTHING


def _combine(needs: list[Need]) -> Need:
    if any(isinstance(need, Grid) for need in needs):
        is_unanimous = all(isinstance(need, Grid) and need == needs[0] for need in needs)
        return needs[0] if is_unanimous else EVERYTHING
    return Range(min((need[0] for need in needs), default=0), max((need[1] for need in needs), default=0))
