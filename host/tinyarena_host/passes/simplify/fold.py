"""Computing on the host what does not depend on the model's inputs.

Integer results are exactly the kernels'. Arithmetic on quantised values is left to the kernels, its one definition.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...graph import Array, Operator
from ...graph.limits import Allowance
from ...graph.operands import (
    axis_in,
    axis_operand,
    expect,
    integers,
    pairs,
    present,
    reduced_axes,
    same_encoding,
    values_of,
)
from ...ops.shared.slicing import selection
from .shapes.arithmetic import broadcast
from .shapes.movement import permutation
from .weights import real_values

# A result may outgrow its operands by this much. Flash is cheaper than the RAM that computing it would take, but a
# large tensor of repeated values is not worth storing.
_MOST_GROWTH_BYTES = 64 << 10

_LIMITS = {"RELU": (0, None), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1), "RELU_0_TO_1": (0, 1)}


def _divide(left: Array, right: Array) -> Any:
    return left / right if left.dtype.kind == "f" else (left - np.fmod(left, right)) // right


def _in_double(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """numpy's float32 functions differ in their last bit from one CPU to the next, and an arena must not."""
    return lambda values: function(values.astype(np.float64))


_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "ABS": np.abs,
    "ADD": np.add,
    "ADD_N": lambda first, *rest: sum(rest, first),
    "CAST": np.asarray,
    "CEIL": np.ceil,
    "COS": _in_double(np.cos),
    "DIV": _divide,
    "EQUAL": np.equal,
    "EXP": _in_double(np.exp),
    "FLOOR": np.floor,
    "FLOOR_DIV": lambda left, right: np.floor(left / right) if left.dtype.kind == "f" else left // right,
    "FLOOR_MOD": np.mod,
    "GREATER": np.greater,
    "GREATER_EQUAL": np.greater_equal,
    "LESS": np.less,
    "LESS_EQUAL": np.less_equal,
    "LOG": _in_double(np.log),
    "LOGICAL_AND": np.logical_and,
    "LOGICAL_NOT": np.logical_not,
    "LOGICAL_OR": np.logical_or,
    "LOGISTIC": _in_double(lambda values: 1 / (1 + np.exp(-values))),
    "MAXIMUM": np.maximum,
    "MINIMUM": np.minimum,
    "MUL": np.multiply,
    "NEG": np.negative,
    "NOT_EQUAL": np.not_equal,
    "POW": lambda base, power: np.power(base.astype(np.float64) if base.dtype.kind == "f" else base, power),
    "ROUND": np.rint,
    "RSQRT": lambda values: 1 / np.sqrt(values),
    "SELECT": lambda chosen, yes, no: np.where(chosen.reshape(chosen.shape + (1,) * (yes.ndim - chosen.ndim)), yes, no),
    "SELECT_V2": np.where,
    "SIGN": np.sign,
    "SIN": _in_double(np.sin),
    "SQRT": np.sqrt,
    "SQUARE": np.square,
    "SQUARED_DIFFERENCE": lambda left, right: np.square(left - right),
    "SUB": np.subtract,
    "TANH": _in_double(np.tanh),
    **dict.fromkeys(_LIMITS, np.asarray),
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "MEAN": np.mean,
    "REDUCE_ALL": np.all,
    "REDUCE_ANY": np.any,
    "REDUCE_MAX": np.max,
    "REDUCE_MIN": np.min,
    "REDUCE_PROD": np.prod,
    "SUM": np.sum,
}


def fold(op: Operator, work: Allowance) -> bool:
    """If the operator's results are known now and worth storing, make its outputs constants. Shapes must be fixed."""
    evaluate = _evaluator(op)
    if evaluate is None or any(output.is_variable for output in op.outputs):
        return False
    operand_bytes = sum(tensor.byte_size for tensor in set(present(op)) if tensor.is_constant)
    result_bytes = sum(output.byte_size for output in op.outputs)
    if result_bytes > operand_bytes + _MOST_GROWTH_BYTES and op.kind not in ("DEQUANTIZE", "CAST"):
        return False
    work.spend(result_bytes if op.kind in _MOVES else max(result_bytes, operand_bytes) * max(len(op.inputs) - 1, 1))
    with np.errstate(all="ignore"):
        results = evaluate(op)
        results = results if isinstance(results, list) else [results]
        values = [
            np.asarray(result).astype(output.dtype, copy=False).reshape(output.shape)
            for result, output in zip(results, op.outputs, strict=True)
        ]
    for output, data in zip(op.outputs, values, strict=True):
        output.data = data
    return True


def _evaluator(op: Operator) -> Callable[[Operator], Any] | None:
    if op.kind in _OF_SHAPE:
        return _OF_SHAPE[op.kind]
    operands = present(op)
    if not all(tensor.is_constant and not tensor.dtype.hasobject for tensor in operands):
        return None
    if op.options.get("fused_activation_function", "NONE") not in ("NONE", *_LIMITS):
        return None
    if op.kind == "DEQUANTIZE":
        return lambda op: real_values(op.input(0))
    if op.kind in _MOVES:
        return _MOVES[op.kind] if _keeps_meaning(op) else None
    if any(tensor.quantisation for tensor in operands):
        return None
    if op.outputs and op.outputs[0].quantisation:
        is_plain = op.kind == "QUANTIZE" and not op.outputs[0].quantisation.is_per_axis
        return _quantise if is_plain and op.input(0).dtype == np.float32 else None
    return _elementwise if op.kind in _ELEMENTWISE else _reduce if op.kind in _REDUCTIONS else _OTHERS.get(op.kind)


def _keeps_meaning(op: Operator) -> bool:
    """Joining may rescale or clamp, and padding needs one value for zero. All other moves copy bytes."""
    if op.kind in ("CONCATENATION", "PACK"):
        is_plain = op.options.get("fused_activation_function", "NONE") == "NONE"
        return is_plain and same_encoding(op.outputs[0], *present(op))
    return op.kind not in ("PAD", "PADV2") or same_encoding(op.outputs[0], op.input(0))


def _value(op: Operator, index: int) -> Array:
    return values_of(op.input(index))


def _elementwise(op: Operator) -> Any:
    operands = [values_of(tensor) for tensor in present(op)]
    if op.kind in ("DIV", "FLOOR_DIV", "FLOOR_MOD") and operands[1].dtype.kind != "f":
        expect(operands[1].all(), "it divides by zero")
    result = _ELEMENTWISE[op.kind](*operands)
    limits = _LIMITS.get(op.options.get("fused_activation_function", op.kind))
    return np.clip(result, *limits) if limits else result


def _reduce(op: Operator) -> Any:
    return _REDUCTIONS[op.kind](_value(op, 0), axis=reduced_axes(op))


def _quantise(op: Operator) -> Any:
    output = op.outputs[0]
    steps = (_value(op, 0) / np.float32(output.scale)).astype(np.float64)
    limits = np.iinfo(output.dtype)
    return np.clip(np.trunc(steps + np.copysign(0.5, steps)) + output.zero_point, limits.min, limits.max)


def _range(op: Operator) -> Any:
    """Each value is the last plus the step, which rounds differently from multiplying."""
    steps = np.full(op.outputs[0].size, _value(op, 2).item(), op.outputs[0].dtype)
    steps[:1] = _value(op, 0).item()
    return np.cumsum(steps, dtype=steps.dtype)


def _one_hot(op: Operator) -> Any:
    is_hot = _value(op, 0)[..., None] == np.arange(integers(op, 1)[0])
    return np.moveaxis(np.where(is_hot, _value(op, 2).item(), _value(op, 3).item()), -1, op.options["axis"])


def _pad(op: Operator) -> Any:
    source, value = _value(op, 0), op.optional_input(2)
    filler = values_of(value).item() if value else op.outputs[0].zero_point
    return np.pad(source, pairs(op, 1, source.ndim), constant_values=filler) if source.ndim else source


def _split(op: Operator) -> Any:
    source_index, axis_index = (1, 0) if op.kind == "SPLIT" else (0, 2)
    source = _value(op, source_index)
    axis = axis_operand(op, axis_index, source.ndim)
    return np.split(source, np.cumsum([output.shape[axis] for output in op.outputs])[:-1], axis)


def _gather(op: Operator) -> Any:
    table, indices = _value(op, 0), _value(op, 1)
    if not op.outputs[0].size:
        return table.ravel()[:0]
    axis = axis_in(op.options["axis"], table.ndim)
    expect(((indices >= 0) & (indices < table.shape[axis])).all(), "an index is outside its table")
    batch_rank = len(indices.shape[: op.options["batch_dims"]])
    batches = math.prod(table.shape[:batch_rank])
    rows = table.reshape(batches, -1, table.shape[axis], math.prod(table.shape[axis + 1 :]))
    return np.take_along_axis(rows, indices.reshape(batches, 1, -1, 1), axis=2)


_OF_SHAPE: dict[str, Callable[[Operator], Any]] = {
    "SHAPE": lambda op: op.input(0).shape,
    "RANK": lambda op: len(op.input(0).shape),
    "ZEROS_LIKE": lambda op: np.zeros(op.outputs[0].shape, op.outputs[0].dtype),
}
_MOVES: dict[str, Callable[[Operator], Any]] = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "DENSIFY"), lambda op: _value(op, 0)),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE"), lambda op: _value(op, 0)[selection(op)]),
    **dict.fromkeys(("SPLIT", "SPLIT_V"), _split),
    **dict.fromkeys(("PAD", "PADV2"), _pad),
    "BROADCAST_TO": lambda op: np.broadcast_to(_value(op, 0), op.outputs[0].shape).copy(),
    "CONCATENATION": lambda op: np.concatenate([np.atleast_1d(values_of(t)) for t in present(op)], op.options["axis"]),
    "FILL": lambda op: np.full(op.outputs[0].shape, _value(op, 1).item(), op.input(1).dtype),
    "GATHER": _gather,
    "PACK": lambda op: np.stack([values_of(tensor) for tensor in present(op)], op.options["axis"]),
    "REVERSE_V2": lambda op: np.flip(_value(op, 0), tuple(integers(op, 1))),
    "TILE": lambda op: np.tile(_value(op, 0), integers(op, 1)),
    "TRANSPOSE": lambda op: _value(op, 0).transpose(permutation(op)).copy(),
    "UNPACK": lambda op: list(np.moveaxis(_value(op, 0), op.options["axis"], 0)),
}
_OTHERS: dict[str, Callable[[Operator], Any]] = {
    "ARG_MAX": lambda op: np.argmax(_value(op, 0), integers(op, 1)[0]),
    "ARG_MIN": lambda op: np.argmin(_value(op, 0), integers(op, 1)[0]),
    "BROADCAST_ARGS": lambda op: broadcast(tuple(integers(op, 0)), tuple(integers(op, 1))),
    "ONE_HOT": _one_hot,
    "RANGE": _range,
}
