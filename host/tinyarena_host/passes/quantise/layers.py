"""The int8 form of each operator that has neither subgraphs nor resource variables."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ...graph import Operator, Tensor
from .calibration import Calibration
from .rules import FIXED, INHERITING, JOINING, RESCALING, WEIGHTED
from .scales import Grid, is_float, on_grid
from .scope import Scope
from .weights import WeightQuantiser

# Where a fused LSTM's operands are.
_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES, _HIDDEN, _CELL = 1, 5, 12, 18, 19
_GATES = 4
_CELL_HEADROOM = 2  # calibration sees the cell only at the end of each sequence
_SMALLEST_CELL_RANGE, _LARGEST_CELL_RANGE = 8, 2**12


def integer_form(op: Operator, scope: Scope, calibration: Calibration, weights: WeightQuantiser) -> Operator | None:
    """None if the operator has no rule. Any conversions of its inputs are added to the scope."""
    if op.kind == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return _lstm(op, scope, calibration, weights)
    if any(tensor and tensor.is_variable for tensor in (*op.inputs, *op.outputs)):
        return None
    op = _as_product(op)
    if op.kind in WEIGHTED:
        return _weighted(op, scope, calibration, weights)
    floats = [tensor for tensor in op.inputs if tensor and is_float(tensor)]
    if op.kind in INHERITING and floats:
        return _with_grids(op, scope, None, scope.grid_of(floats[0]))
    if op.kind in JOINING and floats:
        arriving = {scope.grid_of(tensor) for tensor in floats}
        shared = arriving.pop() if len(arriving) == 1 else scope.grids[op.outputs[0]]
        return _with_grids(op, scope, shared, shared)
    if op.kind == "ADD" and floats:
        op = replace(op, inputs=[_bounded_term(op, place, scope) for place in (0, 1)])
    if op.kind == "BATCH_MATMUL" and op.input(1).is_constant:
        matrix = scope.as_int8(op.input(1), Grid.symmetric(calibration.range_of(op.input(1))))
        op = replace(op, inputs=[op.input(0), matrix])
    return _with_grids(op, scope, None, FIXED.get(op.kind)) if op.kind in RESCALING or op.kind in FIXED else None


def _with_grids(op: Operator, scope: Scope, of_inputs: Grid | None, of_outputs: Grid | None) -> Operator:
    inputs = [scope.as_int8(tensor, of_inputs) if tensor else None for tensor in op.inputs]
    return replace(op, inputs=inputs, outputs=[scope.result(tensor, of_outputs) for tensor in op.outputs])


def _bounded_term(op: Operator, place: int, scope: Scope) -> Tensor:
    """A constant as low as a mask's would drown the other term. It need only take the sum to its lowest value."""
    term = op.input(place)
    if term.data is None:
        return term
    lowest = scope.grids[op.outputs[0]].range.low - scope.grid_of(op.input(1 - place)).range.high
    return replace(term, data=np.asarray(np.maximum(term.data, lowest))) if term.data.min(initial=0) < lowest else term


def _as_product(op: Operator) -> Operator:
    """Any other division stays float, since a small divisor would round to zero."""
    divisor = op.input(1) if op.kind == "DIV" else None
    if divisor is None or divisor.data is None or not divisor.data.all():
        return op
    return replace(op, kind="MUL", inputs=[op.input(0), replace(divisor, data=np.asarray(1 / divisor.data))])


def _are_finite_constants(*tensors: Tensor | None) -> bool:
    return all(x.data is not None and is_float(x) and np.isfinite(x.data).all() for x in tensors if x)


def _weighted(op: Operator, scope: Scope, calibration: Calibration, weights: WeightQuantiser) -> Operator | None:
    place, axis = WEIGHTED[op.kind]
    filters, bias = op.input(1), op.optional_input(max(place, 1) + 1)
    if not _are_finite_constants(filters, bias) or not filters.size:
        return None
    source, output = scope.as_int8(op.input(place)), scope.result(op.outputs[0])
    # Each output of a transposed convolution meets only some of the weights, so their mean error says little.
    means = calibration.means.get(op.input(place)) if op.kind != "TRANSPOSE_CONV" else None
    filters, bias = weights.quantise(filters, axis, bias, (source.scale, output.scale), means)
    inputs: list[Tensor | None] = [op.input(0), filters, source, bias] if place else [source, filters, bias]
    return replace(op, inputs=inputs, outputs=[output])


def _lstm(op: Operator, scope: Scope, calibration: Calibration, weights: WeightQuantiser) -> Operator | None:
    """The output is also the hidden state. The cell is int16 with a power of two for its scale."""
    if not _are_finite_constants(*op.inputs[_INPUT_WEIGHTS:_HIDDEN]):
        return None
    hidden, cell = op.input(_HIDDEN), op.input(_CELL)
    grid = Grid.covering(calibration.range_of(op.outputs[0], hidden))
    reach = min(max(_CELL_HEADROOM * calibration.range_of(cell).magnitude, _SMALLEST_CELL_RANGE), _LARGEST_CELL_RANGE)
    inputs = list(op.inputs)
    inputs[0] = source = scope.as_int8(op.input(0))
    inputs[_HIDDEN] = on_grid(hidden, grid)
    inputs[_CELL] = on_grid(cell, Grid(2.0 ** (math.ceil(math.log2(reach)) - 15), 0), np.int16)
    for gate in range(_GATES):
        inputs[_INPUT_WEIGHTS + gate], inputs[_BIASES + gate] = weights.quantise_whole(
            op.input(_INPUT_WEIGHTS + gate), op.optional_input(_BIASES + gate), source.scale
        )
        inputs[_HIDDEN_WEIGHTS + gate], _ = weights.quantise_whole(op.input(_HIDDEN_WEIGHTS + gate), None, grid.scale)
    return replace(op, inputs=inputs, outputs=[scope.result(op.outputs[0], grid)])
