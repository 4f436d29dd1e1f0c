"""A recurrent layer's steps through time: a loop on the board, so that a long sequence costs no more steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...graph import Graph, Operator, Tensor
from ..translate.movement import expand, fill, pick, stack
from ..translate.recurrent import check_time_steps
from .context import Context, deferred
from .tensors import FLOAT

# From the state and one item of each sequence: the new state, and a result of the shape of the first state.
Step = Callable[[Context, list[Tensor], list[Tensor]], tuple[list[Tensor], Tensor]]


def unrolled(
    e: Context, step: Step, state: list[Tensor], sequences: list[Tensor], times: range, collects: bool
) -> list[Tensor]:
    """The last state and, if it `collects` them, the results in the order of time."""
    check_time_steps(len(times))
    results = {}
    for time in times:
        state, results[time] = step(e, state, [pick(e, sequence, time) for sequence in sequences])
    return [*state, stack(e, [results[time] for time in sorted(times)])] if collects else state


def looped(
    e: Context, step: Step, state: list[Tensor], sequences: list[Tensor], times: range, collects: bool
) -> list[Tensor]:
    """As `unrolled`. Apart from its arguments, `step` may use only constants."""
    count = len(state)
    changing = [e.constant(times.start, np.int32), *state, *([_blank(e, sequences[0], state[0])] if collects else [])]

    def one_turn(inner: Context, arguments: list[Tensor]) -> list[Tensor]:
        time, items = arguments[0], arguments[len(changing) :]
        new, result = step(inner, arguments[1 : 1 + count], [inner.move("GATHER", x, time) for x in items])
        if collects:
            start = inner.concatenate([inner.reshape(time, (1,)), inner.constant([0] * len(result.shape), np.int32)], 0)
            new = [*new, inner.move("DYNAMIC_UPDATE_SLICE", arguments[1 + count], expand(inner, result, 0), start)]
        return [inner.op("ADD", time, times.step), *new]

    def goes_on(inner: Context, arguments: list[Tensor]) -> list[Tensor]:
        return [inner.op("NOT_EQUAL", arguments[0], times.stop, dtype=bool)]

    variables = changing + sequences
    test, body = _subgraph(e, variables, 1, goes_on), _subgraph(e, variables, len(changing), one_turn)
    body.outputs += body.inputs[len(changing) :]
    outputs = _like(e, variables)
    e.keep(Operator("WHILE", [*variables], [*outputs], subgraphs=[test, body]))
    return outputs[1 : len(changing)]


def _blank(e: Context, sequence: Tensor, item: Tensor) -> Tensor:
    """Room for the results. Its values come from the input only so that they are not stored as a constant."""
    shape = (sequence.shape[0], *item.shape)
    zero = e.op("MUL", pick(e, e.reshape(sequence, (-1,)), 0), 0.0)
    return fill(e, shape, zero)


def _like(e: Context, tensors: list[Tensor]) -> list[Tensor]:
    return [replace(x, name=f"{e.name}/state", data=None) for x in tensors]


def _subgraph(
    e: Context, arguments: list[Tensor], results: int, translate: Callable[[Context, list[Tensor]], list[Tensor]]
) -> Graph:
    inputs, outputs = (
        _like(e, arguments),
        [Tensor(f"{e.name}/step", FLOAT, (), has_shape=False) for _ in range(results)],
    )
    return Graph(inputs, [*outputs], [deferred(e.trace, e.node, inputs, outputs, translate)])
