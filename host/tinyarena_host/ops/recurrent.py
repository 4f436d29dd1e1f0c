"""Fused LSTM and SVDF layers: dense steps weight the inputs, and one more step updates the state."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tinyarena.kernels.control import count_round
from tinyarena.kernels.float_recurrent import filter_float_memory, update_float_cell
from tinyarena.kernels.recurrent import filter_memory, update_cell

from ..graph import Operator, Quantisation, Tensor
from ..graph.errors import Unsupported
from ..program.builder import Builder
from ..program.steps import Argument, Label
from .registry import lowers
from .shared.filters import pack_filters
from .shared.quant import (
    REQUANTISE_REMEDY,
    activation_limits,
    constant_values,
    quantise_multiplier,
    require_per_tensor,
    require_type,
)
from .sigmoid import sigmoid_table
from .state import clear

_GATES = ("input", "forget", "update", "output")
# Where an LSTM's operands start.
_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES, _HIDDEN, _CELL = 1, 5, 12, 18, 19
_LSTM_EXTRAS = {"peephole connections": (9, 10, 11), "a projection": (16, 17), "layer normalisation": (20, 21, 22, 23)}
_LSTM_REMEDY = "Export a plain LSTM layer, or unroll this one"
_SUM_SCALE = 2.0**-12
_GATE_SCALE = 2.0**-15
_LARGEST_TANH_SHIFT = 14
_COST_PER_UNIT = 500
_COST_PER_MAC = 15


@lowers(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    types="int8 int16 float32",
    note="As in TFLM: four gates and tanh, with no peepholes, projection or layer normalisation.",
)
def lower_lstm(builder: Builder, op: Operator) -> None:
    _check_lstm(op)
    source, hidden, output = op.input(0), op.input(_HIDDEN), op.outputs[0]
    time_axis = 0 if op.options.get("time_major") else 1
    length, batches, units = source.shape[time_axis], source.shape[1 - time_axis], output.shape[2]
    time, start = builder.temporary(np.int32, ()), Label()
    clear(builder, time)
    first_step = len(builder.steps)

    builder.place(start)
    current = source
    if length > 1:
        current = builder.temporary(source.dtype, (batches, source.shape[2]), source.quantisation)
        builder.lower(Operator("GATHER", [source, time], [current], {"axis": time_axis, "batch_dims": 0}))
    is_float = source.dtype.kind == "f"
    arguments: dict[str, Argument] = {
        **_gate_sums(builder, op, current, (batches, units)),
        "cell": builder.write(op.input(_CELL)),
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
    for extra, indices in _LSTM_EXTRAS.items():
        if any(op.optional_input(index) for index in indices):
            raise Unsupported(f"it has {extra}", _LSTM_REMEDY)
    if op.optional_input(_INPUT_WEIGHTS) is None:
        raise Unsupported("its input gate is coupled to its forget gate", _LSTM_REMEDY)
    if (activation := op.options.get("fused_activation_function", "NONE")) != "TANH":
        raise Unsupported(f"its activation is {activation}, not TANH", _LSTM_REMEDY)
    source, hidden, cell, output = op.input(0), op.input(_HIDDEN), op.input(_CELL), op.outputs[0]
    require_type(hidden, source.dtype)
    require_type(output, source.dtype)
    require_type(cell, np.float32 if source.dtype.kind == "f" else np.int16)
    _require_variable(hidden, cell)
    batches = source.shape[1 if op.options.get("time_major") else 0]
    if len(source.shape) != 3 or source.shape[:2] != output.shape[:2]:
        raise ValueError("its input and output are not sequences of one length")
    if not hidden.size == cell.size == batches * output.shape[2]:
        raise ValueError("its state and output do not match")


def _require_variable(*states: Tensor) -> None:
    for state in states:
        if not state.is_variable:
            raise Unsupported(f"its state '{state.name}' is no variable", "Export it without an initial state as input")


def _gate_sums(builder: Builder, op: Operator, current: Tensor, shape: tuple[int, int]) -> dict[str, Argument]:
    sums: dict[str, Argument] = {}
    dtype = op.input(_CELL).dtype
    for index, gate in enumerate(_GATES):
        of_input = [current, op.input(_INPUT_WEIGHTS + index), op.optional_input(_BIASES + index)]
        of_hidden = [op.input(_HIDDEN), op.input(_HIDDEN_WEIGHTS + index), None]
        for name, operands in ((f"{gate}_of_input", of_input), (f"{gate}_of_hidden", of_hidden)):
            total = builder.temporary(
                dtype, shape, None if dtype.kind == "f" else Quantisation.per_tensor(_SUM_SCALE, 0)
            )
            builder.lower(Operator("FULLY_CONNECTED", operands, [total]))
            sums[name] = builder.read(total)
    return sums


def _cell_limit(op: Operator) -> float:
    clip = float(np.float32(op.options.get("cell_clip", 0.0)))
    return clip if clip > 0 else math.inf


def _cell_scaling(builder: Builder, op: Operator) -> dict[str, Argument]:
    hidden, cell = op.input(_HIDDEN), op.input(_CELL)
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


@lowers("SVDF", types="int8 float32", note="As in TFLM, only the output's range applies the int8 form's activation.")
def lower_svdf(builder: Builder, op: Operator) -> None:
    source, over_time, state, output = op.input(0), op.input(2), op.input(4), op.outputs[0]
    is_float = source.dtype.kind == "f"
    rank, (filters, length), (batches, units) = op.options["rank"], over_time.shape, output.shape
    _require_variable(state)
    require_type(output, source.dtype)
    require_type(state, *([np.float32] if is_float else [np.int16, np.int8]))
    require_type(over_time, state.dtype)
    if filters != rank * units or state.size != batches * filters * length:
        raise ValueError("its weights, rank, state and output do not match")

    features = _svdf_features(builder, op, (batches, filters))
    bias, bias_type = op.optional_input(3), np.float32 if is_float else np.int32
    if bias is not None:
        require_type(bias, bias_type)
    biases = np.zeros(units, bias_type) if bias is None else constant_values(bias)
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
    source, weights, state = op.input(0), op.input(1), op.input(4)
    features = builder.temporary(state.dtype, shape)
    if source.dtype.kind != "f":
        require_per_tensor(source, weights, state)
        # A dense layer works out its scale in double precision. These scales make it arrive at SVDF's float32 one.
        ratio = _single_precision_ratio(source, weights, state)
        features.quantisation = Quantisation.per_tensor(weights.scale, 0)
        source = builder.reshaped(replace(source) if source.is_constant else source, source.shape)
        source.quantisation = Quantisation.per_tensor(ratio, source.zero_point)
    builder.lower(Operator("FULLY_CONNECTED", [source, weights], [features]))
    return features


def _single_precision_ratio(values: Tensor, weights: Tensor, result: Tensor) -> float:
    return float(np.float32(values.scale) * np.float32(weights.scale) / np.float32(result.scale))


def _memory_scaling(op: Operator) -> dict[str, Argument]:
    over_time, state, output = op.input(2), op.input(4), op.outputs[0]
    require_per_tensor(over_time, output)
    multiplier, shift = quantise_multiplier(_single_precision_ratio(state, over_time, output))
    return {
        "state_zero_point": state.zero_point,
        "state_high": int(np.iinfo(state.dtype).max),
        "multiplier": multiplier,
        "shift": shift,
        "output_zero_point": output.zero_point,
    }
