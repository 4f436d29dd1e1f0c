"""Shape inference. A rule checks that an operator's operands fit together, and gives the shapes of its outputs."""

from __future__ import annotations

import math

from ....graph import OPEN, Operator, Shape, Tensor
from ....graph.errors import TinyArenaError, Unsupported
from ....graph.limits import check_shape
from ....graph.operands import DependsOnData, expect, is_fixed
from . import arithmetic, layers, movement
from .rules import RULES

__all__ = ["arithmetic", "infer_shapes", "layers", "movement"]

# These write their output in flat order, so a file may give it any shape of the right size, which TFLM then keeps.
_FLAT = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS", "FULLY_CONNECTED", "ARG_MAX", "ARG_MIN", *arithmetic.REDUCTIONS}


def infer_shapes(op: Operator, check_declared: bool) -> None:
    """Give every output a fixed shape. Every input must have one."""
    if op.kind not in RULES:
        _keep_declared_shapes(op)
        return
    try:
        shapes = RULES[op.kind](op)
    except DependsOnData:
        if all(map(is_fixed, op.outputs)):
            return
        raise
    expect(len(shapes) == len(op.outputs), f"it has {len(op.outputs)} outputs, not {len(shapes)}")
    for output, shape in zip(op.outputs, shapes, strict=True):
        _check_size(output, shape)
        if op.kind in _FLAT and is_fixed(output) and output.shape and output.size == math.prod(shape):
            continue
        if check_declared:
            expect(
                _agrees(output, shape), f"its result has shape {list(shape)}, but the file says {list(output.shape)}"
            )
        output.shape, output.has_shape = shape, True


def _keep_declared_shapes(op: Operator) -> None:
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
