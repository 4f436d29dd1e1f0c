"""LSTM, GRU and RNN."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ....graph import Tensor
from ....graph.operands import expect, integers
from ...translate.activations import clip as clipped
from ...translate.layers import dense
from ...translate.movement import pick, select, split, stack
from ...translate.recurrent import gru_blend
from ..context import Context
from ..repeating import looped, unrolled
from ..tensors import FLOAT
from .functions import real
from .registry import Floats, Results, Texts, call, choice, imports

_MOST_UNROLLED = 2  # time steps; beyond them, a loop is smaller
_PARAMETERS = {"Relu": 0, "Tanh": 0, "Sigmoid": 0, "Softsign": 0, "Softplus": 0}
_PARAMETERS |= {"LeakyRelu": 1, "ThresholdedRelu": 1, "Elu": 1, "HardSigmoid": 2}
Activation = Callable[[Context, Tensor], Tensor]


@dataclass(frozen=True)
class _Direction:
    of_input: Tensor
    of_hidden: Tensor
    biases: Results  # those of the input and of the hidden state
    peepholes: Results
    activations: Sequence[Activation]

    def sums(self, e: Context, x: Tensor, hidden: Tensor) -> Tensor:
        of_input, of_hidden = self.biases
        bias = e.op("ADD", of_input, of_hidden) if of_input else None
        return e.op("ADD", dense(e, x, self.of_input, bias), dense(e, hidden, self.of_hidden))


def _rnn_step(e: Context, layer: _Direction, x: Tensor, hidden: Tensor) -> list[Tensor]:
    return [layer.activations[0](e, layer.sums(e, x, hidden))]


def _lstm_step(
    is_coupled: bool, e: Context, layer: _Direction, x: Tensor, hidden: Tensor, cell: Tensor
) -> list[Tensor]:
    gate, squash, emit = layer.activations
    *sums, candidate = split(e, layer.sums(e, x, hidden), -1, 4)

    def opened(place: int, seen: Tensor) -> Tensor:
        peephole = layer.peepholes[place]
        return gate(e, e.op("ADD", sums[place], e.op("MUL", seen, peephole)) if peephole else sums[place])

    added = opened(0, cell)
    kept = e.op("SUB", 1.0, added) if is_coupled else opened(2, cell)
    cell = e.op("ADD", e.op("MUL", kept, cell), e.op("MUL", added, squash(e, candidate)))
    return [e.op("MUL", opened(1, cell), emit(e, cell)), cell]


def _gru_step(resets_last: bool, e: Context, layer: _Direction, x: Tensor, hidden: Tensor) -> list[Tensor]:
    (gate, squash), units = layer.activations, hidden.shape[-1]
    lengths = [2 * units, units]
    gates_of_input, of_input = split(e, dense(e, x, layer.of_input, layer.biases[0]), -1, lengths)
    gate_weights, weights = split(e, layer.of_hidden, 0, lengths)
    gate_bias, bias = split(e, layer.biases[1], 0, lengths) if layer.biases[1] else (None, None)
    update, reset = split(e, gate(e, e.op("ADD", gates_of_input, dense(e, hidden, gate_weights, gate_bias))), -1, 2)
    if resets_last:
        of_hidden = e.op("MUL", dense(e, hidden, weights, bias), reset)
    else:
        of_hidden = dense(e, e.op("MUL", hidden, reset), weights, bias)
    return [gru_blend(e, update, hidden, squash(e, e.op("ADD", of_input, of_hidden)))]


# By kind: the gates, the tensors of state, and the usual activations.
_CELLS = {"RNN": (1, 1, ["Tanh"]), "GRU": (3, 1, ["Sigmoid", "Tanh"]), "LSTM": (4, 2, ["Sigmoid", "Tanh", "Tanh"])}


@imports(*_CELLS)
def _recurrent(
    e: Context,
    x: Tensor,
    w: Tensor,
    r: Tensor,
    bias: Tensor | None = None,
    lengths: Tensor | None = None,
    hidden: Tensor | None = None,
    cell: Tensor | None = None,
    peepholes: Tensor | None = None,
    *,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Texts = (),
    clip: float | None = None,
    direction: str = "forward",
    hidden_size: int = 0,
    input_forget: int = 0,
    layout: int = 0,
    linear_before_reset: int = 0,
) -> Results:
    choice("direction", direction, "forward", "reverse", "bidirectional")
    kind = next(name for name in _CELLS if e.node.kind.endswith(name))
    (gates, states, usual), ways = _CELLS[kind], {"forward": [1], "reverse": [-1]}.get(direction, [1, -1])
    expect(len(x.shape) == len(r.shape) == 3 and x.size and r.size, "its input or weights are no sequences of matrices")
    swap = partial(e.transpose, order=(1, 0, 2) if layout else (0, 1, 2))
    x, initial = swap(real(x)), [each and swap(each) for each in (hidden, cell)[:states]]
    (length, batch, depth), units = x.shape, r.shape[2]
    shapes = [
        (gates * units, depth),
        (gates * units, units),
        (2 * gates * units,),
        (3 * units,),
        *[(batch, units)] * states,
    ]
    for operand, shape in zip((w, r, bias, peepholes, *initial), shapes, strict=True):
        if operand:
            wanted = (len(ways), *shape)
            expect(
                real(operand).shape == wanted,
                f"'{operand.name}' has the shape {list(operand.shape)}, not {list(wanted)}",
            )

    functions = _activations(activations or usual * len(ways), activation_alpha, activation_beta)
    expect(len(functions) >= len(usual) * len(ways), "it has too few activations")
    steps: dict[str, Callable[..., list[Tensor]]] = {"RNN": _rnn_step, "LSTM": partial(_lstm_step, bool(input_forget))}
    step = steps.get(kind, partial(_gru_step, bool(linear_before_reset)))
    has_constant_weights = all(each.is_constant for each in (w, r, bias, peepholes) if each)
    repeat = looped if length > _MOST_UNROLLED and has_constant_weights and not x.is_constant else unrolled
    results = []
    for index, way in enumerate(ways):
        own = functions[index * len(usual) :][: len(usual)]
        layer = _Direction(
            pick(e, w, index),
            pick(e, r, index),
            split(e, pick(e, bias, index), 0, 2) if bias else [None] * 2,
            split(e, pick(e, peepholes, index), 0, 3) if peepholes else [None] * 3,
            [_after_clip(each, clip) for each in own[:2]] + own[2:],
        )
        state = [pick(e, each, index) if each else e.constant(np.zeros((batch, units), FLOAT)) for each in initial]
        sequences = [x, *_masks(e, lengths, length, batch)]
        results.append(repeat(e, partial(_masked, step, layer), state, sequences, range(length)[::way], e.wants(0)))
    finals = [swap(stack(e, [result[place] for result in results])) for place in range(states)]
    everything = stack(e, [result[-1] for result in results], 1) if e.wants(0) else None
    return [e.transpose(everything, (2, 0, 1, 3)) if everything and layout else everything, *finals]


def _masks(e: Context, lengths: Tensor | None, length: int, batch: int) -> list[Tensor]:
    """Which sequences of the batch still go on at each time, unless all do."""
    if not lengths or (lengths.is_constant and min(integers(lengths, batch)) >= length):
        return []
    times = e.constant(np.arange(length).reshape(length, 1, 1), lengths.dtype)
    return [e.op("LESS", times, e.reshape(lengths, (batch, 1)), dtype=bool)]


def _masked(
    step: Callable[..., list[Tensor]], layer: _Direction, e: Context, state: list[Tensor], items: list[Tensor]
) -> tuple[list[Tensor], Tensor]:
    x, *masks = items
    new = step(e, layer, x, *state)
    if not masks:
        return new, new[0]
    kept = [select(e, masks[0], *pair) for pair in zip(new, state, strict=True)]
    return kept, select(e, masks[0], new[0], e.constant(0, FLOAT))


def _activations(names: Texts, alphas: Floats, betas: Floats) -> list[Activation]:
    """Each takes the next alpha and beta, if it has such a parameter."""
    waiting = {"alpha": list(alphas), "beta": list(betas)}
    spellings = {name.lower(): name for name in _PARAMETERS}
    functions: list[Activation] = []
    for name in (spellings.get(name.lower(), name) for name in names[:6]):
        choice("activation", name, *_PARAMETERS)
        taken = {key: values.pop(0) for key, values in list(waiting.items())[: _PARAMETERS[name]] if values}
        functions.append(partial(_activate, name, taken))
    return functions


def _activate(kind: str, attributes: dict[str, Any], e: Context, x: Tensor) -> Tensor:
    result: Tensor = call(e, kind, [x], attributes)[0]
    return result


def _after_clip(function: Activation, limit: float | None) -> Activation:
    return function if limit is None else lambda e, x: function(e, clipped(e, x, -limit, limit))
