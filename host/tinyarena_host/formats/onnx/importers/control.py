"""Branches and loops. Loops are unrolled, so their numbers of turns must be known."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import count
from typing import TypeVar

from ....graph import Tensor
from ....graph.errors import BadOperands, Unsupported
from ....graph.operands import axis_of, expect, integer, values_of
from ...translate.movement import pick, select, stack
from ...translate.recurrent import check_time_steps, varying_loop
from ..context import Context
from ..integers import labelled
from ..tensors import FLOAT, require_held
from .registry import Ints, Subgraph, Takes, imports, not_supported

_Item = TypeVar("_Item")


def _run(subgraph: Subgraph, arguments: Sequence[Tensor], least: int) -> list[Tensor]:
    results = subgraph(arguments)
    expect(len(results) >= least and all(results), "its subgraph has too few outputs")
    return results


def _truth(condition: Tensor) -> bool | None:
    expect(condition.dtype == bool and condition.size == 1, f"its condition '{condition.name}' is not one truth value")
    return bool(values_of(condition).all()) if condition.is_constant else None


@imports("If")
def _if(e: Context, condition: Tensor, *, then_branch: Subgraph, else_branch: Subgraph) -> list[Tensor]:
    """If the choice depends on the input, both branches are computed."""
    if (is_true := _truth(condition)) is not None:
        return (then_branch if is_true else else_branch)([])
    outputs = len(e.node.outputs)
    branches: list[list[Tensor]] = []
    faults = []
    for branch in (then_branch, else_branch):
        try:
            branches.append([labelled(e, x, None) for x in _run(branch, [], outputs)[:outputs]])
        except BadOperands as fault:
            # It was meant for other shapes, such as those of another sample rate. NaN shows that it was chosen.
            branches.append([e.constant(math.nan, FLOAT)] * outputs)
            faults.append(fault)
    pairs = list(zip(*branches, strict=True))
    if faults and (len(faults) > 1 or any(one.dtype != other.dtype for one, other in pairs)):
        raise faults[0]
    for one, other in pairs:
        if require_held(one.dtype) != other.dtype or (one.shape != other.shape and not faults):
            cause = f"its branches give {list(one.shape)} and {list(other.shape)}, so a shape depends on data"
            raise Unsupported(cause, "Give the results of both branches one shape and type")
    return [select(e, e.reshape(condition, ()), *pair) for pair in pairs]


@imports("Loop", takes=Takes.ANYTHING)
def _loop(
    e: Context, most: Tensor | None = None, condition: Tensor | None = None, *variables: Tensor, body: Subgraph
) -> list[Tensor]:
    state, turns = list(variables), []
    if most and not most.is_constant:
        raise varying_loop()
    goes_on = condition or e.constant(True)
    for turn in count():
        if (most and turn >= integer(most)) or (condition and _truth(goes_on) is False):
            break
        if condition and not goes_on.is_constant:
            raise varying_loop()
        check_time_steps(turn + 1)
        goes_on, *results = _run(body, [e.constant(turn, "int64"), goes_on, *state], 1 + len(state))
        state = results[: len(state)]
        turns.append(results[len(state) :])
    return state + [_stacked(e, parts, 0) for parts in zip(*turns, strict=True)]


def _stacked(e: Context, parts: Sequence[Tensor], axis: int) -> Tensor:
    require_held(parts[0].dtype)
    return stack(e, [labelled(e, part, None) for part in parts], axis)


@imports("Scan")
def _scan(
    e: Context,
    *operands: Tensor,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: Ints = (),
    scan_input_directions: Ints = (),
    scan_output_axes: Ints = (),
    scan_output_directions: Ints = (),
) -> list[Tensor]:
    if e.node.opset < 9:
        raise not_supported("the Scan of opset 8")
    expect(0 < num_scan_inputs <= len(operands), f"it cannot scan {num_scan_inputs} of its inputs")
    state, turns = list(operands[:-num_scan_inputs]), []
    scanned = _with_ways(operands[-num_scan_inputs:], scan_input_axes, scan_input_directions)
    length, *others = {x.shape[axis_of(x, axis)] for x, axis, _ in scanned}
    expect(not others, "its sequences differ in length")
    check_time_steps(length)
    for turn in range(length):
        items = [pick(e, x, length - 1 - turn if backwards else turn, axis) for x, axis, backwards in scanned]
        results = _run(body, state + items, len(state))
        state = results[: len(state)]
        turns.append(results[len(state) :])
    collected = _with_ways(list(zip(*turns, strict=True)), scan_output_axes, scan_output_directions)
    return state + [_stacked(e, parts[:: -1 if backwards else 1], axis) for parts, axis, backwards in collected]


def _with_ways(items: Sequence[_Item], axes: Ints, directions: Ints) -> list[tuple[_Item, int, int]]:
    expect({len(axes), len(directions)} <= {0, len(items)}, "it has no axis and direction for each sequence")
    return list(zip(items, axes or [0] * len(items), directions or [0] * len(items), strict=True))
