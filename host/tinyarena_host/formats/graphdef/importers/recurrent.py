"""TF1's fused recurrent cells."""

from __future__ import annotations

from ....graph import Tensor
from ....graph.operands import expect, integer
from ...translate import activations, layers, movement
from ...translate.expander import Expander
from ...translate.recurrent import check_time_steps, gru_blend
from ..nodes import Node
from .registry import imports


def _affine(e: Expander, x: Tensor, state: Tensor, weights: Tensor, bias: Tensor) -> Tensor:
    return layers.dense(e, e.concatenate([x, state], 1), e.transpose(weights, (1, 0)), bias)


@imports("LSTMBlockCell")
def _lstm_cell(e: Expander, node: Node, x: Tensor, cell: Tensor, state: Tensor, *parameters: Tensor) -> list[Tensor]:
    expect(len(parameters) == 5, "it has not five tensors of weights")
    weights, peep_input, peep_forget, peep_output, bias = parameters
    is_second_version = node.kind == "BlockLSTMV2"
    parts = movement.split(e, _affine(e, x, state, weights, bias), 1, 4)
    sums = dict(zip("ifco" if is_second_version else "icfo", parts, strict=True))

    def gate(name: str, peephole: Tensor, seen: Tensor) -> Tensor:
        total = e.op("ADD", sums[name], e.op("MUL", seen, peephole)) if node.flag("use_peephole") else sums[name]
        return e.op("LOGISTIC", total)

    if not is_second_version:
        sums["f"] = e.op("ADD", sums["f"], node.real("forget_bias", 1.0))
    admit, forget, candidate = gate("i", peep_input, cell), gate("f", peep_forget, cell), e.op("TANH", sums["c"])
    cell = e.op("ADD", e.op("MUL", candidate, admit), e.op("MUL", cell, forget))
    limit = node.real("cell_clip", 0.0 if is_second_version else 3.0)
    cell = activations.clip(e, cell, -limit, limit) if limit > 0 else cell
    reveal, squashed = gate("o", peep_output, cell), e.op("TANH", cell)
    return [admit, cell, forget, reveal, candidate, squashed, e.op("MUL", squashed, reveal)]


@imports("BlockLSTM", "BlockLSTMV2", ranks="0+ 3")
def _lstm(
    e: Expander, node: Node, length: Tensor, x: Tensor, cell: Tensor, state: Tensor, *rest: Tensor
) -> list[Tensor]:
    check_time_steps(x.shape[0])
    steps = []
    for time in range(integer(length)):
        steps.append(_lstm_cell(e, node, movement.pick(e, x, time), cell, state, *rest))
        cell, state = steps[-1][1], steps[-1][-1]
    unused = [0, x.shape[0] - len(steps), 0, 0, 0, 0]
    return [movement.pad(e, movement.stack(e, sequence), unused) for sequence in zip(*steps, strict=True)]


@imports("GRUBlockCell")
def _gru_cell(e: Expander, node: Node, x: Tensor, state: Tensor, *parameters: Tensor) -> list[Tensor]:
    expect(len(parameters) == 4, "it has not four tensors of weights")
    gate_weights, candidate_weights, gate_bias, candidate_bias = parameters
    reset, update = movement.split(e, e.op("LOGISTIC", _affine(e, x, state, gate_weights, gate_bias)), 1, 2)
    candidate = e.op("TANH", _affine(e, x, e.op("MUL", state, reset), candidate_weights, candidate_bias))
    return [reset, update, candidate, gru_blend(e, update, state, candidate)]
