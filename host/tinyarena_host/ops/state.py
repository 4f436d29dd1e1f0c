"""Resource variables, their initialiser, and the circular buffer of streaming models."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tinyarena.kernels.control import count_round
from tinyarena.kernels.memory import fill_words

from ..graph import Operator, Shape, Tensor
from ..graph.errors import BadOperands, Unsupported
from ..graph.operands import expect
from ..program.builder import Builder
from ..program.steps import Label, align
from .lowering import lower_graph
from .registry import define, lowers
from .shared.quant import require_type


def clear(builder: Builder, tensor: Tensor) -> None:
    """Set a tensor to zero bytes, for later steps to change."""
    target = builder.rewrite(tensor).as_type(np.int32)
    builder.emit(fill_words, {"target": target, "word": 0}, rows=align(tensor.byte_size) // 4)


def variable_name(handle: Operator) -> tuple[str, str]:
    return str(handle.options["container"]), str(handle.options["shared_name"])


def _handle_shape(op: Operator) -> Shape:
    expect(op.output.dtype.hasobject, f"its result is {op.output.dtype.name}, not a handle")
    op.output.has_shape = False  # whatever shape the file gives a handle means nothing
    return ()


define("VAR_HANDLE", operands="", options={"container": "", "shared_name": ""}, table=111, shape=_handle_shape)
define("READ_VARIABLE", operands="handle")
define("ASSIGN_VARIABLE", operands="handle value", results=0)
define("CALL_ONCE", operands="", results=0)
define("CIRCULAR_BUFFER", operands="source:2+", options={"cycles_max": 0})


@lowers("VAR_HANDLE")
def lower_handle(builder: Builder, op: Operator) -> None:
    builder.shared[op.output] = ("variable", *variable_name(op))


@lowers("READ_VARIABLE")
def lower_read(builder: Builder, op: Operator) -> None:
    value = op.output
    builder.copy(builder.read(_variable(builder, op, value)), builder.write(value), value.byte_size)


@lowers("ASSIGN_VARIABLE")
def lower_assign(builder: Builder, op: Operator) -> None:
    value = op["value"]
    builder.copy(builder.read(value), builder.write(_variable(builder, op, value)), value.byte_size)


@lowers("CALL_ONCE", note="Runs when the model is loaded or reset.")
def lower_initialiser(builder: Builder, op: Operator) -> None:
    (body,) = op.subgraphs
    with builder.resetting():
        for inner in body.operators:
            is_constant = inner.kind == "ASSIGN_VARIABLE" and inner["value"].is_constant
            if is_constant and _name(builder, inner) not in builder.shared:
                # As initial values, equal ones become a fill and take no room in the file.
                variable = builder.shared[_name(builder, inner)] = replace(inner["value"], is_variable=True)
                builder.read(variable)
            else:
                lower_graph(builder, replace(body, operators=[inner]))


def _name(builder: Builder, op: Operator) -> object:
    if op["handle"] not in builder.shared:
        raise Unsupported("its variable does not come from a VAR_HANDLE", "Keep the model's variables inside it")
    return builder.shared[op["handle"]]


def _variable(builder: Builder, op: Operator, value: Tensor) -> Tensor:
    """The operator's variable. Its first use gives it its type and shape."""
    first_use = replace(value, name=op["handle"].name, data=None, is_variable=True)
    variable: Tensor = builder.shared.setdefault(_name(builder, op), first_use)
    if (variable.dtype, variable.size) != (value.dtype, value.size):
        raise Unsupported(
            f"its variable is {variable.dtype.name} {variable.shape} in one place and {value.dtype.name} "
            f"{value.shape} in another",
            "Give the variable one type and a fixed shape",
        )
    return variable


@lowers(
    "CIRCULAR_BUFFER",
    types="int8",
    note="Needs `cycles_max`. An inference that it cuts short leaves the outputs as they were.",
)
def lower_circular_buffer(builder: Builder, op: Operator) -> None:
    source, output = op.source, op.output
    require_type(output, source.dtype)
    period = op.options["cycles_max"]
    if period < 1:
        raise Unsupported("it does not say how often the rest of the model runs", "Export it with cycles_max")
    if source.shape[:2] != (1, 1) or output.shape[:1] + output.shape[2:] != (1, *source.shape[2:]):
        raise BadOperands("its input is not one slot of its output")
    slots = output if output.is_variable else replace(output, is_variable=True)
    kept = builder.temporary(np.uint8, (output.byte_size - source.byte_size,))
    builder.copy(builder.read(slots), builder.write(kept), kept.size, source_offset=source.byte_size)
    builder.copy(builder.read(kept), builder.write(slots), kept.size)
    builder.copy(builder.read(source), builder.write(slots), source.byte_size, target_offset=kept.size)
    if period > 1:
        counter = replace(builder.temporary(np.int32, ()), is_variable=True)
        builder.emit(count_round, {"counter": builder.write(counter), "period": period}, jump=Label())
        builder.shared["may end early"] = True
    if slots is not output:
        builder.copy(builder.read(slots), builder.write(output), output.byte_size)
