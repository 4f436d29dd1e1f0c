"""Steps whose every output element depends on one element of each input.

Where one 8-bit tensor is all that varies, the host runs the kernel on its 256 values, and the board gets a table.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from tinyarena.kernels.unary import look_up, rescale

from ...graph import Array, Tensor
from ...graph.operands import broadcast
from ...program.builder import Builder
from ...program.steps import Argument, Kernel
from ...program.walk import Axis, walk_fields
from .quant import quantise_multiplier, require_per_tensor, require_size
from .strided import COST_PER_ROW, Strided, merge_axes, require_few_axes

Fields = Mapping[str, Argument]

# Fields that choose among a kernel's operations, so that machine code holds only the chosen one.
_CHOICES = frozenset({"operation", "is_wide", "takes_larger", "multiplies", "shifts_right", "headroom"})
_COST_OF_LOOK_UP = 7
_COST_OF_RESCALING = 35


def emit_choice(builder: Builder, kernel: Kernel, arguments: Fields, **keywords: Any) -> None:
    """`Builder.emit` for a kernel that may have several operations."""
    # The usual limits free two registers, and some CPUs clamp to them in one instruction.
    limits = {"low", "high"} if (arguments.get("low"), arguments.get("high")) == (-128, 127) else set()
    builder.emit(kernel, arguments, **keywords).specialised = _CHOICES.intersection(arguments) | limits


def byte_values(tensor: Tensor) -> list[int]:
    """Every value of an 8-bit tensor, in the order of a table."""
    return [int(value) for value in np.arange(256, dtype=np.uint8).view(tensor.dtype)]


def saturate(values: Any, tensor: Tensor) -> Array:
    limits = np.iinfo(tensor.dtype)
    return np.asarray(np.clip(values, limits.min, limits.max)).astype(tensor.dtype)


def emit_table(builder: Builder, source: Tensor, output: Tensor, table: Array) -> None:
    """`table` holds the result for each of `byte_values(source)`."""
    require_size(output, source.size)
    entries = table.astype(output.dtype).view(np.uint8)
    if np.array_equal(entries, np.arange(256)):
        builder.copy(builder.read(source), builder.write(output), output.size)
        return
    arguments = {
        "source": builder.read(source).as_type(np.uint8),
        "table": builder.table(entries),
        "target": builder.write(output).as_type(np.uint8),
    }
    builder.emit(look_up, arguments, rows=output.size, cost=_COST_OF_LOOK_UP * output.size, in_place=("source",))


def emit_byte_function(builder: Builder, source: Tensor, output: Tensor, function: Callable[[int], int]) -> None:
    """`function` maps steps from the input's zero point to steps from the output's."""
    steps = [function(value - source.zero_point) + output.zero_point for value in byte_values(source)]
    emit_table(builder, source, output, saturate(steps, output))


def _are_bytes(source: Tensor, output: Tensor) -> bool:
    return source.dtype in (np.int8, np.uint8) and output.dtype.itemsize == 1


def _tabulate(kernel: Kernel, fields: Mapping[str, Any], rows: int, channels: int) -> Array | None:
    """The kernel's 256 results, unless one of them is a fault."""
    target = [0] * 256
    step = SimpleNamespace(**fields, target=target, row_start=0, row_end=rows, channel_start=0, channel_end=channels)
    return None if kernel(step) else np.array(target)


def emit_unary(builder: Builder, kernel: Kernel, source: Tensor, output: Tensor, fields: Fields, cost: int) -> None:
    """A kernel with a `source`, a `target` and a row for each element. `cost` is that of one element."""
    require_size(output, source.size)
    table = _tabulate(kernel, {**fields, "source": byte_values(source)}, 256, 1) if _are_bytes(source, output) else None
    if table is not None:
        emit_table(builder, source, output, table)
        return
    arguments = {**fields, "source": builder.read(source), "target": builder.write(output)}
    emit_choice(builder, kernel, arguments, rows=output.size, cost=cost * output.size, in_place=("source",))


def emit_binary(
    builder: Builder, kernel: Kernel, left: Tensor, right: Tensor, output: Tensor, fields: Fields, cost: int
) -> None:
    """A kernel with a `Binary` record. `cost` is that of one element."""
    shape = broadcast(left.shape, right.shape)
    require_size(output, math.prod(shape))
    for name, varying, other, fixed in (("left", left, "right", right), ("right", right, "left", left)):
        if _are_bytes(varying, output) and fixed.size == 1 and fixed.is_constant and fixed.data is not None:
            walk, rows, channels = walk_fields([Axis(256, int(name == "left"), int(name == "right"))])
            operands = {name: byte_values(varying), other: fixed.data.ravel().tolist()}
            table = _tabulate(kernel, {**fields, **walk, **operands}, rows, channels)
            if table is not None:
                emit_table(builder, varying, output, table)
                return
    emit_walk(
        builder, kernel, Strided.of(left).broadcast(shape), Strided.of(right).broadcast(shape), output, fields, cost
    )


def emit_walk(
    builder: Builder, kernel: Kernel, left: Strided, right: Strided, output: Tensor, fields: Fields, cost: int
) -> None:
    """`emit_binary` for operands that are already broadcast."""
    axes = merge_axes(left, right)
    require_few_axes(len(axes))
    arguments, rows, channels = walk_fields(axes)
    operands = {"left": left.tensor, "right": right.tensor}
    arguments |= {name: builder.read(tensor) for name, tensor in operands.items()}
    emit_choice(
        builder,
        kernel,
        {**arguments, **fields, "target": builder.write(output)},
        rows=rows,
        channels=channels,
        cost=rows * (COST_PER_ROW + cost * channels),
        in_place=[name for name, tensor in operands.items() if tensor.size == output.size],
    )


def output_fields(output: Tensor, factor: float, limits: tuple[int, int] | None = None) -> dict[str, Argument]:
    """The fields with which a kernel multiplies its result by `factor` and stores it."""
    multiplier, shift = quantise_multiplier(float(factor))
    low, high = limits or (int(np.iinfo(output.dtype).min), int(np.iinfo(output.dtype).max))
    return {"multiplier": multiplier, "shift": shift, "output_zero_point": output.zero_point, "low": low, "high": high}


def emit_rescale(
    builder: Builder,
    source: Tensor,
    output: Tensor,
    factor: float,
    *,
    limits: tuple[int, int] | None = None,
    negative_side: tuple[int, int, int] | None = None,
) -> None:
    """`negative_side` is the multiplier, shift and sign below the zero point, if they differ."""
    require_per_tensor(source, output)
    multiplier, shift, sign = negative_side or (*quantise_multiplier(float(factor)), 1)
    fields = output_fields(output, factor, limits) | {
        "input_zero_point": source.zero_point,
        "negative_multiplier": multiplier,
        "negative_shift": shift,
        "negative_sign": sign,
    }
    emit_unary(builder, rescale, source, output, fields, _COST_OF_RESCALING)
