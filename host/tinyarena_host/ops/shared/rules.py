"""Shape rules, folding and export that many definitions share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ...graph import Array, Operator, Shape, Tensor
from ...graph.arithmetic import ACTIVATION_LIMITS
from ...graph.operands import broadcast, expect, new_constant, present, values_of
from ...program.builder import Builder
from ..int8.rules import Selecting
from ..lowering import lower_operator
from ..registry import Trait, define


def same_shape(op: Operator) -> Shape:
    return op.source.shape


def broadcast_shape(op: Operator) -> Shape:
    return broadcast(*(tensor.shape for tensor in present(op)))


def check_bias(bias: Tensor | None, channels: int) -> None:
    if bias is not None:
        expect(bias.size in (0, channels), f"it has {bias.size} biases for {channels} channels")


def by_element(function: Callable[..., Any]) -> Callable[[Operator], Any]:
    """Folds with a function of the operands' values, and then the fused activation."""
    return lambda op: clamped(function(*map(values_of, present(op))), op.activation)


def clamped(values: Array, activation: str) -> Any:
    low, high = (None if math.isinf(limit) else np.int8(limit) for limit in ACTIVATION_LIMITS[activation])
    return values if activation == "NONE" else np.clip(values, low, high)


def in_double(function: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """numpy's float32 functions differ in their last bit from one CPU to the next, and an arena must not."""
    return lambda values: function(values.astype(np.float64))


def define_elementwise(kind: str, function: Callable[..., Any] | None = None, **parts: Any) -> None:
    """`define` for an operator that broadcasts its operands. `function` folds it."""
    parts["traits"] = parts.get("traits", Trait(0)) | Trait.ELEMENTWISE
    define(kind, **{"shape": broadcast_shape, "fold": function and by_element(function), **parts})


define_move = partial(define, traits=Trait.MOVES, int8=Selecting())  # for an operator that only rearranges its source


def part_like(tensor: Tensor, shape: Sequence[int]) -> Tensor:
    """A new tensor between the operators that export writes for one."""
    return Tensor(f"{tensor.name}/part", tensor.dtype, tuple(shape), tensor.quantisation)


def export_as_table(op: Operator) -> list[Operator]:
    """For an int8 function of one value that TFLM lacks. Its lowering is a table, or a copy if it changes nothing."""
    source, output, builder = op.source, op.output, Builder()
    if source.dtype != np.int8:
        return [op]
    lower_operator(builder, op.replacing([part_like(output, (1,))], source=part_like(source, (1,))))
    (step,) = builder.steps
    entries = bytes(range(256)) if step.copied_bytes else step.constants()[0].data
    table = replace(part_like(output, (256,)), data=np.roll(np.frombuffer(entries, np.int8), 128))
    signed, index = (Tensor(f"{source.name}/index", np.dtype(np.int32), source.shape) for _ in range(2))
    return [
        Operator("CAST", [source], [signed]),
        Operator("ADD", [signed, new_constant(128)], [index]),
        Operator("GATHER", [table, index], [output]),
    ]
