"""LSTM and GRU layers, unrolled. Their input is [time, batch, features]."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ....graph import Array, Tensor
from ....graph.errors import CUT_IT_OFF, Unsupported
from ....graph.operands import check_rank, expect, integers, reshaped, values_of
from ...translate import layers, movement
from ...translate.expander import Expander
from ...translate.recurrent import check_time_steps, gru_blend, lstm_step
from ..nodes import Node
from .registry import imports

_State = tuple[Tensor, ...]  # the output comes first
_Step = Callable[[Tensor, _State], _State]


class _Weights(NamedTuple):
    """Each is [direction, gate, unit, ...]."""

    inputs: Array
    state: Array
    bias: Array


def _shaped(values: Array, *shape: int) -> Array:
    return values.reshape(reshaped(values.shape, shape))


def _weights(gates: int, initial: Tensor, inputs: Tensor, state: Tensor, bias: Tensor) -> _Weights:
    """The bias comes in two halves, which add up."""
    directions, _, units = initial.shape
    of_inputs, of_state = (_shaped(values_of(x), directions, gates, units, -1) for x in (inputs, state))
    return _Weights(of_inputs, of_state, _shaped(values_of(bias), directions, 2, gates, units).sum(axis=1))


def _flat_weights(node: Node, flat: Tensor, features: int, directions: int, units: int) -> _Weights:
    """MindSpore's own LSTM holds everything in one tensor, in one order if made for a CPU and another for a GPU."""
    values, rows = values_of(flat).ravel(), 4 * units
    matrices, bias = np.split(values, [directions * rows * (features + units)])
    if len(bias) == 2 * directions * rows:
        inputs, state = np.split(_shaped(matrices, directions, -1), [rows * features], axis=1)
        bias = bias.reshape(directions, 2, rows).sum(axis=1)
    else:
        inputs, state = np.split(matrices, [directions * rows * features])
    bias = bias if node["has_bias"] and bias.size else np.zeros(directions * rows, np.float32)
    by_gate = (directions, 4, units, -1)
    return _Weights(_shaped(inputs, *by_gate), _shaped(state, *by_gate), _shaped(bias, *by_gate[:3]))


def _affine(e: Expander, weights: _Weights, direction: int, gate: int) -> Callable[[Tensor, Tensor], Tensor]:
    matrix = e.constant(np.concatenate([weights.inputs[direction, gate], weights.state[direction, gate]], axis=1))
    bias = e.constant(weights.bias[direction, gate])
    return lambda x, state: layers.dense(e, e.concatenate([x, state], 1), matrix, bias)


def _unroll(e: Expander, x: Tensor, initial: _State, steps: list[_Step], direction_axis: int) -> list[Tensor]:
    """The outputs at all times, then each part of the final state. The second direction runs backwards."""
    check_time_steps(x.shape[0])
    sequences, finals = [], []
    for direction, step in enumerate(steps):
        state = tuple(movement.pick(e, part, direction) for part in initial)
        order, outputs = -1 if direction else 1, []
        for time in range(x.shape[0])[::order]:
            state = step(movement.pick(e, x, time), state)
            outputs.append(state[0])
        sequences.append(movement.stack(e, outputs[::order]))
        finals.append(state)
    whole = movement.stack(e, sequences, direction_axis)
    return [whole, *(movement.stack(e, parts) for parts in zip(*finals, strict=True))]


@imports("LSTM", ranks="3")
def _lstm(e: Expander, node: Node, x: Tensor, *operands: Tensor) -> list[Tensor]:
    is_flat = len(operands) == 3
    has_extras = node["zoneout_cell"] or node["zoneout_hidden"] or node["projection"] or node["layers"] > 1
    if has_extras or len(operands) not in (3, 5):
        raise Unsupported("an LSTM with zoneout, a projection or several layers in one is not supported", CUT_IT_OFF)
    state, cell = operands[:2] if is_flat else operands[3:]
    check_rank(state, "3")
    directions, _, units = state.shape
    if is_flat:
        weights = _flat_weights(node, operands[2], x.shape[2], directions, units)
    else:
        weights = _weights(4, state, *operands[:3])

    def step_of(direction: int) -> _Step:
        gates = {name: _affine(e, weights, direction, at) for at, name in enumerate("ifco" if is_flat else "iofc")}
        return lambda now, old: lstm_step(e, {name: gate(now, old[0]) for name, gate in gates.items()}, old[1])[::-1]

    steps = [step_of(direction) for direction in range(directions)]
    sequence, *final = _unroll(e, x, (state, cell), steps, 2 if is_flat else 1)
    return [e.reshape(sequence, (*x.shape[:2], -1)) if is_flat else sequence, *final]


@imports("GRU", ranks="3 0+ 0+ 0+ 3")
def _gru(e: Expander, node: Node, x: Tensor, *operands: Tensor) -> list[Tensor]:
    expect(len(operands) >= 4, "it lacks its weights or its initial state")
    weights, initial = _weights(3, operands[3], *operands[:3]), operands[3]
    if len(operands) > 4 and set(integers(operands[4])) != {x.shape[0]}:
        raise Unsupported("it runs over only a part of each sequence", "Export the model without sequence lengths")

    def step_of(direction: int) -> _Step:
        update, reset, propose = (_affine(e, weights, direction, gate) for gate in range(3))

        def step(now: Tensor, old: _State) -> _State:
            remembered = e.op("MUL", old[0], e.op("LOGISTIC", reset(now, old[0])))
            candidate = e.op("TANH", propose(now, remembered))
            return (gru_blend(e, e.op("LOGISTIC", update(now, old[0])), old[0], candidate),)

        return step

    return _unroll(e, x, (initial,), [step_of(direction) for direction in range(initial.shape[0])], 1)
