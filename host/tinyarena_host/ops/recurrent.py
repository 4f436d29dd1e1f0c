"""Fused LSTM and SVDF layers: dense steps weight the inputs, and one more step updates the state."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tinyarena.kernels.control import count_round
from tinyarena.kernels.float_recurrent import filter_float_memory, update_float_cell
from tinyarena.kernels.recurrent import filter_memory, update_cell

from ..graph import Operator, Quantisation, Shape, Tensor
from ..graph.errors import Unsupported
from ..graph.operands import expect, values_of
from ..program.builder import Builder
from ..program.steps import Argument, Label
from .int8.grids import Grid, on_grid
from .int8.rules import Rescaling
from .int8.scope import Scope
from .int8.weights import are_finite_constants
from .lowering import lower_as
from .registry import ACTIVATION, ASYMMETRIC, Trait, define, lowers
from .shared.filters import pack_filters
from .shared.quant import REQUANTISE_REMEDY, activation_limits, quantise_multiplier, require_per_tensor, require_type
from .shared.rules import check_bias
from .sigmoid import sigmoid_table
from .state import clear

_GATES = ("input", "forget", "update", "output")
_OF_INPUT, _OF_HIDDEN, _BIASES = ([f"{gate}_{part}" for gate in _GATES] for part in ("of_input", "of_hidden", "bias"))
_LSTM_EXTRAS = {
    "peephole connections": ["input_peephole", "forget_peephole", "output_peephole"],
    "a projection": ["projection", "projection_bias"],
    "layer normalisation": [f"{gate}_norm" for gate in _GATES],
}
_CELL_HEADROOM = 2  # calibration sees the cell only at the end of each sequence
_SMALLEST_CELL_RANGE, _LARGEST_CELL_RANGE = 8, 2**12
_LSTM_REMEDY = "Export a plain LSTM layer, or unroll this one"
_SUM_SCALE = 2.0**-12
_SUM_ENCODING = Quantisation.per_tensor(_SUM_SCALE, 0)
_GATE_SCALE = 2.0**-15
_LARGEST_TANH_SHIFT = 14
_COST_PER_UNIT = 500
_COST_PER_MAC = 15


def _lstm_shape(op: Operator) -> Shape:
    sequence, (cells, units) = op.source.shape, op["output_of_hidden"].shape
    batches = sequence[1 if op.options["time_major"] else 0]
    for role, depth in (dict.fromkeys(_OF_INPUT, sequence[2]) | dict.fromkeys(_OF_HIDDEN, units)).items():
        weights = op.optional(role)
        expect(not weights or weights.shape == (cells, depth), f"its {role} does not have the shape {[cells, depth]}")
    for role in _BIASES:
        check_bias(op.optional(role), cells)
    fits = (op["hidden"].size, op["cell"].size) == (batches * units, batches * cells)
    expect(fits, "its state does not fit its weights and batch size")
    return (*sequence[:2], units)


class _Int8Lstm(Rescaling):
    def convert(self, scope: Scope, op: Operator) -> Operator | None:
        """The output is also the hidden state. The cell is int16 with a power of two for its scale."""
        if not are_finite_constants(*map(op.optional, (*_OF_INPUT, *_OF_HIDDEN, *_BIASES))):
            return None
        source, grid = scope.as_int8(op.source), Grid.covering(scope.calibration.range_of(op.output, op["hidden"]))
        reach = _CELL_HEADROOM * scope.calibration.range_of(op["cell"]).magnitude
        exponent = math.ceil(math.log2(min(max(reach, _SMALLEST_CELL_RANGE), _LARGEST_CELL_RANGE))) - 15
        new: dict[str, Tensor | None] = {"cell": on_grid(op["cell"], Grid(2.0**exponent, 0), np.int16)}
        for of_input, of_hidden, bias in zip(_OF_INPUT, _OF_HIDDEN, _BIASES, strict=True):
            new[of_input], new[bias] = scope.weights.quantise_whole(op[of_input], op.optional(bias), source.scale)
            new[of_hidden], _ = scope.weights.quantise_whole(op[of_hidden], None, grid.scale)
        return op.replacing([scope.result(op.output, grid)], source=source, hidden=on_grid(op["hidden"], grid), **new)


def _lstm_operands() -> str:
    peepholes, projection, norms = _LSTM_EXTRAS.values()
    weights = [f"{role}:2" for role in (*_OF_INPUT, *_OF_HIDDEN)]
    before, after = ("? ".join(roles) for roles in ([*weights, *peepholes, *_BIASES, *projection], norms))
    return f"source:3 {before}? hidden cell {after}?"


define(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    operands=_lstm_operands(),
    options={**ACTIVATION, "cell_clip": 0.0, "proj_clip": 0.0, "time_major": False, **ASYMMETRIC}
    | {"diagonal_recurrent_tensors": False},
    table=71,
    traits=Trait.HYBRID,
    shape=_lstm_shape,
    int8=_Int8Lstm(takes_variables=True),
)


@lowers(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    types="int8 int16 float32",
    note="As in TFLM: four gates and tanh, with no peepholes, projection or layer normalisation.",
)
def lower_lstm(builder: Builder, op: Operator) -> None:
    _check_lstm(op)
    source, hidden, output = op.source, op["hidden"], op.output
    time_axis = 0 if op.options["time_major"] else 1
    length, batches, units = source.shape[time_axis], source.shape[1 - time_axis], output.shape[2]
    time, start = builder.temporary(np.int32, ()), Label()
    clear(builder, time)
    first_step = len(builder.steps)

    builder.place(start)
    current = source
    if length > 1:
        current = builder.temporary(source.dtype, (batches, source.shape[2]), source.quantisation)
        lower_as(builder, "GATHER", [source, time], current, axis=time_axis)
    is_float = source.dtype.kind == "f"
    arguments: dict[str, Argument] = {
        **_gate_sums(builder, op, current, (batches, units)),
        "cell": builder.write(op["cell"]),
        "hidden": builder.write(hidden),
        "target": builder.rewrite(output),
        "time": builder.read(time),
        "units": units,
        "time_stride": units if time_axis else batches * units,
        "batch_stride": length * units if time_axis else units,
        **({"limit": _cell_limit(op)} if is_float else _cell_scaling(builder, op)),
    }
    kernel = update_float_cell if is_float else update_cell
    builder.emit(kernel, arguments, rows=batches, channels=units, cost=hidden.size * _COST_PER_UNIT)
    if length > 1:
        builder.emit(count_round, {"counter": builder.write(time), "period": length}, jump=start)
    for step in builder.steps[first_step:]:
        step.macs *= length


def _check_lstm(op: Operator) -> None:
    for extra, roles in _LSTM_EXTRAS.items():
        if any(map(op.optional, roles)):
            raise Unsupported(f"it has {extra}", _LSTM_REMEDY)
    if op.optional(_OF_INPUT[0]) is None:
        raise Unsupported("its input gate is coupled to its forget gate", _LSTM_REMEDY)
    if op.activation != "TANH":
        raise Unsupported(f"its activation is {op.activation}, not TANH", _LSTM_REMEDY)
    source, hidden, cell, output = op.source, op["hidden"], op["cell"], op.output
    require_type(hidden, source.dtype)
    require_type(output, source.dtype)
    require_type(cell, np.float32 if source.dtype.kind == "f" else np.int16)
    _require_variable(hidden, cell)
    expect(output.shape == _lstm_shape(op) and hidden.size == cell.size, "its state and output do not match")


def _require_variable(*states: Tensor) -> None:
    for state in states:
        if not state.is_variable:
            raise Unsupported(f"its state '{state.name}' is no variable", "Export it without an initial state as input")


def _gate_sums(builder: Builder, op: Operator, current: Tensor, shape: tuple[int, int]) -> dict[str, Argument]:
    sums: dict[str, Argument] = {}
    dtype = op["cell"].dtype
    for of_input, of_hidden, bias in zip(_OF_INPUT, _OF_HIDDEN, _BIASES, strict=True):
        for role, values, biases in ((of_input, current, op.optional(bias)), (of_hidden, op["hidden"], None)):
            total = builder.temporary(dtype, shape, None if dtype.kind == "f" else _SUM_ENCODING)
            sums[role] = builder.read(lower_as(builder, "FULLY_CONNECTED", [values, op[role], biases], total))
    return sums


def _cell_limit(op: Operator) -> float:
    clip = float(np.float32(op.options["cell_clip"]))
    return clip if clip > 0 else math.inf


def _cell_scaling(builder: Builder, op: Operator) -> dict[str, Argument]:
    hidden, cell = op["hidden"], op["cell"]
    require_per_tensor(hidden, cell)
    shift = round(math.log2(cell.scale / _SUM_SCALE))
    if abs(math.log2(cell.scale / _SUM_SCALE) - shift) > 1e-3 or abs(shift) > _LARGEST_TANH_SHIFT or cell.zero_point:
        cause = f"its cell state has the scale {cell.scale:g} and the zero point {cell.zero_point}"
        raise Unsupported(f"{cause}, not a power of two and 0", REQUANTISE_REMEDY)
    limit = _cell_limit(op)
    cell_high = int(min(limit / cell.scale, 2**15 - 1))
    arguments: dict[str, Argument] = {
        "table": builder.table(sigmoid_table()),
        "cell_low": -(2**15) if math.isinf(limit) else -cell_high,
        "cell_high": cell_high,
        "tanh_multiplier": 3 << max(shift, 0),
        "tanh_places": max(-shift, 0),
        "hidden_zero_point": hidden.zero_point,
        "low": int(np.iinfo(hidden.dtype).min),
        "high": int(np.iinfo(hidden.dtype).max),
    }
    reals = {"keep": _GATE_SCALE, "update": _GATE_SCALE**2 / cell.scale, "hidden": _GATE_SCALE**2 / hidden.scale}
    for name, real in reals.items():
        arguments[f"{name}_multiplier"], arguments[f"{name}_shift"] = quantise_multiplier(real)
    return arguments


def _svdf_shape(op: Operator) -> Shape:
    (batches, depth), (filters, length), rank = op.source.shape, op["over_time"].shape, op.options["rank"]
    expect(rank > 0 and filters % rank == 0, f"its rank {rank} does not divide its {filters} filters")
    expect(length and op["weights"].shape == (filters, depth), "its weights do not fit its input")
    expect(op["state"].size == batches * filters * length, "its state does not fit its weights and batch size")
    check_bias(op.optional("bias"), filters // rank)
    return batches, filters // rank


define(
    "SVDF",
    operands="source:2 weights:2 over_time:2 bias? state",
    options={"rank": int, **ACTIVATION, **ASYMMETRIC},
    table=6,
    traits=Trait.HYBRID,
    shape=_svdf_shape,
)


@lowers("SVDF", types="int8 float32", note="As in TFLM, only the output's range applies the int8 form's activation.")
def lower_svdf(builder: Builder, op: Operator) -> None:
    source, over_time, state, output = op.source, op["over_time"], op["state"], op.output
    is_float = source.dtype.kind == "f"
    rank, (filters, length), (batches, units) = op.options["rank"], over_time.shape, output.shape
    _require_variable(state)
    require_type(output, source.dtype)
    require_type(state, *([np.float32] if is_float else [np.int16, np.int8]))
    require_type(over_time, state.dtype)

    features = _svdf_features(builder, op, (batches, filters))
    bias, bias_type = op.optional("bias"), np.float32 if is_float else np.int32
    if bias is not None:
        require_type(bias, bias_type)
    biases = np.zeros(units, bias_type) if bias is None else values_of(bias)
    records = pack_filters(over_time if rank == 1 else builder.reshaped(over_time, (units, rank * length)), 0, [biases])
    word_weights = 4 // over_time.dtype.itemsize
    arguments: dict[str, Argument] = {
        "features": builder.read(features),
        "state": builder.write(state),
        "target": builder.write(output),
        "weights": records,
        "biases": records.as_type(bias_type),
        "record_words": 1 + math.ceil(rank * length / word_weights),
        "word_weights": word_weights,
        "units": units,
        "rank": rank,
        "length": length,
        **(dict(zip(("low", "high"), activation_limits(op), strict=True)) if is_float else _memory_scaling(op)),
    }
    kernel = filter_float_memory if is_float else filter_memory
    cost = state.size * _COST_PER_MAC + output.size * 100
    builder.emit(kernel, arguments, rows=batches, channels=units, macs=state.size, cost=cost)


def _svdf_features(builder: Builder, op: Operator, shape: tuple[int, int]) -> Tensor:
    """The newest value of each filter, without the state's zero point."""
    source, weights, state = op.source, op["weights"], op["state"]
    features = builder.temporary(state.dtype, shape)
    if source.dtype.kind != "f":
        require_per_tensor(source, weights, state)
        # A dense layer works out its scale in double precision. These scales make it arrive at SVDF's float32 one.
        ratio = _single_precision_ratio(source, weights, state)
        features.quantisation = Quantisation.per_tensor(weights.scale, 0)
        source = builder.reshaped(replace(source) if source.is_constant else source, source.shape)
        source.quantisation = Quantisation.per_tensor(ratio, source.zero_point)
    return lower_as(builder, "FULLY_CONNECTED", [source, weights], features)


def _single_precision_ratio(values: Tensor, weights: Tensor, result: Tensor) -> float:
    return float(np.float32(values.scale) * np.float32(weights.scale) / np.float32(result.scale))


def _memory_scaling(op: Operator) -> dict[str, Argument]:
    over_time, state, output = op["over_time"], op["state"], op.output
    require_per_tensor(over_time, output)
    multiplier, shift = quantise_multiplier(_single_precision_ratio(state, over_time, output))
    return {
        "state_zero_point": state.zero_point,
        "state_high": int(np.iinfo(state.dtype).max),
        "multiplier": multiplier,
        "shift": shift,
        "output_zero_point": output.zero_point,
    }
