"""Shape inference, by the operators' own rules."""

from __future__ import annotations

import math

from ...graph import OPEN, Operator, Shape, Tensor
from ...graph.errors import TinyArenaError, Unsupported
from ...graph.limits import check_shape
from ...graph.operands import NotConstant, expect, is_fixed
from ...ops.registry import DEFINITIONS, Trait, definition_of, has


def infer_shapes(op: Operator, check_declared: bool) -> None:
    """Give every output a fixed shape. Every input must have one."""
    rule = definition_of(op).shape
    if rule is None:
        _keep_declared_shapes(op)
        return
    if has(op, Trait.MOVES) and not has(op, Trait.HYBRID):
        dtype = op.source.dtype
        expect(all(output.dtype == dtype for output in op.outputs), f"its result is not {dtype.name}, as its input")
    try:
        found = rule(op)
    except NotConstant as refusal:
        if all(map(is_fixed, op.outputs)):
            return
        raise Unsupported(
            f"the shape of its result depends on '{refusal.tensor.name}', which is known only while the model runs",
            "Export the model with a fixed batch size and sequence length, or cut the graph there with --to-tensor",
        ) from None
    for output, shape in zip(op.outputs, found if isinstance(found, list) else [found], strict=True):
        _check_size(output, shape)
        if has(op, Trait.FLAT) and is_fixed(output) and output.shape and output.size == math.prod(shape):
            continue
        agrees = not check_declared or _agrees(output, shape)
        expect(agrees, f"its result has shape {list(shape)}, but the file says {list(output.shape)}")
        output.shape, output.has_shape = shape, True


def _keep_declared_shapes(op: Operator) -> None:
    if op.kind not in DEFINITIONS:  # old converters write an empty shape for one that they do not know
        for output in op.outputs:
            output.has_shape &= bool(output.shape)
    if not all(output.has_shape for output in op.outputs):
        return  # an operator that has no rule and no declared shape has no lowering either, which will say so
    for output in op.outputs:
        output.shape = tuple(1 if size == OPEN else size for size in output.shape)


def _agrees(declared: Tensor, shape: Shape) -> bool:
    """An empty shape is also how files write an unknown one."""
    if not declared.has_shape or not declared.shape:
        return True
    if OPEN not in declared.shape:
        return declared.size == math.prod(shape)
    return len(declared.shape) != len(shape) or all(a in (b, OPEN) for a, b in zip(declared.shape, shape, strict=True))


def _check_size(output: Tensor, shape: Shape) -> None:
    expect(min(shape, default=0) >= 0, f"its result would have the shape {list(shape)}")
    try:
        check_shape(shape, output.name)
    except TinyArenaError:
        cause = f"its result, of shape {list(shape[:16])}, is beyond the limits on a tensor's size and rank"
        raise Unsupported(cause, "Use a smaller model or input, or export it again if the file is damaged") from None
